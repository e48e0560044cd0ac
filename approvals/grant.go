package approvals

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/jobs"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

type grantHead struct {
	request.Grant
	// Key names the index through which similar calls find the grant.
	Key   string      `json:"likeness"`
	Chain audit.Chain `json:"chain"`
}

const grantKind = "grant"

func revokedGuard(grant string) string { return "revoked:" + grant }

// grantKey is the same for two calls that one grant covers, if their requesters are too.
func grantKey(r *request.Request) string {
	words := []string{r.Agent, r.Server, r.Tool, string(jsonarg.Canonical(r.Schema)), r.Gate.Rule, r.Gate.Scope}
	if r.Meta != nil { // a call without one keeps the name that is stored for it
		words = append(words, string(jsonarg.Canonical(r.Meta)))
	}
	return "like:" + store.Name(words...)
}

// grantIDFor is the id of the one grant that the request's approval can make.
func grantIDFor(r *request.Request) string {
	return store.DerivedID(grantKind, store.PartitionFor(grantKey(r)), r.ID)
}

func (s *Service) runGrant(ctx context.Context, subject string) (time.Time, error) {
	if store.IsKind(subject, grantKind) {
		return time.Time{}, s.retireGrant(ctx, subject)
	}
	r, _, err := s.load(ctx, subject)
	if err != nil || !r.ChangesGrants() {
		return time.Time{}, unlessGone(err)
	}
	return time.Time{}, s.updateGrants(ctx, r)
}

// updateGrants makes the grant that an approval promised. A rejection instead
// revokes the grants for similar calls, because it is the more recent decision about such calls.
func (s *Service) updateGrants(ctx context.Context, r *request.Request) error {
	decision := r.Decision
	if !decision.GrantsUntil.IsZero() {
		return s.issueGrant(ctx, r)
	}
	grants, err := s.matchingGrants(ctx, r)
	// Someone who rejects their own agent's call says nothing about other people's.
	own := r.Credential.Owner != "" && decision.By[0].ID == r.Requester
	for _, grant := range grants {
		if !grant.Since.After(decision.At) && (!own || slices.Contains(grant.Requesters, r.Requester) || grant.By.ID == r.Requester) {
			err = errors.Join(err, s.revoke(ctx, grant.ID, decision.By[0], "A like call, "+r.ID+", was rejected."))
		}
	}
	return err
}

func (s *Service) issueGrant(ctx context.Context, r *request.Request) error {
	head := &grantHead{Key: grantKey(r)}
	head.Grant = request.Grant{
		ID: grantIDFor(r), RequestID: r.ID,
		Agent: r.Agent, Server: r.Server, Tool: r.Tool, Rule: r.Gate.Rule, Requesters: r.ForPolicy(nil).Requesters(),
		By: r.Decision.By[0], Since: r.Decision.At, Until: r.Decision.GrantsUntil,
	}
	commit := store.Commit{
		ID: head.ID, Head: head, Witness: store.Soon,
		Index: map[string]time.Time{audit.Index: head.Since, grantsIndex: head.Until, head.Key: head.Until},
		Jobs:  []store.Job{{Kind: jobs.Grant, Subject: head.ID, Due: head.Until}},
	}
	err := head.Chain.Append(&commit, s.store.Now(), audit.Row{
		Type: "granted", Actor: actorOf(head.By), Rule: head.Rule,
		Message: "The like of " + r.ID + ", until " + head.Until.Format(time.RFC3339) + ".",
	})
	if err == nil {
		err = s.store.Commit(ctx, commit)
	}
	if errors.Is(err, store.ErrConflict) {
		return nil // it has been issued
	}
	return err
}

func (s *Service) loadGrant(ctx context.Context, id string) (*grantHead, store.Record, error) {
	head := &grantHead{}
	record, err := s.loadHead(ctx, id, head)
	if errors.Is(err, store.ErrNotFound) || !store.IsKind(id, grantKind) {
		return &grantHead{}, record, notFound("grant", id)
	}
	return head, record, err
}

