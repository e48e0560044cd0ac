package blockkit

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
)

func (c *checker) blocks(parent node, limit int) {
	parent.list("blocks", required, 0, limit, func(b node) {
		c.actionIDs = map[string]bool{}
		b.unique("block_id", c.blockIDs)
		checkBlock(b)
	})
}

func checkBlock(b node) {
	switch kind := b.kind(); kind {
	case "divider":
	case "header":
		b.plainText("text", required, 150)
	case "section":
		b.object("text", b.fields["fields"] == nil, anyText(3000))
		b.list("fields", optional, 1, 10, anyText(2000))
		b.object("accessory", optional, elementOf("button", "overflow", "image", "static_select", "radio_buttons", "checkboxes"))
		b.flags("expand")
	case "context":
		b.list("elements", required, 1, 10, checkContextElement)
	case "actions":
		b.list("elements", required, 1, 25, elementOf("button", "overflow", "static_select", "radio_buttons", "checkboxes"))
	case "input":
		b.c.hasInput = true
		b.plainText("label", required, 2000)
		b.plainText("hint", optional, 2000)
		b.object("element", required, elementOf("plain_text_input", "number_input", "static_select", "radio_buttons", "checkboxes"))
		b.flags("optional", "dispatch_action")
	case "image":
		checkImage(b)
		b.plainText("title", optional, 2000)
	case "rich_text":
		b.list("elements", required, 1, unlimited, checkRichPart)
	case "markdown":
		b.onlyIn(message, "a message")
		if b.c.markdown += Length(b.countedText(unlimited)); b.c.markdown > 12_000 {
			b.fail("text", "markdown blocks hold over 12000 characters")
		}
	case "table":
		checkTable(b)
	default:
		b.unsupported(kind)
	}
}

func (n node) onlyIn(s surface, name string) {
	if n.c.surface != s {
		n.fail("type", "%v is allowed only in %s", n.fields["type"], name)
	}
}

func checkContextElement(e node) {
	if e.fields["type"] == "image" {
		elementOf("image")(e)
		return
	}
	anyText(3000)(e)
}

func checkImage(n node) {
	n.str("image_url", required, 3000)
	n.str("alt_text", required, 2000)
}

func checkTable(b node) {
	b.onlyIn(message, "a message")
	if b.c.tables++; b.c.tables > 1 {
		b.fail("type", "a message may have one table")
	}
	b.list("column_settings", optional, 0, 20, func(column node) {
		column.oneOf("align", optional, "left", "center", "right")
		column.flags("is_wrapped")
	})
	rows, _ := field[[]any](b, "rows", required, "an array")
	if len(rows) == 0 || len(rows) > 100 {
		b.fail("rows", "needs 1 to 100 rows")
	}
	before := b.c.characters
	for i, row := range rows {
		path := fmt.Sprintf("%s/rows/%d", b.path, i)
		cells, _ := row.([]any)
		if len(cells) == 0 || len(cells) > 20 {
			b.c.fail(path, "needs 1 to 20 cells")
		}
		b.c.each(path, cells, func(cell node) {
			if cell.oneOf("type", required, "raw_text", "rich_text") == "raw_text" {
				cell.countedText(unlimited)
				return
			}
			cell.list("elements", required, 1, unlimited, checkRichPart)
		})
	}
	if b.c.characters-before > 10_000 {
		b.fail("rows", "a table holds at most 10000 characters")
	}
}

func checkRichPart(part node) {
	check := checkRichSpan
	switch kind := part.kind(); kind {
	case "rich_text_section":
	case "rich_text_quote":
		part.integer("border", 0, 1)
	case "rich_text_preformatted":
		part.integer("border", 0, 1)
		part.str("language", optional, 255)
	case "rich_text_list":
		part.oneOf("style", required, "bullet", "ordered")
		part.integer("indent", 0, 8)
		part.integer("offset", 0, unlimited)
		part.integer("border", 0, 1)
		check = func(item node) {
			item.oneOf("type", required, "rich_text_section")
			item.list("elements", required, 1, unlimited, checkRichSpan)
		}
	default:
		part.unsupported(kind)
		return
	}
	part.list("elements", required, 1, unlimited, check)
}

func checkRichSpan(span node) {
	switch kind := span.kind(); kind {
	case "text":
		span.countedText(unlimited)
	case "link":
		span.str("url", required, 3000)
		span.c.characters += Length(span.str("text", optional, unlimited))
		span.flags("unsafe")
	case "user", "usergroup", "channel":
		span.str(kind+"_id", required, 255)
	case "broadcast":
		span.oneOf("range", required, "here", "channel", "everyone")
	case "emoji":
		span.str("name", required, 255)
		span.str("unicode", optional, 255)
		span.integer("skin_tone", 0, 6)
	case "date":
		field[float64](span, "timestamp", required, "a number")
		span.str("format", required, 3000)
		span.str("fallback", optional, 3000)
		span.str("url", optional, 3000)
	default:
		span.unsupported(kind)
	}
	span.object("style", optional, func(style node) { style.flags("bold", "italic", "strike", "code", "underline") })
}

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

func checkTypedInput(e node) {
	checkFocus(e)
	e.plainText("placeholder", optional, 150)
	e.object("dispatch_action_config", optional, func(config node) {
		field[[]any](config, "trigger_actions_on", optional, "an array")
	})
}

func checkTextInput(e node) {
	checkTypedInput(e)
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
	checkTypedInput(e)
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
