package approvals

import (
	"context"
	"errors"
	"time"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/jobs"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// Grant allows the like of one approved call for a while: the same agent,
// requester, server, tool, schema, meta and rule, with any arguments that meet that rule.
type Grant struct {
	ID        string    `json:"id"`
	RequestID string    `json:"request_id"`
	Agent     string    `json:"agent"`
	Server    string    `json:"server,omitempty"`
	Tool      string    `json:"tool"`
	Rule      string    `json:"rule"`
	By        Person    `json:"by"`
	Since     time.Time `json:"since"`
	Until     time.Time `json:"until"`
	Revoked   bool      `json:"revoked,omitempty"`
	// Requesters are those of the approved call; see [policy.Call.Requesters].
	Requesters []string `json:"requesters,omitempty"`
}

type grantHead struct {
	Grant
	// Likeness names the index through which like calls find the grant.
	Likeness string      `json:"likeness"`
	Chain    audit.Chain `json:"chain"`
}

const grantKind = "grant"

func revokedGuard(grant string) string { return "revoked:" + grant }

// likeness is the same for two calls that one grant covers, if their requesters are too.
func (r *Request) likeness() string {
	words := []string{r.Agent, r.Server, r.Tool, string(jsonarg.Canonical(r.Schema)), r.Gate.Rule, r.Gate.Scope}
	if r.Meta != nil { // a call without one keeps the name that is stored for it
		words = append(words, string(jsonarg.Canonical(r.Meta)))
	}
	return "like:" + store.Name(words...)
}

// grantID is the id of the one grant that the request's approval can make.
func (r *Request) grantID() string {
	return store.DerivedID(grantKind, store.PartitionFor(r.likeness()), r.ID)
}

// ApproveAlike approves a request, and allows the like for as long as its rule says.
func (s *Service) ApproveAlike(ctx context.Context, click Click) (*Request, error) {
	r, err := s.applyClick(ctx, click, func(t *transition) error { return t.approve(click, true) })
	if err == nil {
		s.hastenGrantWork(ctx, r)
	}
	return r, err
}

func (t *transition) oweGrantWork() {
	t.commit.Jobs = append(t.commit.Jobs, store.Job{Kind: jobs.Grant, Subject: t.r.ID})
}

// hastenGrantWork does at once what the job would do in a moment, so that the
// agent's very next call meets the result. If it fails, the job still stands.
func (s *Service) hastenGrantWork(ctx context.Context, r *Request) { _ = s.followDecision(ctx, r) }

func (s *Service) runGrant(ctx context.Context, subject string) (time.Time, error) {
	if store.IsKind(subject, grantKind) {
		return time.Time{}, s.retireGrant(ctx, subject)
	}
	r, _, err := s.load(ctx, subject)
	if err != nil {
		return time.Time{}, unlessGone(err)
	}
	return time.Time{}, s.followDecision(ctx, r)
}

// followDecision makes the grant that an approval promised. A rejection instead
// revokes the like grants, because it is the later word on such calls.
func (s *Service) followDecision(ctx context.Context, r *Request) error {
	decision := r.Decision
	if !decision.GrantsUntil.IsZero() {
		return s.issueGrant(ctx, r)
	}
	grants, err := s.likeGrants(ctx, r)
	for _, grant := range grants {
		if !grant.Since.After(decision.At) {
			err = errors.Join(err, s.revoke(ctx, grant.ID, decision.By[0], "A like call, "+r.ID+", was rejected."))
		}
	}
	return err
}

func (s *Service) issueGrant(ctx context.Context, r *Request) error {
	head := &grantHead{Likeness: r.likeness()}
	head.Grant = Grant{
		ID: r.grantID(), RequestID: r.ID,
		Agent: r.Agent, Server: r.Server, Tool: r.Tool, Rule: r.Gate.Rule, Requesters: r.ForPolicy(nil).Requesters(),
		By: r.Decision.By[0], Since: r.Decision.At, Until: r.Decision.GrantsUntil,
	}
	commit := store.Commit{
		ID: head.ID, Head: head,
		Index: map[string]time.Time{audit.Index: head.Since, grantsIndex: head.Until, head.Likeness: head.Until},
		Jobs:  []store.Job{{Kind: jobs.Grant, Subject: head.ID, Due: head.Until}},
	}
	err := head.Chain.Append(&commit, s.store.Now(), audit.Row{
		Type: "granted", Actor: head.By.actor(), Rule: head.Rule,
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
	record, err := s.store.Load(ctx, id)
	if errors.Is(err, store.ErrNotFound) || !store.IsKind(id, grantKind) {
		err = notFound("grant", id)
	}
	head := &grantHead{}
	if err == nil {
		err = record.Decode(head)
	}
	return head, record, err
}

// grantsIn lists the grants of an index that are in force.
func (s *Service) grantsIn(ctx context.Context, index string, within ...store.Partition) ([]Grant, error) {
	var grants []Grant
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

func (s *Service) likeGrants(ctx context.Context, r *Request) ([]Grant, error) {
	likeness := r.likeness()
	return s.grantsIn(ctx, likeness, store.PartitionFor(likeness))
}

// findGrant returns a grant that covers a new request, if there is one. When
// the directory cannot vouch for its giver, a person is asked instead.
func (s *Service) findGrant(ctx context.Context, r *Request) (*Grant, error) {
	if !r.Gate.Grantable() {
		return nil, nil
	}
	grants, err := s.likeGrants(ctx, r)
	if len(grants) == 0 {
		return nil, err
	}
	call := r.ForPolicy(nil)
	call.Aliases, _ = FindAliases(ctx, s.directory, call) // without them, only the same names are the same people
	for _, grant := range grants {
		t := &transition{r: r, roster: newRoster(ctx, s.directory)}
		if sameRequesters(call, grant.Requesters) && s.store.Now().Before(grant.Since.Add(r.Gate.GrantFor)) && t.honours(grant.By) && t.roster.err == nil {
			return &grant, nil
		}
	}
	return nil, nil
}

// honours reports whether a grant from this person can approve the request today.
func (t *transition) honours(giver Person) bool {
	return t.r.Gate.Grantable() && t.eligible(giver, t.r.Gate.Stages[0].Approvers)
}
