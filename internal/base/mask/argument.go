package mask

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
)

// Redacted is the mark of a value that a rule hides.
const Redacted = Open + "redacted" + Close

// Value is one argument as it is shown.
type Value struct {
	// JSON has the argument's shape, with every string masked. A redacted value
	// is a string that holds only its mark.
	JSON json.RawMessage

	name   string
	redact []string
	// What the marks stand for, in order: tokens as text, redactions as JSON.
	tokens, redactions []string
}

// Argument masks the clean value of the top-level argument name. An entry of
// redact is a top-level name, or a dotted path that passes through arrays.
func Argument(name string, raw json.RawMessage, redact []string) *Value {
	v := &Value{name: name, redact: redact}
	walk := rewriter{
		text: func(text, label string) json.RawMessage { return jsonarg.String(v.text(text, label)) },
		hide: func(raw json.RawMessage) json.RawMessage {
			v.redactions = append(v.redactions, string(raw))
			return jsonarg.String(numbered("redacted", len(v.redactions)))
		},
	}
	v.JSON = walk.rewrite(name, raw, redact)
	return v
}

// Hides reports whether any part of the value is behind a mask.
func (v *Value) Hides() bool { return len(v.tokens)+len(v.redactions) > 0 }

// Text masks the credentials in text and spells out what cannot be seen.
func Text(text string) string { return new(Value).text(text, "") }

// Line is Text on one line.
func Line(text string) string { return OneLine(Text(text)) }

func (v *Value) text(text, label string) string {
	var out strings.Builder
	done := 0
	for start, end := range guesses(text, label) {
		v.tokens = append(v.tokens, text[start:end])
		out.WriteString(visible(text[done:start]))
		out.WriteString(numbered("secret", len(v.tokens)))
		done = end
	}
	return out.String() + visible(text[done:])
}

func numbered(kind string, n int) string {
	if n == 1 {
		return Mark(kind)
	}
	return Mark(kind + " " + strconv.Itoa(n))
}

// rewriter copies a JSON value in one pass, replacing its strings and whatever
// lies at the given paths.
type rewriter struct {
	text   func(text, label string) json.RawMessage
	hide   func(raw json.RawMessage) json.RawMessage
	number func(digits string) json.RawMessage // nil keeps numbers

	in  *jsontext.Decoder
	out []byte
}

// rewrite returns the member name with its replacements, or null if raw is not JSON.
func (w *rewriter) rewrite(name string, raw json.RawMessage, paths []string) json.RawMessage {
	w.in = jsontext.NewDecoder(bytes.NewBuffer(raw))
	if err := w.member(name, paths); err != nil {
		return json.RawMessage("null")
	}
	return w.out
}

func (w *rewriter) member(name string, paths []string) error {
	if slices.Contains(paths, name) {
		raw, err := w.in.ReadValue()
		w.out = append(w.out, w.hide(json.RawMessage(raw))...)
		return err
	}
	var below []string
	for _, path := range paths {
		if rest, ok := strings.CutPrefix(path, name+"."); ok {
			below = append(below, rest)
		}
	}
	_, err := w.value(name, below)
	return err
}

// value copies the next value, and returns it if it is a string.
func (w *rewriter) value(label string, paths []string) (string, error) {
	token, err := w.in.ReadToken()
	if err != nil {
		return "", err
	}
	text, kind := token.String(), token.Kind()
	if kind == '"' {
		w.out = append(w.out, w.text(text, label)...)
		return text, nil
	}
	if kind == '0' && w.number != nil {
		text = string(w.number(text))
	}
	w.out = append(w.out, text...)
	if kind != '{' && kind != '[' {
		return "", nil
	}
	for i := 0; w.in.PeekKind() != '}' && w.in.PeekKind() != ']'; i++ {
		if i > 0 {
			w.out = append(w.out, ',')
		}
		if text, err = w.value(label, paths); err != nil {
			return "", err
		}
		label = ""
		if kind == '{' {
			w.out = append(w.out, ':')
			if err = w.member(text, paths); err != nil {
				return "", err
			}
		} else if strings.HasPrefix(text, "--") {
			label = text // a flag labels the next word of a command line
		}
	}
	_, err = w.value("", nil) // the closing bracket
	return "", err
}
