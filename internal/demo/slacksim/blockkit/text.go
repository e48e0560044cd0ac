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
	bareLink = regexp.MustCompile(`(?i)\b(?:[a-z][a-z0-9+.-]*://[^\s<>]*[^\s<>.,;:!?)*_~` + "`" + `]|mailto:[^\s<>]+|www\.[\w.-]*\w|[\w.+-]+@[\w-]+(?:\.[\w-]+)+|` +
		`(?:[a-z0-9-]+\.)+(?:com|org|net|edu|gov|info|biz|io|ai|app|dev|co|me|ly|sh|xyz|uk|de|fr|ru|cn|us|example|test)\b(?:/[^\s<>]*)?)`)
	bareName    = regexp.MustCompile(`(?:^|[^\pL\pN])@([\pL\pN](?:[\pL\pN._-]*[\pL\pN])?)`)
	bareChannel = regexp.MustCompile(`(?:^|[^\pL\pN&])(#\pL[\pL\pN_-]*)`)
	inlineLink  = regexp.MustCompile(`\]\(([^)\s]+)\)`)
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
