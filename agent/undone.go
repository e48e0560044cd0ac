package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/approvals/outcome"
	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// undoable reports whether a request has run, and people may take it back.
func undoable(r *approvals.Request) bool {
	return r.Gate.Action == policy.Review && r.Status == approvals.Succeeded
}

// notUndone returns the ids of the hosted requests that are undoable, and have no undo among them that succeeded.
func notUndone(requests []*approvals.Request) (ids []string) {
	for _, r := range requests {
		undone := func(undo *approvals.Request) bool { return undo.ID == r.UndoID && undo.Status == approvals.Succeeded }
		if r.Hosted && undoable(r) && !slices.ContainsFunc(requests, undone) {
			ids = append(ids, r.ID)
		}
	}
	return ids
}

// followReviews is a step if any review of the run's calls has ended. It comes
// only before the model's next turn, since an undo is no reason to start one.
func (h *Host) followReviews(ctx context.Context, r *record) (stepped bool, err error) {
	var ended []string
	var undos []*approvals.Request
	for _, id := range r.Reviewed {
		undo, err := h.undoOf(ctx, id)
		switch {
		case approvals.CodeOf(err) == approvals.NotFound, errors.Is(err, store.ErrDamaged):
		case err != nil:
			return false, err
		case undo == nil || !undo.Status.Final():
			continue
		case undo.Status == approvals.Succeeded:
			undos = append(undos, undo)
		}
		ended = append(ended, id)
	}
	if ended == nil {
		return false, nil
	}
	return true, h.step(ctx, r, func(c *change) {
		for _, undo := range undos {
			if call := undo.Undoes; slices.Contains(c.Reviewed, call.RequestID) {
				// Its rule would run it again without asking anyone.
				c.noteRejection(fingerprint(call.Server, call.Tool, call.Args), undo.Decision.At)
				c.post(undo.ID, tellUndone(undo))
			}
		}
		c.Reviewed = slices.DeleteFunc(c.Reviewed, func(id string) bool { return slices.Contains(ended, id) })
		c.proceed()
	})
}

// undoOf returns the undo of a reviewed call, or nil while that has yet to be offered.
func (h *Host) undoOf(ctx context.Context, id string) (*approvals.Request, error) {
	call, err := h.gate.Get(ctx, id)
	if err != nil || call.UndoID == "" {
		return nil, err
	}
	return h.gate.Get(ctx, call.UndoID)
}

func tellUndone(undo *approvals.Request) string {
	return fmt.Sprintf("[Gatepost] A person has undone this call, made earlier by you or for you:\n%s %s\n%s%s",
		undo.Undoes.Tool, outcome.Cut(string(undo.Undoes.Args), maxDeed), outcome.DoNotRepeat, inTheirWords("reason", undo))
}
