package bot

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks"
	"github.com/gatepost-bot/gatepost/internal/base/slackerr"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// LossesID is the subject of the one job that tells of losses, whichever partitions they were in.
var LossesID = store.DerivedID("losses", 0)

// rebuildGrace is how long the message about a loss waits for partitions that are not in line yet.
const rebuildGrace = 5 * time.Minute

// TellOfLoss sends each admin one message about all that has been lost since the last one, or returns when to try again.
func (b *Bot) TellOfLoss(ctx context.Context) (again time.Time, err error) {
	rebuilding := b.isRebuilding(ctx)
	loss, err := b.Approvals.UntoldLoss(ctx)
	switch now := b.Store.Now(); {
	case errors.Is(err, store.ErrRedisBehind), rebuilding && now.Before(loss.At.Add(rebuildGrace)):
		return now.Add(time.Second), nil
	case err != nil || loss.At.IsZero():
		return again, err
	}
	frozen, err := b.Approvals.FrozenAgents(ctx)
	if err != nil {
		return again, err
	}
	err = b.tellAdmins(ctx, blocks.LossNotice(blocks.Loss{
		At: loss.At, OfRedis: loss.OfRedis, OfDatabase: loss.OfDatabase, Decisions: loss.Decisions, Claims: loss.Claims, Freezes: len(loss.Freezes),
		Unknown: loss.Unknown, Running: loss.Running, PausedRuns: loss.PausedRuns, Gone: loss.Gone, Frozen: frozen,
	}))
	if err != nil {
		return again, err
	}
	return again, b.Approvals.LossTold(ctx, loss)
}

func (b *Bot) isRebuilding(ctx context.Context) bool {
	for p := store.Partition(0); p < store.Partitions && b.Store.Trouble() == nil; p++ {
		if b.Store.DrainJournal(ctx, p) != nil {
			return true
		}
	}
	return false
}

// tellAdmins sends each admin a DM, or posts in the default channel if that reaches none.
func (b *Bot) tellAdmins(ctx context.Context, message blocks.Message) error {
	file := b.Config()
	admins, err := b.Slack.userIDs(ctx, file.Admins...)
	if err != nil {
		b.Log.Warn("some admins cannot be looked up, and get no DM", "error", err)
	}
	told := false
	for _, admin := range admins {
		_, err := b.Slack.postWaiting(ctx, request.Message{Channel: admin}, message)
		if told = told || err == nil; err != nil && !slackerr.Gone(err) {
			return err
		}
	}
	if told {
		return nil
	}
	return b.Announce(ctx, file.Policy.Default().Channel, message)
}

// closeLostCard takes the buttons off the card that was clicked in, if none of its requests exists any
// more. It goes by the card as Slack sent it, since a client can name any request in a click.
func (b *Bot) closeLostCard(ctx context.Context, in interaction) {
	var shown slack.Blocks
	if in.card.TS == "" || json.Unmarshal(in.Message.Blocks, &shown) != nil {
		return
	}
	closed, ids := blocks.LostCard(shown.BlockSet)
	mayExist := func(id string) bool {
		_, err := b.Approvals.GetStored(ctx, id)
		return request.CodeOf(err) != request.NotFound
	}
	if len(ids) == 0 || slices.ContainsFunc(ids, mayExist) {
		return
	}
	if err := b.Slack.update(ctx, in.card.Message, closed, ""); err != nil {
		b.Log.Warn("cannot close the card of a request that is gone", "request", ids[0], "error", err)
	}
}
