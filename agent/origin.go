package agent

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/approvals/outcome"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// A request carries the start of each of the last few texts that the model was told.
const (
	recentReadings = 6
	maxReading     = 1200
)

const maxMasked = 2 * maxCalls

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
	if err != nil || len(r.Masked) == 0 {
		return origin, err
	}
	// A card masks only what its own call hides, so what earlier calls hid is masked here.
	var earlier mask.Call
	for _, id := range r.Masked {
		request, err := h.gate.Get(ctx, id)
		if approvals.CodeOf(err) == approvals.NotFound || errors.Is(err, store.ErrDamaged) {
			continue
		} else if err != nil {
			return origin, err
		}
		earlier.Redact = request.Gate.Redact
		earlier.Arguments(request.Args)
		earlier.Arguments(request.Edited)
	}
	for i, text := range origin.Read {
		origin.Read[i] = plainMarks.Replace(earlier.Text(text))
	}
	return origin, nil
}

// noteMasked remembers requests that hide a value. Only the latest are kept, as each turn loads them all.
func (c *change) noteMasked(ids ...string) {
	others := slices.DeleteFunc(slices.Clone(c.Masked), func(id string) bool { return slices.Contains(ids, id) })
	c.Masked = append(others, ids...)
	c.Masked = c.Masked[max(0, len(c.Masked)-maxMasked):]
}

// redacted applies a rule's redact to what its call returned, which may be JSON.
func redacted(request *approvals.Request, text string) string {
	if len(request.Gate.Redact) == 0 {
		return text
	}
	return plainMarks.Replace((&mask.Call{Redact: request.Gate.Redact}).Text(text))
}

// plainMarks prepares a masked text for storage. A card would take a mark's own brackets for a forgery, and spell them out.
var plainMarks = strings.NewReplacer(mask.Open, "[", mask.Close, "]")
