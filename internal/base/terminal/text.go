// Package terminal lays text out for a terminal of any width, and keeps an
// agent's text from acting on it.
package terminal

import (
	"cmp"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/term"
	"golang.org/x/text/width"

	"github.com/gatepost-bot/gatepost/internal/base/mask"
)

// Width is the columns of the terminal behind out, or else $COLUMNS. It is 0,
// for no limit, when there is neither.
func Width(out io.Writer) int {
	if file, ok := out.(*os.File); ok {
		if columns, _, err := term.GetSize(int(file.Fd())); err == nil && columns > 0 {
			return columns
		}
	}
	columns, _ := strconv.Atoi(os.Getenv("COLUMNS"))
	return max(columns, 0)
}

// Printable is untrusted text on one line, with its control, invisible and
// direction characters spelled out. What package mask returns needs only mask.OneLine.
func Printable(text string) string { return mask.Name(text) }

// inert is the last defence, for a text that nobody made Printable.
func inert(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.Cc, unicode.Bidi_Control) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

func cellsOf(r rune) int {
	switch kind := width.LookupRune(r).Kind(); {
	case unicode.In(r, unicode.Mn, unicode.Me, unicode.Cf):
		return 0
	case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
		return 2
	default:
		return 1
	}
}

// Cells is how many columns a line takes.
func Cells(line string) (n int) {
	for _, r := range line {
		n += cellsOf(r)
	}
	return n
}

// split returns the longest start of line that fits in room, and the rest.
func split(line string, room int) (start, rest string) {
	for i, r := range line {
		if room -= cellsOf(r); room < 0 {
			return line[:i], line[i:]
		}
	}
	return line, ""
}

// Clip shortens a line to room columns, and marks the cut. A room of 0 is no limit.
func Clip(line string, room int) string {
	if line = inert(line); room <= 0 || Cells(line) <= room {
		return line
	}
	start, _ := split(line, room-1)
	return start + "…"
}

// Wrap breaks text into lines of at most room columns, at spaces where it can.
// A room of 0 breaks it only at its own line feeds.
func Wrap(text string, room int) (lines []string) {
	for line := range strings.SplitSeq(text, "\n") {
		line = inert(strings.ReplaceAll(line, "\t", "  "))
		for room > 0 {
			start, rest := split(line, max(room, 2))
			if rest == "" {
				break
			}
			if space := strings.LastIndexByte(line[:len(start)+1], ' '); space > 0 && strings.TrimSpace(start[:space]) != "" {
				start, rest = line[:space], line[space+1:]
			}
			lines, line = append(lines, start), rest
		}
		lines = append(lines, line)
	}
	return lines
}

// measure is as long a line of prose as reads well.
const measure = 100

// Paragraph is prose in lines that fit width and are not too long to read, with a final line feed.
func Paragraph(width int, text string) string {
	return strings.Join(Wrap(strings.Join(strings.Fields(text), " "), min(cmp.Or(width, measure), measure)), "\n") + "\n"
}
