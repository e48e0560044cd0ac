package blocks

import (
	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/blocks/internal/kit"
	"github.com/gatepost-bot/gatepost/blocks/internal/sheet"
)

// drawUndo adds the call that ran, as far as it fits, and then the call that
// would undo it. It reports whether all of the second is shown, as that is what
// a click would run.
func (c *call) drawUndo(to *kit.Rich, budget int) (whole bool) {
	to.Line(kit.Bold("What ran"))
	drawRows(to, c.reviewed, budget/4)
	if output := c.reviewedOutput(); output != "" && budget > 0 {
		excerpt, _ := kit.Excerpt(output, budget/10, outputLines)
		to.Line(kit.Text("Its output:")).Box(excerpt)
	}
	if c.Status == approvals.Cancelled && len(c.arguments) == 0 {
		return true // it could not be built
	}
	to.Line(kit.Bold("The undo: ").Code(shortName(c.Tool)))
	return drawRows(to, c.arguments, budget*2/3)
}

// reviewedRows is the call that ran, in full.
func (c *call) reviewedRows() []sheet.Row {
	rows := sheet.Rows(c.reviewed)
	for i := range rows {
		rows[i].Name = "In the call that ran, " + rows[i].Name
	}
	if output := c.reviewedOutput(); output != "" {
		rows = append(rows, sheet.Row{Name: "The output of the call that ran", Value: output, Boxed: true})
	}
	return rows
}
