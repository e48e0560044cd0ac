package demo

import (
	"context"
	"crypto/rand"
	"embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/config"
)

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
		i := slices.IndexFunc(scenarios, func(s scenario) bool { return s.ID == r.PathValue("id") })
		if i < 0 || d.tour == nil {
			http.Error(w, "there is no such scenario", http.StatusNotFound)
			return
		}
		card, err := d.play(r.Context(), scenarios[i])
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
	for _, s := range scenarios {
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
func keysFor(file *config.File) []config.APIKey {
	names := append([]string{visitorAgent}, slices.Sorted(maps.Keys(file.Agents))...)
	for _, rule := range file.Rules {
		for _, pattern := range rule.Agents {
			names = append(names, strings.ReplaceAll(pattern, "*", "demo"))
		}
	}
	return lists.Map(lists.Distinct(names), func(name string) config.APIKey {
		return config.APIKey{Agent: name, Secret: rand.Text()}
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
