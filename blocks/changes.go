package blocks

import (
	"github.com/gatepost-bot/gatepost/blocks/internal/kit"
	"github.com/gatepost-bot/gatepost/internal/base/figures"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
)

// drawEdits lists the changes that fit, and reports whether that is all of each.
// Here and below, each text has a Cost of about room.
func (c *call) drawEdits(to *kit.Rich, room int) (whole bool) {
	if len(c.Editors) == 0 && len(c.changes) == 0 {
		return true
	}
	to.Line(kit.Bold("Edited").Then(by(c.Editors)))
	whole, left := true, 2*room
	for i, change := range c.changes {
		line, fits := change.Line(max(room/4, shortNameBytes))
		if left -= kit.Size(line); left < 0 {
			to.Line(kit.Text("… " + figures.Count(len(c.changes)-i, "change") + " not listed"))
			return false
		}
		to.Line(line)
		whole = whole && fits
	}
	return whole
}

// drawEvents adds the votes, the decision and the outcome so far.
func (c *call) drawEvents(to *kit.Rich, room int) {
	c.drawDecision(to, room)
	if c.Note != "" {
		to.Line(kit.Text(c.excerpt(c.Note, room)))
	}
	c.drawOutcome(to, room)
	if !isOpen(c.Request) {
		return
	}
	to.Line(progress(c.Request))
	if n := len(c.Votes); n > 0 {
		to.Quote(c.excerpt(c.Votes[n-1].Reason, room))
	}
}

// drawCautions adds what whoever decides an open request should know.
func (c *call) drawCautions(to *kit.Rich, room int) {
	if !isOpen(c.Request) {
		return
	}
	if checks := c.Gate.Preconditions; len(checks) > 0 && room > 0 {
		condition := kit.Clip(mask.Line(checks[0].Condition), room/4)
		to.Line(kit.Text("Runs only if, just before: ").Code(condition).Text(andMore(len(checks) - 1)))
	}
	for _, caution := range cautions(c.Request) {
		to.Line(kit.Text("⚠️ " + kit.Clip(caution, max(room, 2*shortNameBytes))))
	}
}
