package agent

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/agent/llm"
	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/approvals/outcome"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

const (
	maxReason = 8 << 10
	// threadGrace is how long a new run's calls wait for its thread, so that
	// their cards can be linked there. Slack may never take the thread's root.
	threadGrace = 5 * time.Second
)

// ask makes a request of each valid call of the open turn, or starts its sub-agent.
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
	var calls []request.Call
	var places []int
	// The text of a reviewed agent or a sub-agent is not posted in the thread, so it must not get there on a question's card either.
	textIsPrivate := h.agents()[r.Agent].ReviewOutput || len(r.Callers) > 0
	unstarted := map[int]string{}
	for i, planned := range made.Calls {
		switch {
		case planned.Problem != "":
		case planned.Subagent != "":
			if unstarted[i], err = h.startSubagent(ctx, r, r.Turn.Calls[i].Child, planned); err != nil {
				return again, err
			}
		default:
			call := r.callOf(planned)
			if call.Origin = origin; !call.InThread() || !textIsPrivate {
				call.Reason = outcome.Cut(strings.TrimSpace(made.Text), maxReason)
			}
			calls, places = append(calls, call), append(places, i)
		}
	}
	requests, err := h.askAll(ctx, "turn "+strconv.Itoa(r.Messages)+r.Turn.Salt, calls)
	if request.CodeOf(err) == request.KeyReused { // by a turn that Redis has lost
		return again, h.step(ctx, r, func(c *change) {
			if c.Turn.Salt == r.Turn.Salt {
				c.Turn.Salt = rand.Text()
				c.proceed()
			}
		})
	}
	refusal, refused := errors.AsType[*request.Error](err)
	refused = refused && slices.Contains([]request.Code{request.Invalid, request.TooLarge, request.TooMany}, refusal.Code)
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
func (c *change) follow(i int, req *request.Request) {
	c.Turn.Calls[i].Request = req.ID
	c.noteRequest(req)
	if req.Gate.Queued && req.Status == request.Pending && !c.Turn.Review {
		c.Queued = append(c.Queued, progress{Request: req.ID, Fingerprint: fingerprint(req.Server, req.Tool, req.Args)})
		c.answer(i, tellQueued(req))
	}
}

// noteRequest records that the run knows of one of its requests.
func (c *change) noteRequest(req *request.Request) {
	c.put(askedPart(req.ID), true)
	if len(req.Gate.Redact) > 0 || mask.Hides(string(new(mask.Call).Arguments(req.Args))) {
		c.noteMasked(req.ID)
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

// askAll makes the requests of one turn. Several go as a batch, and so can share a card.
func (h *Host) askAll(ctx context.Context, key string, calls []request.Call) ([]*request.Request, error) {
	switch len(calls) {
	case 0:
		return nil, nil
	case 1:
		req, _, err := h.service.Ask(ctx, approvals.Ask{Call: calls[0], Key: key})
		return []*request.Request{req}, err
	default:
		requests, _, err := h.service.AskBatch(ctx, key, calls)
		return requests, err
	}
}

// A request carries the start of each of the last few texts that the model was told.
const (
	recentReadings = 6
	maxReading     = 1200
)

const maxMasked = 2 * maxCalls

// noteReading keeps an excerpt of something that the model is told, since the
// transcript is in a provider's own format.
func (c *change) noteReading(text string) {
	c.Readings++
	c.put(readingPart(c.Readings), outcome.Cut(text, maxReading))
}

// origin says who makes the open turn's calls, and after reading what.
func (h *Host) origin(ctx context.Context, r *record) (origin request.Origin, err error) {
	settings, err := readPart[llm.Prompt](ctx, h.store, r.id, configPart)
	if err != nil {
		return origin, err
	}
	origin.Model, origin.InstructionsHash = settings.Model, audit.Hash([]byte(settings.Instructions))
	if len(r.Callers) > 0 {
		origin.Chain = r.agentChain()
	}
	origin.Read, err = h.readings(ctx, r)
	if err != nil || len(r.Masked) == 0 {
		return origin, err
	}
	// A card masks only what its own call hides, so what earlier calls hid is masked here.
	earlier, known, err := h.hiddenSoFar(ctx, r)
	if !known {
		origin.Read = nil
	}
	for i, text := range origin.Read {
		origin.Read[i] = plainMarks.Replace(earlier.Text(text))
	}
	return origin, err
}

// hiddenSoFar masks what the run's calls hide. known is false if one has been erased, since nothing says any more what that hid.
func (h *Host) hiddenSoFar(ctx context.Context, r *record) (hidden *mask.Call, known bool, err error) {
	hidden = &mask.Call{}
	for _, id := range r.Masked {
		req, err := h.service.Get(ctx, id)
		if request.CodeOf(err) == request.NotFound || errors.Is(err, store.ErrDamaged) {
			continue
		} else if err != nil || req.Erased() {
			return hidden, false, err
		}
		hidden.Redact = req.Gate.Redact
		hidden.Arguments(req.Args)
		hidden.Arguments(req.Edited)
	}
	return hidden, true, nil
}

// noteMasked remembers requests that hide a value. Only the latest are kept, as each turn loads them all.
func (c *change) noteMasked(ids ...string) {
	c.Masked = append(slices.DeleteFunc(c.Masked, func(id string) bool { return slices.Contains(ids, id) }), ids...)
	c.Masked = c.Masked[max(0, len(c.Masked)-maxMasked):]
}

// redacted applies a rule's redact to what its call returned, which may be JSON.
func redacted(req *request.Request, text string) string {
	if len(req.Gate.Redact) == 0 {
		return text
	}
	return plainMarks.Replace((&mask.Call{Redact: req.Gate.Redact}).Text(text))
}

// plainMarks prepares a masked text for storage. A card would take a mark's own brackets for a forgery, and spell them out.
var plainMarks = strings.NewReplacer(mask.Open, "[", mask.Close, "]")
