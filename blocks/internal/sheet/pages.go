package sheet

import "github.com/gatepost-bot/gatepost/blocks/internal/kit"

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
