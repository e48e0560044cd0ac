package agent

import (
	"context"

	"github.com/gatepost-bot/gatepost/approvals/request"
)

// Calls returns the requests that a run is busy with: the queued ones, those of its current step, and its sub-agents'.
func (h *Host) Calls(ctx context.Context, run *Run) (requests []*request.Request, err error) {
	for _, call := range run.Calls {
		var found []*request.Request
		if call.Child != "" {
			var child *record
			if child, err = h.load(ctx, call.Child); err == nil {
				found, err = h.Calls(ctx, child.view())
			}
		} else if req, failure := h.service.Get(ctx, call.Request); failure == nil {
			found = []*request.Request{req}
		} else {
			err = failure
		}
		if err = unlessPurged(err); err != nil {
			return nil, err
		}
		requests = append(requests, found...)
	}
	return requests, nil
}

// Call is a request of a run, or the run of a sub-agent. A change to one redraws the status message.
type Call struct {
	Request, Child string
	Started, Ended bool
}

func (r *record) calls() (calls []Call) {
	all := r.Queued
	if r.Turn != nil && r.Turn.Asked {
		all = append(all[:len(all):len(all)], r.Turn.Calls...)
	}
	for i, call := range all {
		alsoQueued := i >= len(r.Queued) && call.Answered && r.callFor(call.Request) != nil
		if (call.Request != "" || call.Child != "") && !alsoQueued {
			calls = append(calls, Call{Request: call.Request, Child: call.Child, Started: call.Dispatched > 0, Ended: call.Answered})
		}
	}
	return calls
}
