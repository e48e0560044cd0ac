package agent

import (
	"context"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/approvals/outcome"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
)

// A request carries the start of each of the last few texts that the model was told.
const (
	recentReadings = 6
	maxReading     = 1200
)

// noteReading keeps an excerpt of something that the model is told, since the
// transcript is in a provider's own format.
func (c *change) noteReading(text string) {
	c.Readings++
	c.put(readingPart(c.Readings), outcome.Cut(text, maxReading))
}

// recent names the parts that hold the last few of so many readings.
func recent(readings int) []string {
	return numbered(readingPart, max(0, readings-recentReadings), readings)
}

// origin says who makes the open turn's calls, and after reading what.
func (h *Host) origin(ctx context.Context, r *record) (origin approvals.Origin, err error) {
	frozen, err := readPart[brief](ctx, h.store, r.id, briefPart)
	if err != nil {
		return origin, err
	}
	origin.Model, origin.InstructionsHash = frozen.Model, audit.Hash([]byte(frozen.Instructions))
	if len(r.Callers) > 0 {
		origin.Chain = r.agentChain()
	}
	origin.Read, err = readParts[string](ctx, h.store, r.id, recent(r.Turn.Readings)...)
	return origin, err
}
