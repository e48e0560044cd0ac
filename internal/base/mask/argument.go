package mask

import (
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
)

// Redacted is the mark of a value that a rule hides.
const Redacted = Open + "redacted" + Close

// Value is one argument as it is shown.
type Value struct {
	// JSON has the argument's shape, with every string masked. A redacted value
	// is a string that holds only its mark.
	JSON json.RawMessage

	name         string
	surroundings surroundings
	// What the marks stand for, in order: tokens as text, redactions as JSON.
	tokens, redactions []string
}

// Argument masks the clean value of the top-level argument name. An entry of
// redact is a name at any depth, or a dotted path that passes through lists.
func Argument(name string, raw json.RawMessage, redact []string) *Value {
	return argument(name, raw, surroundings{label: name, redact: pathsOf(redact)})
}

// Arguments is Argument for each of a call's arguments. It also sees what one says
// about another, as in {"name": "DB_PASSWORD", "value": "…"}.
func Arguments(fields []jsonarg.Field, redact []string) []*Value {
	members := make([]node, len(fields))
	for i, field := range fields {
		if members[i].name = field.Name; isPairName(field.Name) || isProgramMember(field.Name) {
			_ = json.Unmarshal(field.Value, &members[i].text) // only a string names anything
		}
	}
	surroundingsOf := memberSurroundings(members, surroundings{redact: pathsOf(redact)})
	return lists.Map(fields, func(field jsonarg.Field) *Value { return argument(field.Name, field.Value, surroundingsOf(field.Name)) })
}

func argument(name string, raw json.RawMessage, in surroundings) *Value {
	v := &Value{name: name, surroundings: in}
	walk := rewriter{
		text: func(text string, in surroundings) json.RawMessage { return jsonarg.String(v.text(text, in)) },
		hide: func(raw json.RawMessage) json.RawMessage {
			v.redactions = append(v.redactions, string(raw))
			return jsonarg.String(numbered("redacted", len(v.redactions)))
		},
	}
	v.JSON = walk.rewrite(name, raw, in)
	return v
}

// Hides reports whether any part of the value is behind a mask.
func (v *Value) Hides() bool { return len(v.tokens)+len(v.redactions) > 0 }

// Hides reports whether a masked text hides anything, as opposed to only spelling out characters.
func Hides(shown string) bool {
	return strings.Contains(shown, Open+"secret") || strings.Contains(shown, Open+"redacted")
}

// Redaction reports whether a masked string stands for a whole redacted value.
func Redaction(shown string) bool {
	return strings.HasPrefix(shown, strings.TrimSuffix(Redacted, Close))
}

// Text masks the credentials in text and spells out what cannot be seen.
func Text(text string) string { return new(Value).text(text, surroundings{}) }

// Line is Text on one line.
func Line(text string) string { return OneLine(Text(text)) }

func (v *Value) text(text string, in surroundings) string {
	var out strings.Builder
	done := 0
	for _, found := range findSecrets(text, in) {
		v.tokens = append(v.tokens, text[found.start:found.end])
		out.WriteString(visible(text[done:found.start]))
		out.WriteString(numbered("secret", len(v.tokens)))
		done = found.end
	}
	return out.String() + visible(text[done:])
}

func numbered(kind string, n int) string {
	if n == 1 {
		return Mark(kind)
	}
	return Mark(kind + " " + strconv.Itoa(n))
}

// The ways in which an edit can misuse a mark.
var (
	ErrBrokenMark = errors.New("a mark was changed, or belongs to another field")
	ErrExposed    = errors.New("a hidden value was moved to where it would be shown")
)

var (
	anyMark = regexp.MustCompile(Open + `[^` + Open + Close + `]*` + Close + `|[` + Open + Close + `]`)
	// An emoji's mark starts with its picture, which Slack may have renamed.
	codePoint = regexp.MustCompile(`^` + Open + `(?:\S+ )?U\+([0-9A-F]{4,6})` + Close + `$`)
)

// Restore takes an edited copy of v.JSON and puts back what each mark stands
// for. It never returns a mask, nor a value that would show what v hides.
func (v *Value) Restore(edited json.RawMessage) (json.RawMessage, error) {
	var tokens, redactions []string
	var failure error
	unmark := func(mark string) string {
		if token, ok := hiddenBy(mark, "secret", v.tokens); ok {
			tokens = append(tokens, token)
			return token
		}
		r, ok := runeOf(mark)
		if !ok {
			failure = ErrBrokenMark
		}
		return string(r)
	}
	walk := rewriter{text: func(text string, _ surroundings) json.RawMessage {
		if raw, ok := hiddenBy(text, "redacted", v.redactions); ok {
			redactions = append(redactions, raw)
			return json.RawMessage(raw)
		}
		return jsonarg.String(anyMark.ReplaceAllStringFunc(text, unmark))
	}}
	restored := walk.rewrite("", edited, surroundings{})
	if failure != nil {
		return nil, failure
	}
	again := argument(v.name, restored, v.surroundings)
	if !covers(again.tokens, tokens) || !covers(again.redactions, redactions) {
		return nil, ErrExposed
	}
	return restored, nil
}

// hiddenBy finds the hidden value that a numbered mark stands for.
func hiddenBy(mark, kind string, hidden []string) (string, bool) {
	n, err := strconv.Atoi(strings.TrimSuffix(strings.TrimPrefix(mark, Open+kind+" "), Close))
	if err != nil {
		n = 1
	}
	if n < 1 || n > len(hidden) || mark != numbered(kind, n) {
		return "", false
	}
	return hidden[n-1], true
}

func runeOf(mark string) (rune, bool) {
	for r := range runeNames {
		if mark == spell(r) {
			return r, true
		}
	}
	match := codePoint.FindStringSubmatch(mark)
	if match == nil {
		return 0, false
	}
	code, err := strconv.ParseInt(match[1], 16, 32)
	return rune(code), err == nil && utf8.ValidRune(rune(code))
}

// covers reports whether hidden holds each of used at least as often.
func covers(hidden, used []string) bool {
	left := map[string]int{}
	for _, value := range hidden {
		left[value]++
	}
	return !slices.ContainsFunc(used, func(value string) bool {
		left[value]--
		return left[value] < 0
	})
}
