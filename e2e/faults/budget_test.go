//go:build linux

package faults

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// Each customer may be credited creditLimit, in a window that outlasts the round. Past that, a credit is denied.
const (
	creditLimit  = 100
	creditsEach  = 5
	creditBudget = "budgets: {credits: {limit: %d, sum: args.amount, by: args.customer, window: 1d}}\n"
	creditRules  = "  - {name: credits, tools: [credit], risk: irreversible, action: allow, within: [credits]}\n" +
		"  - {name: no more credits, tools: [credit], action: deny}\n"
)

// spend has agents race for more than their customers' budgets hold, until over closes. It takes Gatepost's word
// for nothing but that a claim succeeded. Each customer comes up again later, when a store may have lost their credits.
func (r *round) spend(over <-chan struct{}) {
	dice := rand.New(rand.NewPCG(r.seed, 1))
	var paid []*atomic.Int64 // by customer
	for n := 0; ; n++ {
		customer := len(paid)
		if n%2 == 0 {
			paid = append(paid, new(atomic.Int64))
		} else {
			customer = dice.IntN(len(paid))
		}
		var racing sync.WaitGroup
		for i := range creditsEach {
			agent, amount := agentName(dice.IntN(agents)), 20+dice.Int64N(40)
			racing.Go(func() {
				if !r.credit(agent, fmt.Sprintf("credit-%d-%d", n, i), customer, amount) {
					r.count("credits that did not run", 1)
				} else if r.count("credits within a budget", 1); paid[customer].Add(amount) > creditLimit {
					r.found(overspent, nil, "customer %d was credited %d", customer, paid[customer].Load())
				}
			})
		}
		racing.Wait()
		select {
		case <-over:
			return
		case <-time.After(time.Second):
		}
	}
}

// credit asks for a credit and claims it, and reports whether it may run.
func (r *round) credit(agent, key string, customer int, amount int64) bool {
	ctx, cancel := context.WithTimeout(r.life, r.patience)
	defer cancel()
	post := func(target, body string) exchange {
		x := (&call{agent: agent}).exchange(http.MethodPost, target)
		x.header.Set("Idempotency-Key", key)
		x.body = []byte(body)
		return r.insist(ctx, x)
	}
	var asked struct{ ID, Status string }
	_ = json.Unmarshal(post("/v1/requests", fmt.Sprintf(`{"tool": "credit", "args": {"customer": %d, "amount": %d}}`, customer, amount)).reply, &asked)
	return asked.Status == approved && post("/v1/requests/"+asked.ID+"/claim", `{"claimant": "only", "release": true}`).succeeded()
}
