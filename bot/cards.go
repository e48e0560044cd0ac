package bot

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks"
	"github.com/gatepost-bot/gatepost/bot/internal/pace"
	"github.com/gatepost-bot/gatepost/internal/base/slackerr"
	"github.com/gatepost-bot/gatepost/internal/record/jobs"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// cardGroup is the requests that a card's job is about: a single one, or those of a batch that share a card.
type cardGroup struct {
	requests []*request.Request
	shared   bool
}

func (b *Bot) loadCardGroup(ctx context.Context, subject string) (cardGroup, error) {
	requests, shared, err := b.Approvals.RequestsOnCard(ctx, subject)
	if request.CodeOf(err) == request.Unavailable {
		err = pace.LaterError{After: 100 * time.Millisecond} // the rest of the batch is on its way
	}
	return cardGroup{requests, shared}, err
}

// onCard leaves out the requests that have moved between a shared card and one of their own.
func (group cardGroup) onCard() []*request.Request {
	return slices.DeleteFunc(slices.Clone(group.requests), func(r *request.Request) bool { return (len(r.SharedCardIDs) > 0) != group.shared })
}

// cards are the messages that show these requests.
func (group cardGroup) cards() []request.Card {
	var cards []request.Card
	for _, r := range group.requests {
		for _, card := range r.Cards {
			known := slices.ContainsFunc(cards, func(other request.Card) bool { return other.Message == card.Message })
			if !known && (len(card.SharedCardIDs) > 0) == group.shared {
				cards = append(cards, card)
			}
		}
	}
	return cards
}

// sendCard draws a card and sends it, or a plainer one if Slack refuses that.
func (b *Bot) sendCard(group cardGroup, card request.Card, send func(blocks.Message) error) error {
	var full blocks.Message
	switch r := group.requests[0]; {
	case group.shared:
		full = blocks.BatchCard(group.requests, card.Message, b.Slack.mentions(group.requests...))
	case card.Moved:
		return send(blocks.MovedCard(r.SeenBy(card.To)))
	default:
		full = blocks.Card(r, b.Slack.mentions(r))
	}
	err := send(full)
	if slackerr.BadContent(err) {
		b.Log.Warn("Slack refused a card, so it gets a plainer one", "request", group.requests[0].ID, "error", err)
		if group.shared {
			return send(blocks.Plain("An agent has asked to make several calls. Type /gatepost pending to see those that wait for you."))
		}
		return send(blocks.FallbackCard(group.requests[0]))
	}
	return err
}

// recordWithin bounds storing the address of a card that has been posted.
const recordWithin = 10 * time.Second

func (b *Bot) postCard(ctx context.Context, subject string) (again time.Time, err error) {
	group, err := b.loadCardGroup(ctx, subject)
	if err != nil {
		return again, err
	}
	onCard := group.onCard()
	if slices.ContainsFunc(onCard, (*request.Request).SendsCopies) {
		if err := b.completeSharedCard(ctx, subject, group); err != nil {
			return again, err
		}
		return b.postCopies(ctx, subject, group)
	}
	if group.shared && len(group.cards()) > 0 {
		return again, b.completeSharedCard(ctx, subject, group)
	}
	first := slices.IndexFunc(onCard, (*request.Request).NeedsCard)
	if first < 0 {
		return again, nil
	}
	card, err := b.placeCard(ctx, group, onCard[first])
	if err != nil {
		return again, b.recordFailure(ctx, onCard, onCard[first].Gate.Channel, err)
	}
	return again, b.recordCard(ctx, onCard, card)
}

// completeSharedCard has a batch's card recorded on the requests that have missed it. Only
// the update job redraws a card, or an old drawing could land on a newer one.
func (b *Bot) completeSharedCard(ctx context.Context, subject string, group cardGroup) error {
	if group.shared && len(group.cards()) > 0 && slices.ContainsFunc(group.requests, (*request.Request).MissedSharedCard) {
		return b.Store.Schedule(ctx, store.Job{Kind: jobs.Update, Subject: subject})
	}
	return nil
}

// recordCard stores a new card with its requests. Even if the job has passed to another replica, only this one knows of the card.
func (b *Bot) recordCard(ctx context.Context, onCard []*request.Request, card request.Card) (err error) {
	recording, cancel := context.WithTimeout(context.WithoutCancel(ctx), recordWithin)
	defer cancel()
	for _, r := range onCard {
		card.SharedCardIDs = r.SharedCardIDs
		err = errors.Join(err, b.Approvals.CardPosted(recording, r, card))
	}
	return err
}

func (b *Bot) newCard(ctx context.Context, group cardGroup, to request.Message) (card request.Card, err error) {
	installed, err := b.Slack.installation(ctx)
	if err != nil {
		return card, err
	}
	err = b.sendCard(group, card, func(message blocks.Message) (err error) {
		card, err = b.Slack.postMessage(ctx, to, message, pace.Call{Urgent: true, Agent: group.requests[0].Agent})
		return err
	})
	card.Permalink = installed.permalink(card)
	return card, err
}

