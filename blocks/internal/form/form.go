// Package form turns a call's arguments into the inputs of a modal, and the
// submitted inputs back into arguments. A form is a pure function of the call,
// so it is built again, not stored, to read its submission.
package form

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/blocks/internal/kit"
	"github.com/gatepost-bot/gatepost/blocks/internal/layout"
	"github.com/gatepost-bot/gatepost/internal/base/figures"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
)

// A view holds 100 blocks and 250 kB. The rest is left to the modal around the form.
const (
	maxBlocks     = 90
	maxBytes      = 200_000
	maxFixedLines = 100
	// excerpt is how much is shown of a value that no input can hold.
	excerpt = 400
)

// Form is the editable view of one revision of a call.
type Form struct {
	// Blocks hold an input for each argument that can be edited, and show the others.
	Blocks []slack.Block
	// Complete reports whether Blocks show every argument in full.
	Complete bool

	args      json.RawMessage
	redact    []string
	arguments []layout.Argument
	inputs    []*field
	size      int
}

// New builds the form for clean args, typed by the tool's schema if it has one.
func New(args, toolSchema json.RawMessage, gate policy.Gate) *Form {
	return build(args, toolSchema, gate, editing)
}

// Lines is New for arguments that are texts with one item on each line.
func Lines(args json.RawMessage, gate policy.Gate) *Form { return build(args, nil, gate, listing) }

// Blank builds an empty form for an object that is to fit answerSchema.
func Blank(answerSchema json.RawMessage) *Form {
	return build(json.RawMessage("{}"), answerSchema, policy.Gate{Decisions: []policy.Decision{policy.Edit}}, answering)
}

// purpose is what a form is for.
type purpose int

const (
	editing purpose = iota
	listing         // editing a list as one text, with an item on each line
	answering
)

func build(args, toolSchema json.RawMessage, gate policy.Gate, p purpose) *Form {
	f := &Form{Complete: true, args: args, redact: gate.Redact, arguments: layout.Arguments(args, gate.Redact)}
	schemas := &resolver{root: toolSchema, objects: map[string]map[string]json.RawMessage{}}
	root := schemas.read(toolSchema)
	properties := members(jsonarg.Object(root.properties))
	mayEdit := func(name string) bool { return gate.MayEdit(name) && !schemas.read(properties[name]).readOnly }
	newField := func(position int, argument layout.Argument) *field {
		property, declared := properties[argument.Name]
		input := &field{
			Argument: argument, blockID: "arg." + strconv.Itoa(position), schema: schemas.read(property),
			declared: declared, required: slices.Contains(root.required, argument.Name), purpose: p,
		}
		input.prepare()
		return input
	}

	for i, argument := range f.arguments {
		var added bool
		if !mayEdit(argument.Name) {
			added = f.addFixed(argument, "cannot be changed", kit.MaxExcerpt)
		} else if input := newField(i, argument); input.fits() {
			added = f.addInput(input)
		} else {
			added = f.addFixed(argument, "too long to edit here", excerpt)
		}
		if !added {
			f.Complete = false
			f.Blocks = append(f.Blocks, kit.Small("… "+figures.Count(len(f.arguments)-i, "argument")+" not shown, and kept unchanged."))
			return f
		}
	}

	present := members(args)
	for i, property := range root.properties {
		if present[property.Name] != nil || !mayEdit(property.Name) {
			continue
		}
		absent := layout.Argument{Field: jsonarg.Field{Name: property.Name}, Masked: mask.Argument(property.Name, null, nil)}
		if input := newField(len(f.arguments)+i, absent); input.fits() && !f.addInput(input) {
			break
		}
	}
	return f
}

func (f *Form) add(block slack.Block) bool {
	if f.size += kit.Size(block); f.size > maxBytes || len(f.Blocks) == maxBlocks {
		return false
	}
	f.Blocks = append(f.Blocks, block)
	return true
}

func (f *Form) addInput(input *field) bool {
	added := f.add(input.block())
	if added {
		f.inputs = append(f.inputs, input)
	}
	return added
}

// addFixed shows an argument without an input, and says why.
func (f *Form) addFixed(argument layout.Argument, why string, budget int) bool {
	row, whole := argument.Row().Shorten(budget, maxFixedLines)
	f.Complete = f.Complete && whole
	if row.Note != "" {
		row.Note += "; "
	}
	row.Note += why
	var rich kit.Rich
	row.Draw(&rich)
	return f.add(rich.Blocks()[0])
}

// BlockID returns the id of the input for an argument, or "" if it has none.
func (f *Form) BlockID(name string) string {
	if i := slices.IndexFunc(f.inputs, func(input *field) bool { return input.Name == name }); i >= 0 {
		return f.inputs[i].blockID
	}
	return ""
}

// LastBlockID returns the id of the last input, or "" if there is none.
func (f *Form) LastBlockID() string {
	if len(f.inputs) == 0 {
		return ""
	}
	return f.inputs[len(f.inputs)-1].blockID
}

