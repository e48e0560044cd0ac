package mask

import (
	"slices"
	"strings"
)

// quotes follows the quotation marks of a text, to tell one that opens from one that closes.
type quotes struct {
	open []string
	// openedAt is where the text after the latest opening mark starts.
	openedAt int
	// unclear is set once a shell and a reader could disagree on what is quoted.
	unclear bool
}

// escapedQuote is how a shell writes ' between two of them.
const escapedQuote = `'\''`

// quoteAt returns the quotation mark that text starts with, or "".
func quoteAt(text string) string {
	for _, mark := range []string{escapedQuote, `\"`, `\'`, `"`, `'`} {
		if strings.HasPrefix(text, mark) {
			return mark
		}
	}
	return ""
}

// pass takes note of a mark that ends at end.
func (q *quotes) pass(mark string, end int) {
	switch i := slices.Index(q.open, mark); {
	case i >= 0:
		q.unclear = q.unclear || i < len(q.open)-1
		q.open, q.openedAt = q.open[:i], -1
	case mark == `\'`, len(mark) > 1 && !slices.Contains(q.open, mark[len(mark)-1:]):
		q.unclear = true
	default:
		q.open, q.openedAt = append(q.open, mark), end
	}
}

// inside returns the start of text up to the first mark that would close a
// quotation, and whether there is one.
func (q *quotes) inside(text string) (string, bool) {
	for i := 0; i < len(text) && text[i] != '\n'; i++ {
		mark := quoteAt(text[i:])
		switch {
		case strings.HasPrefix(text[i:], `\\`), mark == `\"` && slices.Equal(q.open, []string{`"`}):
			i++
		case strings.HasPrefix(text[i:], "''") && i > 0 && i+2 < len(text) && isLetter(rune(text[i+2])):
			i++ // how SQL and YAML write one
		case mark != `\'` && slices.Contains(q.open, mark):
			return text[:i], true
		}
	}
	return text, false
}
