package approvals

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

const freezePrefix = "frozen:"

// freezeGuard stops one agent's claims, or everyone's for "".
func freezeGuard(agent string) string { return freezePrefix + agent }

// Freeze is the emergency stop. Once it returns, no new claim of the agent
// succeeds, or of any agent for "". Calls that are already running go on.
func (s *Service) Freeze(ctx context.Context, person Person, agent string) error {
	actor, err := s.admin(ctx, person, "freeze")
	if err != nil {
		return err
	}
	if err := s.store.RaiseGuard(ctx, freezeGuard(agent)); err != nil {
		return err
	}
	return s.recordEvent(ctx, audit.Row{Type: "frozen", Actor: actor, Message: cmp.Or(agent, "every agent")})
}

// Unfreeze undoes the Freeze with the same agent.
func (s *Service) Unfreeze(ctx context.Context, person Person, agent string) error {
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
func (s *Service) admin(ctx context.Context, person Person, wish string) (audit.Actor, error) {
	// An emergency stop must reach as much of Redis as answers.
	if err := s.CheckConfig(ctx, ""); err != nil && (wish != "freeze" || !errors.Is(err, store.ErrUnavailable)) {
		return audit.Actor{}, err
	}
	ro := newRoster(ctx, s.directory)
	actor := ro.identify(person).actor()
	if ro.admits(person, s.settings().Admins) || ro.err != nil {
		return actor, ro.failure()
	}
	refusal := refuse(Forbidden, "Only an admin may %s. The config lists them under admins.", wish)
	return actor, errors.Join(refusal, s.recordEvent(ctx, audit.Row{Type: "refused", Actor: actor, Message: refusal.Message}))
}

// RecordLoad audits that a config came into force. Any number of calls write one row.
func (s *Service) RecordLoad(ctx context.Context, stamp store.Stamp, row audit.Row) error {
	row.Type, row.Actor = "reloaded", byOperator
	id := store.DerivedID("event", 0, stamp.ID, strconv.FormatInt(stamp.Since, 10))
	if err := s.recordEventAs(ctx, id, time.UnixMilli(stamp.Since).UTC(), row); !errors.Is(err, store.ErrConflict) {
		return err
	}
	return nil
}

// RecordRefusedReload audits that a replica kept the old config, because the new one was bad.
func (s *Service) RecordRefusedReload(ctx context.Context) error {
	return s.recordEvent(ctx, audit.Row{Type: "reload_refused", Actor: byOperator, PolicyHash: s.settings().Policy.Hash()})
}

// eventHead is a record that exists only for its audit row.
type eventHead struct {
	Chain audit.Chain `json:"chain"`
}

func (s *Service) recordEvent(ctx context.Context, row audit.Row) error {
	now := s.store.Now()
	return s.recordEventAs(ctx, store.NewID("event", store.PartitionFor(now.String())), now, row)
}

func (s *Service) recordEventAs(ctx context.Context, id string, now time.Time, row audit.Row) error {
	head := &eventHead{}
	commit := store.Commit{ID: id, Head: head, Index: map[string]time.Time{audit.Index: now, eventsIndex: now}}
	if err := head.Chain.Append(&commit, now, row); err != nil {
		return err
	}
	return s.store.Commit(ctx, commit)
}
