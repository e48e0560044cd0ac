package bot

import (
	"context"
	"slices"
	"time"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/blocks"
	"github.com/gatepost-bot/gatepost/bot/internal/pace"
	"github.com/gatepost-bot/gatepost/internal/base/slackerr"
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
