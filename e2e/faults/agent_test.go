//go:build linux

package faults

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"sync"
	"time"
)

// errand is an agent's part: it asks for its calls, and sees each to its end. If Redis loses one, it asks again.
func (r *round) errand(calls []*call) {
	ctx, cancel := context.WithTimeout(r.life, r.patience)
	defer cancel()
	for r.pursue(ctx, calls) && r.loses == redisLoses && ctx.Err() == nil {
		r.count("asked again after a loss", 1)
	}
	if ctx.Err() != nil {
		r.found(stuck, calls[0], "its errand took over %v", r.patience)
	}
}

// pursue reports whether the service no longer gave one of the requests.
func (r *round) pursue(ctx context.Context, calls []*call) (gone bool) {
	over := make([]chan struct{}, len(calls))
	for i := range over {
		over[i] = make(chan struct{}, 1)
	}
	if !calls[0].batched {
		r.assign(calls[0], over[0]) // the worker asks too, with the same key
	}
	requests := r.ask(ctx, calls)
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var following sync.WaitGroup
	for i, c := range calls[:len(requests)] {
		following.Go(func() {
			if c.batched {
				r.assign(c, over[i])
			}
			if c.contested {
				r.assign(c, over[i])
			}
			if requests[i].Status = r.follow(ctx, c, requests[i].Status, over[i]); requests[i].Status == "" && r.loses == redisLoses {
				stop() // the card of a batch waits until its lost requests are asked for again
			}
		})
	}
	following.Wait()
	return slices.ContainsFunc(requests, func(v view) bool { return v.Status == "" })
}

// comeBack finishes what a loss has opened again. Where Redis forgets, the agent first repeats its key.
func (r *round) comeBack(calls []*call) error {
	ctx, cancel := context.WithTimeout(r.life, r.patience)
	defer cancel()
	if r.loses == databaseLoses {
		for _, c := range calls {
			r.follow(ctx, c, r.look(ctx, c, "").Status, make(chan struct{}, 1))
		}
	} else if slices.ContainsFunc(r.ask(ctx, calls), func(v view) bool { return isOpen(v.Status) }) {
		r.errand(calls)
	}
	if ctx.Err() != nil {
		r.found(stuck, calls[0], "coming back to it took over %v", r.patience)
	}
	return ctx.Err()
}

func asking(calls []*call) exchange {
	var bodies []any
	for _, c := range calls {
		bodies = append(bodies, map[string]any{"tool": c.desk.tool(c.rule), "args": c.args})
	}
	first := calls[0]
	x, body := first.exchange(http.MethodPost, "/v1/requests"), bodies[0]
	if first.batched {
		x.target, body = "/v1/batches", map[string]any{"calls": bodies}
	}
	x.header.Set("Idempotency-Key", first.args.Order)
	x.body, _ = json.Marshal(body)
	return x
}

func (c *call) exchange(method, target string) exchange {
	return exchange{method: method, target: target, header: http.Header{"Authorization": {"Bearer " + secretOf(c.agent)}}}
}

// ask returns the calls' requests, or none if it was refused.
func (r *round) ask(ctx context.Context, calls []*call) []view {
	x := r.insist(ctx, asking(calls))
	var answer struct {
		view
		Requests []view
	}
	if !x.succeeded() || json.Unmarshal(x.reply, &answer) != nil {
		r.found(stuck, calls[0], "asking got %d %s", x.status, x.reply)
		return nil
	}
	if !calls[0].batched {
		answer.Requests = []view{answer.view}
	}
	for i, request := range answer.Requests {
		calls[i].name(request.ID)
	}
	return answer.Requests
}

// insist repeats an exchange until it gets an answer other than "try again".
func (r *round) insist(ctx context.Context, x exchange) exchange {
	for {
		attempt, cancel := context.WithTimeout(ctx, 5*time.Second)
		answered := r.balancer.send(attempt, x)
		cancel()
		if answered.status != 0 && answered.status <= http.StatusInternalServerError || !sleep(ctx, 300*time.Millisecond) {
			return answered
		}
	}
}

// look reads a request. Its status is empty if the service does not give it.
func (r *round) look(ctx context.Context, c *call, query string) (seen view) {
	if x := r.insist(ctx, c.exchange(http.MethodGet, "/v1/requests/"+c.id()+query)); x.succeeded() {
		_ = json.Unmarshal(x.reply, &seen)
	}
	return seen
}

func (r *round) assign(c *call, over chan<- struct{}) {
	for _, i := range c.dice.Perm(len(r.workers)) {
		if !r.workers[i].paused.Load() {
			r.workers[i].assign(c, over)
			return
		}
	}
}

func isOpen(status string) bool {
	return slices.Contains([]string{pending, approved, running, unknown}, status)
}

// follow keeps people and workers at a request until it is final or gone, and returns that status.
func (r *round) follow(ctx context.Context, c *call, status string, over chan struct{}) string {
	for isOpen(status) && ctx.Err() == nil {
		switch status {
		case pending:
			status = r.decide(ctx, c)
			continue
		case unknown:
			r.settle(c)
			sleep(ctx, 200*time.Millisecond)
		default:
			select {
			case <-over:
			case <-time.After(500 * time.Millisecond):
			}
		}
		if status = r.look(ctx, c, "").Status; status == approved {
			r.assign(c, over) // the others may be dead
		}
	}
	return status
}
