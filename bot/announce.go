package bot

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/blocks"
	"github.com/gatepost-bot/gatepost/bot/internal/pace"
	"github.com/gatepost-bot/gatepost/internal/base/slackerr"
)

// Announce posts a message to a channel. It waits for its turn behind the
// cards, which suits a message that is too costly to draw again for each try.
func (b *Bot) Announce(ctx context.Context, channel string, message blocks.Message) error {
	for {
		_, err := b.slack.post(ctx, approvals.Message{Channel: channel}, message, false)
		if err == nil {
			return nil
		}
		later, ok := errors.AsType[pace.LaterError](err)
		if !ok {
			return fmt.Errorf("%s (%w)", slackerr.Advice(err, channel), err)
		}
		select {
		case <-time.After(later.After):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
