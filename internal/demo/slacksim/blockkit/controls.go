package blockkit

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// A Button is a button in an actions block or beside a section.
type Button struct {
	Label    string
	BlockID  string
	ActionID string
	Value    string
	URL      string
	Style    string
	Confirm  string // the title and text of the dialog that it opens first, if any
}

// Buttons returns the buttons of the blocks, in order.
func Buttons(blocks json.RawMessage) []Button {
	var buttons []Button
	for _, block := range flatten(parseBlocks(blocks)) {
		walk("", map[string]any(block), func(_ string, e object) {
			if e.str("type") == "button" {
				buttons = append(buttons, Button{
					Label: textOf(e.child("text")), BlockID: block.str("block_id"), ActionID: e.str("action_id"),
					Value: e.str("value"), URL: e.str("url"), Style: e.str("style"), Confirm: textOf(e.child("confirm")),
				})
			}
		})
	}
	return buttons
}

// An Input is one field of a form.
type Input struct {
	Label    string
	Hint     string
	Type     string // of its element, such as "number_input"
	BlockID  string
	ActionID string
	Optional bool
	Options  []Option
	Initial  []string // the text, or the values of the chosen options

	element object
}

// An Option is one choice of a select, radio group or checkbox group.
type Option struct {
	Label string
	Value string
	JSON  map[string]any // as a submission repeats it
}

// Inputs returns the input blocks, in order.
func Inputs(blocks json.RawMessage) []Input {
	var inputs []Input
	for _, block := range flatten(parseBlocks(blocks)) {
		if block.str("type") != "input" {
			continue
		}
		e := block.child("element")
		input := Input{
			Label: textOf(block.child("label")), Hint: textOf(block.child("hint")), Type: e.str("type"),
			BlockID: block.str("block_id"), ActionID: e.str("action_id"), Optional: block["optional"] == true, element: e,
		}
		for _, option := range e.children("options") {
			input.Options = append(input.Options, Option{textOf(option.child("text")), option.str("value"), option})
		}
		addNew(&input.Initial, e.str("initial_value"))
		for _, option := range append(e.children("initial_option"), e.children("initial_options")...) {
			addNew(&input.Initial, option.str("value"))
		}
		inputs = append(inputs, input)
	}
	return inputs
}

// ClientError returns the error that Slack's client shows beside the input,
// without asking the app, when it holds these values. It is empty if there is none.
func (in Input) ClientError(values []string) string {
	text := strings.Join(values, "")
	switch {
	case strings.TrimSpace(text) == "" && !in.Optional:
		return "Please complete this required field."
	case text == "":
		return ""
	case in.Type == "number_input":
		return in.numberProblem(text)
	case in.Type != "plain_text_input":
		return ""
	}
	if longest := in.element.maxLength(); Length(text) > longest {
		return fmt.Sprintf("Enter at most %d characters.", longest)
	}
	if shortest := in.element.number("min_length"); Length(text) < shortest {
		return fmt.Sprintf("Enter at least %d characters.", shortest)
	}
	return ""
}

func (o object) maxLength() int { return cmp.Or(o.number("max_length"), 3000) }

var (
	wholeNumber   = regexp.MustCompile(`^-?\d+$`)
	decimalNumber = regexp.MustCompile(`^-?(\d+|\d*\.\d+)$`)
)

func parseNumber(s string, decimals bool) (float64, bool) {
	f, _ := strconv.ParseFloat(s, 64)
	return f, wholeNumber.MatchString(s) || decimals && decimalNumber.MatchString(s)
}

func (in Input) numberProblem(text string) string {
	decimals := in.element["is_decimal_allowed"] == true
	n, ok := parseNumber(text, decimals)
	switch {
	case !ok && decimals:
		return "Enter a number."
	case !ok:
		return "Enter a whole number."
	}
	if least, ok := parseNumber(in.element.str("min_value"), true); ok && n < least {
		return "Enter a number no less than " + in.element.str("min_value") + "."
	}
	if most, ok := parseNumber(in.element.str("max_value"), true); ok && n > most {
		return "Enter a number no greater than " + in.element.str("max_value") + "."
	}
	return ""
}
