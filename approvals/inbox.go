package approvals

import (
	"context"
	"slices"

	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// inboxPages bounds the search for a person who has already voted on most of what waits.
const inboxPages = 5

// Inbox returns the requests that a person can decide now, most urgent first. Where
// there are more than limit, total may count some that they have voted on.
func (s *Service) Inbox(ctx context.Context, person Person, limit int) (inbox []*Request, total int, err error) {
	ro := newRoster(ctx, s.directory)
	query := store.Query{Limit: limit}
	for _, gate := range s.settings().Policy.Gates() {
		for stage := range gate.Stages {
			for level := range len(gate.Escalate) + 1 {
				if ro.admits(person, gate.Approvers(stage, level)) {
					query.Indexes = append(query.Indexes, waitingIndex(gate.Rule, stage, level))
				}
			}
		}
	}
	for range inboxPages {
		entries, err := s.store.List(ctx, query)
		if err != nil {
			return nil, 0, err
		}
		// A request that waits under several rules is in the index of each.
		requests, err := s.awaiting(ctx, person, slices.Compact(slices.Clone(entries)), ro)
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

// preview is a transition that is never committed: it shows the request as today's policy has it.
func (s *Service) preview(r *Request, ro *roster) *transition {
	t := begin(r, store.Record{Now: s.store.Now()}, s.settings().Policy, ro)
	if r.Open() {
		t.consultPolicy()
	}
	return t
}

// Awaiting returns those of the requests that still wait for this person's decision.
func (s *Service) Awaiting(ctx context.Context, person Person, ids []string) ([]*Request, error) {
	entries := make([]store.Entry, len(ids))
	for i, id := range ids {
		entries[i].ID = id
	}
	return s.awaiting(ctx, person, entries, newRoster(ctx, s.directory))
}

func (s *Service) awaiting(ctx context.Context, person Person, entries []store.Entry, ro *roster) ([]*Request, error) {
	requests, err := s.loadAll(ctx, entries)
	if err != nil {
		return nil, err
	}
	requests = slices.DeleteFunc(requests, func(r *Request) bool {
		t := s.preview(r, ro)
		return !r.Open() || r.votedBy(person) || t.objection(ro.identify(person)) != nil
	})
	return requests, ro.failure()
}

// Show returns a request to a person who asked for it, has decided it, or is
// one of its approvers. To anyone else it does not exist. An answer under review
// is held back from the very person who asked for it.
func (s *Service) Show(ctx context.Context, person Person, id string) (*Request, error) {
	r, err := s.Get(ctx, id)
	if err != nil {
		return nil, err
	}
	ro := newRoster(ctx, s.directory)
	person = ro.identify(person)
	decided := r.Decision != nil && slices.ContainsFunc(r.Decision.By, func(by Person) bool { return by.ID == person.ID })
	today, p := Request{Level: r.Level, Gate: r.Gate}, s.settings().Policy
	if gate, named := p.Named(r.Gate.Rule); r.Open() {
		today.Gate = s.preview(r.clone(), ro).r.Gate
	} else if named { // otherwise its rule is gone, and no other rule's approvers ever saw it
		for _, other := range r.Gate.Also {
			if other, named := p.Named(other.Rule); named {
				gate.Also = append(gate.Also, other)
			}
		}
		today.Gate = fit(p, gate, r.Call)
	}
	asked := slices.ContainsFunc(r.Askers(), person.is) && r.Reserved() != ReviewOutput
	if decided || asked || ro.admits(person, today.everyApprover()) {
		return r, nil
	}
	if err := ro.failure(); err != nil {
		return nil, err
	}
	return nil, notFound("request", id)
}

// DecidedBy returns the requests that a person decided most recently.
func (s *Service) DecidedBy(ctx context.Context, person Person, limit int) ([]*Request, error) {
	return s.listed(ctx, store.Query{Indexes: []string{deciderIndex(person.ID)}, Descending: true, Limit: limit})
}
