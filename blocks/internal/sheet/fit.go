package sheet

import (
	"github.com/gatepost-bot/gatepost/blocks/internal/kit"
	"github.com/gatepost-bot/gatepost/internal/base/figures"
)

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

// Compact writes the arguments as one outline, for lists of requests.
func Compact(arguments []Argument) string {
	var out outline
	for _, argument := range arguments {
		out.entry(argument.Label()+":", argument.Masked.JSON, 0)
	}
	text := out.String()
	return text[:max(0, len(text)-1)]
}
