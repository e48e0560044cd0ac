package layout

import (
	"encoding/json"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
)

const (
	// maxInline is the longest value that stands beside its name.
	maxInline = 80
	// maxIndent keeps an outline narrow. What lies deeper is written as JSON.
	maxIndent = 5
)

var simpleName = regexp.MustCompile(`^[\pL\pN_$@][\pL\pM\pN_$@./-]*$`)

// Name writes a masked name on one line, in quotes unless it is a single word.
func Name(shown string) string {
	if simpleName.MatchString(shown) {
		return shown
	}
	return string(jsonarg.String(shown))
}

// Inline writes a masked value on one line. A string goes without quotes unless
// it could then be taken for something else: "5000", "null", "" or " a".
func Inline(value json.RawMessage) string {
	text, ok := AsString(value)
	if !ok {
		return string(value)
	}
	if text == "" || text != strings.TrimSpace(text) || strings.ContainsAny(text[:1], `"[{`) || json.Valid([]byte(text)) {
		return string(jsonarg.String(text))
	}
	return mask.OneLine(text)
}

// AsString returns the text of a JSON string.
func AsString(value json.RawMessage) (text string, ok bool) {
	if len(value) == 0 || value[0] != '"' {
		return "", false
	}
	unquoted, err := jsontext.AppendUnquote(nil, value)
	return string(unquoted), err == nil
}

// Items splits a JSON array. Anything else has none.
func Items(value json.RawMessage) []json.RawMessage {
	var items []json.RawMessage
	if len(value) == 0 || value[0] != '[' || json.Unmarshal(value, &items) != nil {
		return nil
	}
	return items
}

// Outline writes a masked value as indented lines, or a string as it is.
func Outline(value json.RawMessage) string {
	if text, ok := AsString(value); ok {
		return text
	}
	if !nested(value) {
		return string(value)
	}
	var out outline
	out.children(value, 0, "")
	return strings.TrimSuffix(out.String(), "\n")
}

// nested reports whether a value needs lines of its own: all but short flat lists.
func nested(value json.RawMessage) bool {
	if len(value) <= len("{}") {
		return false
	}
	return value[0] == '{' || value[0] == '[' && (len(value) > maxInline || strings.Contains(string(value), "{"))
}

type outline struct{ strings.Builder }

// children writes a container's members. The first starts with lead, so that it
// can share a line with its parent's bullet.
func (o *outline) children(value json.RawMessage, depth int, lead string) {
	indent := strings.Repeat("  ", depth)
	for _, field := range jsonarg.Fields(value) {
		o.entry(lead+Name(field.Name)+":", field.Value, depth)
		lead = indent
	}
	for _, item := range Items(value) {
		if nested(item) && depth < maxIndent {
			o.children(item, depth+1, lead+"• ")
		} else {
			o.entry(lead+"•", item, depth)
		}
		lead = indent
	}
}

func (o *outline) entry(label string, value json.RawMessage, depth int) {
	indent := strings.Repeat("  ", depth+1)
	text, _ := AsString(value)
	switch {
	case strings.Contains(text, "\n"):
		// The bar keeps a line of the text from passing for another entry.
		o.WriteString(label + strings.ReplaceAll("\n"+text, "\n", "\n"+indent+"│ ") + "\n")
	case nested(value) && depth < maxIndent:
		o.WriteString(label + "\n")
		o.children(value, depth+1, indent)
	case strings.HasPrefix(text, "•") || strings.HasSuffix(label, "•") && strings.Contains(text, ": "):
		o.WriteString(label + " " + string(value) + "\n") // bare, it would read as a list or an object
	default:
		o.WriteString(label + " " + Inline(value) + "\n")
	}
}

// Compact writes the arguments as one outline, for lists of requests.
func Compact(arguments []Argument) string {
	var out outline
	for _, argument := range arguments {
		out.entry(argument.Label()+":", argument.Masked.JSON, 0)
	}
	return strings.TrimSuffix(out.String(), "\n")
}
