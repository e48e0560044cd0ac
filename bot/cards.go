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

// board is what a card's job is about: one request, or those of a batch that share a card.
type board struct {
	requests []*approvals.Request
	shared   bool
}

func (b *Bot) loadBoard(ctx context.Context, subject string) (board, error) {
	requests, shared, err := b.gate.Shown(ctx, subject)
	if approvals.CodeOf(err) == approvals.Unavailable {
		err = pace.LaterError{After: 100 * time.Millisecond} // the rest of the batch is on its way
	}
	return board{requests, shared}, err
}

// seated are the requests whose place is still on this board.
func (bd board) seated() []*approvals.Request {
	return slices.DeleteFunc(slices.Clone(bd.requests), func(r *approvals.Request) bool { return (len(r.Mates) > 0) != bd.shared })
}

// cards are the messages that show the board.
func (bd board) cards() []approvals.Card {
	var cards []approvals.Card
	for _, r := range bd.requests {
		for _, card := range r.Cards {
			known := slices.ContainsFunc(cards, func(other approvals.Card) bool { return other.Message == card.Message })
			if !known && (len(card.Mates) > 0) == bd.shared {
				cards = append(cards, card)
			}
		}
	}
	return cards
}

// show sends the board's drawing, or a plainer one if Slack will not take that.
func (b *Bot) show(bd board, card approvals.Card, send func(blocks.Message) error) error {
	var full blocks.Message
	switch r := bd.requests[0]; {
	case bd.shared:
		full = blocks.BatchCard(bd.requests, card.Message, b.slack.mentions(bd.requests...))
	case card.Moved:
		return send(blocks.MovedCard(r))
	default:
		full = blocks.Card(r, b.slack.mentions(r))
	}
	err := send(full)
	if slackerr.Unfit(err) {
		b.log.Warn("Slack refused a card, so it gets a plainer one", "request", bd.requests[0].ID, "error", err)
		err = send(bd.plain())
	}
	return err
}

func (bd board) plain() blocks.Message {
	if bd.shared {
		return blocks.Plain("An agent has asked to make several calls. Type /gatepost pending to see those that wait for you.")
	}
	return blocks.FallbackCard(bd.requests[0])
}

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
