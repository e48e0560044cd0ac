// Package layout lays out a call's masked arguments for reading: as much as fits
// on a card, all of them in pages, and what an edit changed.
package layout

import (
	"encoding/json"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/gatepost-bot/gatepost/blocks/internal/kit"
	"github.com/gatepost-bot/gatepost/internal/base/figures"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/lazy"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
)

// Argument is one top-level argument, raw and masked.
type Argument struct {
	jsonarg.Field
	Masked *mask.Value
	// title and unit come from the tool's schema, through Describe.
	title, unit string
}

// Arguments masks each member of a call's arguments.
func Arguments(args json.RawMessage, redact []string) []Argument {
	fields := jsonarg.Fields(args)
	arguments := make([]Argument, len(fields))
	for i, masked := range mask.Arguments(fields, redact) {
		arguments[i] = Argument{Field: fields[i], Masked: masked}
	}
	return arguments
}

// Object joins masked arguments into one JSON object.
func Object(arguments []Argument) json.RawMessage { return jsonarg.Object(maskedFields(arguments)) }

func maskedFields(arguments []Argument) []jsonarg.Field {
	return lists.Map(arguments, func(a Argument) jsonarg.Field { return jsonarg.Field{Name: a.Name, Value: a.Masked.JSON} })
}

// Label is the argument's name as it is shown.
func (a Argument) Label() string {
	if a.title != "" {
		return a.title
	}
	return Name(mask.Text(a.Name))
}

// Row is a name and a value, ready to be drawn.
type Row struct {
	Name string
	// Note follows the name. For a boxed value it tells text from structure.
	Note  string
	Value string
	// Boxed puts the value below its name.
	Boxed bool
	// prose is for a boxed value that is written for people, and so is set as a quotation.
	prose bool
	// unit follows a number.
	unit string
	// extraArguments counts the further arguments that the row shows, as a diff shows two.
	extraArguments int
}

// Row lays the argument out.
func (a Argument) Row() Row {
	row := rowOf(a.Label(), a.Masked.JSON)
	row.unit, row.prose = a.unit, a.Masked.JSON[0] == '"' && slices.Contains(proseNames, a.Name)
	return row
}

var proseNames = []string{"body", "message", "note", "comment", "description"}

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
	switch {
	case r.Boxed && r.prose:
		to.Line(line).Quote(r.Value)
	case r.Boxed:
		to.Line(line).Box(r.Value)
	case r.unit != "":
		to.Line(line.Text(": ").Code(r.Value).Text(" (" + r.unit + ")"))
	default:
		to.Line(line.Text(": ").Code(r.Value))
	}
}

// What one card shows at most, whatever its budget.
const (
	maxRows  = 20
	maxLines = 30
	maxName  = 200
	maxValue = 1500
	// Where not all can be shown, a long value is cut to its opening, of a size between these two.
	maxExcerpt   = 400
	minExcerpt   = 50
	openingLines = 7
)

// cost is at least the JSON that drawing the rows adds.
func cost(rows ...Row) (total int) {
	const aroundLine, aroundBox = 160, 70
	for _, r := range rows {
		if total += aroundLine + kit.Cost(r.Name) + len(r.Note) + kit.Cost(r.unit) + kit.Cost(r.Value); r.Boxed {
			total += aroundBox
		}
	}
	return total
}

// Shorten cuts the row's value to a Cost of budget and a number of lines.
func (r Row) Shorten(budget, lines int) (short Row, whole bool) {
	short = r
	short.Name = kit.Clip(r.Name, maxName)
	short.Value, whole = kit.Excerpt(r.Value, budget, lines)
	return short, whole && short.Name == r.Name
}

// Draw adds as much of the arguments as fits in about budget bytes of JSON, says
// what it left out, and reports whether that was nothing. Long values give way
// first, so that one of them cannot push the others off the card.
func Draw(to *kit.Rich, arguments []Argument, budget int) (whole bool) {
	rows := Rows(arguments[:min(len(arguments), maxRows)])
	shown, whole := shorten(rows, maxValue, maxLines)
	for share := maxExcerpt; share >= minExcerpt && (cost(shown...) > budget || !whole && share == maxExcerpt); share /= 2 {
		shown, whole = shorten(rows, share, openingLines)
	}
	for len(shown) > 0 && cost(shown...) > budget {
		shown = shown[:len(shown)-1]
	}
	left := len(arguments)
	for _, row := range shown {
		row.Draw(to)
		left -= 1 + row.extraArguments
	}
	if left > 0 {
		to.Line(kit.Text("… " + figures.Count(left, "argument") + " not shown"))
		return false
	}
	return whole
}

func shorten(rows []Row, share, lines int) (short []Row, whole bool) {
	whole = true
	for _, row := range rows {
		row, fits := row.Shorten(share, lines)
		short, whole = append(short, row), whole && fits
	}
	return short, whole
}

