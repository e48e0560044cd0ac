package terminal

import (
	"io"
	"slices"
	"strings"

	"github.com/gatepost-bot/gatepost/internal/base/lists"
)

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
	titles := lists.Map(columns, func(column Column) string { return column.Title })
	lines := slices.Concat([][]string{titles}, rows)
	widths, fits := fit(width, columns, lines)
	if !fits {
		return writeAsFields(out, width, columns, rows)
	}
	var text strings.Builder
	for _, line := range lines {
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
