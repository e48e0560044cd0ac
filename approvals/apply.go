package approvals

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// errUnchanged means that a transition had nothing to commit.
var errUnchanged = errors.New("nothing changed")

// apply runs a command on a request until its transition commits. A refusal
// comes with the request as it stands, and is committed too if it was audited.
//
// The first attempt starts from this replica's memory, to save a round trip. It
// counts only if it commits, which proves that the memory was current.
func (s *Service) apply(ctx context.Context, id string, command func(*transition) error) (*Request, error) {
	defer s.turns.take(id)()
	r, record, recalled := s.recall(id)
	for attempt := 0; ; attempt, recalled = attempt+1, false {
		var err error
		if !recalled {
			if r, record, err = s.load(ctx, id); err != nil {
				return nil, err
			}
		}
		t := begin(r, record, s.settings().Policy, newRoster(ctx, s.directory))
		t.tick()
		refusal := command(t)
		if err := t.roster.failure(); err != nil {
			return nil, err
		}
		if CodeOf(refusal) == NotFound {
			return nil, refusal
		}
		if err = s.commit(ctx, t); errors.Is(err, errUnchanged) {
			if recalled {
				continue
			}
			// A repeat vouches for the first time, which may still have been waiting for Redis's replicas.
			err = s.store.Confirm(ctx, record)
		}
		switch {
		case err == nil:
			return r, refusal
		case !errors.Is(err, store.ErrConflict) && !errors.Is(err, errConfigChanged):
			return nil, err
		case attempt > 0:
			time.Sleep(rand.N(time.Millisecond << min(attempt, 5))) // let a crowd disperse
		}
	}
}

// catchUp applies what time has done to a request.
func (s *Service) catchUp(ctx context.Context, id string) (*Request, error) {
	return s.apply(ctx, id, func(*transition) error { return nil })
}

// commit stores a transition, if the config that judged it is in force.
func (s *Service) commit(ctx context.Context, t *transition) error {
	settings := s.settings()
	switch {
	case settings.Outdated:
		return ErrNoConfig
	case settings.ConfigID != "" && settings.Policy != t.policy:
		return errConfigChanged
	case settings.HasServer != nil && t.startsServerCall() && !settings.HasServer(t.r.Agent, t.r.Server):
		return refuse(Forbidden, "This agent may no longer use the server %q, so the call did not run.", t.r.Server)
	}
	t.commit.Config = settings.ConfigID
	err := s.write(ctx, t, settings)
	if errors.Is(err, store.ErrOtherConfig) {
		return cmp.Or(settings.Refresh(ctx), error(errConfigChanged))
	}
	return err
}

// startsServerCall reports whether the transition claims a call that Gatepost makes for the agent.
func (t *transition) startsServerCall() bool {
	r := t.r
	return (r.Hosted || r.Gateway) && r.Server != "" && r.Undoes == nil &&
		slices.ContainsFunc(t.rows, func(row audit.Row) bool { return row.Type == "claimed" })
}

// write stores a transition.
func (s *Service) write(ctx context.Context, t *transition, settings Settings) error {
	if settings.HasWebhook != nil && t.r.Undoes == nil && settings.HasWebhook(t.r.Agent) {
		t.oweCallback()
	}
	commit, changed, err := t.finish()
	if err != nil {
		return err
	}
	if !changed {
		return errUnchanged
	}
	if err := s.store.Commit(ctx, commit); err != nil || settings.Observe == nil {
		return err
	}
	for _, row := range t.rows {
		row.Subject, row.At = t.r.ID, t.now
		settings.Observe(ctx, t.r, row)
	}
	return nil
}
