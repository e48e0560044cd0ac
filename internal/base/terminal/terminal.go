// Package terminal lays text out for a terminal of any width, and keeps an
// agent's text from acting on it.
package terminal

import (
	"cmp"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/term"
	"golang.org/x/text/width"

	"github.com/gatepost-bot/gatepost/internal/base/lists"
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

const gap = "  "

// Column describes one column of a Table.
type Column struct {
	Title string
	// Right aligns it as numbers are.
	Right bool
	// Least is the width to which it may be clipped. With 0 it never is.
	Least int
}

// Table writes rows under the columns' titles, within width unless that is 0. It
// clips the widest columns first. If even that is not enough, each row becomes
// a paragraph of Fields. text/tabwriter cannot clip or count wide letters, and
// the libraries of tables have no such form for a narrow terminal.
func Table(out io.Writer, width int, columns []Column, rows [][]string) error {
	return table(out, width, columns, rows, 0)
}

// MoreRows goes on with a Table that is too long to hold at once. Its columns are fitted to these rows.
func MoreRows(out io.Writer, width int, columns []Column, rows [][]string) error {
	return table(out, width, columns, rows, 1)
}

func table(out io.Writer, width int, columns []Column, rows [][]string, firstLine int) error {
	titles := lists.Map(columns, func(column Column) string { return column.Title })
	lines := slices.Concat([][]string{titles}, rows)
	widths, fits := fit(width, columns, lines)
	if !fits {
		return writeAsFields(out, width, columns, rows)
	}
	var text strings.Builder
	for _, line := range lines[firstLine:] {
		cells := make([]string, len(line))
		for i, cell := range line {
			cell = Clip(cell, widths[i])
			if padding := strings.Repeat(" ", widths[i]-Cells(cell)); columns[i].Right {
				cells[i] = padding + cell
			} else {
				cells[i] = cell + padding
			}
		}
		text.WriteString(strings.TrimRight(strings.Join(cells, gap), " ") + "\n")
	}
	_, err := io.WriteString(out, text.String())
	return err
}

// fit chooses the columns' widths.
func fit(width int, columns []Column, lines [][]string) (widths []int, fits bool) {
	widths = make([]int, len(columns))
	total := len(gap) * (len(columns) - 1)
	for i := range columns {
		for _, line := range lines {
			widths[i] = max(widths[i], Cells(stripControls(line[i])))
		}
		total += widths[i]
	}
	for ; width > 0 && total > width; total-- {
		widest := -1
		for i, column := range columns {
			if column.Least > 0 && widths[i] > column.Least && (widest < 0 || widths[i] > widths[widest]) {
				widest = i
			}
		}
		if widest < 0 {
			return nil, false
		}
		widths[widest]--
	}
	return widths, true
}

// writeAsFields writes each row as a paragraph.
func writeAsFields(out io.Writer, width int, columns []Column, rows [][]string) error {
	var fields []Field
	for n, row := range rows {
		if n > 0 {
			fields = append(fields, Field{})
		}
		for i, column := range columns {
			field := Field{Name: column.Title, Value: stripControls(row[i])}
			if column.Least > 0 {
				field.Value = Clip(field.Value, width)
			}
			fields = append(fields, field)
		}
	}
	return Fields(out, width, fields)
}

// Field is a named value. One without a value is left out, but the zero Field is a blank line.
type Field struct {
	Name, Value string
	// Link leaves the wrapping to the terminal, so that the value can be clicked.
	Link bool
}

// leastRoom keeps an id in one piece beside its name.
const leastRoom = 24

// Fields writes each value beside its name, wrapped to width, or below it where
// there is no room. Every line of a value is indented, so none can pose as a field.
func Fields(out io.Writer, width int, fields []Field) error {
	indent := 0
	for _, field := range fields {
		if field.Value != "" {
			indent = max(indent, Cells(field.Name)+len(gap))
		}
	}
	below := width > 0 && width-indent < leastRoom
	if below {
		indent = len(gap)
	}
	room := 0
	if width > 0 {
		room = max(width-indent, 1)
	}
	var text strings.Builder
	for _, field := range fields {
		if field == (Field{}) {
			text.WriteString("\n")
		}
		if field.Value == "" {
			continue
		}
		name := field.Name
		if below && name != "" {
			text.WriteString(name + "\n")
			name = ""
		}
		lines := Wrap(field.Value, room)
		if field.Link {
			lines = []string{stripControls(field.Value)}
		}
		for _, line := range lines {
			text.WriteString(strings.TrimRight(name+strings.Repeat(" ", indent-Cells(name))+line, " ") + "\n")
			name = ""
		}
	}
	_, err := io.WriteString(out, text.String())
	return err
}
