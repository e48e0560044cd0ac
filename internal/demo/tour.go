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
	"github.com/gatepost-bot/gatepost/internal/record/audit"
)

const (
	firstOrder  = 1042
	playTimeout = 30 * time.Second
	// recentRequests is how many of an agent's latest requests are read at a time.
	recentRequests = 20
)

var orderSlot = regexp.MustCompile(`\{order\}`)

// A scenario is a button of the panel.
type scenario struct {
	ID    string `json:"id"`
	Title string `json:"title"`
	Hint  string `json:"hint"`
	// As is whom the visitor plays, and Then whom they are offered next.
	As   string `json:"as"`
	Then string `json:"then,omitempty"`
	// Home takes the visitor to the Home tab instead of the card, and Status to the run's status message.
	Home   bool `json:"home,omitempty"`
	Status bool `json:"-"`
	// Say is Riley's sentence. Each {order} in it becomes a new order.
	Say string `json:"-"`
	// TickedBy, if set, makes the scenario a step of the checklist, and describes the audit row that ticks it.
	TickedBy *struct{ Type, Decision, By string } `json:"-" yaml:"tickedBy"`
}

var scenarios = readShopFile[[]scenario]("scenarios.yaml")

// isTickedBy leaves out what policy allowed or denied by itself.
func (s scenario) isTickedBy(row audit.Row) bool {
	want := s.TickedBy
	return row.Type == want.Type && (want.By == "" || row.ID == want.By) &&
		(want.Decision == "" || row.Decision == want.Decision && row.ID != "policy")
}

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
	if card := t.cards[s.Say]; d.isOpen(card) {
		return card, nil
	}
	asked, err := d.sim.Person("U0RILEY").Mention("#support", orderSlot.ReplaceAllStringFunc(s.Say, func(string) string {
		t.nextOrder++
		return "A-" + strconv.Itoa(t.nextOrder-1)
	}))
	if err != nil {
		return messageRef{}, err
	}
	card, err := d.awaitCard(ctx, asked)
	if statuses := d.sim.Messages(asked.Channel, slacksim.InThread(asked), isStatus); s.Status && len(statuses) > 0 {
		card = messageRef{asked.Channel, statuses[0].TS}
	}
	if err != nil {
		return messageRef{}, fmt.Errorf("the agent did not take up the scenario %q: %w", s.ID, err)
	}
	t.cards[s.Say] = card
	return card, nil
}

// hasOpenCard reports whether playing the scenario would only show a card that is already there.
func (d *demo) hasOpenCard(s scenario) bool {
	d.tour.playing.Lock()
	defer d.tour.playing.Unlock()
	return d.isOpen(d.tour.cards[s.Say])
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
	open := slices.DeleteFunc(slices.Clone(scenarios), func(s scenario) bool { return s.TickedBy == nil || t.ticked[s.ID] })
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
				t.ticked[step.ID] = t.ticked[step.ID] || slices.ContainsFunc(rows, step.isTickedBy)
			}
		}
	}
	return maps.Clone(t.ticked), nil
}
