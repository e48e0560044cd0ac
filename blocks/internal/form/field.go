package form

import (
	"bytes"
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/blocks/internal/kit"
	"github.com/gatepost-bot/gatepost/blocks/internal/layout"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
)

// ActionID names the element of every input.
const ActionID = "value"

const (
	maxOptions    = 100
	maxHint       = 300
	maxSingleLine = 60
	// maxExactDigits is what a client's floating point is sure to keep.
	maxExactDigits = 15
)

// kind is how a field's input is drawn and read.
type kind int

const (
	asJSON kind = iota
	asText
	asNumber
	asChoice
)

var (
	null     = json.RawMessage("null")
	booleans = []json.RawMessage{json.RawMessage("true"), json.RawMessage("false")}
	// tidyNumber matches the numbers that Slack's number input gives back as they were written.
	tidyNumber = regexp.MustCompile(`^(?:0|-?[1-9]\d*|-?\d+\.\d{0,5}[1-9])$`)
	lowerWords = regexp.MustCompile(`^[\p{Ll}\p{Lo}]\S*(?: \S+)*$`)
	plainValue = regexp.MustCompile(`^[\w .-]+$`)
)

// field is the input of one argument. Its Value is nil if it may yet be added.
type field struct {
	layout.Argument
	blockID  string
	schema   schema
	declared bool // the schema lists it
	required bool
	purpose  purpose

	kind    kind
	initial string
	crlf    bool // all its lines end in CRLF, which the input shows as LF
	choices []choice
}

type choice struct {
	value  json.RawMessage
	option *slack.OptionBlockObject
}

func (f *field) blank() bool { return f.Value == nil || bytes.Equal(f.Value, null) }

// typeName is the value's own JSON type, or the schema's while there is no value.
func (f *field) typeName() string {
	switch {
	case f.blank() && len(f.schema.types) == 1:
		return f.schema.types[0]
	case f.blank():
		return ""
	}
	name := "number"
	switch f.Value[0] {
	case '"':
		name = "string"
	case 't', 'f':
		name = "boolean"
	case '{', '[':
		return ""
	}
	allowed := func(t string) bool { return t == name || t == "integer" && name == "number" }
	if len(f.schema.types) > 0 && !slices.ContainsFunc(f.schema.types, allowed) {
		return "" // JSON lets the editor put the type right
	}
	return name
}

