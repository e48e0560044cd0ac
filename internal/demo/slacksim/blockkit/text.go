package blockkit

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// An object is a JSON object read leniently: what is absent or of another type
// reads as empty.
type object map[string]any

func parseBlocks(blocks json.RawMessage) (list []any) {
	_ = json.Unmarshal(blocks, &list)
	return list
}

func (o object) str(key string) string {
	s, _ := o[key].(string)
	return s
}

func (o object) number(key string) int {
	f, _ := o[key].(float64)
	return int(f)
}

func (o object) child(key string) object {
	child, _ := o[key].(map[string]any)
	return child
}

// children returns the objects under key, however deep in arrays they are.
func (o object) children(key string) []object { return flatten(o[key]) }

func flatten(value any) []object {
	var found []object
	switch value := value.(type) {
	case map[string]any:
		found = append(found, value)
	case []any:
		for _, item := range value {
			found = append(found, flatten(item)...)
		}
	}
	return found
}

// nestingKeys are the keys that may hold further objects, in reading order.
var nestingKeys = []string{
	"title", "label", "text", "fields", "elements", "rows", "element", "accessory",
	"options", "description", "hint", "confirm",
}

// walkedKeys add those that hold a whole surface, or repeat an option.
var walkedKeys = append([]string{"view", "blocks", "initial_option", "initial_options"}, nestingKeys...)

// walk visits every object in a value, parents first, with its JSON pointer.
func walk(at string, value any, visit func(at string, o object)) {
	switch value := value.(type) {
	case map[string]any:
		visit(at, value)
		for _, key := range walkedKeys {
			if value[key] != nil {
				walk(at+"/"+key, value[key], visit)
			}
		}
	case []any:
		for i, item := range value {
			walk(at+"/"+strconv.Itoa(i), item, visit)
		}
	}
}

// Text returns what a person reads in the blocks, a line for each part. Styling
// is dropped, a mention reads "@U123", a date reads as its fallback, a button as
// "[Label]" and an input as its label, initial value and hint.
func Text(blocks json.RawMessage) string { return lines(flatten(parseBlocks(blocks))) }

func lines(objects []object) string {
	var parts []string
	for _, o := range objects {
		if text := textOf(o); text != "" {
			parts = append(parts, text)
		}
	}
	return strings.Join(parts, "\n")
}

func textOf(o object) string {
	switch kind := o.str("type"); kind {
	case "plain_text", "text", "raw_text", "markdown":
		return o.str("text")
	case "mrkdwn":
		return Plain(o.str("text"))
	case "button":
		return "[" + textOf(o.child("text")) + "]"
	case "rich_text_section", "rich_text_preformatted", "rich_text_quote":
		var line strings.Builder
		for _, span := range o.children("elements") {
			line.WriteString(textOf(span))
		}
		return line.String()
	case "link":
		return cmp.Or(o.str("text"), o.str("url"))
	case "user", "usergroup":
		return "@" + o.str(kind+"_id")
	case "channel":
		return "#" + o.str("channel_id")
	case "broadcast":
		return "@" + o.str("range")
	case "emoji":
		return ":" + o.str("name") + ":"
	case "date":
		return cmp.Or(o.str("fallback"), o.str("format"))
	case "image":
		return o.str("alt_text")
	case "plain_text_input", "number_input":
		return o.str("initial_value")
	}
	var parts []object
	for _, key := range nestingKeys {
		if key != "confirm" { // unseen until a click
			parts = slices.Concat(parts, o.children(key))
		}
	}
	return lines(parts)
}

var (
	controlForm = regexp.MustCompile(`<([^<>|]+)(?:\|([^<>]*))?>`)
	codeSpan    = regexp.MustCompile("(?s)```\n?(.+?)\n?```|`([^`\n]+)`")
	styleSpans  = []*regexp.Regexp{styleSpan(`\*`), styleSpan(`_`), styleSpan(`~`)}
	entities    = strings.NewReplacer("&lt;", "<", "&gt;", ">", "&amp;", "&")
)

func styleSpan(mark string) *regexp.Regexp {
	return regexp.MustCompile(`(^|[^\pL\pN])` + mark + `([^\s` + mark + `](?:[^\n` + mark + `]*[^\s` + mark + `])?)` + mark + `($|[^\pL\pN])`)
}

// Plain returns what a person reads in mrkdwn, in the manner of [Text].
func Plain(mrkdwn string) string {
	text := controlForm.ReplaceAllStringFunc(mrkdwn, func(form string) string {
		match := controlForm.FindStringSubmatch(form)
		target, label := match[1], match[2]
		if who, ok := mentioned(target); ok {
			return "@" + who
		}
		return cmp.Or(label, target)
	})
	// Marks inside code are literal, so they are hidden while styles are dropped.
	text = codeSpan.ReplaceAllStringFunc(text, func(code string) string {
		return hideMarks.Replace(codeSpan.ReplaceAllString(code, "$1$2"))
	})
	for _, style := range styleSpans {
		for style.MatchString(text) { // neighbours share the space between them
			text = style.ReplaceAllString(text, "$1$2$3")
		}
	}
	return entities.Replace(showMarks.Replace(text))
}

// A hidden mark is a Unicode noncharacter. Those are reserved for such internal use.
var (
	hideMarks = strings.NewReplacer("*", "\uFDD0", "_", "\uFDD1", "~", "\uFDD2")
	showMarks = strings.NewReplacer("\uFDD0", "*", "\uFDD1", "_", "\uFDD2", "~")
)
