package demo

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/internal/config"
)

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
	var keys []config.APIKey
	for _, name := range distinct(names) {
		keys = append(keys, config.APIKey{Agent: name, Secret: rand.Text()})
	}
	return keys
}

// curl goes straight to the demo, whatever proxy the shell names.
func (d *demo) curl(route, options string) string {
	line := fmt.Sprintf(`curl -sS --noproxy '*' '%s/v1/%s' -H 'Authorization: Bearer %s' %s`, d.url, route, d.keys[0].Secret, options)
	return strings.TrimSpace(line)
}

// askLine draws its key in the shell, so that each paste makes a new request.
func (d *demo) askLine() string {
	return d.curl("requests", `-H "Idempotency-Key:$(od -An -N8 -tx8 /dev/urandom)"`+
		` -d '{"tool":"deploy","args":{"service":"checkout","version":"1.4.2"},"reason":"It fixes the cart total."}'`)
}

// ownCall is how the visitor gates a call. All but Ask concern their latest one.
type ownCall struct {
	Ask    string           `json:"ask"`
	Wait   string           `json:"wait,omitempty"`
	Claim  string           `json:"claim,omitempty"`
	Status approvals.Status `json:"status,omitempty"`
	Card   place            `json:"card,omitzero"`
}

func (d *demo) ownCall(ctx context.Context) (ownCall, error) {
	call := ownCall{Ask: d.askLine()}
	latest, _, err := d.gate.List(ctx, approvals.Filter{Agent: visitorAgent, Limit: 1})
	if err != nil || len(latest) == 0 {
		return call, err
	}
	r := latest[0]
	card, _ := r.Card()
	call.Status, call.Card = r.Status, place(card.Message)
	call.Wait = d.curl("requests/"+r.ID+"?wait=55s", "")
	call.Claim = d.curl("requests/"+r.ID+"/claim", `-d "{\"claimant\":\"$(od -An -N8 -tx8 /dev/urandom | tr -d ' ')\",\"release\":true}"`)
	return call, nil
}
