// Package blockkit reads Block Kit as Slack does: it refuses what Slack would
// refuse, and tells what a person would see, who would be pinged and what would
// be linked.
//
// It works on raw JSON and shares no types with the client library, so that a
// mistake in one is not repeated in the other. Where Slack's behaviour is not
// documented it takes the stricter reading. Lengths are in UTF-16 units.
package blockkit

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf16"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"go.yaml.in/yaml/v3"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

const (
	maxFallback     = 4000 // chat.update refuses more
	maxViewBytes    = 250_000
	maxMessageText  = 11_000 // undocumented: just under the smallest refusals reported
	maxMessageBytes = 13_000
)

// Error is Slack's refusal of a message or a view.
type Error struct {
	Code     string   // such as "invalid_blocks"
	Problems []string // each ends with a JSON pointer, where there is one
}

func (e *Error) Error() string { return e.Code + ": " + strings.Join(e.Problems, "; ") }

func refuse(code, format string, args ...any) error {
	return &Error{Code: code, Problems: []string{fmt.Sprintf(format, args...)}}
}

// CheckMessage returns an [*Error] unless Slack would take the message both as
// a post and as an update.
func CheckMessage(text string, blocks json.RawMessage) error {
	if n := Length(text); n > maxFallback {
		return refuse("msg_too_long", "text has %d characters, over %d", n, maxFallback)
	}
	if err := CheckBlocks(blocks); err != nil {
		return err
	}
	if text == "" && len(parseBlocks(blocks)) == 0 {
		return refuse("no_text", "a message needs text or blocks")
	}
	return nil
}

// CheckBlocks is [CheckMessage] for the blocks alone, which may be absent.
func CheckBlocks(blocks json.RawMessage) error {
	if len(blocks) == 0 {
		return nil
	}
	var list []any
	if err := json.Unmarshal(blocks, &list); err != nil {
		return refuse("invalid_blocks_format", "blocks must be a JSON array: %v", err)
	}
	if problems := check("message", object{"blocks": append([]any{}, list...)}); len(problems) > 0 {
		return &Error{Code: "invalid_blocks", Problems: problems}
	}
	if n := characters(list); n > maxMessageText {
		return refuse("msg_blocks_too_long", "blocks hold %d characters, over %d", n, maxMessageText)
	}
	if n := compactSize(blocks); n > maxMessageBytes {
		return refuse("msg_blocks_too_long", "blocks take %d bytes, over %d", n, maxMessageBytes)
	}
	return nil
}

// CheckView returns an [*Error] unless Slack would take the modal or Home tab.
func CheckView(view json.RawMessage) error {
	var fields map[string]any
	if err := json.Unmarshal(view, &fields); err != nil {
		return refuse("invalid_arguments", "view must be a JSON object: %v", err)
	}
	if n := compactSize(view); n > maxViewBytes {
		return refuse("view_too_large", "view takes %d bytes, over %d", n, maxViewBytes)
	}
	if problems := check(object(fields).str("type"), object{"view": fields}); len(problems) > 0 {
		return &Error{Code: "invalid_arguments", Problems: problems}
	}
	return nil
}

// Length counts s as Slack's limits do, in UTF-16 units.
func Length(s string) int { return len(utf16.Encode([]rune(s))) }

func compactSize(valid json.RawMessage) int {
	var compact bytes.Buffer
	_ = json.Compact(&compact, valid)
	return compact.Len()
}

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
var onlyIn = map[string]string{"markdown": "message", "table": "message", "plan": "message", "task_card": "message", "number_input": "modal"}

// compareValues applies to one object the rules that a schema cannot state.
func (c *checker) compareValues(at string, o object) {
	c.unique(at, o, "blocks", "block_id")
	c.unique(at, o, "elements", "action_id")
	c.unique(at, o, "options", "value")
	c.unique(at, o, "tasks", "task_id")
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