// recordFailure stores Slack's refusal with the requests, and returns it for the log and the retry.
func (b *Bot) recordFailure(ctx context.Context, requests []*request.Request, channel string, failure error) error {
	if _, later := errors.AsType[pace.LaterError](failure); later || ctx.Err() != nil {
		return failure
	}
	problem, record := slackerr.Advice(failure, channel), b.Approvals.SetDeliveryError
	if errors.Is(failure, errNobodyToAsk) {
		problem, record = nobodyToAsk, b.Approvals.CardRefused
	} else if slackerr.Lasting(failure) {
		record = b.Approvals.CardRefused
	}
	failure = fmt.Errorf("%s (%w)", problem, failure)
	for _, r := range requests {
		if r.DeliveryError != problem {
			failure = errors.Join(failure, record(ctx, r.ID, problem))
		}
	}
	return failure
}

func (b *Bot) updateCards(ctx context.Context, subject string) (again time.Time, err error) {
	group, err := b.loadCardGroup(ctx, subject)
	if err != nil {
		return again, err
	}
	// The newest card is the one that people use. One that fails must not hold up the others.
	cards, anyLost, anyDrawn := group.cards(), false, false
	for _, card := range slices.Backward(cards) {
		if ctx.Err() != nil {
			return again, ctx.Err()
		}
		lost, failure := b.updateCard(ctx, group, card)
		// The remaining copies wait out the rate limit here: a job that started again might never get to the last.
		for card.To != "" && anyDrawn && waitsOut(ctx, failure) {
			lost, failure = b.updateCard(ctx, group, card)
		}
		anyLost, anyDrawn, err = anyLost || lost, anyDrawn || failure == nil, errors.Join(err, failure)
	}
	if err != nil {
		return again, err
	}
	if anyLost {
		return b.Store.Now(), nil // run again, with the cards that are left
	}
	for _, r := range group.onCard() {
		switch _, has := r.Card(); {
		case has && r.DeliveryError != "":
			err = errors.Join(err, b.Approvals.SetDeliveryError(ctx, r.ID, ""))
		case !has && group.shared && len(cards) > 0:
			// Even a decided request must record its card, or its next change would queue no update.
			err = errors.Join(err, b.Approvals.CardPosted(ctx, r, cards[0]))
		case group.shared && r.NeedsCard():
			// The card was lost before this request had recorded it, so no new one was queued.
			err = errors.Join(err, b.Store.Schedule(ctx, store.Job{Kind: jobs.Post, Subject: subject}))
		}
	}
	return again, err
}

func (b *Bot) updateCard(ctx context.Context, group cardGroup, card request.Card) (lost bool, err error) {
	err = b.sendCard(group, card, func(message blocks.Message) error {
		return b.Slack.update(ctx, card.Message, message, group.requests[0].Agent)
	})
	if err == nil {
		return false, nil
	}
	if !slackerr.Gone(err) {
		return false, b.recordFailure(ctx, group.onCard(), card.Channel, err)
	}
	b.Log.Warn("a card can no longer be updated", "request", group.requests[0].ID, "error", err)
	err = nil
	for _, r := range group.requests {
		err = errors.Join(err, b.Approvals.CardLost(ctx, r.ID, card.Message))
	}
	return true, err
}

// replyGrace is how long a question waits for what its run said before it.
const replyGrace = 5 * time.Second

// placeCard posts a new card: in its run's thread if it belongs there and
// Slack takes it, and otherwise in its rule's channel.
func (b *Bot) placeCard(ctx context.Context, group cardGroup, r *request.Request) (request.Card, error) {
	thread, err := b.threadOf(ctx, r)
	if err != nil {
		return request.Card{}, err
	}
	if thread.TS != "" && !group.shared {
		if card, err := b.newCard(ctx, group, thread); !slackerr.Lasting(err) {
			return card, err
		}
	}
	return b.newCard(ctx, group, request.Message{Channel: r.Gate.Channel})
}

// threadOf returns the thread in which a request's card belongs, or one without a TS.
func (b *Bot) threadOf(ctx context.Context, r *request.Request) (request.Message, error) {
	if !r.InThread() {
		return request.Message{}, nil
	}
	run, err := b.Host.Get(ctx, r.RunID)
	switch {
	case request.CodeOf(err) == request.NotFound:
		return r.Thread, nil
	case err != nil:
		return r.Thread, err
	case len(run.Replies) > 0 && b.Store.Now().Before(r.CreatedAt.Add(replyGrace)):
		return r.Thread, pace.LaterError{After: 250 * time.Millisecond}
	case r.Thread.TS != "":
		return r.Thread, nil
	default:
		return run.Thread, nil
	}
}
