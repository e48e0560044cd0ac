package approvals

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/schema"
)

const (
	// maxItems bounds choices and steps. Slack's menus hold no more.
	maxItems = 100
	// maxFormFields keeps a form within one modal.
	maxFormFields = 50
)

// parameter is an argument of a reserved tool.
type parameter struct {
	name string
	// problem continues a sentence about a value that is present, or is "".
	problem func(json.RawMessage) string
}

// parameters lists what each reserved tool takes. Only the first is required.
var parameters = map[string][]parameter{
	AskHuman:     {{"question", textProblem}, {"choices", listProblem(0)}, {"schema", formProblem}},
	RequestTask:  {{"task", textProblem}},
	ProposePlan:  {{"steps", listProblem(1)}},
	ReviewOutput: {{"output", func(json.RawMessage) string { return "" }}},
}

// reservedProblem names the first fault in a reserved tool's arguments, if they
// have one. A null counts as absent, as that is how many models leave a thing out.
func (c Call) reservedProblem(args json.RawMessage) (name, problem string) {
	takes := parameters[c.Reserved()]
	if takes == nil {
		return "", ""
	}
	given := map[string]json.RawMessage{}
	for _, field := range jsonarg.Fields(args) {
		given[field.Name] = field.Value
	}
	var names, present []string
	for i, p := range takes {
		value := given[p.name]
		names = append(names, p.name)
		delete(given, p.name)
		switch absent := value == nil || string(value) == "null"; {
		case absent && i == 0:
			return p.name, "is missing; " + c.Tool + " needs it"
		case absent:
		case p.problem(value) != "":
			return p.name, p.problem(value)
		case string(value) != "[]":
			present = append(present, p.name)
		}
	}
	switch {
	case len(given) > 0:
		unknown := slices.Min(slices.Collect(maps.Keys(given)))
		return fmt.Sprintf("%.40s", unknown), "is not an argument of " + c.Tool + ", which takes " + strings.Join(names, ", ")
	case slices.Contains(present, "choices") && slices.Contains(present, "schema"):
		return "choices", "cannot go with a schema; send one or the other"
	default:
		return "", ""
	}
}

func textProblem(value json.RawMessage) string {
	var text string
	if json.Unmarshal(value, &text) != nil || strings.TrimSpace(text) == "" {
		return "must be a string that is not blank"
	}
	return ""
}

func listProblem(least int) func(json.RawMessage) string {
	return func(value json.RawMessage) string {
		var items []json.RawMessage
		if json.Unmarshal(value, &items) != nil || len(items) < least || len(items) > maxItems ||
			slices.ContainsFunc(items, func(item json.RawMessage) bool { return textProblem(item) != "" }) {
			return fmt.Sprintf("must be a list of 1 to %d strings, none of them blank", maxItems)
		}
		return ""
	}
}

// formProblem refuses a schema that no form could satisfy.
func formProblem(value json.RawMessage) string {
	if len(value) > schema.MaxBytes {
		return fmt.Sprintf("is larger than %d KiB; ask for less", schema.MaxBytes>>10)
	}
	if err := schema.Check(value); err != nil {
		return err.Error()
	}
	var keywords map[string]json.RawMessage
	var properties map[string]json.RawMessage
	var required []string
	// Compile has checked the types of those that are present.
	_ = json.Unmarshal(value, &keywords)
	_ = json.Unmarshal(keywords["properties"], &properties)
	_ = json.Unmarshal(keywords["required"], &required)
	switch kind := string(keywords["type"]); {
	case kind != "" && kind != `"object"`, len(properties) == 0, len(properties) > maxFormFields:
		return fmt.Sprintf(`must describe an object with 1 to %d properties, like {"type": "object", "properties": {"days": {"type": "integer"}}}`,
			maxFormFields)
	case slices.ContainsFunc(required, func(name string) bool { return properties[name] == nil }):
		return "requires a property that it does not list; add it to properties"
	default:
		return ""
	}
}
