package approvals

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/base/pause"
	"github.com/gatepost-bot/gatepost/internal/record/database"
)

// This file takes shares out of budgets again: those of calls that never ran, and those that have left their window.

const (
	sweepEvery      = 5 * time.Second
	checkShareAgain = time.Minute
	// keepRemovedFor is the longest window, which a budget may have when it is put back into the policy.
	keepRemovedFor = 366 * 24 * time.Hour
)

// givesBack reports whether a transition ends a request that had shares, with its call known not to have run.
func givesBack(t *request.Transition) bool {
	return t.Before().Status != "" && len(t.Before().Shares()) > 0 && t.After().Status.Final() && len(t.After().Shares()) == 0
}

// giveBack frees at once the shares of a request that never ran. If that fails, the sweep does it.
func (s *Service) giveBack(ctx context.Context, id string) {
	db, _ := s.store.Database()
	open, err := db.OpenSharesOf(ctx, id)
	for _, share := range open {
		err = errors.Join(err, db.Settle(ctx, share, nil, time.Time{}))
	}
	if err != nil {
		s.log.Warn("cannot give a request's share of a budget back yet", "request", id, "error", err)
	}
}

// KeepBudgets sweeps the budgets until ctx ends. It works from the database, so it
// needs nothing that Redis could forget, and any number of replicas may do it at once.
func (s *Service) KeepBudgets(ctx context.Context) {
	for failing := false; pause.For(ctx, sweepEvery); {
		if !s.store.Archiving() || s.store.Trouble() != nil || s.settings().Outdated {
			continue
		}
		err := s.sweepBudgets(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			s.log.Warn("cannot bring the budgets up to date", "error", err)
		}
		failing = err != nil
	}
}

// sweepBudgets forgets the shares that have left their window, and checks the open ones that are due.
func (s *Service) sweepBudgets(ctx context.Context) error {
	db, _ := s.store.Database()
	now, today := s.store.Now(), s.settings().Policy
	names, err := db.Budgets(ctx)
	for _, name := range names {
		budget, _ := today.Budget(name)
		// The margin is for a transition that began earlier, and so has an earlier window.
		err = errors.Join(err, db.Expire(ctx, name, now.Add(-cmp.Or(budget.Window, keepRemovedFor)-time.Second)))
	}
	for err == nil && len(names) > 0 {
		var due []database.OpenShare
		if due, err = db.DueShares(ctx, now); len(due) == 0 {
			break
		}
		err = s.checkShares(ctx, db, due)
	}
	return err
}

// checkShares goes by the shares' requests only if Redis was in line with the database before and after
// they were read. One that has forgotten a claim would say of a call that ran that it did not.
func (s *Service) checkShares(ctx context.Context, db *database.DB, due []database.OpenShare) error {
	if err := s.store.CheckInLine(ctx); err != nil {
		return err
	}
	requests, failures := make([]*request.Request, len(due)), make([]error, len(due))
	for i, share := range due {
		requests[i], failures[i] = s.GetStored(ctx, share.ID)
	}
	err := s.store.CheckInLine(ctx)
	if err != nil {
		return err
	}
	for i, share := range due {
		err = errors.Join(err, s.checkShare(ctx, db, share, requests[i], failures[i]))
	}
	return err
}

// checkShare brings an open share into line with its request, for which GetStored gave r and err.
// No transition that reserved the share can still be committed.
func (s *Service) checkShare(ctx context.Context, db *database.DB, share database.OpenShare, r *request.Request, err error) error {
	later := s.store.Now().Add(checkShareAgain)
	if request.CodeOf(err) == request.NotFound {
		// The database witnesses each claim of a request that has shares. Without a row there, it never ran.
		var state database.State
		if state, err = db.StateOf(ctx, share.ID); err == nil && state == 0 {
			return db.Settle(ctx, share, nil, time.Time{})
		} else if state == database.Purged {
			later = time.Time{}
		}
	}
	if r == nil || err != nil { // nobody can tell, which must not hold up the other shares
		return db.Postpone(ctx, share, later)
	}
	if r.Attempts > 0 && r.Status != request.Running { // a running call may yet turn out not to have reached its tool
		later = time.Time{}
	}
	for _, own := range r.Shares() {
		if s.accountOf(own) == share.Account {
			return db.Settle(ctx, share, own.Amount, later)
		}
	}
	return db.Settle(ctx, share, nil, time.Time{})
}
