// Package form turns a call's arguments into the inputs of a modal, and the
// submitted inputs back into arguments. A form is a pure function of the call,
// so it is built again, not stored, to read its submission.
//
// An object, a list or a long text is a tree of fields. What does not fit in a view
// is folded behind a button, as is what could be added. The ids of an open
// modal's blocks say what its buttons have unfolded so far.
package form

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/blocks/internal/layout"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
)

// An open form outlives a release, so these ids must be read for ever. A field's
// is "arg", then the index of its argument, then that of each entry down to it.
//
//	arg.N           an argument's one input: text, a number, a choice or JSON
//	FIELD.v         any other input
//	FIELD.name      the name of a new member
//	FIELD.drop.N    checkboxes that remove entries
//	FIELD.heading   an unfolded object or list
//	FIELD.more      the same, for an object that was asked what can be added and removed
//	FIELD.from-N-M  a run of entries, which only a button names
const (
	rootID        = "arg"
	inputSuffix   = ".v"
	nameSuffix    = ".name"
	dropInfix     = ".drop."
	moreSuffix    = ".more"
	headingSuffix = ".heading"
	// dropAll stands for an index where the whole of an argument is removed.
	dropAll = "all"
)

// Values are what the inputs of a modal hold, by block id and action id.
type Values = map[string]map[string]slack.BlockAction

// Form is the editable view of one revision of a call.
type Form struct {
	args      json.RawMessage
	gate      policy.Gate
	arguments []layout.Argument
	schemas   *resolver
	root      schema
	// present and properties are the arguments and their schemas, by name.
	present, properties map[string]json.RawMessage
	purpose             purpose
}

// New builds the form for clean args, typed by the tool's schema if it has one.
func New(args, toolSchema json.RawMessage, gate policy.Gate) *Form {
	return build(args, toolSchema, gate, editing)
}

// Lines is New for arguments that are texts with one item on each line.
func Lines(args json.RawMessage, gate policy.Gate) *Form { return build(args, nil, gate, listing) }

// Blank builds an empty form for an object that is to fit answerSchema. It returns nil if that has nothing to fill in.
func Blank(answerSchema json.RawMessage) *Form {
	f := build(json.RawMessage("{}"), answerSchema, policy.Gate{Decisions: []policy.Decision{policy.Edit}}, answering)
	if !slices.ContainsFunc(f.root.properties, func(property jsonarg.Field) bool { return f.mayEdit(property.Name) }) {
		return nil
	}
	return f
}

// purpose is what a form is for.
type purpose int

const (
	editing purpose = iota
	listing         // editing a list as one text, with an item on each line
	answering
)

func build(args, toolSchema json.RawMessage, gate policy.Gate, p purpose) *Form {
	schemas := &resolver{root: toolSchema, objects: map[string]map[string]json.RawMessage{}, schemas: map[string]schema{}}
	root := schemas.read(toolSchema)
	return &Form{
		args: args, gate: gate, arguments: layout.Arguments(args, gate.Redact), schemas: schemas, root: root,
		present: members(args), properties: members(jsonarg.Object(root.properties)), purpose: p,
	}
}

func (f *Form) mayEdit(name string) bool {
	return f.gate.MayEdit(name) && !f.schemas.read(f.properties[name]).readOnly
}

// count is the number of the call's arguments and the schema's properties together.
func (f *Form) count() int { return len(f.arguments) + len(f.root.properties) }

// field returns the field of argument i, or past the arguments that of a property
// which the call lacks. It returns nil for one that cannot be edited.
// A form of an earlier release has JSON where this one has fields, and asOne says so.
func (f *Form) field(i int, asOne bool) *field {
	var of layout.Argument
	switch {
	case i < len(f.arguments):
		of = f.arguments[i]
	case i < f.count() && f.present[f.root.properties[i-len(f.arguments)].Name] == nil:
		of.Name = f.root.properties[i-len(f.arguments)].Name
		of.Masked = mask.Argument(of.Name, null, nil)
	default:
		return nil
	}
	if !f.mayEdit(of.Name) {
		return nil
	}
	property, declared := f.properties[of.Name]
	plain := field{
		argument: &argument{name: of.Name, masked: of.Masked, schemas: f.schemas, purpose: f.purpose},
		id:       rootID + "." + strconv.Itoa(i), key: ours(jsonarg.String(of.Name)),
		schema: f.schemas.read(property), declared: declared, required: slices.Contains(f.root.required, of.Name),
	}
	if of.Value != nil {
		plain.value = value{of.Value, of.Masked.JSON}
	}
	plain.setName("", mask.Text(of.Name), f.args)
	one := plain
	one.blockID = one.id
	if one.prepareInput(); asOne || one.kind != asJSON && one.fits() {
		return &one
	}
	plain.prepare()
	return &plain
}

// idSet holds ids, each with all those that it starts with.
type idSet map[string]bool

func (s idSet) add(id string) {
	for id != "" && !s[id] {
		s[id] = true
		id = id[:max(0, strings.LastIndexByte(id, '.'))]
	}
}

// entriesOf lists, in order, the indexes of those of a container's entries that are in the set.
func (s idSet) entriesOf(container string) (indexes []int) {
	for id := range s {
		if rest, within := strings.CutPrefix(id, container+"."); within {
			if i, err := strconv.ParseUint(rest, 10, 31); err == nil && rest == strconv.Itoa(int(i)) {
				indexes = append(indexes, int(i))
			}
		}
	}
	slices.Sort(indexes)
	return indexes
}
