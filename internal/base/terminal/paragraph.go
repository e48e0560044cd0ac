package terminal

import (
	"cmp"
	"strings"
)

// measure is as long a line of prose as reads well.
const measure = 100

// Paragraph is prose in lines that fit width and are not too long to read, with a final line feed.
func Paragraph(width int, text string) string {
	return strings.Join(Wrap(strings.Join(strings.Fields(text), " "), min(cmp.Or(width, measure), measure)), "\n") + "\n"
}
