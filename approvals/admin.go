package approvals

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

var byOperator = audit.Actor{ID: "operator"}

const freezePrefix = "frozen:"

// freezeGuard stops one agent's claims, or everyone's for "".
func freezeGuard(agent string) string { return freezePrefix + agent }

// Freeze is the emergency stop. Once it returns, no new claim of the agent
// succeeds, or of any agent for "". Calls that are already running go on.
func (s *Service) Freeze(ctx context.Context, person request.Person, agent string) error {
	actor, err := s.admin(ctx, person, "freeze")
	if err != nil {
		return err
	}
	if err := s.store.HoldGuard(ctx, freezeGuard(agent)); err != nil {
		return err
	}
	return s.recordEvent(ctx, audit.Row{Type: "frozen", Actor: actor, Message: cmp.Or(agent, "every agent")})
}

// FreezeAwaitsDatabase reports whether a freeze is in Redis and the replicas' memory, but not yet in the database.
func (s *Service) FreezeAwaitsDatabase(agent string) bool {
	return s.store.HoldsGuard(freezeGuard(agent))
}

// Unfreeze undoes the Freeze with the same agent.
func (s *Service) Unfreeze(ctx context.Context, person request.Person, agent string) error {
	actor, err := s.admin(ctx, person, "unfreeze")
	if err != nil {
		return err
	}
	if err := s.recordEvent(ctx, audit.Row{Type: "unfrozen", Actor: actor, Message: cmp.Or(agent, "every agent")}); err != nil {
		return err
	}
	return s.store.LowerGuard(ctx, freezeGuard(agent))
}

// FrozenAgents lists the freezes that are on, with "" for that of every agent.
func (s *Service) FrozenAgents(ctx context.Context) ([]string, error) {
	guards, err := s.store.Guards(ctx)
	var agents []string
	for _, guard := range guards {
		if agent, ok := strings.CutPrefix(guard, freezePrefix); ok {
			agents = append(agents, agent)
		}
	}
	return agents, err
}

// admin checks that a person is an admin, and audits a refusal.
func (s *Service) admin(ctx context.Context, person request.Person, action string) (audit.Actor, error) {
	// An emergency stop must reach as much of Redis as answers.
	if err := s.CheckConfig(ctx, ""); err != nil && (action != "freeze" || !errors.Is(err, store.ErrUnavailable)) {
		return audit.Actor{}, err
	}
	facts := &request.Facts{}
	var actor audit.Actor
	withFacts(ctx, s.directory, facts, func() { actor = actorOf(facts.Identify(person)) })
	if admitted, err := s.admits(ctx, facts, person, s.settings().Admins); admitted || err != nil {
		return actor, err
	}
	refusal := request.Refuse(request.Forbidden, "Only an admin may %s. The config lists them under admins.", action)
	return actor, errors.Join(refusal, s.recordEvent(ctx, audit.Row{Type: "refused", Actor: actor, Message: refusal.Message}))
}

// Overrule is the operator's Cancel, of any agent's request. reason may be
// empty; the card and the agent get it.
func (s *Service) Overrule(ctx context.Context, id, reason string) (*request.Request, error) {
	if reason = strings.TrimSpace(reason); reason != "" {
		if err := request.CheckName("reason", reason); err != nil {
			return nil, err
		}
	}
	return s.apply(ctx, id, func(t *request.Transition) error { return t.Overrule(reason) })
}

const eventKind = "event"

// eventHead is a record that exists only for its audit row.
type eventHead struct {
	Chain audit.Chain `json:"chain"`
	Loss  *Loss       `json:"loss,omitempty"`
}

func (s *Service) recordEvent(ctx context.Context, row audit.Row) error {
	now := s.store.Now()
	return s.recordEventAs(ctx, store.NewID(eventKind, store.PartitionFor(now.String())), now, row)
}

func (s *Service) recordEventAs(ctx context.Context, id string, now time.Time, row audit.Row) error {
	commit, err := eventCommit(id, &eventHead{}, now, row)
	if err != nil {
		return err
	}
	// An older event may be in the archive already, and only the database can say.
	commit.Harmless = s.store.Now().Sub(now) < store.ArchiveAfter
	if commit.ArchiveAt = s.store.Now().Add(store.ArchiveAfter); row.Type == "unfrozen" {
		commit.Witness = store.First // without the database no freeze lifts, so no row may say that one did
	}
	return s.store.Commit(ctx, commit)
}

