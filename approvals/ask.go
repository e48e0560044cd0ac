package approvals

import (
	"context"
	"errors"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// Ask is an agent's wish to make a call.
type Ask struct {
	Call
	// Key makes asking safe to repeat: the same key finds the same request.
	Key string
	// Rejoin replaces Key: the same call finds the same request, until Ack.
	Rejoin bool
	// Except names requests that Rejoin must pass over, since identical calls that are still under way have them.
	Except []string
	// Claimant, if set, claims a call that needs no person in the same step.
	// The request's HeldBy says whether it did.
	Claimant string
	// Create, if set, limits when a request is made. An existing one is always found.
	Create string
}

// The values of Ask.Create. With them a caller gathers what approvers need to
// see only for a call that will wait, or looks its key up.
const (
	createUnlessPending = "unless_pending"
	createNever         = "never"
)

// Ask makes a request, or finds the one that this ask made before. A call that
// policy allows or denies is decided at once.
func (s *Service) Ask(ctx context.Context, ask Ask) (r *Request, created bool, err error) {
	if ask.Call, err = ask.clean(); err != nil {
		return nil, false, err
	}
	if ask.Claimant != "" {
		if err := checkName("claimant", ask.Claimant); err != nil {
			return nil, false, err
		}
	}
	if ask.Create != "" && ask.Create != createUnlessPending && ask.Create != createNever {
		return nil, false, invalid("create", "must be unless_pending or never, or be left out")
	}
	p, name, err := s.address(ask)
	if err != nil {
		return nil, false, err
	}
	seed := Request{Call: ask.Call, ID: store.NewID(requestKind, p)}
	if ask.Rejoin {
		if r, err := s.findSetAside(ctx, ask, p, name); r != nil || err != nil {
			return r, false, err
		}
		seed.Ledger.Rejoin = name
	}
	r, err = s.create(ctx, seed, name, ask.Claimant, ask.Create)
	if code := CodeOf(err); code == TooMany || code == NotCreated {
		// These limits are on new requests, not on asking again.
		if id, lookup := s.store.Owner(ctx, p, name); lookup == nil {
			err = store.TakenError{ID: id}
		}
	}
	if taken, ok := errors.AsType[store.TakenError](err); ok {
		if r, err = s.askAgain(ctx, taken.ID, ask); err == nil && !r.Ledger.HeldUntil.IsZero() {
			return s.repeatRejected(ctx, r, seed, ask)
		}
		return r, false, err
	}
	if err == nil && len(r.Gate.Preconditions) > 0 {
		r, err = s.claimAtBirth(ctx, r, ask)
	}
	return r, err == nil, err
}

// address is where an ask's request lives, and the name by which a repeat finds it.
func (s *Service) address(ask Ask) (store.Partition, string, error) {
	if ask.Rejoin {
		if ask.Key != "" {
			return 0, "", invalid("rejoin", "replaces the Idempotency-Key; send one or the other")
		}
		kind := "rejoin"
		if ask.Gateway {
			kind = "gateway rejoin"
		}
		call := []string{ask.Agent, ask.RunID, ask.Server, ask.Tool, string(jsonarg.Canonical(ask.Args))}
		if ask.Meta != nil { // a call without one keeps the name that is stored for it
			call = append(call, string(jsonarg.Canonical(ask.Meta)))
		}
		name := store.Name(kind, s.store.Blind(call...))
		return store.PartitionFor(name), name, nil
	}
	if err := checkName("Idempotency-Key", ask.Key); err != nil {
		return 0, "", err
	}
	if ask.Hosted {
		p, err := store.PartitionOf(ask.RunID)
		return p, store.Name("hosted", ask.RunID, ask.Key), err
	}
	name := store.Name("request", ask.Agent, ask.Key)
	return store.PartitionFor(name), name, nil
}

func (s *Service) askAgain(ctx context.Context, id string, ask Ask) (*Request, error) {
	r, err := s.Confirmed(ctx, id)
	if CodeOf(err) == NotFound {
		return nil, keyPurged(id)
	}
	if err != nil {
		return nil, err
	}
	if r.Tool != ask.Tool || r.Server != ask.Server || !jsonarg.Equal(r.Args, ask.Args) || !jsonarg.Equal(r.Meta, ask.Meta) {
		return nil, keyReused(id)
	}
	return s.claimAtBirth(ctx, r, ask)
}

// claimAtBirth gives the ask's claimant a request that needed no person. If it
// cannot be claimed just now, the request stands, and a claim of its own says why.
func (s *Service) claimAtBirth(ctx context.Context, r *Request, ask Ask) (*Request, error) {
	id := r.ID
	claimable := r.Status == Approved && r.AskedAt.IsZero() && r.Attempts == 0
	if ask.Claimant == "" || (!claimable && !r.HeldBy(ask.Claimant)) {
		return r, nil
	}
	claimed, err := s.Claim(ctx, Execution{RequestID: id, Agent: ask.Agent, Hosted: ask.Hosted, Gateway: ask.Gateway, Claimant: ask.Claimant}, false)
	if code := CodeOf(err); code == Frozen || code == WrongStatus || code == Unavailable {
		return s.Get(ctx, id)
	}
	return claimed, err
}

func keyReused(id string) *Error {
	refusal := refuse(KeyReused, "This Idempotency-Key already names %s, which has another tool or other arguments. Use a new key for a new call.", id)
	refusal.Field = "Idempotency-Key"
	if store.IsKind(id, requestKind) {
		refusal.RequestID = id
	}
	return refusal
}
