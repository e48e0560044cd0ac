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
)

// EraseLine returns to the start of the line, and clears it.
const EraseLine = "\r\x1b[K"

// Is reports whether out is a terminal.
func Is(out io.Writer) bool {
	file, ok := out.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// CanRedraw reports whether out is a terminal that understands EraseLine.
func CanRedraw(out io.Writer) bool { return Is(out) && os.Getenv("TERM") != "dumb" }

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

// stripControls is the last defence, for a text that has not been through package mask.
func stripControls(text string) string {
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

// split returns the longest start of line that fits in limit, and the rest.
func split(line string, limit int) (start, rest string) {
	for i, r := range line {
		if limit -= cellsOf(r); limit < 0 {
			return line[:i], line[i:]
		}
	}
	return line, ""
}

// Clip shortens a line to limit columns, and marks the cut. 0 is no limit.
func Clip(line string, limit int) string {
	if line = stripControls(line); limit <= 0 || Cells(line) <= limit {
		return line
	}
	start, _ := split(line, limit-1)
	return start + "…"
}

// Wrap breaks text into lines of at most limit columns, at spaces where it can.
// A limit of 0 breaks it only at its own line feeds.
func Wrap(text string, limit int) (lines []string) {
	for line := range strings.SplitSeq(text, "\n") {
		line = stripControls(strings.ReplaceAll(line, "\t", "  "))
		for limit > 0 {
			start, rest := split(line, max(limit, 2))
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

// maxProse is the longest line of prose that still reads well.
const maxProse = 100

// Paragraph is prose in lines that fit width and are not too long to read, with a final line feed.
func Paragraph(width int, text string) string {
	return strings.Join(Wrap(strings.Join(strings.Fields(text), " "), min(cmp.Or(width, maxProse), maxProse)), "\n") + "\n"
}
