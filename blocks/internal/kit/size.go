// Package kit builds Block Kit elements that keep text literal and within
// Slack's limits. The text that it is given is already masked.
package kit

import (
	"encoding/json"
	"math"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/gatepost-bot/gatepost/internal/base/figures"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
)

// Size is the length of v as JSON, which is what Slack's overall limits count.
func Size(v any) int {
	encoded, err := json.Marshal(v)
	if err != nil {
		return math.MaxInt32
	}
	return len(encoded)
}

// Cost is the number of bytes that text takes in JSON. It is never less than its
// length in any unit that Slack may count.
func Cost(text string) int {
	total := 0
	for _, r := range text {
		total += cost(r)
	}
	return total
}

func cost(r rune) int {
	switch r {
	case '<', '>', '&':
		return len(`\u003c`)
	case '"', '\\', '\n', '\t':
		return len(`\n`)
	default:
		return utf8.RuneLen(r)
	}
}

// Length counts text in UTF-16 units, the strictest reading of "characters".
func Length(text string) int {
	total := 0
	for _, r := range text {
		total += utf16.RuneLen(r)
	}
	return total
}

// Cut splits text where its Cost would pass budget, never inside a character or a mark.
func Cut(text string, budget int) (head, rest string) {
	if len(text) <= budget && Cost(text) <= budget {
		return text, ""
	}
	return cut(text, budget, cost)
}

func cut(text string, budget int, measure func(rune) int) (head, rest string) {
	for i, r := range text {
		if budget -= measure(r); budget < 0 {
			if open := strings.LastIndex(text[:i], mask.Open); open > strings.LastIndex(text[:i], mask.Close) {
				i = open
			}
			return text[:i], text[i:]
		}
	}
	return text, ""
}

// Clip shortens text to a Cost of about budget, with an ellipsis if it had to.
func Clip(text string, budget int) string {
	if head, rest := Cut(text, budget); rest != "" {
		return head + "…"
	}
	return text
}

// Excerpt shortens text to a Cost of budget and a number of lines, and says how
// much it left out.
func Excerpt(text string, budget, lines int) (excerpt string, whole bool) {
	head, _ := Cut(text, budget)
	if parts := strings.SplitAfterN(head, "\n", lines+1); len(parts) > lines {
		head = strings.Join(parts[:lines], "")
	}
	if len(head) == len(text) {
		return text, true
	}
	return head + mask.Mark("… "+figures.Count(utf8.RuneCountInString(text[len(head):]), "more character")), false
}

// Split cuts text into at least one piece of a Cost up to budget, after a line or
// a word where one ends late enough. The pieces join to the text again.
func Split(text string, budget int) []string {
	var pieces []string
	for {
		head, rest := Cut(text, budget)
		if rest == "" {
			return append(pieces, head)
		}
		for _, gap := range []byte{'\n', ' '} {
			if end := strings.LastIndexByte(head, gap) + 1; end > len(head)/2 {
				head = head[:end]
				break
			}
		}
		pieces, text = append(pieces, head), text[len(head):]
	}
}
