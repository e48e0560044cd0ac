package bot

import (
	"context"
	"time"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/bot/internal/pace"
	"github.com/gatepost-bot/gatepost/internal/base/slackerr"
)

// replyGrace is how long a question waits for what its run said before it.
const replyGrace = 5 * time.Second

// placeCard posts a board's card: in its run's thread if it belongs there and
// Slack takes it, and otherwise in its rule's channel.
func (b *Bot) placeCard(ctx context.Context, bd board, r *approvals.Request) (approvals.Card, error) {
	thread, err := b.threadOf(ctx, r)
	if err != nil {
		return approvals.Card{}, err
	}
	if thread.TS != "" && !bd.shared {
		if card, err := b.newCard(ctx, bd, thread); !slackerr.Gone(err) {
			return card, err
		}
	}
	return b.newCard(ctx, bd, approvals.Message{Channel: r.Gate.Channel})
}

// threadOf returns the thread in which a request's card belongs, or one without a TS.
func (b *Bot) threadOf(ctx context.Context, r *approvals.Request) (approvals.Message, error) {
	if !r.InThread() {
		return approvals.Message{}, nil
	}
	run, err := b.host.Get(ctx, r.RunID)
	switch {
	case approvals.CodeOf(err) == approvals.NotFound:
		return r.Thread, nil
	case err != nil:
		return r.Thread, err
	case len(run.Replies) > 0 && b.store.Now().Before(r.CreatedAt.Add(replyGrace)):
		return r.Thread, pace.LaterError{After: 250 * time.Millisecond}
	case r.Thread.TS != "":
		return r.Thread, nil
	default:
		return run.Thread, nil
	}
}
