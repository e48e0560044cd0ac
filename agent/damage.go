package agent

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// advanceOrStop is advance, but ends a run whose step needs a damaged record.
// No retry would mend that, and the run would look busy for ever.
func (h *Host) advanceOrStop(ctx context.Context, id string) (time.Time, error) {
	again, cause := h.advance(ctx, id)
	if !errors.Is(cause, store.ErrDamaged) {
		return again, cause
	}
	err := h.update(ctx, id, func(c *change) error {
		if c.ended() {
			return nil
		}
		c.Error = fmt.Sprintf("The run cannot go on: %v.", cause)
		c.say(reply{Text: c.Error})
		return c.stop(h.store.Now(), audit.Actor{ID: "gatepost"})
	})
	if err != nil {
		return again, err
	}
	return again, cause
}
