package approvals

import (
	"context"
	"errors"
	"slices"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// setAsideIndex holds the unacknowledged requests that gave up a rejoin name.
func setAsideIndex(name string) string { return "aside:" + name }

// findSetAside returns the oldest request that was set aside and that the ask
// does not except, or nil. One name finds only one request, yet identical
// writes may run side by side, and any of their callers may have to come back.
func (s *Service) findSetAside(ctx context.Context, ask Ask, p store.Partition, name string) (*Request, error) {
	if match(s.settings().Policy, ask.Call, ask.Args).Risk == policy.ReadOnly && ask.Except == nil {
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
			if r, err := s.askAgain(ctx, entry.ID, ask); CodeOf(err) != KeyReused && (err != nil || r.Ledger.SetAside == name) {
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
		_, err = s.apply(ctx, id, func(t *transition) error {
			if t.r.Ledger.Rejoin == name && t.r.Attempts > 0 {
				t.commit.FreeName, t.r.Ledger.Rejoin, t.r.Ledger.SetAside = name, "", name
			}
			return nil
		})
	}
	return err
}
