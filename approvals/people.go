package approvals

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// Identify completes what Slack's payload said of a person, as far as the directory can.
func (s *Service) Identify(ctx context.Context, claimed request.Person) (person request.Person) {
	facts := &request.Facts{}
	withFacts(ctx, s.directory, facts, func() { person = facts.Identify(claimed) })
	return person
}

// Admits reports whether an allowlist includes a person, as Slack's payload named them.
func (s *Service) Admits(ctx context.Context, person request.Person, members []policy.Member) (bool, error) {
	return s.admits(ctx, &request.Facts{}, person, members)
}

func (s *Service) admits(ctx context.Context, facts *request.Facts, person request.Person, members []policy.Member) (admitted bool, err error) {
	withFacts(ctx, s.directory, facts, func() { admitted, err = facts.Admits(person, members) })
	return admitted, err
}

// inboxPages bounds the search for a person who has already voted on most of what waits.
const inboxPages = 5

// Inbox returns the requests that a person can decide now, most urgent first. Where
// there are more than limit, total may count some that they have voted on.
func (s *Service) Inbox(ctx context.Context, person request.Person, limit int) (inbox []*request.Request, total int, err error) {
	facts, query := &request.Facts{}, store.Query{Limit: limit}
	for _, gate := range s.settings().Policy.Gates() {
		for stage := range gate.Stages {
			for level := range len(gate.Escalate) + 1 {
				if admitted, err := s.admits(ctx, facts, person, gate.Approvers(stage, level)); err != nil {
					return nil, 0, err
				} else if admitted {
					query.Indexes = append(query.Indexes, waitingIndex(gate.Rule, stage, level))
				}
			}
		}
	}
	members, err := s.memberNames(ctx, facts, person)
	if err != nil {
		return nil, 0, err
	}
	query.Indexes = append(query.Indexes, lists.Map(members, memberIndex)...)
	for range inboxPages {
		entries, err := s.store.List(ctx, query)
		if err != nil {
			return nil, 0, err
		}
		// A request that waits under several rules is in the index of each.
		requests, err := s.awaiting(ctx, person, slices.Compact(slices.Clone(entries)), facts)
		if err != nil {
			return nil, 0, err
		}
		inbox = append(inbox, requests...)
		if len(entries) < limit {
			return inbox[:min(len(inbox), limit)], len(inbox), nil
		}
		if len(inbox) >= limit {
			break
		}
		query.After = entries[len(entries)-1]
	}
	total, err = s.store.Count(ctx, query.Indexes...)
	return inbox[:min(len(inbox), limit)], total, err
}

// memberNames lists the names under which a person may be in a memberIndex: their id and, if any
// rule's approvers depend on the call, their email and their user groups.
func (s *Service) memberNames(ctx context.Context, facts *request.Facts, person request.Person) ([]policy.Member, error) {
	members, gates := []policy.Member{policy.Member(person.ID)}, s.settings().Policy.Gates()
	if !slices.ContainsFunc(gates, func(gate policy.Gate) bool { return gate.NamesRequester() || gate.ApproversFrom != nil }) {
		return members, nil
	}
	withFacts(ctx, s.directory, facts, func() { members = append(members[:1], policy.Member(facts.Identify(person).Email)) })
	for _, gate := range gates {
		for _, group := range slices.DeleteFunc(gate.Everyone(len(gate.Escalate)), func(m policy.Member) bool { return !m.IsUserGroup() }) {
			if admitted, err := s.admits(ctx, facts, person, []policy.Member{group}); err != nil {
				return nil, err
			} else if admitted {
				members = append(members, group)
			}
		}
	}
	return lists.Distinct(members), nil
}

// Awaiting returns those of the requests that still wait for this person's decision.
func (s *Service) Awaiting(ctx context.Context, person request.Person, ids []string) ([]*request.Request, error) {
	entries := lists.Map(ids, func(id string) store.Entry { return store.Entry{ID: id} })
	return s.awaiting(ctx, person, entries, &request.Facts{})
}

func (s *Service) awaiting(ctx context.Context, person request.Person, entries []store.Entry, facts *request.Facts) (waiting []*request.Request, err error) {
	requests, err := s.loadAll(ctx, entries)
	for _, r := range requests {
		t, awaits := s.askAbout(ctx, facts, r, person, (*request.Transition).AwaitsDecisionOf)
		if awaits {
			waiting = append(waiting, t.After().SeenBy(person.ID))
		}
		err = cmp.Or(t.Err(), err)
	}
	return waiting, err
}

// askAbout asks about a person in a transition that is never committed, and that shows the request as today's policy has it.
func (s *Service) askAbout(ctx context.Context, facts *request.Facts, r *request.Request, person request.Person, question func(*request.Transition, request.Person) bool) (t *request.Transition, yes bool) {
	if !facts.KnowsAbsences() {
		s.addAbsences(ctx, facts, r)
	}
	withFacts(ctx, s.directory, facts, func() {
		t = request.Begin(r, s.store.Now(), s.settings().Policy, facts)
		yes = question(t, person)
	})
	return t, yes
}

