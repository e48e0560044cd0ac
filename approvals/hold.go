package approvals

import (
	"context"
	"fmt"
	"time"
)

// RejectionHold is how long a person's rejection refuses the same call after the
// agent has heard of it. It applies to calls that are found by their content.
const RejectionHold = 10 * time.Minute

// HoldNotice tells a model of RejectionHold.
const HoldNotice = "For the next 10 minutes the same call is refused, and nobody is asked."

// Ack says that the agent has had a rejoined request's answer, so that the same
// call makes a new request from now on. A person's rejection starts its hold.
func (s *Service) Ack(ctx context.Context, agent, id string) (*Request, error) {
	return s.applyOwn(ctx, agent, id, func(t *transition) error {
		t.ack()
		return nil
	})
}

// LiftRejection is Ack without the hold, for when a person has spoken to the agent since.
func (s *Service) LiftRejection(ctx context.Context, agent, id string) (*Request, error) {
	return s.applyOwn(ctx, agent, id, func(t *transition) error {
		t.freeName()
		return nil
	})
}

func (t *transition) ack() {
	switch r := t.r; {
	case !r.holdsRejection():
		t.freeName()
	case r.Ledger.HeldUntil.IsZero():
		r.Ledger.HeldUntil = t.now.Add(RejectionHold)
	}
}

func (t *transition) freeName() {
	t.commit.FreeName, t.r.Ledger.Rejoin, t.r.Ledger.SetAside = t.r.Ledger.Rejoin, "", ""
}

// holdsRejection reports whether a person rejected the request, and the same call still finds it.
func (r *Request) holdsRejection() bool {
	return r.Ledger.Rejoin != "" && r.Status == Rejected && len(r.Decision.By) > 0
}

// repeatRejected answers a call whose rejection the agent has already heard of.
// While that holds, the repeat is a request that is rejected from the start: a
// caller that has acknowledged one request must never be given it again.
func (s *Service) repeatRejected(ctx context.Context, rejected *Request, seed Request, ask Ask) (*Request, bool, error) {
	left := rejected.Ledger.HeldUntil.Sub(s.store.Now())
	if left <= 0 {
		if _, err := s.LiftRejection(ctx, ask.Agent, rejected.ID); err != nil && CodeOf(err) != NotFound {
			return nil, false, err
		}
		return s.Ask(ctx, ask)
	}
	message := fmt.Sprintf("A person rejected this same call, as %s, so nobody was asked again. That holds for another %s.",
		rejected.ID, max(left.Round(time.Second), time.Second))
	if reason := rejected.Decision.Message; reason != "" {
		message += " Their reason:\n" + reason
	}
	seed.Ledger.Rejoin, seed.Decision = "", &Decision{Type: DecisionReject, Message: message}
	r, err := s.create(ctx, seed, "", "", ask.Create)
	return r, err == nil, err
}
