package approvals

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// undoRetry is how often an approved undo that cannot start is tried again.
const undoRetry = 3 * time.Second

// runUndo offers the undo of a call that has run, or runs an undo that people have approved.
func (s *Service) runUndo(ctx context.Context, id string) (again time.Time, err error) {
	r, err := s.Get(ctx, id)
	switch {
	case err != nil:
		return again, unlessGone(err)
	case r.Undoes == nil:
		return s.offerUndo(ctx, r)
	case r.Status == request.Approved:
		return s.executeUndo(ctx, r)
	case r.UndoFailed() || r.Status == request.Unknown:
		s.log.Error("an undo did not succeed, so its call may still stand",
			"request", r.ID, "undoes", r.Undoes.RequestID, "status", r.Status, "note", r.Note)
	}
	return again, nil
}

// offerUndo makes the request that reviews r. Its id follows from r's, so there is only ever one.
func (s *Service) offerUndo(ctx context.Context, r *request.Request) (again time.Time, err error) {
	if due := r.ReviewDue(); due.IsZero() || s.store.Now().Before(due) {
		return due, nil
	}
	p, err := store.PartitionOf(r.ID)
	if err != nil {
		return again, err
	}
	undo, settings := &request.Request{ID: store.DerivedID(requestKind, p, "undo", r.ID)}, s.settings()
	t, err := s.run(ctx, undo, s.store.Now(), settings.Policy, &request.Facts{}, func(t *request.Transition) error { return t.OpenUndo(r) })
	if err == nil {
		err = s.commit(ctx, settings, t, store.Record{}, "")
	}
	if err != nil && !errors.Is(err, store.ErrConflict) {
		return again, err
	}
	return again, s.update(ctx, r.ID, func(t *request.Transition) { t.LinkUndo(undo.ID) })
}

func (s *Service) executeUndo(ctx context.Context, r *request.Request) (again time.Time, err error) {
	// Connecting comes before the claim, so that a server that is down leaves no doubt.
	call, err := s.servers.Connect(ctx, r.Server)
	if err != nil {
		s.log.Error("cannot reach the server of an undo, and will try until its approval lapses", "request", r.ID, "error", err)
		return s.store.Now().Add(max(undoRetry, s.store.Now().Sub(r.Decision.At)/10)), nil
	}
	e := Execution{RequestID: r.ID, Agent: r.Agent, Claimant: rand.Text(), undo: true}
	err = s.Execute(ctx, e, func(claimed *request.Request) Answer { return call(ctx, claimed.Tool, claimed.Args, claimed.ID) })
	if request.CodeOf(err) == request.Frozen {
		return s.store.Now().Add(undoRetry), nil
	}
	return again, err
}
