package blockkit

import (
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"reflect"
	"regexp"
	"slices"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"go.yaml.in/yaml/v3"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

//go:embed schema.yaml
var schemaYAML []byte

var schema = sync.OnceValue(func() *jsonschema.Schema {
	const address = "blockkit:///schema"
	var document any
	compiler := jsonschema.NewCompiler()
	if err := errors.Join(yaml.Unmarshal(schemaYAML, &document), compiler.AddResource(address, document)); err != nil {
		panic(err)
	}
	return compiler.MustCompile(address)
})

// A checker gathers the problems of one message or view.
type checker struct {
	surface  string // "message", "modal" or "home"
	problems []string
	hasFocus bool
}

// check returns what is wrong with a document, which holds a message's "blocks" or a "view".
func check(surface string, document map[string]any) []string {
	c := checker{surface: surface}
	if invalid, ok := errors.AsType[*jsonschema.ValidationError](schema().Validate(inUTF16Units(document))); ok {
		c.report(invalid)
	}
	walk("", document, c.compareValues)
	return c.problems
}

var twoUnits = regexp.MustCompile(`[\x{10000}-\x{10FFFF}]`)

// inUTF16Units writes two characters for each that Slack counts twice, as a schema counts all alike.
func inUTF16Units(document any) (widened any) {
	text, _ := json.Marshal(document) // it was decoded from JSON
	_ = json.Unmarshal(twoUnits.ReplaceAll(text, []byte("??")), &widened)
	return widened
}

func (c *checker) fail(pointer, format string, args ...any) {
	c.problems = append(c.problems, fmt.Sprintf(format, args...)+" [json-pointer:"+pointer+"]")
}

// report words what the schema refused.
func (c *checker) report(invalid *jsonschema.ValidationError) {
	at := "/" + path.Join(invalid.InstanceLocation...)
	switch problem := invalid.ErrorKind.(type) {
	case *kind.Schema, *kind.Group, *kind.Reference, *kind.AllOf, *kind.AnyOf:
		for _, cause := range invalid.Causes {
			c.report(cause)
		}
	case *kind.Required:
		c.fail(at+"/"+problem.Missing[0], "missing required field %q", problem.Missing[0])
	case *kind.AdditionalProperties:
		c.fail(at+"/"+problem.Properties[0], "unknown key %q", problem.Properties[0])
	case *kind.Enum:
		c.fail(at, "unsupported %s %#v", path.Base(at), problem.Got)
	case *kind.Type:
		c.fail(at, "must be %s", typeNames[problem.Want[0]])
	default:
		c.fail(at, "%s", problem.LocalizedString(message.NewPrinter(language.English)))
	}
}

var typeNames = map[string]string{
	"object": "an object", "array": "an array", "string": "a string",
	"boolean": "a boolean", "number": "a number", "integer": "a whole number",
}

// onlyIn names the one surface on which a type may stand.
var onlyIn = map[string]string{"markdown": "message", "table": "message", "number_input": "modal"}

// compareValues applies to one object the rules that a schema cannot state.
func (c *checker) compareValues(at string, o object) {
	c.unique(at, o, "blocks", "block_id")
	c.unique(at, o, "elements", "action_id")
	c.unique(at, o, "options", "value")
	if surface, ok := onlyIn[o.str("type")]; ok && surface != c.surface {
		c.fail(at+"/type", "%s is allowed only in a %s", o.str("type"), surface)
	}
	if o["focus_on_load"] == true {
		if c.hasFocus {
			c.fail(at+"/focus_on_load", "only one element may take the focus")
		}
		c.hasFocus = true
	}
	for _, key := range []string{"initial_option", "initial_options"} {
		for _, initial := range o.children(key) {
			if !slices.ContainsFunc(o.children("options"), func(option object) bool { return reflect.DeepEqual(option, initial) }) {
				c.fail(at+"/"+key, "must exactly match one of the options")
			}
		}
	}
	switch o.str("type") {
	case "table":
		if characters(o["rows"]) > 10_000 {
			c.fail(at+"/rows", "a table holds at most 10000 characters")
		}
	case "plain_text_input":
		if max(o.number("min_length"), Length(o.str("initial_value"))) > o.maxLength() {
			c.fail(at, "neither min_length nor initial_value may be over %d characters", o.maxLength())
		}
	case "number_input":
		least, hasLeast := parseNumber(o.str("min_value"), true)
		if most, hasMost := parseNumber(o.str("max_value"), true); hasLeast && hasMost && least > most {
			c.fail(at+"/min_value", "is greater than max_value")
		}
	}
}

// unique refuses two items of a list that have the same value under key.
func (c *checker) unique(at string, o object, list, key string) {
	seen := map[string]bool{}
	for i, item := range o.children(list) {
		id := item.str(key)
		if id != "" && seen[id] {
			c.fail(fmt.Sprintf("%s/%s/%d/%s", at, list, i, key), "%s %q already exists", key, id)
		}
		seen[id] = true
	}
}

// characters counts the text that people read in a value.
func characters(value any) (total int) {
	walk("", value, func(_ string, o object) { total += Length(o.str("text")) })
	return total
}
