package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gatepost-bot/gatepost/approvals"
)

// windDown withdraws what a run that has failed or was stopped still asks for.
// It goes by the gate's list, since a stop may overtake a step that is asking.
func (h *Host) windDown(ctx context.Context, r *record) error {
	if r.Status != Stopped && (r.Status != Failed || len(r.Queued) == 0) {
		return nil
	}
	requests, err := h.requestsOf(ctx, r)
	for _, request := range requests {
		if request.Hosted && (request.Status == approvals.Pending || request.Status == approvals.Approved) {
			err = errors.Join(err, h.gate.Withdraw(ctx, r.Agent, request.ID, fmt.Sprintf("Its run has %s.", r.Status)))
		}
	}
	if r.Turn != nil {
		for _, call := range r.Turn.Calls {
			if call.Child != "" {
				err = errors.Join(err, h.stopSubagent(ctx, call.Child))
			}
		}
	}
	return err
}

func (h *Host) windDownNow(ctx context.Context, id string) error {
	r, err := h.load(ctx, id)
	if err != nil {
		return err
	}
	return h.windDown(ctx, r)
}

// requestsOf returns all of a run's requests, oldest first.
func (h *Host) requestsOf(ctx context.Context, r *record) (all []*approvals.Request, err error) {
	for filter := (approvals.Filter{Agent: r.Agent, RunID: r.id, Limit: 100}); ; {
		var page []*approvals.Request
		if page, filter.Cursor, err = h.gate.List(ctx, filter); err != nil {
			return nil, err
		}
		if all = append(all, page...); filter.Cursor == "" {
			slices.Reverse(all)
			return all, nil
		}
	}
}
