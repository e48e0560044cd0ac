package approvals

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/jobs"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// revokedGuardTime outlasts any commit that read a grant just before it was revoked.
const revokedGuardTime = time.Minute

// Grants lists the grants in force that a person may revoke: their own, or all for an admin.
func (s *Service) Grants(ctx context.Context, person Person) ([]Grant, error) {
	admin, err := s.Admits(ctx, person, s.settings().Admins)
	if err != nil {
		return nil, err
	}
	grants, err := s.grantsIn(ctx, grantsIndex)
	return slices.DeleteFunc(grants, func(grant Grant) bool { return !admin && grant.By.ID != person.ID }), err
}

// Revoke ends a grant. Once it returns, no call is approved or claimed under that grant.
func (s *Service) Revoke(ctx context.Context, person Person, id string) error {
	head, _, err := s.loadGrant(ctx, id)
	if err != nil {
		return err
	}
	if head.By.ID != person.ID {
		if _, err := s.admin(ctx, person, "revoke another person's grant"); err != nil {
			return err
		}
	}
	return s.revoke(ctx, id, newRoster(ctx, s.directory).identify(person), "")
}

// revoke marks the grant, and then raises a guard against the commits that read it just before.
func (s *Service) revoke(ctx context.Context, id string, by Person, why string) error {
	err := s.changeGrant(ctx, id, func(head *grantHead, commit *store.Commit) error {
		// Retiring the grant lowers the guard.
		commit.Jobs = []store.Job{{Kind: jobs.Grant, Subject: id, Due: s.store.Now().Add(revokedGuardTime)}}
		if head.Revoked {
			return nil
		}
		head.Revoked = true
		return head.Chain.Append(commit, s.store.Now(), audit.Row{Type: "revoked", Actor: by.actor(), Rule: head.Rule, Message: why})
	})
	if err != nil {
		return err
	}
	return s.store.RaiseGuard(ctx, revokedGuard(id))
}

// retireGrant clears away what a grant that has ended leaves behind. Its record stays for the audit.
func (s *Service) retireGrant(ctx context.Context, id string) error {
	if err := s.changeGrant(ctx, id, func(*grantHead, *store.Commit) error { return nil }); err != nil {
		return unlessGone(err)
	}
	return s.store.LowerGuard(ctx, revokedGuard(id))
}

// changeGrant commits a change to a grant that is no longer in force.
func (s *Service) changeGrant(ctx context.Context, id string, change func(*grantHead, *store.Commit) error) error {
	for {
		head, record, err := s.loadGrant(ctx, id)
		if err != nil {
			return err
		}
		commit := store.Commit{ID: id, Version: record.Version, Head: head, Unindex: []string{grantsIndex, head.Likeness}}
		if err := change(head, &commit); err != nil {
			return err
		}
		if err := s.store.Commit(ctx, commit); !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
}