func eventCommit(id string, head *eventHead, now time.Time, row audit.Row) (store.Commit, error) {
	commit := store.Commit{
		ID: id, Head: head, Index: map[string]time.Time{audit.Index: now, eventsIndex: now},
		Witness: store.Soon, Harmless: true, // a freeze is audited without the database too
		EvenIfFull: row.Type != "refused", // as is a start on a full Redis
	}
	err := head.Chain.Append(&commit, now, row)
	return commit, err
}

// FreezeAll stops every agent's claims in Gatepost's own name, and leaves the audit row to its caller.
func (s *Service) FreezeAll(ctx context.Context) error {
	return s.store.HoldGuard(ctx, freezeGuard(""))
}

// FreezeForRestore is the operator's Freeze of every agent, with the audit row of a restore.
func (s *Service) FreezeForRestore(ctx context.Context) error {
	if err := s.FreezeAll(ctx); err != nil {
		return err
	}
	return errors.Join(
		s.recordEvent(ctx, audit.Row{Type: "restored", Actor: byOperator}),
		s.recordEvent(ctx, audit.Row{Type: "frozen", Actor: byOperator, Message: "every agent"}))
}

// Restore takes from a record of an old backup whatever it could still allow,
// since that may have been used or withdrawn in the time that is lost. It marks
// an unfinished request unknown, revokes a grant or a key, ends the absences, and ignores other records.
// It returns the status that it gave, "revoked", KeyRevoked, or "" if nothing changed.
func (s *Service) Restore(ctx context.Context, id string) (outcome string, err error) {
	switch {
	case store.IsKind(id, requestKind):
		outcome, err = s.restoreRequest(ctx, id, func(t *request.Transition) error { return s.revokePromisedGrant(ctx, t.After(), t.Now()) })
	case store.IsKind(id, grantKind):
		outcome, err = s.restoreGrant(ctx, id)
	case store.IsKind(id, keyKind):
		outcome, err = s.restoreKey(ctx, id)
	case id == awayID:
		err = s.endAllAbsences(ctx)
	}
	return outcome, unlessGone(err)
}

// restoreRequest is apply without Tick, which would declare that the call never ran. endGrant deals with a grant that it promised.
func (s *Service) restoreRequest(ctx context.Context, id string, endGrant command) (outcome string, err error) {
	// No rule has a say in a restore, so the config in the backup does not matter.
	settings := s.settings()
	settings.ConfigID, settings.Outdated = "", false
	err = store.Retry(func() error {
		r, record, err := s.load(ctx, id)
		if err != nil {
			return err
		}
		t := request.Begin(r, record.Now, settings.Policy, &request.Facts{})
		if err := endGrant(t); err != nil {
			return err
		}
		if outcome = ""; t.Restore() {
			outcome = string(t.After().Status)
		}
		return s.commit(ctx, settings, t, record, "")
	})
	if errors.Is(err, errUnchanged) {
		return "", nil
	}
	return outcome, err
}

// revokePromisedGrant forestalls the job that would issue a grant after the restore.
func (s *Service) revokePromisedGrant(ctx context.Context, r *request.Request, now time.Time) error {
	if r.Decision == nil || !r.Decision.GrantsUntil.After(now) {
		return nil
	}
	id := grantIDFor(r)
	if _, _, err := s.loadGrant(ctx, id); request.CodeOf(err) != request.NotFound {
		return err
	}
	if err := s.issueGrant(ctx, r); err != nil {
		return err
	}
	_, err := s.restoreGrant(ctx, id)
	return err
}

func (s *Service) restoreGrant(ctx context.Context, id string) (outcome string, err error) {
	head, record, err := s.loadGrant(ctx, id)
	if err != nil || head.Revoked || !record.Now.Before(head.Until) {
		return "", err
	}
	return "revoked", s.revoke(ctx, id, request.Person{ID: byOperator.ID}, "Gatepost was restored from a backup, and cannot tell whether the grant still stood.")
}
