package bot

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/gatepost-bot/gatepost/agent"
	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/blocks"
	"github.com/gatepost-bot/gatepost/bot/internal/pace"
	"github.com/gatepost-bot/gatepost/internal/base/slackerr"
)

// sendReplies says in a run's thread what the run owes, in order. Its status
// message comes first, and starts the thread if there is none.
func (b *Bot) sendReplies(ctx context.Context, id string) (again time.Time, err error) {
	run, err := b.host.Get(ctx, id)
	if err != nil {
		return again, err
	}
	if run.StatusMessage.TS == "" {
		switch posted, err := b.slack.post(ctx, placeOf(run), statusOf(run), false); {
		case err == nil:
			return b.store.Now(), b.host.StatusPosted(ctx, id, posted) // and again, with the thread
		case slackerr.Gone(err):
			b.log.Error("a run's status cannot be delivered. "+slackerr.Advice(err, run.Channel), "run", id)
		default:
			return again, err
		}
	}
	for _, reply := range run.Replies {
		if err := b.sendReply(ctx, placeOf(run), reply); slackerr.Gone(err) {
			b.log.Error("a run's reply cannot be delivered. "+slackerr.Advice(err, run.Channel), "run", id)
		} else if err != nil {
			return again, err
		}
		if err := b.host.ReplySent(ctx, id, reply.Seq); err != nil {
			return again, err
		}
	}
	return again, nil
}

// placeOf is a run's thread, or its channel while it has none.
func placeOf(run *agent.Run) approvals.Message {
	return cmp.Or(run.Thread, approvals.Message{Channel: run.Channel})
}

func (b *Bot) sendReply(ctx context.Context, to approvals.Message, reply agent.Reply) error {
	messages := []blocks.Message{blocks.Plain(reply.Text)}
	if reply.FromModel {
		messages = blocks.Answer(reply.Text)
	}
	if _, err := b.slack.post(ctx, to, messages[0], false); err != nil {
		return err
	}
	// The rest of a long answer waits here for its turn: coming back later would repeat its start.
	for rest := messages[1:]; len(rest) > 0; {
		_, err := b.slack.post(ctx, to, rest[0], false)
		later, mustWait := errors.AsType[pace.LaterError](err)
		if err != nil && !mustWait {
			return err
		} else if !mustWait {
			rest = rest[1:]
		}
		select {
		case <-time.After(later.After):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// linkFromRun points a hosted run's thread at a card.
func (b *Bot) linkFromRun(ctx context.Context, r *approvals.Request) error {
	run, err := b.host.Get(ctx, r.RunID)
	switch {
	case err != nil:
		return err
	case len(run.Replies) > 0:
		return pace.LaterError{After: 250 * time.Millisecond} // what the run said before it asked comes first
	case run.Thread == (approvals.Message{}), len(r.Mates) > 0 && r.Mates[0] != r.ID:
		return nil // no thread could be opened, or the card's first request links it
	}
	_, err = b.slack.post(ctx, run.Thread, blocks.Notice(r, approvals.NoticeLink, nil), false)
	return err
}
