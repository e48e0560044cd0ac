package blockkit

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gatepost-bot/gatepost/internal/base/lazy"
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
	"options", "description", "hint", "confirm", "tasks", "details", "output",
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
	case "plan", "task_card":
		return strings.TrimSpace(o.str("title") + "\n" + lines(slices.Concat(o.children("tasks"), o.children("details"), o.children("output"))))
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
	controlForm = lazy.Regexp(`<([^<>|]+)(?:\|([^<>]*))?>`)
	codeSpan    = lazy.Regexp("(?s)```\n?(.+?)\n?```|`([^`\n]+)`")
	styleSpans  = []*lazy.Pattern{styleSpan(`\*`), styleSpan(`_`), styleSpan(`~`)}
	entities    = strings.NewReplacer("&lt;", "<", "&gt;", ">", "&amp;", "&")
)

func styleSpan(mark string) *lazy.Pattern {
	return lazy.Regexp(`(^|[^\pL\pN])` + mark + `([^\s` + mark + `](?:[^\n` + mark + `]*[^\s` + mark + `])?)` + mark + `($|[^\pL\pN])`)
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

// Mentions returns who a message would ping, once each and in order: ids of
// users and groups, "here", "channel" or "everyone". A bare "@name" in mrkdwn
// that is not verbatim comes back as "@name", since Slack would look it up.
func Mentions(text string, blocks json.RawMessage) []string {
	return targetsOf(text, blocks).mentions
}

// Links returns what a message would link to, once each and in order: URLs, and
// channels as "#C123" or "#name". Bare URLs, domains and emails count in mrkdwn
// that is not verbatim, and in text, as they do unless parse=none is sent.
func Links(text string, blocks json.RawMessage) []string {
	return targetsOf(text, blocks).links
}

var (
	bareLink = lazy.Regexp(`(?i)\b(?:[a-z][a-z0-9+.-]*://[^\s<>]*[^\s<>.,;:!?)*_~` + "`" + `]|mailto:[^\s<>]+|www\.[\w.-]*\w|[\w.+-]+@[\w-]+(?:\.[\w-]+)+|` +
		`(?:[a-z0-9-]+\.)+(?:com|org|net|edu|gov|info|biz|io|ai|app|dev|co|me|ly|sh|xyz|uk|de|fr|ru|cn|us|example|test)\b(?:/[^\s<>]*)?)`)
	bareName    = lazy.Regexp(`(?:^|[^\pL\pN])@([\pL\pN](?:[\pL\pN._-]*[\pL\pN])?)`)
	bareChannel = lazy.Regexp(`(?:^|[^\pL\pN&])(#\pL[\pL\pN_-]*)`)
	inlineLink  = lazy.Regexp(`\]\(([^)\s]+)\)`)
)

// targets is whom a message pings and what it links to.
type targets struct{ mentions, links []string }

func targetsOf(text string, blocks json.RawMessage) targets {
	var r targets
	r.bareLinks(r.controlForms(text))
	walk("", parseBlocks(blocks), func(_ string, o object) {
		switch kind := o.str("type"); kind {
		case "mrkdwn":
			if rest := r.controlForms(o.str("text")); o["verbatim"] != true {
				r.bareNames(r.bareLinks(rest))
			}
		case "markdown":
			rest := r.controlForms(o.str("text"))
			for _, match := range inlineLink.FindAllStringSubmatch(rest, -1) {
				addNew(&r.links, match[1])
			}
			r.bareNames(r.bareLinks(rest))
		case "user", "usergroup":
			addNew(&r.mentions, o.str(kind+"_id"))
		case "broadcast":
			addNew(&r.mentions, o.str("range"))
		case "channel":
			addNew(&r.links, "#"+o.str("channel_id"))
		}
		addNew(&r.links, o.str("url"))
		addNew(&r.links, o.str("image_url"))
	})
	return r
}

// controlForms records each <…> form, and returns the text without them.
func (r *targets) controlForms(text string) string {
	for _, match := range controlForm.FindAllStringSubmatch(text, -1) {
		target := match[1]
		if who, ok := mentioned(target); ok {
			addNew(&r.mentions, who)
		} else if date := strings.SplitN(target, "^", 4); date[0] != "!date" {
			addNew(&r.links, entities.Replace(target))
		} else if len(date) == 4 {
			addNew(&r.links, entities.Replace(date[3]))
		}
	}
	return entities.Replace(controlForm.ReplaceAllString(text, " "))
}

// bareLinks records what looks like an address, and returns the rest.
func (r *targets) bareLinks(text string) string {
	for _, link := range bareLink.FindAllString(text, -1) {
		addNew(&r.links, link)
	}
	return bareLink.ReplaceAllString(text, " ")
}

func (r *targets) bareNames(text string) {
	for _, match := range bareName.FindAllStringSubmatch(text, -1) {
		if isBroadcast(match[1]) {
			addNew(&r.mentions, match[1])
		} else {
			addNew(&r.mentions, "@"+match[1])
		}
	}
	for _, match := range bareChannel.FindAllStringSubmatch(text, -1) {
		addNew(&r.links, match[1])
	}
}

// mentioned returns who the target of a control form pings.
func mentioned(target string) (string, bool) {
	for _, prefix := range []string{"@", "!subteam^"} {
		if id, ok := strings.CutPrefix(target, prefix); ok {
			return id, true
		}
	}
	name, ok := strings.CutPrefix(target, "!")
	return name, ok && isBroadcast(name)
}

func isBroadcast(name string) bool { return name == "here" || name == "channel" || name == "everyone" }

func addNew(list *[]string, item string) {
	if item != "" && !slices.Contains(*list, item) {
		*list = append(*list, item)
	}
}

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
	wholeNumber   = lazy.Regexp(`^-?\d+$`)
	decimalNumber = lazy.Regexp(`^-?(\d+|\d*\.\d+)$`)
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