// Pages splits rows into at least one page of about budget bytes of JSON each.
// Nothing is left out: a long value continues in further rows.
func Pages(rows []Row, budget int) [][]Row {
	pages := [][]Row{nil}
	used := 0
	for _, row := range rows {
		for _, piece := range row.pieces() {
			if used > 0 && used+cost(piece) > budget {
				pages, used = append(pages, nil), 0
			}
			pages[len(pages)-1] = append(pages[len(pages)-1], piece)
			used += cost(piece)
		}
	}
	return pages
}

// pieces splits a row whose name or value is too long for one element.
func (r Row) pieces() []Row {
	var pieces []Row
	if short := kit.Clip(r.Name, maxName); short != r.Name {
		pieces = Row{Name: "Long name", Note: "of the next argument", Value: r.Name, Boxed: true}.pieces()
		r.Name = short
	}
	values := kit.Split(r.Value, kit.MaxExcerpt)
	r.Value = values[0]
	pieces = append(pieces, r)
	for _, value := range values[1:] {
		pieces = append(pieces, Row{Name: r.Name, Note: "continued", Value: value, Boxed: true, prose: r.prose})
	}
	return pieces
}

const (
	// maxInline is the longest value that stands beside its name.
	maxInline = 80
	// maxIndent keeps an outline narrow. What lies deeper is written as JSON.
	maxIndent = 5
)

var simpleName = lazy.Regexp(`^[\pL\pN_$@][\pL\pM\pN_$@./-]*$`)

// Name writes a masked name on one line, in quotes unless it is a single word.
func Name(shown string) string {
	if simpleName.MatchString(shown) {
		return shown
	}
	return string(jsonarg.String(shown))
}

// Inline writes a masked value on one line. A string goes without quotes unless
// it could then be taken for something else: "5000", "null", "" or " a".
func Inline(value json.RawMessage) string {
	text, ok := AsString(value)
	if !ok {
		return string(value)
	}
	if text == "" || text != strings.TrimSpace(text) || strings.ContainsAny(text[:1], `"[{`) || json.Valid([]byte(text)) {
		return string(jsonarg.String(text))
	}
	return mask.OneLine(text)
}

// AsString returns the text of a JSON string.
func AsString(value json.RawMessage) (text string, ok bool) {
	if len(value) == 0 || value[0] != '"' {
		return "", false
	}
	unquoted, err := jsontext.AppendUnquote(nil, value)
	return string(unquoted), err == nil
}

// Items splits a JSON array. Anything else has none.
func Items(value json.RawMessage) []json.RawMessage {
	var items []json.RawMessage
	if len(value) == 0 || value[0] != '[' || json.Unmarshal(value, &items) != nil {
		return nil
	}
	return items
}

// Outline writes a masked value as indented lines, or a string as it is.
func Outline(value json.RawMessage) string {
	if text, ok := AsString(value); ok {
		return text
	}
	if !nested(value) {
		return string(value)
	}
	var out outline
	out.children(value, 0, "")
	return strings.TrimSuffix(out.String(), "\n")
}

// nested reports whether a value needs lines of its own: all but short flat lists.
func nested(value json.RawMessage) bool {
	if len(value) <= len("{}") {
		return false
	}
	return value[0] == '{' || value[0] == '[' && (len(value) > maxInline || strings.Contains(string(value), "{"))
}

type outline struct{ strings.Builder }

// children writes a container's members. The first starts with lead, so that it
// can share a line with its parent's bullet.
func (o *outline) children(value json.RawMessage, depth int, lead string) {
	indent := strings.Repeat("  ", depth)
	for _, field := range jsonarg.Fields(value) {
		o.entry(lead+Name(field.Name)+":", field.Value, depth)
		lead = indent
	}
	for _, item := range Items(value) {
		if nested(item) && depth < maxIndent {
			o.children(item, depth+1, lead+"• ")
		} else {
			o.entry(lead+"•", item, depth)
		}
		lead = indent
	}
}

func (o *outline) entry(label string, value json.RawMessage, depth int) {
	indent := strings.Repeat("  ", depth+1)
	text, _ := AsString(value)
	switch {
	case strings.Contains(text, "\n"):
		// The bar keeps a line of the text from passing for another entry.
		o.WriteString(label + strings.ReplaceAll("\n"+text, "\n", "\n"+indent+"│ ") + "\n")
	case nested(value) && depth < maxIndent:
		o.WriteString(label + "\n")
		o.children(value, depth+1, indent)
	case strings.HasPrefix(text, "•") || strings.HasSuffix(label, "•") && strings.Contains(text, ": "):
		o.WriteString(label + " " + string(value) + "\n") // bare, it would read as a list or an object
	default:
		o.WriteString(label + " " + Inline(value) + "\n")
	}
}

// Compact writes the arguments as one outline, for lists of requests.
func Compact(arguments []Argument) string {
	var out outline
	for _, argument := range arguments {
		out.entry(argument.Label()+":", argument.Masked.JSON, 0)
	}
	return strings.TrimSuffix(out.String(), "\n")
}