// Read applies a submission, or returns its problems by block id. An argument
// that was not changed, or that is missing from values, keeps its bytes.
func (f *Form) Read(values map[string]map[string]slack.BlockAction) (json.RawMessage, map[string]string) {
	// marked holds those of the edits that keep a mark, and with it a hidden value.
	edits, marked, problems := map[string]json.RawMessage{}, map[string]json.RawMessage{}, map[string]string{}
	var added [][]byte
	for _, input := range f.inputs {
		submitted, ok := values[input.blockID][ActionID]
		if !ok {
			continue
		}
		switch value, problem := input.read(submitted); {
		case problem != "":
			problems[input.blockID] = problem
		case mask.Hides(submitted.Value) && input.Masked.Hides():
			edits[input.Name], marked[input.Name] = value, value
		case input.Value != nil:
			edits[input.Name] = value
		case value != nil:
			added = append(added, member(jsonarg.String(input.Name), value))
		}
	}
	if len(problems) > 0 {
		return nil, problems
	}
	// One argument can be the reason why another is masked, as in {"name": "DB_PASSWORD", "value": "…"}.
	// So a hidden value that stays must look the same with the other edits as without them.
	edited := f.apply(edits, added)
	shown := members(layout.Object(layout.Arguments(edited, f.redact)))
	for _, was := range layout.Arguments(f.apply(marked, nil), f.redact) {
		_, submitted := edits[was.Name]
		stays := was.Masked.Hides() && (!submitted || marked[was.Name] != nil)
		if stays && !bytes.Equal(shown[was.Name], was.Masked.JSON) && !whollyMasked.Match(shown[was.Name]) {
			problem := "This edit would show everyone the hidden value of " + kit.Clip(was.Label(), maxSingleLine) + ". Replace that value too, or undo the edit."
			return nil, map[string]string{cmp.Or(f.BlockID(was.Name), f.LastBlockID()): problem}
		}
	}
	return edited, nil
}

var whollyMasked = regexp.MustCompile(`^"` + mask.Open + `(secret|redacted)` + mask.Close + `"$`)

// apply returns the arguments with edits, where nil removes one, and with the added members.
func (f *Form) apply(edits map[string]json.RawMessage, added [][]byte) json.RawMessage {
	var kept [][]byte
	for i, key := range rawKeys(f.args) {
		value, edited := edits[f.arguments[i].Name]
		if !edited {
			value = f.arguments[i].Value
		}
		if value != nil {
			kept = append(kept, member(key, value))
		}
	}
	return slices.Concat([]byte("{"), bytes.Join(append(kept, added...), []byte(",")), []byte("}"))
}

func member(key, value []byte) []byte { return slices.Concat(key, []byte(":"), value) }

// rawKeys lists an object's keys as they were spelled, escapes included.
func rawKeys(object json.RawMessage) [][]byte {
	in := jsontext.NewDecoder(bytes.NewReader(object))
	if open, err := in.ReadToken(); err != nil || open.Kind() != '{' {
		return nil
	}
	var keys [][]byte
	for in.PeekKind() == '"' {
		key, err := in.ReadValue()
		keys = append(keys, bytes.Clone(key))
		if err != nil || in.SkipValue() != nil {
			return nil
		}
	}
	return keys
}

var (
	lineEnds     = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	jsonNumber   = regexp.MustCompile(`^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?$`)
	bareFraction = regexp.MustCompile(`^(-?)\.`)
)

// read returns the field's new value, nil to leave it out, or a problem for the editor.
func (f *field) read(input slack.BlockAction) (value json.RawMessage, problem string) {
	typed := lineEnds.Replace(input.Value)
	if f.kind != asText {
		typed = strings.TrimSpace(typed)
	}
	switch {
	case f.kind == asChoice:
		value, problem = f.chosen(input.SelectedOption.Value)
	case typed == f.initial:
		return f.Value, ""
	case f.kind == asText:
		value, problem = f.text(typed)
	case typed == "":
		value, problem = f.cleared()
	case f.kind == asNumber:
		value, problem = number(typed)
	default:
		value, problem = f.structure(typed)
	}
	if f.holds(value) {
		return f.Value, "" // with its original bytes
	}
	return value, problem
}

func (f *field) chosen(id string) (json.RawMessage, string) {
	if id == "" {
		return f.cleared()
	}
	for _, choice := range f.choices {
		if choice.option.Value == id {
			return choice.value, ""
		}
	}
	return nil, "Choose one of the options."
}

// cleared is the value of an input that was emptied.
func (f *field) cleared() (json.RawMessage, string) {
	switch {
	case f.blank():
		return f.Value, ""
	case f.schema.nullable:
		return null, ""
	case f.declared && !f.required:
		return nil, ""
	default:
		return nil, "Enter a value."
	}
}

func (f *field) text(typed string) (json.RawMessage, string) {
	value, problem := f.restore(jsonarg.String(typed))
	if text, ok := layout.AsString(value); ok && f.crlf {
		value = jsonarg.String(strings.ReplaceAll(text, "\n", "\r\n"))
	}
	return value, problem
}

func number(typed string) (json.RawMessage, string) {
	typed = bareFraction.ReplaceAllString(strings.TrimPrefix(typed, "+"), "${1}0.")
	if !jsonNumber.MatchString(typed) {
		return nil, "Enter a number, such as 1250 or 12.5, without separators or units."
	}
	return json.RawMessage(typed), ""
}

func (f *field) structure(typed string) (json.RawMessage, string) {
	value, err := jsonarg.CleanValue([]byte(typed))
	if err != nil {
		return nil, "This " + mask.Line(err.Error()) + `. Text goes in straight double quotes, as in "text".`
	}
	return f.restore(value)
}

// restore puts the hidden values back in place of their marks.
func (f *field) restore(edited json.RawMessage) (json.RawMessage, string) {
	value, err := f.Masked.Restore(edited)
	switch {
	case errors.Is(err, mask.ErrExposed):
		return nil, "This would show a hidden value to everyone. Keep its ⟦mark⟧ and the text next to it, or delete the mark."
	case err != nil:
		return nil, "Keep each ⟦mark⟧ exactly as it was, in its own field, or delete it whole."
	default:
		return value, ""
	}
}
