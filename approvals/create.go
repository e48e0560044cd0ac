package approvals

import (
	"context"
	"errors"
	"slices"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// GateFor returns the gate that a call would meet today, without asking anyone.
func (s *Service) GateFor(call request.Call) policy.Gate {
	today := s.settings().Policy
	s.addAliases(context.Background(), &request.Facts{}, &call, today)
	return call.Match(today)
}

// AlwaysDenies reports whether today's policy denies every call that an agent could make of a tool.
func (s *Service) AlwaysDenies(agent, server, tool string) bool {
	return s.settings().Policy.AlwaysDenies(agent, server, tool)
}

// addAliases looks up the other names of those who asked. One that cannot be found puts the rules that need it in doubt.
func (s *Service) addAliases(ctx context.Context, facts *request.Facts, call *request.Call, today *policy.Policy) {
	withFacts(ctx, s.directory, facts, func() { _ = call.AddAliases(facts, today) })
}

// FindAliases is [request.Facts.Aliases] with the look-ups that it needs.
func FindAliases(ctx context.Context, directory Directory, call policy.Call) (aliases map[string]string, err error) {
	facts := &request.Facts{}
	withFacts(ctx, directory, facts, func() { aliases, err = facts.Aliases(call) })
	return aliases, err
}

// create commits a new request that has seed's call, id and place in a batch. when is as Ask.Create.
func (s *Service) create(ctx context.Context, seed request.Request, name, claimant, when string) (*request.Request, error) {
	for {
		if r, err := s.tryToCreate(ctx, seed, name, claimant, when); !errors.Is(err, errConfigChanged) && !errors.Is(err, errRoomTaken) {
			return r, err
		}
	}
}

func (s *Service) tryToCreate(ctx context.Context, seed request.Request, name, claimant, when string) (*request.Request, error) {
	settings, facts := s.settings(), &request.Facts{}
	s.addAliases(ctx, facts, &seed.Call, settings.Policy)
	match := func() { seed.Gate = seed.MatchWithin(settings.Policy, facts.Used) }
	if match(); facts.MissingShare != nil || seed.Gate.LooksUp() {
		done, err := s.takeTurn(ctx, seed.ID, name)
		defer done()
		if err != nil {
			return nil, err
		}
		s.withRoom(ctx, seed.ID, settings.Policy, facts, match)
	}
	if len(seed.Gate.Shares) > 0 || seed.Gate.LooksUp() {
		seed.SharedCardIDs = nil // its batch was planned when the budget had no room
	}
	if settings.Trace != nil {
		seed.Trace = settings.Trace(ctx)
	}
	grantReadAt := s.store.Now()
	grant, err := s.findGrant(ctx, facts, &seed)
	if err != nil {
		return nil, err
	}
	for {
		t, err := s.run(ctx, &seed, s.store.Now(), settings.Policy, facts, func(t *request.Transition) error { return t.Open(grant, claimant) })
		if err != nil {
			return nil, err
		}
		r := t.After()
		if when == createNever || when == createUnlessPending && r.Status == request.Pending {
			return nil, request.Refuse(request.NotCreated, "No request was made, since create is %s. Leave it out to make one.", when)
		}
		if r.Status == request.Pending && r.BatchID == "" {
			if err := s.checkPendingLimit(ctx, r.Agent, 1); err != nil {
				return nil, err
			}
		}
		if r.LacksPreviews() {
			if err := s.previewNew(ctx, &seed, name); err != nil {
				return nil, err
			}
			if slices.ContainsFunc(seed.Previews, request.Evidence.Failed) {
				grant = nil // only a person who has been told so may do without the evidence
			}
			continue
		}
		if grant != nil {
			relyOnGrant(t, grantReadAt)
		}
		err = s.commit(ctx, settings, t, store.Record{}, name)
		guarded, ok := errors.AsType[store.GuardedError](err)
		switch {
		case errors.Is(err, store.ErrConflict) && t.Reserves() && !s.store.Now().Before(t.Now().Add(reservedFor)):
			return nil, errReservedTooLong
		case errors.Is(err, store.ErrConflict) && grant != nil && !s.store.Now().Before(t.Deadline):
			grant = nil
		case !ok:
			return r, err
		case grant != nil && guarded.Guard == revokedGuard(grant.ID):
			grant = nil
		default:
			claimant = "" // frozen: the request stands, unclaimed
		}
	}
}
