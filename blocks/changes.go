package blocks

import (
	"github.com/gatepost-bot/gatepost/blocks/internal/kit"
	"github.com/gatepost-bot/gatepost/internal/base/figures"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
)

const maxChanges = 5

// drawHistory adds what has happened since the agent asked. Each text in it has
// a Cost of about room.
func (c *call) drawHistory(to *kit.Rich, room int) {
	c.drawEdits(to, room)
	c.drawDecision(to, room)
	if c.Note != "" {
		to.Line(kit.Text(c.excerpt(c.Note, room)))
	}
	c.drawOutcome(to, room)
	if !isOpen(c.Request) {
		return
	}
	if checks := c.Gate.Preconditions; len(checks) > 0 && room > 0 {
		condition := kit.Clip(mask.Line(checks[0].Condition), room/4)
		to.Line(kit.Text("Runs only if, just before: ").Code(condition).Text(andMore(len(checks) - 1)))
	}
	to.Line(progress(c.Request))
	if n := len(c.Votes); n > 0 {
		to.Quote(c.excerpt(c.Votes[n-1].Reason, room))
	}
	for _, caution := range cautions(c.Request) {
		to.Line(kit.Text("⚠️ " + kit.Clip(caution, max(room, 2*shortNameBytes))))
	}
}

func (c *call) drawEdits(to *kit.Rich, room int) {
	if len(c.Editors) == 0 && len(c.changes) == 0 {
		return
	}
	to.Line(kit.Bold("Edited").Then(by(c.Editors)))
	shown := min(len(c.changes), maxChanges, room/100)
	for _, change := range c.changes[:shown] {
		to.Line(change.Line(max(room/8, shortNameBytes)))
	}
	if left := len(c.changes) - shown; left > 0 {
		to.Line(kit.Text("… " + figures.Count(left, "change") + " not listed"))
	}
}
