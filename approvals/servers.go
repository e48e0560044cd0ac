package approvals

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/base/admit"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// Servers are the configured tool servers, on which the service makes the calls
// that rules ask for: preconditions, previews and undos.
type Servers interface {
	// Connect runs no tool, so it may be repeated freely. Its error holds no secret.
	Connect(ctx context.Context, server string) (Caller, error)
}

// Caller sends one call, at most once, with key as its idempotency key.
type Caller func(ctx context.Context, tool string, args json.RawMessage, key string) Answer

// Answer is how a call to a server ended.
type Answer struct {
	// Status is Succeeded or Failed if the server answered, Cancelled if the call
	// certainly never reached the tool, and otherwise Unknown.
	Status request.Status
	// Text is the server's answer. Without one it says why, and holds nothing of the call.
	Text string
}

// UseServers lets the service check preconditions, make previews and run undos, whose failures
// go to log. Call it before any other method. Without it, a call that has a
// precondition cannot be claimed.
func (s *Service) UseServers(servers Servers, log *slog.Logger) { s.servers, s.log = servers, log }

type noServers struct{}

func (noServers) Connect(context.Context, string) (Caller, error) {
	return nil, errors.New("this process reaches no tool servers")
}

// checkBeforeRun checks a request's preconditions and pinned evidence. brought are
// the claim's attachments. Unless it refuses those, an error means that nobody can tell now.
func (s *Service) checkBeforeRun(ctx context.Context, r *request.Request, brought []request.Attachment) (request.Verdict, error) {
	differences, err := r.CompareAttachments(brought)
	if err != nil {
		return request.Verdict{}, err
	}
	// A frozen call is not about to run, and the world may change before it is.
	if frozen, err := s.FrozenAgents(ctx); err != nil {
		return request.Verdict{}, err
	} else if slices.Contains(frozen, "") || slices.Contains(frozen, r.Agent) {
		return request.Verdict{}, errFrozen
	}
	resume := admit.Yield(ctx)
	v, err := s.askServers(ctx, r, differences)
	return v, cmp.Or(err, resume())
}

func (s *Service) askServers(ctx context.Context, r *request.Request, differences []request.Difference) (request.Verdict, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	for _, check := range r.Gate.Preconditions {
		failure, err := s.checkPrecondition(ctx, r, check)
		if err != nil {
			s.log.Error("cannot check a precondition", "request", r.ID, "server", check.Server, "error", err)
			return request.Verdict{}, &request.Error{Code: request.Unavailable, Cause: err, Message: fmt.Sprintf(
				"Gatepost could not reach the server %q to check this call's precondition, so it must not run yet. Claim again in a moment.", check.Server)}
		}
		if failure != "" {
			return r.Verdict(strings.TrimSpace(failure + " " + check.Message)), nil
		}
	}
	return s.checkEvidence(ctx, r, differences)
}

func (s *Service) checkPrecondition(ctx context.Context, r *request.Request, check policy.Precondition) (failure string, err error) {
	unevaluable := func(why any) string { return fmt.Sprintf("Its precondition could not be evaluated: %v.", why) }
	gated := r.ForPolicy(r.CurrentArgs())
	answer, err := s.read(ctx, check.Template, gated)
	if errors.Is(err, errNoAnswer) {
		return "", err
	} else if err != nil {
		return unevaluable(err), nil
	}
	switch holds, err := check.Holds(s.withAliases(ctx, gated, check.Condition), answer); {
	case err != nil:
		return unevaluable(err), nil
	case !holds:
		return fmt.Sprintf("Its precondition does not hold: by the answer of %s, it is not true that %s.", check.Tool, check.Condition), nil
	default:
		return "", nil
	}
}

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
