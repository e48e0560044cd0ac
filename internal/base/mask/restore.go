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
)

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
		if token, ok := behind(mark, "secret", v.tokens); ok {
			tokens = append(tokens, token)
			return token
		}
		r, ok := spelled(mark)
		if !ok {
			failure = ErrBrokenMark
		}
		return string(r)
	}
	walk := rewriter{text: func(text string, _ setting) json.RawMessage {
		if raw, ok := behind(text, "redacted", v.redactions); ok {
			redactions = append(redactions, raw)
			return json.RawMessage(raw)
		}
		return jsonarg.String(anyMark.ReplaceAllStringFunc(text, unmark))
	}}
	restored := walk.rewrite("", edited, setting{})
	if failure != nil {
		return nil, failure
	}
	again := argument(v.name, restored, v.setting)
	if !covers(again.tokens, tokens) || !covers(again.redactions, redactions) {
		return nil, ErrExposed
	}
	return restored, nil
}

// behind finds the hidden value that a numbered mark stands for.
func behind(mark, kind string, hidden []string) (string, bool) {
	n, err := strconv.Atoi(strings.TrimSuffix(strings.TrimPrefix(mark, Open+kind+" "), Close))
	if err != nil {
		n = 1
	}
	if n < 1 || n > len(hidden) || mark != numbered(kind, n) {
		return "", false
	}
	return hidden[n-1], true
}

func spelled(mark string) (rune, bool) {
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

// Redaction reports whether a masked string stands for a whole redacted value.
func Redaction(shown string) bool {
	return strings.HasPrefix(shown, strings.TrimSuffix(Redacted, Close))
}
