//go:build linux

package faults

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/demo/slacksim/blockkit"
)

// decide lets people race on a pending request's card, and returns the status that follows.
func (r *round) decide(ctx context.Context, c *call) (status string) {
	racing, stop := context.WithTimeout(ctx, 3*time.Second)
	defer stop()
	if c.rule == hurried {
		sleep(racing, c.rule.timeout-time.Duration(c.dice.IntN(100))*time.Millisecond)
	}
	var cards []card
	if !until(racing, func() bool { cards = r.cards.of(c.id()); return len(cards) > 0 }) {
		return r.look(ctx, c, "").Status
	}
	if c.dice.IntN(12) == 0 { // a stranger gets there first
		r.approve(r.slack.Person(c.desk.stranger()), cards[0].latest, c, "Approve")
		if status = r.look(ctx, c, "?wait=200ms").Status; status != pending {
			return status
		}
	}
	var race sync.WaitGroup
	for _, move := range r.moves(racing, c, cards) {
		race.Go(move)
	}
	r.stragglers.Go(race.Wait)
	if status = r.look(ctx, c, "?wait=500ms").Status; status == pending {
		race.Wait()
		status = r.look(ctx, c, "").Status
	}
	return status
}

// moves are what one or two approvers, and at times a stranger, do at the same moment.
func (r *round) moves(ctx context.Context, c *call, cards []card) (moves []func()) {
	people := c.rule.quorum
	if c.contested {
		people = 2
	}
	for _, i := range c.dice.Perm(3)[:people] {
		person, on := r.slack.Person(c.desk.approvers()[i]), cards[c.dice.IntN(len(cards))]
		seen, amount := on.latest, 1001+c.dice.IntN(1_000_000)
		if c.dice.IntN(10) == 0 {
			seen = on.first // a screen that has not caught up
		}
		switch roll := c.dice.IntN(100); {
		case roll < 12:
			moves = append(moves, func() { edit(ctx, person, seen, c, amount) })
		case roll < 22:
			moves = append(moves, func() { reject(ctx, person, seen, c) })
		case roll < 45 && c.batched:
			moves = append(moves, func() { r.approve(person, seen, c, "Approve all") })
		default:
			moves = append(moves, func() { r.approve(person, seen, c, "Approve") })
		}
	}
	if c.contested && c.dice.IntN(4) == 0 {
		moves = append(moves, func() { r.approve(r.slack.Person(c.desk.stranger()), cards[0].latest, c, "Approve") })
	}
	return moves
}

func buttonFor(c *call, on slacksim.Message, label string) (blockkit.Button, bool) {
	buttons := on.Buttons()
	at := slices.IndexFunc(buttons, func(b blockkit.Button) bool { return b.Label == label && strings.Contains(b.Value, c.id()) })
	if at < 0 {
		return blockkit.Button{}, false
	}
	return buttons[at], true
}

func (r *round) approve(person *slacksim.Person, on slacksim.Message, c *call, label string) {
	button, ok := buttonFor(c, on, label)
	if !ok {
		return
	}
	for order, shown := range read(on) {
		if order == c.args.Order || label == "Approve all" {
			r.callFor(order).consent(person.ID, shown.amount)
		}
	}
	_ = person.Press(on, button)
}

func edit(ctx context.Context, person *slacksim.Person, on slacksim.Message, c *call, amount int) {
	if form, ok := open(ctx, person, on, c, "Edit"); ok {
		input, _ := form.Input("amount")
		form.Values[input.BlockID] = []string{strconv.Itoa(amount)}
		c.consent(person.ID, amount)
		_, _ = person.SubmitChecked(form)
	}
}

func reject(ctx context.Context, person *slacksim.Person, on slacksim.Message, c *call) {
	if form, ok := open(ctx, person, on, c, "Reject"); ok {
		form.Values[form.Inputs()[0].BlockID] = []string{"Not this one."}
		_, _ = person.SubmitChecked(form)
	}
}

// open clicks a button, and waits for its form. None comes if the click was too late.
func open(ctx context.Context, person *slacksim.Person, on slacksim.Message, c *call, label string) (form slacksim.View, ok bool) {
	button, ok := buttonFor(c, on, label)
	if !ok || person.Press(on, button) != nil {
		return form, false
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	ok = until(ctx, func() bool {
		form, _ = person.Modal()
		return form.PrivateMetadata == button.Value && strings.HasSuffix(form.CallbackID, strings.ToLower(label))
	})
	return form, ok
}

// settle has an approver look in the ledger, and say whether the call ran. Nobody says "Run it again".
func (r *round) settle(c *call) {
	person, label := c.desk.approvers()[0], "It failed"
	if c.rule.quorum == 0 {
		person = onCall
	}
	if c.ran() {
		label = "It ran"
	}
	for _, on := range r.cards.of(c.id()) {
		if button, ok := buttonFor(c, on.latest, label); ok {
			_ = r.slack.Person(person).Press(on.latest, button)
			return
		}
	}
}
