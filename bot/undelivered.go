package bot

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks"
	"github.com/gatepost-bot/gatepost/bot/internal/pace"
	"github.com/gatepost-bot/gatepost/internal/base/slackerr"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// tellOfUndelivered tells whoever waits, and the admins, that Slack refuses a card until someone mends that.
func (b *Bot) tellOfUndelivered(ctx context.Context, r *request.Request, notice request.Notice) error {
	if r.DeliveryError == "" {
		return nil // it has arrived since
	}
	// Of the requests on one card, the first that is open tells.
	for _, id := range r.SharedCardIDs[:max(slices.Index(r.SharedCardIDs, r.ID), 0)] {
		if earlier, err := b.Approvals.Get(ctx, id); err == nil && earlier.Open() {
			return nil
		}
	}
	progress := noticeProgress{notice: notice}
	progress.once("waiter", func() error { return b.tellWaiter(ctx, r, blocks.Undelivered(r)) })
	progress.once("admins", func() error { return b.warnAdmins(ctx, r.DeliveryError) })
	return b.keepProgress(ctx, r, progress)
}

// tellWaiter writes in a hosted run's thread, or else to the requester. An outside agent reads the request's delivery_error.
func (b *Bot) tellWaiter(ctx context.Context, r *request.Request, message blocks.Message) error {
	if r.Hosted && r.Thread != (request.Message{}) {
		run, err := b.Host.Get(ctx, r.RunID)
		if err == nil && run.Thread.TS != "" {
			_, err = b.sayToRun(ctx, run, message)
			return err
		}
		if err != nil && request.CodeOf(err) != request.NotFound {
			return err
		}
	}
	user, err := b.memberID(ctx, r.Requester)
	if err == nil && user != "" {
		_, err = b.Slack.post(ctx, request.Message{Channel: user}, message, pace.Call{})
	}
	return err
}

// warnEvery is how often the admins hear of one problem, however many cards meet it.
const warnEvery = time.Hour

var warningsID = store.DerivedID("warnings", 0)

// warnings is the record of when the admins last heard of each problem, by its digest.
type warnings struct {
	Sent map[string]time.Time `json:"sent"`
}

func (b *Bot) warnAdmins(ctx context.Context, problem string) error {
	name, now, due := store.Name(problem), b.Store.Now(), false
	err := store.Update(ctx, b.Store, warningsID, func(w *warnings) []store.Job {
		maps.DeleteFunc(w.Sent, func(_ string, at time.Time) bool { return now.Sub(at) >= warnEvery })
		if due = w.Sent[name].IsZero(); due {
			recent := map[string]time.Time{name: now}
			maps.Copy(recent, w.Sent)
			w.Sent = recent
		}
		return nil
	})
	if err != nil || !due {
		return err
	}
	if err = b.tellAdmins(ctx, blocks.CardsRefused(problem)); err == nil || slackerr.Lasting(err) {
		return err
	}
	return errors.Join(err, store.Update(context.WithoutCancel(ctx), b.Store, warningsID, func(w *warnings) []store.Job {
		delete(w.Sent, name)
		return nil
	}))
}
