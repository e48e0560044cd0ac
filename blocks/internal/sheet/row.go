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
