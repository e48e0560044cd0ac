// Package sheet lays out a call's masked arguments for reading: as much as fits
// on a card, all of them in pages, and what an edit changed.
package sheet

import (
	"encoding/json"
	"strings"
	"unicode/utf8"

	"github.com/gatepost-bot/gatepost/blocks/internal/kit"
	"github.com/gatepost-bot/gatepost/internal/base/figures"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
)

// Argument is one top-level argument, raw and masked.
type Argument struct {
	jsonarg.Field
	Masked *mask.Value
}

// Arguments masks each member of a call's arguments.
func Arguments(args json.RawMessage, redact []string) []Argument {
	fields := jsonarg.Fields(args)
	arguments := make([]Argument, len(fields))
	for i, masked := range mask.Arguments(fields, redact) {
		arguments[i] = Argument{fields[i], masked}
	}
	return arguments
}

// Object joins masked arguments into one JSON object.
func Object(arguments []Argument) json.RawMessage {
	fields := make([]jsonarg.Field, len(arguments))
	for i, argument := range arguments {
		fields[i] = jsonarg.Field{Name: argument.Name, Value: argument.Masked.JSON}
	}
	return jsonarg.Object(fields)
}

// Label is the argument's name as it is shown.
func (a Argument) Label() string { return Name(mask.Text(a.Name)) }

// Row is a name and a value, ready to be drawn.
type Row struct {
	Name string
	// Note follows the name. For a boxed value it tells text from structure.
	Note  string
	Value string
	// Boxed puts the value below its name.
	Boxed bool
	// absorbed counts the further arguments that the row shows.
	absorbed int
}

// Row lays the argument out.
func (a Argument) Row() Row { return rowOf(a.Label(), a.Masked.JSON) }

func rowOf(name string, value json.RawMessage) Row {
	row := Row{Name: name, Boxed: true}
	text, isString := AsString(value)
	switch {
	case strings.TrimSpace(text) != "" && (utf8.RuneCountInString(text) > maxInline || strings.Contains(text, "\n")):
		row.Note, row.Value = describeText(text), text
	case !isString && nested(value):
		row.Note, row.Value = "object", Outline(value)
		if value[0] == '[' {
			row.Note = "list of " + figures.Count(len(Items(value)), "item")
		}
	default:
		row.Value = Inline(value)
		row.Boxed = utf8.RuneCountInString(row.Value) > 2*maxInline
	}
	return row
}

// describeText says what a box does not show: white space at the text's ends.
func describeText(text string) string {
	note := "text"
	body, endsLine := strings.CutSuffix(text, "\n")
	if lines := strings.Count(body, "\n") + 1; lines > 1 {
		note += ", " + figures.Count(lines, "line")
	}
	switch {
	case body != strings.TrimSpace(body):
		note += ", with white space at its start or end"
	case endsLine:
		note += ", ends with a line break"
	}
	return note
}

// Draw adds the row to a block.
func (r Row) Draw(to *kit.Rich) {
	line := kit.Bold(r.Name)
	if r.Note != "" {
		line = line.Text(" (" + r.Note + ")")
	}
	if r.Boxed {
		to.Line(line).Box(r.Value)
	} else {
		to.Line(line.Text(": ").Code(r.Value))
	}
}

// frame is at least the JSON that Draw puts around a row's name and value.
func (r Row) frame() int {
	if r.Boxed {
		return 230 + len(r.Note)
	}
	return 160 + len(r.Note)
}

// cost is at least the JSON that Draw adds.
func (r Row) cost() int { return r.frame() + kit.Cost(r.Name) + kit.Cost(r.Value) }

// What one card shows at most, however much room it has.
const (
	maxRows  = 20
	maxLines = 30
	maxName  = 200
	maxValue = 1500
	// A value that cannot be shown whole is cut to between these two.
	maxExcerpt = 500
	minExcerpt = 60
)

// Shorten cuts the row's value to a Cost of budget and a number of lines.
func (r Row) Shorten(budget, lines int) (short Row, whole bool) {
	name := kit.Clip(r.Name, maxName)
	r.Value, whole = kit.Excerpt(r.Value, budget, lines)
	whole = whole && name == r.Name
	r.Name = name
	return r, whole
}

// Draw adds as much of the arguments as fits in about budget bytes of JSON, says
// what it left out, and reports whether that was nothing. Long values give way
// first, so that one of them cannot push the others off the card.
func Draw(to *kit.Rich, rows []Row, total, budget int) (whole bool) {
	shown, whole := shorten(rows, maxValue)
	for share := maxExcerpt; share >= minExcerpt && (cost(shown) > budget || !whole && share == maxExcerpt); share /= 2 {
		shown, whole = shorten(rows, share)
	}
	for len(shown) > 0 && cost(shown) > budget {
		shown = shown[:len(shown)-1]
	}
	for _, row := range shown {
		row.Draw(to)
	}
	if left := total - covered(shown); left > 0 {
		to.Line(kit.Text("… " + figures.Count(left, "argument") + " not shown"))
		return false
	}
	return whole
}

// FirstRows lays out as many of the arguments as a card could show.
func FirstRows(arguments []Argument) []Row { return Rows(arguments[:min(len(arguments), maxRows)]) }

// Rows lays out every argument.
func Rows(arguments []Argument) []Row {
	rows := make([]Row, len(arguments))
	for i, argument := range arguments {
		rows[i] = argument.Row()
	}
	return asCode(rows, arguments)
}

func shorten(rows []Row, share int) (short []Row, whole bool) {
	whole = true
	for _, row := range rows {
		row, fits := row.Shorten(share, maxLines)
		short, whole = append(short, row), whole && fits
	}
	return short, whole
}

func cost(rows []Row) int {
	total := 0
	for _, row := range rows {
		total += row.cost()
	}
	return total
}

// maxPiece keeps each box within what Slack documents for any text.
const maxPiece = kit.MaxText - 100

// Pages splits rows into at least one page of about budget bytes of JSON each.
// Nothing is left out: a long value continues in further rows.
func Pages(rows []Row, budget int) [][]Row {
	pages := [][]Row{nil}
	used := 0
	for _, row := range rows {
		for _, piece := range row.pieces() {
			if used > 0 && used+piece.cost() > budget {
				pages, used = append(pages, nil), 0
			}
			pages[len(pages)-1] = append(pages[len(pages)-1], piece)
			used += piece.cost()
		}
	}
	return pages
}

func (r Row) pieces() []Row {
	var pieces []Row
	if short := kit.Clip(r.Name, maxName); short != r.Name {
		pieces = Row{Name: "Long name", Note: "of the next argument", Value: r.Name, Boxed: true}.pieces()
		r.Name = short
	}
	values := kit.Split(r.Value, maxPiece)
	r.Value = values[0]
	pieces = append(pieces, r)
	for _, value := range values[1:] {
		pieces = append(pieces, Row{Name: r.Name, Note: "continued", Value: value, Boxed: true})
	}
	return pieces
}
