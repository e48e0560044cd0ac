package bot

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/blocks"
	"github.com/gatepost-bot/gatepost/bot/internal/pace"
	"github.com/gatepost-bot/gatepost/internal/base/slackerr"
	"github.com/gatepost-bot/gatepost/internal/record/jobs"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

const recordWithin = 10 * time.Second

func (b *Bot) postCard(ctx context.Context, subject string) (again time.Time, err error) {
	bd, err := b.loadBoard(ctx, subject)
	if err != nil {
		return again, err
	}
	seated := bd.seated()
	if bd.shared && len(bd.cards()) > 0 {
		// Only the update job redraws a card, or an old drawing could land on a newer one.
		if slices.ContainsFunc(bd.requests, (*approvals.Request).MissedSharedCard) {
			err = b.store.Schedule(ctx, store.Job{Kind: jobs.Update, Subject: subject})
		}
		return again, err
	}
	first := slices.IndexFunc(seated, (*approvals.Request).NeedsCard)
	if first < 0 {
		return again, nil
	}
	card, err := b.placeCard(ctx, bd, seated[first])
	if err != nil {
		return again, b.showFailure(ctx, seated, seated[first].Gate.Channel, err)
	}
	// Even if the job has passed to another replica, only this one knows of this card.
	recording, cancel := context.WithTimeout(context.WithoutCancel(ctx), recordWithin)
	defer cancel()
	card.Mates = seated[first].Mates
	for _, r := range seated {
		err = errors.Join(err, b.gate.CardPosted(recording, r, card))
	}
	return again, err
}

func (b *Bot) newCard(ctx context.Context, bd board, to approvals.Message) (card approvals.Card, err error) {
	home, err := b.slack.home(ctx)
	if err != nil {
		return card, err
	}
	err = b.show(bd, card, func(message blocks.Message) (err error) {
		card.Message, err = b.slack.postCard(ctx, to, message, bd.requests[0].Agent)
		return err
	})
	card.Permalink, card.ThreadTS = home.permalink(card.Message), to.TS
	return card, err
}

// showFailure puts Slack's refusal on the requests, and returns it for the log and the retry.
func (b *Bot) showFailure(ctx context.Context, requests []*approvals.Request, channel string, failure error) error {
	if _, later := errors.AsType[pace.LaterError](failure); later || ctx.Err() != nil {
		return failure
	}
	problem := slackerr.Advice(failure, channel)
	failure = fmt.Errorf("%s (%w)", problem, failure)
	for _, r := range requests {
		if r.DeliveryError != problem {
			failure = errors.Join(failure, b.gate.SetDeliveryError(ctx, r.ID, problem))
		}
	}
	return failure
}

func (b *Bot) updateCards(ctx context.Context, subject string) (again time.Time, err error) {
	bd, err := b.loadBoard(ctx, subject)
	if err != nil {
		return again, err
	}
	// The newest card is the one that people use. One that fails must not hold up the others.
	cards, anyLost := bd.cards(), false
	for _, card := range slices.Backward(cards) {
		if ctx.Err() != nil {
			return again, ctx.Err()
		}
		lost, failure := b.updateCard(ctx, bd, card)
		anyLost, err = anyLost || lost, errors.Join(err, failure)
	}
	if err != nil {
		return again, err
	}
	if anyLost {
		return b.store.Now(), nil // to go on from what is left
	}
	for _, r := range bd.seated() {
		switch _, has := r.Card(); {
		case has && r.DeliveryError != "":
			err = errors.Join(err, b.gate.SetDeliveryError(ctx, r.ID, ""))
		case !has && bd.shared && len(cards) > 0:
			// Even a request that is decided must know of its card, or its next change would owe no update.
			err = errors.Join(err, b.gate.CardPosted(ctx, r, cards[0]))
		case bd.shared && r.NeedsCard():
			// The card was lost before this request knew of it, so that loss owed it none.
			err = errors.Join(err, b.store.Schedule(ctx, store.Job{Kind: jobs.Post, Subject: subject}))
		}
	}
	return again, err
}

func (b *Bot) updateCard(ctx context.Context, bd board, card approvals.Card) (lost bool, err error) {
	err = b.show(bd, card, func(message blocks.Message) error {
		return b.slack.update(ctx, card.Message, message, bd.requests[0].Agent)
	})
	if err == nil {
		return false, nil
	}
	if !slackerr.Gone(err) {
		return false, b.showFailure(ctx, bd.seated(), card.Channel, err)
	}
	b.log.Warn("a card can no longer be updated", "request", bd.requests[0].ID, "error", err)
	err = nil
	for _, r := range bd.requests {
		err = errors.Join(err, b.gate.CardLost(ctx, r.ID, card.Message))
	}
	return true, err
}