// prepare chooses the input and what it starts with.
func (f *field) prepare() {
	shown, _ := layout.AsString(f.Masked.JSON)
	typeName := f.typeName()
	values := f.schema.enum
	if typeName == "boolean" && len(values) == 0 {
		values = booleans
	}
	switch {
	case !f.Masked.Hides() && f.offer(values):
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
			f.initial = string(f.Value)
		}
	case !f.blank():
		f.initial = mask.Typeable(indented(f.Masked.JSON))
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
	if f.Value != nil && !slices.ContainsFunc(values, f.holds) {
		values = append(slices.Clip(values), f.Value)
	}
	labels := map[string]bool{}
	var choices []choice
	for i, value := range values {
		value, err := jsonarg.CleanValue(value)
		if err != nil {
			return false
		}
		label := layout.Inline(mask.Argument(f.Name, value, nil).JSON)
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

func (f *field) holds(value json.RawMessage) bool {
	return f.Value != nil && jsonarg.Equal(f.Value, value)
}

// fits reports whether an input can hold the field.
func (f *field) fits() bool {
	return kit.Length(f.initial) <= kit.MaxText && kit.Length(f.Label()) <= kit.MaxLabel
}

// label is the argument's name. Words need no quotes here, unless they start with
// a capital and so could pass for one of the modal's own labels.
func (f *field) label() string {
	if name := mask.Line(f.Name); lowerWords.MatchString(name) {
		return name
	}
	return f.Label()
}

func (f *field) block() slack.Block {
	input := slack.NewInputBlock(f.blockID, kit.Plain(f.label(), kit.MaxLabel), nil, f.element())
	empty := f.initial == "" && (f.kind != asChoice || f.Value == nil)
	input.Optional = empty || f.schema.nullable || !f.required && (f.declared || f.kind == asText)
	if f.purpose == answering {
		input.Optional = !f.required
	}
	if hint := f.hint(); hint != "" {
		input.Hint = kit.Plain(hint, kit.MaxLabel)
	}
	return input
}

func (f *field) element() slack.BlockElement {
	if f.kind == asChoice {
		return f.menu()
	}
	if f.kind == asNumber && (f.initial == "" || tidyNumber.MatchString(f.initial) && len(f.initial) <= maxExactDigits) {
		whole := slices.Equal(f.schema.types, []string{"integer"}) && !strings.Contains(f.initial, ".")
		return slack.NewNumberInputBlockElement(nil, ActionID, !whole).WithInitialValue(f.initial)
	}
	multiline := f.kind == asJSON || f.purpose == listing || kit.Length(f.initial) > maxSingleLine || strings.ContainsAny(f.initial, "\n\t")
	return slack.NewPlainTextInputBlockElement(nil, ActionID).WithInitialValue(f.initial).WithMultiline(multiline)
}

func (f *field) menu() slack.BlockElement {
	var options []*slack.OptionBlockObject
	var current *slack.OptionBlockObject
	for _, choice := range f.choices {
		options = append(options, choice.option)
		if f.holds(choice.value) {
			current = choice.option
		}
	}
	if f.typeName() == "boolean" && current != nil && len(options) == len(booleans) {
		radio := slack.NewRadioButtonsBlockElement(ActionID, options...)
		radio.InitialOption = current
		return radio
	}
	return slack.NewOptionsSelectBlockElement(slack.OptTypeStatic, kit.Label("Not set"), ActionID, options...).WithInitialOption(current)
}

func (f *field) hint() string {
	var hints []string
	switch {
	case f.purpose == answering:
	case f.purpose == listing:
		hints = append(hints, "One on each line, without numbers.")
	case f.Value == nil:
		hints = append(hints, "Not set.")
	case f.blank() && f.kind != asChoice:
		hints = append(hints, "Now null.")
	}
	if f.kind == asJSON {
		hints = append(hints, "As JSON.")
	}
	switch {
	case f.Masked.Hides():
		hints = append(hints, "Leave a ⟦mark⟧ as it is to keep the value that it hides.")
	case strings.Contains(f.initial, mask.Open):
		hints = append(hints, "Each ⟦mark⟧ is one character: keep it or delete it whole.")
	}
	if f.schema.hint != "" {
		lead := "The tool says: "
		if f.purpose == answering {
			lead = "The agent says: "
		}
		hints = append(hints, lead+kit.Clip(mask.Text(strings.Join(strings.Fields(f.schema.hint), " ")), maxHint))
	}
	return strings.Join(hints, " ")
}

// maxHops bounds the references followed for one property, as they may form a loop.
const maxHops = 16

// schema is what a form needs of a JSON Schema. It comes from the agent, so
// whatever is malformed is ignored; package approvals validates the result.
type schema struct {
	types      []string // without "null"
	nullable   bool
	readOnly   bool
	enum       []json.RawMessage
	hint       string
	properties []jsonarg.Field
	required   []string
}

// resolver reads the parts of one schema document.
type resolver struct {
	root json.RawMessage
	// objects caches each object on the path of a reference, by its JSON pointer.
	// Otherwise a large schema would be parsed again for each of its properties.
	objects map[string]map[string]json.RawMessage
}

func members(object json.RawMessage) map[string]json.RawMessage {
	byName := map[string]json.RawMessage{}
	for _, field := range jsonarg.Fields(object) {
		byName[field.Name] = field.Value
	}
	return byName
}

func stringsOf(value json.RawMessage) []string {
	var texts []string
	for _, item := range append(layout.Items(value), value) {
		if text, ok := layout.AsString(item); ok {
			texts = append(texts, text)
		}
	}
	return texts
}

// read follows local references and wrappers with one real branch. Where two
// levels say the same thing, the outer one wins.
func (r *resolver) read(raw json.RawMessage) schema {
	var s schema
	for hop := 0; hop < maxHops && raw != nil; hop++ {
		keywords := members(raw)
		s.fill(keywords)
		raw = r.lookUp(keywords["$ref"])
		for _, keyword := range []string{"anyOf", "oneOf", "allOf"} {
			if branch := s.onlyBranch(layout.Items(keywords[keyword])); branch != nil {
				raw = branch
			}
		}
	}
	return s
}

func (s *schema) fill(keywords map[string]json.RawMessage) {
	if s.types == nil {
		for _, name := range stringsOf(keywords["type"]) {
			if name == "null" {
				s.nullable = true
			} else {
				s.types = append(s.types, name)
			}
		}
	}
	if s.enum == nil {
		s.enum = layout.Items(keywords["enum"])
	}
	if s.hint == "" {
		s.hint = strings.Join(slices.Concat(stringsOf(keywords["title"]), stringsOf(keywords["description"])), ": ")
	}
	if s.properties == nil {
		s.properties = jsonarg.Fields(keywords["properties"])
	}
	s.readOnly = s.readOnly || string(keywords["readOnly"]) == "true"
	s.required = append(s.required, stringsOf(keywords["required"])...)
}

// onlyBranch returns the one branch that is not null. Branches that are all
// constants become an enum.
func (s *schema) onlyBranch(branches []json.RawMessage) json.RawMessage {
	var others, constants []json.RawMessage
	for _, branch := range branches {
		keywords := members(branch)
		if string(keywords["type"]) == `"null"` {
			s.nullable = true
			continue
		}
		others = append(others, branch)
		if constant, ok := keywords["const"]; ok {
			constants = append(constants, constant)
		}
	}
	if s.enum == nil && len(constants) == len(others) {
		s.enum = constants
	}
	if len(others) != 1 {
		return nil
	}
	return others[0]
}

// lookUp resolves a reference within the document. It never fetches.
func (r *resolver) lookUp(reference json.RawMessage) json.RawMessage {
	text, _ := layout.AsString(reference)
	fragment, local := strings.CutPrefix(text, "#/")
	pointer, err := url.PathUnescape(fragment)
	if !local || err != nil {
		return nil
	}
	target, at := r.root, jsontext.Pointer("")
	for token := range jsontext.Pointer("/" + pointer).Tokens() {
		if r.objects[string(at)] == nil {
			r.objects[string(at)] = members(target)
		}
		if target = r.objects[string(at)][token]; target == nil {
			return nil
		}
		at = at.AppendToken(token)
	}
	return target
}
