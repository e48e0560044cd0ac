package form

import (
	"slices"
	"strings"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/blocks/internal/kit"
	"github.com/gatepost-bot/gatepost/internal/base/lazy"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
)

// ActionID names the element of every input.
const ActionID = "value"

const (
	maxHint       = 300
	maxSingleLine = 60
	// maxExactDigits is what a client's floating point is sure to keep.
	maxExactDigits = 15
)

// tidyNumber matches the numbers that Slack's number input gives back as they were written.
var tidyNumber = lazy.Regexp(`^(?:0|-?[1-9]\d*|-?\d+\.\d{0,5}[1-9])$`)

func (f *field) input() slack.Block {
	input := slack.NewInputBlock(f.blockID, kit.Plain(f.label, kit.MaxLabel), nil, f.element())
	empty := f.initial == "" && (f.kind != asChoice || f.raw == nil)
	input.Optional = empty || f.schema.nullable || f.kind == asLines || !f.required && (f.declared || f.kind == asText)
	if f.purpose == answering && f.depth == 0 {
		input.Optional = !f.required
	}
	if hint := f.hint(); hint != "" {
		input.Hint = kit.Plain(hint, kit.MaxLabel)
	}
	return input
}

// nameInput is where a new member gets its name.
func (f *field) nameInput() slack.Block {
	element := slack.NewPlainTextInputBlockElement(nil, ActionID)
	return slack.NewInputBlock(f.id+nameSuffix, kit.Plain(f.label+": its name", kit.MaxLabel), nil, element).WithOptional(true)
}

func (f *field) element() slack.BlockElement {
	if f.kind == asChoice {
		return f.menu()
	}
	if f.kind == asNumber && (f.initial == "" || tidyNumber.MatchString(f.initial) && len(f.initial) <= maxExactDigits) {
		whole := slices.Equal(f.schema.types, []string{"integer"}) && !strings.Contains(f.initial, ".")
		return slack.NewNumberInputBlockElement(nil, ActionID, !whole).WithInitialValue(f.initial)
	}
	multiline := f.kind == asJSON || f.kind == asLines || f.purpose == listing || kit.Length(f.initial) > maxSingleLine || strings.ContainsAny(f.initial, "\n\t")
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
	case f.added && f.required && f.declared:
		hints = append(hints, "Needed if you add this.")
	case f.purpose == answering, f.added:
	case f.purpose == listing:
		hints = append(hints, "One on each line, without numbers.")
	case f.raw == nil:
		hints = append(hints, "Not set.")
	case f.blank() && f.kind != asChoice:
		hints = append(hints, "Now null.")
	}
	switch {
	case f.kind == asJSON:
		hints = append(hints, "As JSON.")
	case f.kind == asLines:
		hints = append(hints, "One on each line.")
	case f.kind == asAny && f.schema.types == nil:
		hints = append(hints, "Text, a number, true or false.")
	}
	switch {
	case f.hides():
		hints = append(hints, "Leave a ⟦mark⟧ as it is to keep the value that it hides.")
	case strings.Contains(f.initial, mask.Open):
		hints = append(hints, "Each ⟦mark⟧ is one character: keep it or delete it whole.")
	}
	return strings.TrimSpace(strings.Join(append(hints, f.description()), " "))
}

// description is what the schema says of the field, marked as somebody else's words.
func (f *field) description() string {
	words := kit.Clip(mask.Text(strings.Join(strings.Fields(f.schema.hint), " ")), maxHint)
	switch {
	case words == "":
		return ""
	case f.purpose == answering:
		return "The agent says: " + words
	default:
		return "The tool says: " + words
	}
}
