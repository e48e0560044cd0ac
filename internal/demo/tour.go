package demo

import (
	"cmp"
	"context"
	"crypto/rand"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/config/environ"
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
	// Away sends the card's approver on holiday once it is there.
	Away bool `json:"-"`
	// Ask is Ana's question under the card.
	Ask string `json:"-"`
	// TickedBy, if set, makes the scenario a step of the checklist, and describes the audit row that ticks it.
	TickedBy *struct{ Type, Decision, By string } `json:"-" yaml:"tickedBy"`
}

var scenarios = sync.OnceValue(func() []scenario { return readShopFile[[]scenario]("scenarios.yaml") })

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
	if t.cards[s.Say] = card; s.Away {
		err = d.goAway()
	} else if s.Ask != "" {
		err = d.askUnder(card, s.Ask)
	}
	return card, err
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
	open := slices.DeleteFunc(slices.Clone(scenarios()), func(s scenario) bool { return s.TickedBy == nil || t.ticked[s.ID] })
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

//go:embed panel
var panelFiles embed.FS

// panelState is all that the page's side panel shows.
type panelState struct {
	Own ownCall `json:"own"`

	// With the shop:
	Steps     []step     `json:"steps,omitempty"`
	Scenarios []scenario `json:"scenarios,omitempty"`
	Ledger    *statement `json:"ledger,omitempty"`

	// With the visitor's own config:
	Agents []agentKey `json:"agents,omitempty"`
}

type step struct {
	scenario
	Done bool `json:"done"`
	// Open says that the step's card is waiting.
	Open bool `json:"open"`
}

type agentKey struct {
	Name   string `json:"name"`
	Key    string `json:"key"`
	Hosted bool   `json:"hosted"`
}

func (d *demo) panel() http.Handler {
	files, _ := fs.Sub(panelFiles, "panel")
	routes := http.NewServeMux()
	routes.Handle("GET /", http.FileServerFS(files))
	routes.HandleFunc("GET /state", func(w http.ResponseWriter, r *http.Request) {
		state, err := d.panelState(r.Context())
		answer(w, state, err)
	})
	routes.HandleFunc("POST /play/{id}", func(w http.ResponseWriter, r *http.Request) {
		i := slices.IndexFunc(scenarios(), func(s scenario) bool { return s.ID == r.PathValue("id") })
		if i < 0 || d.tour == nil {
			http.Error(w, "there is no such scenario", http.StatusNotFound)
			return
		}
		card, err := d.play(r.Context(), scenarios()[i])
		answer(w, card, err)
	})
	return routes
}

func (d *demo) panelState(ctx context.Context) (state panelState, err error) {
	if state.Own, err = d.ownCall(ctx); err != nil {
		return state, err
	}
	if d.shop == nil {
		for _, key := range d.keys {
			state.Agents = append(state.Agents, agentKey{key.Agent, key.Secret, d.file.Agents[key.Agent].Model != nil})
		}
		return state, nil
	}
	ticked, err := d.checklist(ctx)
	for _, s := range scenarios() {
		if s.TickedBy == nil {
			state.Scenarios = append(state.Scenarios, s)
		} else {
			state.Steps = append(state.Steps, step{s, ticked[s.ID], d.hasOpenCard(s)})
		}
	}
	state.Ledger = new(d.shop.ledger.statement())
	return state, err
}

func answer(w http.ResponseWriter, value any, err error) {
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // it fails only if the page has gone
}

// visitorAgent is the caller in the curl lines.
const visitorAgent = "my-agent"

// keysFor makes a key for the visitor, first, and for each agent that a config names.
func keysFor(file *config.File) []environ.APIKey {
	names := append([]string{visitorAgent}, slices.Sorted(maps.Keys(file.Agents))...)
	for _, rule := range file.Rules {
		for _, pattern := range rule.Agents {
			names = append(names, strings.ReplaceAll(pattern, "*", "demo"))
		}
	}
	return lists.Map(lists.Distinct(names), func(name string) environ.APIKey {
		return environ.APIKey{Agent: name, Secret: rand.Text()}
	})
}

// curl goes straight to the demo, whatever proxy the shell names.
func (d *demo) curl(route, options string) string {
	line := fmt.Sprintf(`curl -sS --noproxy '*' '%s/v1/%s' -H 'Authorization: Bearer %s' %s`, d.url, route, d.keys[0].Secret, options)
	return strings.TrimSpace(line)
}

// askLine has the shell make up a random idempotency key, so that each paste makes a new request.
func (d *demo) askLine() string {
	return d.curl("requests", `-H "Idempotency-Key:$(od -An -N8 -tx8 /dev/urandom)"`+
		` -d '{"tool":"deploy","args":{"service":"checkout","version":"1.4.2"},"reason":"It fixes the cart total."}'`)
}

// ownCall holds the curl lines with which the visitor gates a call of their own.
// All fields but Ask are about their latest call.
type ownCall struct {
	Ask    string         `json:"ask"`
	Wait   string         `json:"wait,omitempty"`
	Claim  string         `json:"claim,omitempty"`
	Status request.Status `json:"status,omitempty"`
	Card   messageRef     `json:"card,omitzero"`
}

func (d *demo) ownCall(ctx context.Context) (ownCall, error) {
	call := ownCall{Ask: d.askLine()}
	latest, _, err := d.gate.List(ctx, approvals.Filter{Agent: visitorAgent, Limit: 1})
	if err != nil || len(latest) == 0 {
		return call, err
	}
	r := latest[0]
	card, _ := r.Card()
	call.Status, call.Card = r.Status, messageRef(card.Message)
	call.Wait = d.curl("requests/"+r.ID+"?wait=55s", "")
	call.Claim = d.curl("requests/"+r.ID+"/claim", `-d "{\"claimant\":\"$(od -An -N8 -tx8 /dev/urandom | tr -d ' ')\",\"release\":true}"`)
	return call, nil
}