// GetForPerson returns a request to a person who asked for it, has decided it, or is one of its approvers. To anyone else it does not exist.
func (s *Service) GetForPerson(ctx context.Context, person request.Person, id string) (*request.Request, error) {
	r, err := s.Get(ctx, id)
	if err != nil {
		return nil, err
	}
	if r, err = s.visiblePart(ctx, &request.Facts{}, r, person); r == nil {
		return nil, cmp.Or(err, error(notFound("request", id)))
	}
	return r.SeenBy(person.ID), nil
}

// visiblePart returns as much of a request as a person may see, or nil. One who only asked
// gets no previews: they chose the arguments, and could so look up anything without approval.
func (s *Service) visiblePart(ctx context.Context, facts *request.Facts, r *request.Request, person request.Person) (*request.Request, error) {
	if t, visible := s.askAbout(ctx, facts, r, person, (*request.Transition).VisibleTo); !visible {
		return nil, t.Err()
	}
	if len(r.Previews) > 0 {
		if _, approver := s.askAbout(ctx, facts, r, person, (*request.Transition).HasApprover); !approver {
			return r.WithoutPreviews(), nil
		}
	}
	return r, nil
}

// ShowOrigin returns a request, for what its agent had read, to one of its rule's approvers.
func (s *Service) ShowOrigin(ctx context.Context, person request.Person, id string) (*request.Request, error) {
	return s.apply(ctx, id, func(t *request.Transition) error { return t.ShowOrigin(person) })
}

// ErrNeedsReview refuses a click whose card cannot have shown the whole request.
var ErrNeedsReview = request.Refuse(request.Stale, "You have not been shown all of the call, so it is not approved. Press Review, and read to its last page.")

// applyClick is apply for a click. Its card may be one that the request does
// not know, and is recorded in the same commit, so that it shows the outcome.
func (s *Service) applyClick(ctx context.Context, click request.Click, do func(*request.Transition, request.Click) error) (*request.Request, error) {
	var checked *request.Request // the command runs again for each fact that it lacks, and drawing is most of its cost
	return s.apply(ctx, click.RequestID, func(t *request.Transition) error {
		t.RecordClickedCard(click.On)
		if click.Fits != nil && t.After().Open() && t.Before() != checked {
			if !click.Fits(t.After()) {
				return ErrNeedsReview
			}
			checked = t.Before()
		}
		return do(t, click)
	})
}

// Approve counts a person's vote. Like the other decisions, it returns the
// request as it stands with most refusals too.
func (s *Service) Approve(ctx context.Context, click request.Click) (*request.Request, error) {
	return s.applyClick(ctx, click, (*request.Transition).Approve)
}

// ApproveInBulk is Approve for one of several calls that a single click covers.
func (s *Service) ApproveInBulk(ctx context.Context, click request.Click) (*request.Request, error) {
	return s.applyClick(ctx, click, (*request.Transition).ApproveInBulk)
}

// ApproveAlike approves a request, and allows similar calls for as long as its rule says.
func (s *Service) ApproveAlike(ctx context.Context, click request.Click) (*request.Request, error) {
	return s.decideWithGrants(ctx, click, (*request.Transition).ApproveAlike)
}

// Reject ends a pending request, and revokes the grants for similar calls.
func (s *Service) Reject(ctx context.Context, click request.Click) (*request.Request, error) {
	return s.decideWithGrants(ctx, click, (*request.Transition).Reject)
}

// decideWithGrants does at once what the grant job would do in a moment, so that the
// agent's very next call meets the result. If that fails, the job still stands.
func (s *Service) decideWithGrants(ctx context.Context, click request.Click, do func(*request.Transition, request.Click) error) (*request.Request, error) {
	r, err := s.applyClick(ctx, click, do)
	if err == nil && r.ChangesGrants() {
		_ = s.updateGrants(ctx, r)
	}
	return r, err
}

// Respond ends a pending request with a person's words in place of the tool's result.
func (s *Service) Respond(ctx context.Context, click request.Click) (*request.Request, error) {
	return s.applyClick(ctx, click, (*request.Transition).Respond)
}

// Edit replaces a pending request's arguments. sawAll says that the editor was shown all of them.
func (s *Service) Edit(ctx context.Context, click request.Click, args json.RawMessage, sawAll bool) (*request.Request, error) {
	args, err := request.CleanEdit(args)
	if err != nil {
		return nil, err
	}
	return s.applyEdit(ctx, click, func(t *request.Transition, click request.Click) error { return t.Edit(click, args, sawAll) })
}

// Settle records a person's word on whether a call with an unknown outcome ran.
func (s *Service) Settle(ctx context.Context, click request.Click, ran bool) (*request.Request, error) {
	return s.applyClick(ctx, click, func(t *request.Transition, click request.Click) error { return t.Settle(click, ran) })
}

// Retry counts a vote to run a call with an unknown outcome again.
func (s *Service) Retry(ctx context.Context, click request.Click) (*request.Request, error) {
	return s.applyClick(ctx, click, (*request.Transition).Retry)
}

// Check refuses, and audits, a click as a decision would, but decides nothing. It guards the modals.
func (s *Service) Check(ctx context.Context, click request.Click) (*request.Request, error) {
	return s.applyClick(ctx, click, (*request.Transition).Check)
}
