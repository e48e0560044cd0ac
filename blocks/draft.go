package blocks

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/blocks/internal/sheet"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
)

const (
	draftLines = 40
	stepsName  = "steps"
)

// draftNames are the arguments that are read as prose, by reserved tool.
var draftNames = map[string]string{approvals.RequestTask: "task", approvals.ProposePlan: stepsName, approvals.ReviewOutput: "output"}

// draft returns a task, a plan's numbered steps or an output as masked text,
// with the arguments that it does not cover. It is "" for any other request.
func (c *call) draft() (text string, others []sheet.Argument) {
	name, ok := draftNames[c.Reserved()]
	i := slices.IndexFunc(c.arguments, func(argument sheet.Argument) bool { return argument.Name == name })
	if !ok || i < 0 {
		return "", c.arguments
	}
	text, _ = sheet.AsString(c.arguments[i].Masked.JSON)
	if name == stepsName {
		steps := textsIn(c.arguments[i].Masked.JSON)
		for n, step := range steps {
			// A step keeps to its line, so that it cannot pass for two.
			steps[n] = strconv.Itoa(n+1) + ". " + mask.OneLine(step)
		}
		text = strings.Join(steps, "\n")
	}
	if strings.TrimSpace(text) == "" {
		return "", c.arguments
	}
	return text, slices.Delete(slices.Clone(c.arguments), i, i+1)
}

// textsIn returns the items of a list of texts, and nil for anything else.
func textsIn(list json.RawMessage) []string {
	var texts []string
	for _, item := range sheet.Items(list) {
		text, ok := sheet.AsString(item)
		if !ok {
			return nil
		}
		texts = append(texts, text)
	}
	return texts
}

// planAsLines returns a plan's arguments with one text in place of its list of
// steps, if that text would give the same steps back and hides nothing.
func planAsLines(r *approvals.Request) (args json.RawMessage, ok bool) {
	arguments := sheet.Arguments(r.CurrentArgs(), r.Gate.Redact)
	if r.Reserved() != approvals.ProposePlan || len(arguments) != 1 || arguments[0].Name != stepsName {
		return nil, false
	}
	steps := textsIn(arguments[0].Value)
	text := strings.Join(steps, "\n")
	lines := jsonarg.String(text)
	if steps == nil || !slices.Equal(stepsIn(text), steps) || arguments[0].Masked.Hides() || mask.Argument(stepsName, lines, nil).Hides() {
		return nil, false
	}
	return jsonarg.Object([]jsonarg.Field{{Name: stepsName, Value: lines}}), true
}

// planFromLines undoes planAsLines.
func planFromLines(args json.RawMessage) json.RawMessage {
	var text string
	for _, field := range jsonarg.Fields(args) {
		text, _ = sheet.AsString(field.Value)
	}
	list, _ := jsonarg.Marshal(stepsIn(text)) // a list of strings
	return jsonarg.Object([]jsonarg.Field{{Name: stepsName, Value: list}})
}

func stepsIn(text string) []string {
	steps := []string{}
	for line := range strings.Lines(text) {
		if step := strings.TrimSpace(line); step != "" {
			steps = append(steps, step)
		}
	}
	return steps
}