// grantsIn lists the grants of an index that are in force.
func (s *Service) grantsIn(ctx context.Context, index string, within ...store.Partition) ([]request.Grant, error) {
	var grants []request.Grant
	for page, err := range s.store.Pages(ctx, store.Query{Indexes: []string{index}, Within: within, Descending: true, Limit: 200}) {
		if err != nil {
			return nil, err
		}
		for _, entry := range page {
			head, record, err := s.loadGrant(ctx, entry.ID)
			if err != nil && !skippable(err) {
				return nil, err
			}
			if err != nil || head.Revoked || !record.Now.Before(head.Until) {
				continue
			}
			// An earlier release left them out. If its request cannot be read, the grant covers nobody.
			if head.Requesters == nil {
				if r, _, err := s.load(ctx, head.RequestID); err == nil {
					head.Requesters = r.ForPolicy(nil).Requesters()
				}
			}
			grants = append(grants, head.Grant)
		}
	}
	return grants, nil
}

func (s *Service) matchingGrants(ctx context.Context, r *request.Request) ([]request.Grant, error) {
	key := grantKey(r)
	return s.grantsIn(ctx, key, store.PartitionFor(key))
}

// findGrant returns a grant that covers a new request, if there is one.
func (s *Service) findGrant(ctx context.Context, facts *request.Facts, r *request.Request) (*request.Grant, error) {
	if !r.Gate.Grantable() {
		return nil, nil
	}
	grants, err := s.matchingGrants(ctx, r)
	for _, grant := range grants {
		var covers bool
		s.withRoom(ctx, r.ID, s.settings().Policy, facts, func() { covers = grant.Covers(r, s.store.Now(), facts) })
		if covers {
			return &grant, nil
		}
	}
	return nil, err
}

const (
	// grantTrustTime is how long after a grant was read a commit may still rely on it.
	grantTrustTime = 30 * time.Second
	// revokedGuardTime outlasts any commit that read a grant just before it was revoked.
	revokedGuardTime = 2 * grantTrustTime
)

// relyOnGrant keeps a process that was paused from committing after the guard of a revocation has come and gone.
func relyOnGrant(t *request.Transition, readAt time.Time) {
	if until := readAt.Add(grantTrustTime); t.Deadline.IsZero() || until.Before(t.Deadline) {
		t.Deadline = until
	}
}

// Grant returns a grant, even one that has ended.
func (s *Service) Grant(ctx context.Context, id string) (request.Grant, error) {
	head, _, err := s.loadGrant(ctx, id)
	return head.Grant, err
}

// Grants lists the grants in force that a person may revoke: their own, or all for an admin.
func (s *Service) Grants(ctx context.Context, person request.Person) ([]request.Grant, error) {
	admin, err := s.Admits(ctx, person, s.settings().Admins)
	if err != nil {
		return nil, err
	}
	grants, err := s.grantsIn(ctx, grantsIndex)
	return slices.DeleteFunc(grants, func(grant request.Grant) bool { return !admin && grant.By.ID != person.ID }), err
}

// Revoke ends a grant. Once it returns, no call is approved or claimed under that grant.
func (s *Service) Revoke(ctx context.Context, person request.Person, id string) error {
	head, _, err := s.loadGrant(ctx, id)
	if err != nil {
		return err
	}
	if head.By.ID != person.ID {
		if _, err := s.admin(ctx, person, "revoke another person's grant"); err != nil {
			return err
		}
	}
	return s.revoke(ctx, id, s.Identify(ctx, person), "")
}

// revoke marks the grant, and then raises a guard against the commits that read it just before.
func (s *Service) revoke(ctx context.Context, id string, by request.Person, why string) error {
	err := s.changeGrant(ctx, id, func(head *grantHead, commit *store.Commit) error {
		// Retiring the grant lowers the guard.
		commit.Jobs = []store.Job{{Kind: jobs.Grant, Subject: id, Due: s.store.Now().Add(revokedGuardTime)}}
		if head.Revoked {
			return nil
		}
		head.Revoked, commit.Witness = true, store.First
		return head.Chain.Append(commit, s.store.Now(), audit.Row{Type: "revoked", Actor: actorOf(by), Rule: head.Rule, Message: why})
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
	return store.Retry(func() error {
		head, record, err := s.loadGrant(ctx, id)
		if err != nil {
			return err
		}
		commit := store.Commit{ID: id, Version: record.Version, Head: head, Unindex: []string{grantsIndex, head.Key}}
		commit.ArchiveAt = record.Now.Add(revokedGuardTime)
		if err := change(head, &commit); err != nil {
			return err
		}
		return s.store.Commit(ctx, commit)
	})
}
