package approvals

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// Ask is an agent's request for permission to make a call.
type Ask struct {
	request.Call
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
func (s *Service) Ask(ctx context.Context, ask Ask) (r *request.Request, created bool, err error) {
	if ask.Call, err = ask.Clean(); err != nil {
		return nil, false, err
	}
	if ask.Claimant != "" {
		if err := request.CheckName("claimant", ask.Claimant); err != nil {
			return nil, false, err
		}
	}
	if ask.Create != "" && ask.Create != createUnlessPending && ask.Create != createNever {
		return nil, false, request.InvalidField("create", "must be unless_pending or never, or be left out")
	}
	p, name, err := s.address(ask)
	if err != nil {
		return nil, false, err
	}
	seed := request.Request{Call: ask.Call, ID: store.NewID(requestKind, p)}
	if ask.Rejoin {
		if r, err := s.findSetAside(ctx, ask, p, name); r != nil || err != nil {
			return r, false, err
		}
		seed.Ledger.Rejoin = name
	}
	r, err = s.create(ctx, seed, name, ask.Claimant, ask.Create)
	if code := request.CodeOf(err); code == request.TooMany || code == request.NotCreated {
		// These limits are on new requests, not on asking again.
		if id, lookup := s.store.Owner(ctx, p, name); lookup == nil {
			err = store.TakenError{ID: id}
		}
	}
	if taken, ok := errors.AsType[store.TakenError](err); ok {
		if r, err = s.askAgain(ctx, taken.ID, ask); err == nil && !r.Ledger.HeldUntil.IsZero() {
			return s.repeatRejected(ctx, r, seed, ask)
		}
		return r, false, s.unlessLost(ctx, err, p, name, taken.ID)
	}
	if err == nil && r.NeedsVerdict() {
		r, err = s.claimAtOnce(ctx, r, ask)
	}
	return r, err == nil, err
}

// address is where an ask's request lives, and the name by which a repeat finds it.
func (s *Service) address(ask Ask) (store.Partition, string, error) {
	if ask.Rejoin {
		if ask.Key != "" {
			return 0, "", request.InvalidField("rejoin", "replaces the Idempotency-Key; send one or the other")
		}
		kind := "rejoin"
		if ask.Gateway {
			kind = "gateway rejoin"
		}
		call := []string{ask.Agent, ask.RunID, ask.Server, ask.Tool, string(jsonarg.Canonical(ask.Args))}
		if ask.Meta != nil { // a call without one keeps the name that is stored for it
			call = append(call, string(jsonarg.Canonical(ask.Meta)))
		}
		if ask.RequesterVerified { // nobody rejoins a request that was put to another person
			call = append(call, "\nfor", ask.Requester)
		}
		name := store.Name(kind, s.store.Blind(ask.Credential.Scope(call...)...))
		return store.PartitionFor(name), name, nil
	}
	if err := request.CheckName("Idempotency-Key", ask.Key); err != nil {
		return 0, "", err
	}
	if ask.Hosted {
		p, err := store.PartitionOf(ask.RunID)
		return p, store.Name("hosted", ask.RunID, ask.Key), err
	}
	name := store.Name(ask.Credential.Scope("request", ask.Agent, ask.Key)...)
	return store.PartitionFor(name), name, nil
}

func (s *Service) askAgain(ctx context.Context, id string, ask Ask) (*request.Request, error) {
	r, err := s.GetReplicated(ctx, id)
	if request.CodeOf(err) == request.NotFound {
		return nil, keyPurged(id)
	}
	if err != nil {
		return nil, err
	}
	switch {
	case r.Erased() && ask.Rejoin: // its name is a digest of this very call
		return r, nil
	case r.Erased():
		return nil, keyErased(id)
	}
	if r.Tool != ask.Tool || r.Server != ask.Server || !jsonarg.Equal(r.Args, ask.Args) || !jsonarg.Equal(r.Meta, ask.Meta) {
		return nil, keyReused(id)
	}
	return s.claimAtOnce(ctx, r, ask)
}

// claimAtOnce gives the ask's claimant a request that needed no person. If it
// cannot be claimed just now, the request stands, and a claim of its own says why.
func (s *Service) claimAtOnce(ctx context.Context, r *request.Request, ask Ask) (*request.Request, error) {
	id := r.ID
	claimable := r.Status == request.Approved && r.AskedAt.IsZero() && r.Attempts == 0
	if ask.Claimant == "" || (!claimable && !r.HeldBy(ask.Claimant)) {
		return r, nil
	}
	claimed, err := s.Claim(ctx, Execution{
		RequestID: id, Agent: ask.Agent, Hosted: ask.Hosted, Gateway: ask.Gateway, Claimant: ask.Claimant, Attachments: ask.Attachments,
	}, false)
	if code := request.CodeOf(err); code == request.Frozen || code == request.WrongStatus || code == request.Unavailable || code == request.Invalid {
		return s.Get(ctx, id)
	}
	return claimed, err
}

func keyReused(id string) *request.Error {
	refusal := request.Refuse(request.KeyReused, "This Idempotency-Key already names %s, which has another tool or other arguments. Use a new key for a new call.", id)
	refusal.Field = "Idempotency-Key"
	if store.IsKind(id, requestKind) {
		refusal.RequestID = id
	}
	return refusal
}

func keyPurged(id string) *request.Error {
	refusal := request.Refuse(request.KeyReused,
		"This Idempotency-Key already names %s, which ended long ago and has been purged. Nothing was run again. Use a new key for a new call.", id)
	refusal.Field = "Idempotency-Key"
	return refusal
}

// unlessLost returns err, unless that refuses a key whose record Redis has lost since the key was
// looked up. Such a record looks purged, but its name has gone with it, and asking again will work.
func (s *Service) unlessLost(ctx context.Context, err error, p store.Partition, name, id string) error {
	if request.CodeOf(err) != request.KeyReused {
		return err
	}
	switch owner, lookup := s.store.Owner(ctx, p, name); {
	case lookup != nil && !errors.Is(lookup, store.ErrNotFound):
		return lookup
	case owner != id:
		return fmt.Errorf("%w: it has just lost %s", store.ErrUnavailable, id)
	default:
		return err
	}
}

// setAsideIndex holds the unacknowledged requests that gave up a rejoin name.
func setAsideIndex(name string) string { return "aside:" + name }

// findSetAside returns the oldest request that was set aside and that the ask
// does not except, or nil. One name finds only one request, yet identical
// writes may run side by side, and any of their callers may have to come back.
func (s *Service) findSetAside(ctx context.Context, ask Ask, p store.Partition, name string) (*request.Request, error) {
	if ask.Match(s.settings().Policy).Risk == policy.ReadOnly && ask.Except == nil {
		return nil, nil // spares a read the round trip
	}
	for page, err := range s.store.Pages(ctx, store.Query{Indexes: []string{setAsideIndex(name)}, Within: []store.Partition{p}, Limit: 100}) {
		if err != nil {
			return nil, err
		}
		for _, entry := range page {
			if slices.Contains(ask.Except, entry.ID) {
				continue
			}
			if r, err := s.askAgain(ctx, entry.ID, ask); request.CodeOf(err) != request.KeyReused && (err != nil || r.Ledger.SetAside == name) {
				return r, err
			}
		}
	}
	if ask.Except == nil {
		return nil, nil
	}
	return nil, s.setAside(ctx, p, name, ask.Except)
}

// setAside frees a rejoin name, if one of ids has it and has started to run.
func (s *Service) setAside(ctx context.Context, p store.Partition, name string, ids []string) error {
	id, err := s.store.Owner(ctx, p, name)
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	if err == nil && slices.Contains(ids, id) {
		err = s.update(ctx, id, func(t *request.Transition) { t.SetAside(name) })
	}
	return err
}

// repeatRejected answers a call whose rejection the agent has already heard of.
// While that holds, the repeat is a request that is rejected from the start: a
// caller that has acknowledged one request must never be given it again.
func (s *Service) repeatRejected(ctx context.Context, rejected *request.Request, seed request.Request, ask Ask) (*request.Request, bool, error) {
	decision := rejected.RepeatRejection(s.store.Now())
	if decision == nil {
		if _, err := s.LiftRejection(ctx, ask.Agent, rejected.ID); err != nil && request.CodeOf(err) != request.NotFound {
			return nil, false, err
		}
		return s.Ask(ctx, ask)
	}
	seed.Ledger.Rejoin, seed.Decision = "", decision
	r, err := s.create(ctx, seed, "", "", ask.Create)
	return r, err == nil, err
}
