package bot

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/approvals/policy"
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

// tellAdmins sends each admin a DM, or writes where cards go by default if that reaches none.
func (b *Bot) tellAdmins(ctx context.Context, message blocks.Message) error {
	file := b.Config()
	told, err := b.tellEach(ctx, file.Admins, message)
	switch gate := file.Policy.Default(); {
	case told || err != nil:
		return err
	case gate.Channel == policy.ToApprovers:
		_, err = b.tellEach(ctx, gate.Approvers(0, 0), message)
		return err
	default:
		return b.Announce(ctx, gate.Channel, message)
	}
}

// tellEach sends each of the members a DM, and reports whether any got it. One that fails holds up no other.
func (b *Bot) tellEach(ctx context.Context, members []policy.Member, message blocks.Message) (told bool, failures error) {
	users, err := b.Slack.userIDs(ctx, members...)
	if err != nil {
		b.Log.Warn("some admins cannot be looked up, and get no DM", "error", err)
	}
	for _, user := range users {
		_, err := b.Slack.postWaiting(ctx, request.Message{Channel: user}, message)
		if told = told || err == nil; !slackerr.Lasting(err) {
			failures = errors.Join(failures, err)
		}
	}
	return told, failures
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
