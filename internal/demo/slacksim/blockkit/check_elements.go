package blockkit

import (
	"reflect"
	"regexp"
	"slices"
	"strconv"
)

// elementOf checks an element that must be of one of the given types.
func elementOf(allowed ...string) func(node) {
	return func(e node) {
		kind := e.kind()
		if !slices.Contains(allowed, kind) {
			e.unsupported(kind)
			return
		}
		if kind == "image" {
			checkImage(e)
			return
		}
		e.unique("action_id", e.c.actionIDs)
		switch kind {
		case "button":
			checkButton(e)
		case "overflow":
			e.list("options", required, 1, 5, checkOption(kind))
			e.object("confirm", optional, checkConfirm)
		case "plain_text_input":
			checkTextInput(e)
		case "number_input":
			checkNumberInput(e)
		default:
			checkChoice(e, kind)
		}
	}
}

func checkButton(e node) {
	e.plainText("text", required, 75)
	e.str("value", e.fields["value"] != nil, 2000)
	e.str("url", e.fields["url"] != nil, 3000)
	e.str("accessibility_label", optional, 75)
	e.oneOf("style", optional, "primary", "danger")
	e.object("confirm", optional, checkConfirm)
}

func checkConfirm(dialog node) {
	dialog.plainText("title", required, 100)
	dialog.object("text", required, anyText(300))
	dialog.plainText("confirm", required, 30)
	dialog.plainText("deny", required, 30)
	dialog.oneOf("style", optional, "primary", "danger")
}

func checkFocus(e node) {
	if focus, _ := field[bool](e, "focus_on_load", optional, "a boolean"); focus {
		if e.c.hasFocus {
			e.fail("focus_on_load", "only one element may take the focus")
		}
		e.c.hasFocus = true
	}
}

func checkTyped(e node) {
	checkFocus(e)
	e.plainText("placeholder", optional, 150)
	e.object("dispatch_action_config", optional, func(config node) {
		field[[]any](config, "trigger_actions_on", optional, "an array")
	})
}

func checkTextInput(e node) {
	checkTyped(e)
	e.flags("multiline")
	longest, ok := e.integer("max_length", 1, 3000)
	if !ok {
		longest = 3000
	}
	e.integer("min_length", 0, longest)
	e.str("initial_value", optional, longest)
}

var (
	wholeNumber   = regexp.MustCompile(`^-?\d+$`)
	decimalNumber = regexp.MustCompile(`^-?(\d+|\d*\.\d+)$`)
)

func parseNumber(s string, decimals bool) (float64, bool) {
	f, _ := strconv.ParseFloat(s, 64)
	return f, wholeNumber.MatchString(s) || decimals && decimalNumber.MatchString(s)
}

func checkNumberInput(e node) {
	checkTyped(e)
	e.onlyIn(modal, "a modal")
	decimals, _ := field[bool](e, "is_decimal_allowed", required, "a boolean")
	number := func(key string) (float64, bool) {
		s := e.str(key, optional, 3000)
		f, ok := parseNumber(s, decimals)
		if s != "" && !ok {
			e.fail(key, "%q is not a number that this input takes", s)
		}
		return f, ok
	}
	number("initial_value")
	least, hasLeast := number("min_value")
	if most, hasMost := number("max_value"); hasLeast && hasMost && least > most {
		e.fail("min_value", "is greater than max_value")
	}
}

func checkChoice(e node, kind string) {
	checkFocus(e)
	e.object("confirm", optional, checkConfirm)
	limit := 10
	if kind == "static_select" {
		limit = 100
		e.plainText("placeholder", optional, 150)
	}
	var offered []map[string]any
	values := map[string]bool{}
	e.list("options", required, 1, limit, func(option node) {
		checkOption(kind)(option)
		option.unique("value", values)
		offered = append(offered, option.fields)
	})
	checkInitial := func(option node) {
		checkOption(kind)(option)
		if !slices.ContainsFunc(offered, func(o map[string]any) bool { return reflect.DeepEqual(o, option.fields) }) {
			e.c.fail(option.path, "must exactly match one of the options")
		}
	}
	if kind == "checkboxes" {
		e.list("initial_options", optional, 1, limit, checkInitial)
	} else {
		e.object("initial_option", optional, checkInitial)
	}
}

func checkOption(kind string) func(node) {
	return func(option node) {
		option.str("value", required, 150)
		if kind == "radio_buttons" || kind == "checkboxes" {
			option.object("text", required, anyText(75))
			option.object("description", optional, anyText(75))
			return
		}
		option.plainText("text", required, 75)
		option.plainText("description", optional, 75)
		if kind == "overflow" {
			option.str("url", optional, 3000)
		}
	}
}
