package agent

import (
	"context"
	"slices"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/internal/record/jobs"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// survey is how a run's outstanding calls stand, by the id of each request or sub-agent's run.
type survey struct {
	requests map[string]*approvals.Request
	children map[string]child
}

// collect stores the results of the calls that have ended, gives each approved
// one a job, and sets the status by the rest. It returns the run as it then is.
func (h *Host) collect(ctx context.Context, r *record, pausing bool) (*record, error) {
	calls := r.outstanding()
	if len(calls) == 0 && !pausing && r.Status == Running {
		return r, nil
	}
	found := survey{map[string]*approvals.Request{}, map[string]child{}}
	for _, call := range calls {
		var err error
		if call.Child != "" {
			found.children[call.Child], err = h.visitChild(ctx, call.Child, pausing)
		} else {
			found.requests[call.Request], err = h.gate.Get(ctx, call.Request)
		}
		if err != nil {
			return nil, err
		}
	}
	err := h.step(ctx, r, func(c *change) {
		c.takeResults(found)
		c.keepMoving(found, c.Pause != nil || pausing && len(c.Callers) > 0)
	})
	if err != nil {
		return nil, err
	}
	return h.load(ctx, r.id)
}

func (c *change) takeResults(found survey) {
	c.Queued = slices.DeleteFunc(c.Queued, func(call progress) bool {
		request := found.requests[call.Request]
		if request == nil || !request.Status.Final() {
			return false
		}
		c.learn(request)
		c.post(request.ID, tellArrival(request))
		return true
	})
	if c.Turn == nil {
		return
	}
	for i, call := range c.Turn.Calls {
		request, child := found.requests[call.Request], found.children[call.Child]
		switch {
		case call.Answered:
		case request != nil && request.Status.Final():
			c.learn(request)
			c.answer(i, tell(request))
		case child.record != nil && child.ended():
			c.takeReport(i, child)
		}
	}
}

// keepMoving starts the calls that may start, and sets the status.
func (c *change) keepMoving(found survey, pausing bool) {
	var busy, waiting bool
	for _, call := range c.outstanding() {
		if child := found.children[call.Child]; child.record != nil {
			busy, waiting = busy || child.Status != Paused, waiting || child.Status == Waiting
		}
		if request := found.requests[call.Request]; request != nil {
			approved, approval := request.Status == approvals.Approved, request.Ledger.Rows
			if approved && call.Dispatched != approval && !pausing {
				call.Dispatched = approval
				c.commit.Jobs = append(c.commit.Jobs, store.Job{Kind: jobs.Call, Subject: request.ID})
			}
			busy = busy || request.Status == approvals.Running || approved && call.Dispatched == approval
			// A queued call holds the run up only once the model has nothing else to do.
			waiting = waiting || request.Open() && (c.Turn == nil || call.Fingerprint == "")
		}
	}
	switch {
	case pausing && !busy:
		c.Status = Paused
	case waiting && c.blocked():
		c.Status = Waiting
	default:
		c.Status = Running
	}
	c.acknowledge()
}

// answer stores what the model will be told of a call, unless that is settled.
func (c *change) answer(i int, text string) {
	if call := &c.Turn.Calls[i]; !call.Answered {
		call.Answered = true
		c.put(resultPart(c.Messages, i), text)
	}
}

// learn keeps what the end of a request means for the rest of the run.
func (c *change) learn(request *approvals.Request) {
	if undoable(request) {
		c.Reviewed = append(c.Reviewed, request.ID)
	}
	switch reserved, result := request.Reserved(), request.Result; {
	case request.Status == approvals.Rejected && len(request.Decision.By) > 0:
		c.noteRejection(fingerprint(request.Server, request.Tool, request.Args), request.Decision.At)
		c.noteRejection(fingerprint(request.Server, request.Tool, request.CurrentArgs()), request.Decision.At)
	case request.Status == approvals.Responded:
		c.noteReading("Answer to " + request.Tool + ": " + redacted(request, request.Decision.Message))
		if reserved == approvals.AskHuman {
			c.liftRejections(request.Decision.At)
		}
	case reserved == approvals.ProposePlan:
		c.Planned = c.Planned || request.Status == approvals.Succeeded
	case reserved == "" && result != nil && result.SettledBy == nil:
		c.noteReading("Result of " + request.Tool + ": " + tellResult(request, redacted(request, outputOf(request))))
		if result.At.After(c.WorkedUntil) {
			c.Worked += min(result.At.Sub(request.Claim.At), result.At.Sub(c.WorkedUntil))
			c.WorkedUntil = result.At
		}
	}
}
