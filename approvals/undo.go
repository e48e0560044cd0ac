package approvals

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/pause"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

const (
	// undoRetry is how often an approved undo that cannot start is tried again.
	undoRetry = 3 * time.Second
	// storePatience is how long an undo's outcome waits for Redis to come back.
	storePatience = 30 * time.Second
	maxUndoOutput = 64 << 10
)

// runUndo offers the undo of a call that has run, or runs an undo that people have approved.
func (s *Service) runUndo(ctx context.Context, id string) (again time.Time, err error) {
	r, err := s.Get(ctx, id)
	switch {
	case err != nil:
		return again, unlessGone(err)
	case r.Undoes == nil:
		return s.offerUndo(ctx, r)
	case r.Status == Approved:
		return s.executeUndo(ctx, r)
	case r.UndoFailed() || r.Status == Unknown:
		s.log.Error("an undo did not succeed, so its call may still stand",
			"request", r.ID, "undoes", r.Undoes.RequestID, "status", r.Status, "note", r.Note)
	}
	return again, nil
}

func (s *Service) executeUndo(ctx context.Context, r *Request) (again time.Time, err error) {
	// Connecting comes before the claim, so that a server that is down leaves no doubt.
	call, err := s.servers.Connect(ctx, r.Server)
	if err != nil {
		s.log.Error("cannot reach the server of an undo, and will try until its approval lapses", "request", r.ID, "error", err)
		return s.store.Now().Add(max(undoRetry, s.store.Now().Sub(r.Decision.At)/10)), nil
	}
	e := Execution{RequestID: r.ID, Agent: r.Agent, Claimant: rand.Text(), undo: true}
	switch r, err = s.Claim(ctx, e, false); {
	case CodeOf(err) == Frozen:
		return s.store.Now().Add(undoRetry), nil
	case CodeOf(err) == WrongStatus:
		return again, nil
	case err != nil:
		return again, err
	}

	running, stop := context.WithCancel(ctx)
	var beating sync.WaitGroup
	beating.Go(func() {
		for pause.For(running, r.Gate.Lease/3) {
			_, _ = s.Claim(running, e, false) // if the lease is lost, the late result still settles it
		}
	})
	answer := call(ctx, r.Tool, r.Args, r.ID)
	stop()
	beating.Wait()
	return again, s.reportUndo(ctx, e, answer)
}

// reportUndo records an outcome, even at shutdown: nobody else knows it.
func (s *Service) reportUndo(ctx context.Context, e Execution, answer Answer) (err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storePatience)
	defer cancel()
	output := jsonarg.String(strings.ToValidUTF8(answer.Text[:min(len(answer.Text), maxUndoOutput)], ""))
	for {
		if answer.Status == Unknown {
			_, err = s.Abandon(ctx, e, answer.Text)
		} else {
			_, err = s.Report(ctx, e, answer.Status == Succeeded, output)
		}
		if CodeOf(err) == WrongStatus {
			return nil // a person settled it first, and the audit record has this result
		}
		if !errors.Is(err, store.ErrUnavailable) || !pause.For(ctx, time.Second/4) {
			return err
		}
	}
}
