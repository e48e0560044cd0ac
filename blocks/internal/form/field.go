package form

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/blocks/internal/kit"
	"github.com/gatepost-bot/gatepost/blocks/internal/layout"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/lazy"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
)

const (
	maxOptions = 100
	// maxDepth keeps ids and labels within Slack's limits. What lies deeper is edited as JSON.
	maxDepth = 12
	// maxName bounds one step of a label.
	maxName = 100
	// separator stands between the steps of a label.
	separator = " › "
)

// kind is how a field is drawn and read.
type kind int

const (
	asJSON kind = iota
	asText
	asNumber
	asChoice
	asAny   // one value of a type that the schema leaves open
	asLines // a list, with an item on each line
	// The rest have fields within them, and no input of their own.
	asObject
	asList
	asParts // a text that is too long for one input
)

var (
	null       = json.RawMessage("null")
	booleans   = []json.RawMessage{json.RawMessage("true"), json.RawMessage("false")}
	lowerWords = lazy.Regexp(`^[\p{Ll}\p{Lo}][^\s›]*(?: [^\s›]+)*$`)
	plainValue = lazy.Regexp(`^[\w .-]+$`)
)

// value is JSON as the call has it, and as people see it. Both are nil if there is none.
type value struct{ raw, shown json.RawMessage }

// ours is a value of the form's own making, in which nothing is masked.
func ours(raw json.RawMessage) value { return value{raw, raw} }

// field is an argument, or a value within one. It has no value if it may yet be added.
type field struct {
	value
	*argument
	// id says where the field is, such as arg.2.0. blockID is that of its input.
	id, blockID string
	label       string
	// shortened is set if the label leaves out some of a name.
	shortened bool
	depth     int

	schema   schema
	declared bool // the schema lists it
	required bool
	// key is a member's name. One that is unnamed has an input for that.
	key     value
	unnamed bool
	// added is set within something that the call does not have yet, which may be left empty.
	added bool

	kind    kind
	initial string
	crlf    bool // all its lines end in CRLF, which the input shows as LF
	choices []choice
	// entries are a container's members, items or parts.
	entries []entry
}

// argument is what the fields of one argument share.
type argument struct {
	name    string
	masked  *mask.Value
	schemas *resolver
	purpose purpose
}

type choice struct {
	value  json.RawMessage
	option *slack.OptionBlockObject
}

func (f *field) blank() bool { return typeOf(f.raw) == "" }

// clearable reports whether the schema lets the field go without a value.
func (f *field) clearable() bool { return f.schema.nullable || f.declared && !f.required }

func (f *field) hides() bool { return mask.Hides(string(f.shown)) }

func (f *field) holds(raw json.RawMessage) bool { return f.raw != nil && jsonarg.Equal(f.raw, raw) }

// setName labels a member of an object, after the label of that if it is within an argument.
func (f *field) setName(parent, shown string, object json.RawMessage) {
	name := mask.OneLine(shown)
	// Words need no quotes, unless they could pass for one of the modal's own labels, or for two steps.
	if !lowerWords.MatchString(name) {
		name = layout.Name(shown)
	}
	f.label = kit.Clip(name, maxName)
	if f.shortened = f.label != name; f.schema.title != "" {
		f.label = layout.NamesOf(jsonarg.Fields(object)).Titled(f.label, f.schema.title)
	}
	if parent != "" {
		f.label = parent + separator + f.label
	}
}

// prepare chooses how the field is edited.
func (f *field) prepare() {
	f.blockID, f.schema = f.id+inputSuffix, f.schemas.narrow(f.schema, typeOf(f.raw))
	f.prepareInput()
	typeName := typeOf(f.shown)
	if f.blank() {
		typeName = f.typeName()
	}
	switch {
	case f.depth >= maxDepth:
	case f.kind == asText && !f.fits():
		f.prepareParts()
	case f.kind != asJSON:
	case typeName == "object":
		f.prepareObject()
	case typeName == "array":
		f.prepareList()
	case f.blank():
		f.kind = asAny
	default:
		f.kind, f.initial = asAny, mask.Typeable(layout.Inline(f.shown))
	}
}

// typeName is the value's own JSON type if the schema allows that, or the schema's while there is no value.
func (f *field) typeName() string {
	switch name := typeOf(f.raw); {
	case name == "" && len(f.schema.types) == 1:
		return f.schema.types[0]
	case f.schema.allows(name):
		return name
	default:
		return "" // so that the editor can put the type right
	}
}

// prepareInput chooses a single input, and what it starts with. Open forms outlive
// a release, so for an argument it must always make the same choice.
func (f *field) prepareInput() {
	shown, _ := layout.AsString(f.shown)
	typeName := f.typeName()
	values := f.schema.enum
	if typeName == "boolean" && len(values) == 0 {
		values = booleans
	}
	switch {
	case !f.hides() && f.offer(values):
		f.kind = asChoice
	case typeName == "string":
		breaks := strings.Count(shown, "\n")
		if f.crlf = breaks > 0 && breaks == strings.Count(shown, mask.CR+"\n"); f.crlf {
			shown = strings.ReplaceAll(shown, mask.CR+"\n", "\n")
		}
		f.kind, f.initial = asText, mask.Typeable(shown)
	case mask.Redaction(shown):
		f.initial = shown
	case typeName == "number" || typeName == "integer":
		f.kind = asNumber
		if !f.blank() {
			f.initial = string(f.raw)
		}
	case !f.blank():
		f.initial = mask.Typeable(indented(f.shown))
	}
}

// indented spreads JSON over lines, unless an input could then not hold it.
func indented(value json.RawMessage) string {
	var out bytes.Buffer
	if len(value) > kit.MaxText || json.Indent(&out, value, "", "  ") != nil || out.Len() > kit.MaxText*2/3 {
		return string(value)
	}
	return out.String()
}

// offer makes values, and the present one, the field's choices, if a menu can
// show each of them whole and tell them apart.
func (f *field) offer(values []json.RawMessage) bool {
	if len(values) == 0 || len(values) > maxOptions {
		return false
	}
	if f.raw != nil && !slices.ContainsFunc(values, f.holds) {
		values = append(slices.Clip(values), f.raw)
	}
	labels := map[string]bool{}
	var choices []choice
	for i, value := range values {
		value, err := jsonarg.CleanValue(value)
		if err != nil {
			return false
		}
		label := layout.Inline(mask.Argument(f.name, value, nil).JSON)
		if i >= maxOptions || labels[label] || kit.Length(label) > kit.MaxOption {
			return false
		}
		labels[label] = true
		id := label
		if !plainValue.MatchString(id) {
			id = "#" + strconv.Itoa(i)
		}
		choices = append(choices, choice{value, slack.NewOptionBlockObject(id, kit.Plain(label, kit.MaxOption), nil)})
	}
	f.choices = choices
	return true
}

// fits reports whether an input can hold the field.
func (f *field) fits() bool { return kit.Length(f.initial) <= kit.MaxText }
