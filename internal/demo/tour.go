package demo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks"
	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/demo/slacksim/blockkit"
)

const (
	firstOrder  = 1042
	playTimeout = 30 * time.Second
	// recentRequests is how many of an agent's latest requests are read at a time.
	recentRequests = 20
)

var orderSlot = regexp.MustCompile(`\{order\}`)

// A messageRef is a message that the page can show.
type messageRef struct {
	Channel string `json:"channel"`
	TS      string `json:"ts"`
}

// tour is how far the visitor has come.
type tour struct {
	playing   sync.Mutex
	nextOrder int
	cards     map[string]messageRef // the latest for each sentence

	checking sync.Mutex
	ticked   map[string]bool // by scenario
	rowsRead map[string]int  // by request
}

func newTour() *tour {
	return &tour{nextOrder: firstOrder, cards: map[string]messageRef{}, ticked: map[string]bool{}, rowsRead: map[string]int{}}
}

// play returns the scenario's open card, and has Riley ask for one if there is none.
func (d *demo) play(ctx context.Context, s scenario) (messageRef, error) {
	t := d.tour
	t.playing.Lock()
	defer t.playing.Unlock()
	if card := t.cards[s.say]; d.isOpen(card) {
		return card, nil
	}
	asked, err := d.sim.Person(riley).Mention(supportChannel, orderSlot.ReplaceAllStringFunc(s.say, func(string) string {
		t.nextOrder++
		return "A-" + strconv.Itoa(t.nextOrder-1)
	}))
	if err != nil {
		return messageRef{}, err
	}
	card, err := d.awaitCard(ctx, asked)
	if statuses := d.sim.Messages(asked.Channel, slacksim.InThread(asked), isStatus); s.status && len(statuses) > 0 {
		card = messageRef{asked.Channel, statuses[0].TS}
	}
	if err != nil {
		return messageRef{}, fmt.Errorf("the agent did not take up the scenario %q: %w", s.ID, err)
	}
	t.cards[s.say] = card
	return card, nil
}

// hasOpenCard reports whether playing the scenario would only show a card that is already there.
func (d *demo) hasOpenCard(s scenario) bool {
	d.tour.playing.Lock()
	defer d.tour.playing.Unlock()
	return d.isOpen(d.tour.cards[s.say])
}

func (d *demo) isOpen(card messageRef) bool {
	buttons := d.sim.Latest(slacksim.Message{Channel: card.Channel, TS: card.TS}).Buttons()
	// A run that has ended keeps Rewind.
	return slices.ContainsFunc(buttons, func(b blockkit.Button) bool { return b.Label != "Rewind" })
}

// isStatus picks the message that bears a run's controls.
func isStatus(m slacksim.Message) bool {
	return slices.ContainsFunc(m.Buttons(), func(b blockkit.Button) bool {
		_, ok := blocks.ParseRunControl(b.ActionID)
		return ok
	})
}

// awaitCard finds the card that a message leads to or, for a call that needed none, the agent's answer.
func (d *demo) awaitCard(ctx context.Context, asked slacksim.Message) (found messageRef, err error) {
	ctx, cancel := context.WithTimeout(ctx, playTimeout)
	defer cancel()
	var listErr error
	err = d.sim.Wait(ctx, func() bool {
		replies := slices.DeleteFunc(d.sim.Thread(asked), isStatus)
		if len(replies) == 0 {
			return false // a card, too, is announced in the thread
		}
		var requests []*request.Request
		for _, agent := range []string{shopAgent, writerAgent} {
			page, _, err := d.gate.List(ctx, approvals.Filter{Agent: agent, Limit: recentRequests})
			requests, listErr = append(requests, page...), errors.Join(listErr, err)
		}
		for _, r := range requests {
			if r.Thread.TS != asked.TS {
				continue
			}
			if card, ok := r.Card(); ok {
				found = messageRef(card.Message)
			} else if r.Status.Final() && r.Gate.Undo == nil {
				found = messageRef{asked.Channel, replies[len(replies)-1].TS}
			}
		}
		return listErr != nil || found != messageRef{}
	})
	return found, cmp.Or(err, listErr)
}

// checklist ticks steps from the audit rows, so that it shows only what really happened.
func (d *demo) checklist(ctx context.Context) (ticked map[string]bool, err error) {
	t := d.tour
	t.checking.Lock()
	defer t.checking.Unlock()
	open := slices.DeleteFunc(slices.Clone(scenarios), func(s scenario) bool { return s.done == nil || t.ticked[s.ID] })
	if len(open) == 0 {
		return maps.Clone(t.ticked), nil
	}
	for _, key := range d.keys {
		requests, _, err := d.gate.List(ctx, approvals.Filter{Agent: key.Agent, Limit: recentRequests})
		if err != nil {
			return nil, err
		}
		for _, r := range requests {
			if t.rowsRead[r.ID] == r.Ledger.Rows {
				continue
			}
			rows, err := d.gate.Events(ctx, r)
			if err != nil {
				return nil, err
			}
			t.rowsRead[r.ID] = len(rows)
			for _, step := range open {
				t.ticked[step.ID] = t.ticked[step.ID] || slices.ContainsFunc(rows, step.done)
			}
		}
	}
	return maps.Clone(t.ticked), nil
}
