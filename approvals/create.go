package approvals

import (
	"context"
	"errors"
	"fmt"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// create commits a new request that has seed's call, id and place in a batch.
func (s *Service) create(ctx context.Context, seed Request, name, claimant, when string) (*Request, error) {
	settings := s.settings()
	_ = seed.findAliases(ctx, s.directory, settings.Policy) // a failure is doubt
	seed.Gate = match(settings.Policy, seed.Call, seed.Args)
	if settings.Trace != nil {
		seed.Trace = settings.Trace(ctx)
	}
	grant, err := s.findGrant(ctx, &seed)
	if err != nil {
		return nil, err
	}
	for {
		r := seed
		t := begin(&r, store.Record{Now: s.store.Now()}, settings.Policy, newRoster(ctx, s.directory))
		t.commit.TakeName = name
		if err := t.open(grant, claimant); err != nil {
			return nil, err
		}
		if when == createNever || when == createUnlessPending && r.Status == Pending {
			return nil, refuse(NotCreated, "No request was made, since create is %s. Leave it out to make one.", when)
		}
		if r.Status == Pending && r.BatchID == "" {
			if err := s.checkRoom(ctx, r.Agent, 1); err != nil {
				return nil, err
			}
		}
		err := s.commit(ctx, t)
		guarded, ok := errors.AsType[store.GuardedError](err)
		switch {
		case errors.Is(err, errConfigChanged):
			return s.create(ctx, seed, name, claimant, when)
		case !ok:
			return &r, err
		case grant != nil && guarded.Guard == revokedGuard(grant.ID):
			grant = nil
		default:
			claimant = "" // frozen: the request stands, unclaimed
		}
	}
}

// open is a request's first transition.
func (t *transition) open(grant *Grant, claimant string) error {
	r := t.r
	call, err := jsonarg.Marshal(&r.Call)
	if err != nil {
		return err
	}
	t.commit.Parts[callPart], t.rows = call, make([]audit.Row, 0, 3) // requested, decided and claimed
	r.Status, r.CreatedAt, r.Revision, r.PolicyHash = Pending, t.now, 1, t.policy.Hash()

	row := audit.Row{Digest: audit.Hash(call), PolicyHash: r.PolicyHash, Message: r.Gate.Doubt}
	row.Model, row.InstructionsHash = r.Origin.Model, r.Origin.InstructionsHash
	if r.Undoes != nil {
		row.Linked = r.Undoes.RequestID
	}
	if r.Gate.Action == policy.Ask {
		row.Approvers = names(r.Approvers())
		row.RequesterUnknown = !r.Gate.SelfApproval && r.Requester == ""
	}
	t.record("requested", t.agent(), row)

	switch {
	case r.Decision != nil: // it repeats a call whose rejection still holds
		t.decide(Rejected, byPolicy, *r.Decision)
	case r.Gate.Action == policy.Deny:
		t.decide(Rejected, byPolicy, Decision{Type: DecisionReject, Message: denial(r.Gate)})
	case r.Gate.Action.RunsAtOnce():
		t.decide(Approved, byPolicy, Decision{Type: DecisionApprove})
	case grant != nil:
		t.commit.Unless = append(t.commit.Unless, revokedGuard(grant.ID))
		t.decide(Approved, grant.By.actor(), Decision{Type: DecisionApprove, By: []Person{grant.By}, Grant: grant.ID})
	default:
		t.startClock()
		t.cancelIfTooFew()
	}
	if r.Status == Approved && claimant != "" && len(r.Gate.Preconditions) == 0 {
		return t.claim(claimant, false)
	}
	return nil
}

func denial(gate policy.Gate) string {
	if gate.Doubt != "" {
		return fmt.Sprintf("The rule %q may apply, and denies this call. %s", gate.Rule, gate.Doubt)
	}
	return fmt.Sprintf("The rule %q denies this call.", gate.Rule)
}
