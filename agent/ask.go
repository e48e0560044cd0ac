package agent

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/approvals/outcome"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
)

const (
	maxReason = 8 << 10
	// threadGrace is how long a new run's calls wait for its thread, so that
	// their cards can be linked there. Slack may never take the thread's root.
	threadGrace = 5 * time.Second
)

// ask makes a request of each sound call of the open turn, or starts its sub-agent.
func (h *Host) ask(ctx context.Context, r *record) (again time.Time, err error) {
	if graceEnds := r.CreatedAt.Add(threadGrace); r.Channel != "" && r.Thread.TS == "" && h.store.Now().Before(graceEnds) {
		return graceEnds, nil
	}
	if !r.Turn.Begun {
		return again, h.step(ctx, r, (*change).beginAsking)
	}
	made, err := readPart[plan](ctx, h.store, r.id, planPart(r.Messages))
	if err != nil {
		return again, err
	}
	origin, err := h.origin(ctx, r)
	if err != nil {
		return again, err
	}
	var (
		calls  []approvals.Call
		places []int
	)
	// The remarks that are kept from the thread must not reach it on a question's card.
	unspoken := h.agents()[r.Agent].ReviewOutput || len(r.Callers) > 0
	unstarted := map[int]string{}
	for i, planned := range made.Calls {
		switch {
		case planned.Flaw != "":
		case planned.Subagent != "":
			if unstarted[i], err = h.startSubagent(ctx, r, r.Turn.Calls[i].Child, planned); err != nil {
				return again, err
			}
		default:
			call := r.callOf(planned)
			if call.Origin = origin; !call.InThread() || !unspoken {
				call.Reason = outcome.Cut(strings.TrimSpace(made.Text), maxReason)
			}
			calls, places = append(calls, call), append(places, i)
		}
	}
	requests, err := h.request(ctx, "turn "+strconv.Itoa(r.Messages), calls)
	refusal, refused := errors.AsType[*approvals.Error](err)
	refused = refused && slices.Contains([]approvals.Code{approvals.Invalid, approvals.TooLarge, approvals.TooMany}, refusal.Code)
	if err != nil && !refused {
		return again, err
	}
	return again, h.step(ctx, r, func(c *change) {
		if c.Turn.Asked {
			return
		}
		c.Turn.Asked = true
		for i, why := range unstarted {
			if why != "" {
				c.answer(i, notRun(why))
			}
		}
		for n, i := range places {
			if refused {
				c.answer(i, notRun("Gatepost could not take this turn's calls. "+refusal.Message))
			} else {
				c.follow(i, requests[n])
			}
		}
		c.proceed()
	})
}

// follow ties a call to its request. The model does not wait for one that its rule queues.
func (c *change) follow(i int, request *approvals.Request) {
	c.Turn.Calls[i].Request = request.ID
	if len(request.Gate.Redact) > 0 || mask.Hides(string(new(mask.Call).Arguments(request.Args))) {
		c.noteMasked(request.ID)
	}
	if request.Gate.Queued && request.Status == approvals.Pending && !c.Turn.Review {
		c.Queued = append(c.Queued, progress{Request: request.ID, Fingerprint: fingerprint(request.Server, request.Tool, request.Args)})
		c.answer(i, tellQueued(request))
	}
}

// beginAsking is the last moment at which a message can overtake a turn's
// calls. After it they may have cards, which only a decision or a stop closes.
func (c *change) beginAsking() {
	if c.Pause == nil && len(c.Inbox) > 0 && !c.Turn.Begun && !c.Turn.Review {
		for i := range c.Turn.Calls {
			c.answer(i, notRun("A new message came before it was made. Read that, and make the call again if it still fits."))
		}
	}
	c.Turn.Begun = c.Turn.Begun || c.Pause == nil
	c.proceed()
}

func (h *Host) request(ctx context.Context, key string, calls []approvals.Call) ([]*approvals.Request, error) {
	switch len(calls) {
	case 0:
		return nil, nil
	case 1:
		request, _, err := h.gate.Ask(ctx, approvals.Ask{Call: calls[0], Key: key})
		if err != nil {
			return nil, err
		}
		return []*approvals.Request{request}, nil
	default:
		requests, _, err := h.gate.AskBatch(ctx, key, calls)
		return requests, err
	}
}
