package approvals

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// errUnchanged means that a transition had nothing to commit.
var errUnchanged = errors.New("nothing changed")

// errConfigChanged means that a transition was judged by a config that is no longer
// in force, and wrote nothing. This replica has the right one by now, so judge it again.
var errConfigChanged = refuse(Unavailable, "Gatepost's config has just changed, so nothing was done. Try again.")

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
		case !errors.Is(err, store.ErrConflict):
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

func (s *Service) commit(ctx context.Context, t *transition) error {
	settings := s.settings()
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
