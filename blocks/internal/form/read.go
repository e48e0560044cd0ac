package form

import (
	"encoding/json"
	"errors"
	"regexp"
	"strings"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/blocks/internal/sheet"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
)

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
	if text, ok := sheet.AsString(value); ok && f.crlf {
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
