package approvals

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// A command is one of a transition's methods, with its arguments. It may be run several times.
type command = func(*request.Transition) error

// apply runs a command on a request until its transition commits. A refusal
// comes with the request as it stands, and is committed too if it was audited.
//
// The first attempt starts from this replica's cache, to save a round trip. It
// counts only if it commits, which proves that the cache was current.
func (s *Service) apply(ctx context.Context, id string, do command) (*request.Request, error) {
	defer s.locks.take(id)()
	var t *request.Transition
	var refusal error
	stored, record := s.cached(id)
	err := store.Retry(func() (err error) {
		fromCache := stored != nil
		if !fromCache {
			if stored, record, err = s.load(ctx, id); err != nil {
				return err
			}
		}
		settings := s.settings()
		t, refusal = s.run(ctx, stored, record.Now, settings.Policy, &request.Facts{}, do)
		if stored = nil; request.CodeOf(refusal) == request.NotFound {
			return refusal
		}
		switch err := s.commit(ctx, settings, t, record, ""); {
		case errors.Is(err, errConfigChanged), errors.Is(err, errUnchanged) && fromCache:
			return store.ErrConflict
		case errors.Is(err, errUnchanged):
			// An idempotent retry must also wait for replication: the first write may not have reached the replicas yet.
			return s.store.Confirm(ctx, record)
		default:
			return err
		}
	})
	if err != nil {
		return nil, err
	}
	return t.After(), refusal
}

// run applies the passed deadlines and then a command to a copy of r, with the facts that they need. It stores nothing.
func (s *Service) run(ctx context.Context, r *request.Request, now time.Time, today *policy.Policy,
	facts *request.Facts, do command,
) (t *request.Transition, refusal error) {
	s.addAbsences(ctx, facts, r)
	s.withRoom(ctx, r.ID, today, facts, func() {
		t = request.Begin(r, now, today, facts)
		t.Tick()
		refusal = do(t)
		t.FollowAbsences()
		t.MoveCopies()
	})
	return t, refusal
}

// always makes a command of a change that is never refused.
func always(change func(*request.Transition)) command {
	return func(t *request.Transition) error {
		change(t)
		return nil
	}
}

// update is apply for a change that is never refused, and whose result is not needed.
func (s *Service) update(ctx context.Context, id string, change func(*request.Transition)) error {
	_, err := s.apply(ctx, id, always(change))
	return err
}

// catchUp applies what time has done to a request.
func (s *Service) catchUp(ctx context.Context, id string) (*request.Request, error) {
	return s.apply(ctx, id, always(func(*request.Transition) {}))
}

// Directory knows the workspace's people. An error means "cannot tell now",
// and never lets anyone decide.
type Directory interface {
	// Person looks up a user id or an email. One that Slack does not know is an Outsider.
	Person(ctx context.Context, name string) (request.Person, error)
	// GroupMembers lists the user ids of a Slack user group.
	GroupMembers(ctx context.Context, groupID string) ([]string, error)
}

// withFacts runs a question about people, and runs it again with each fact that it lacked.
// Only its last run counts.
func withFacts(ctx context.Context, directory Directory, facts *request.Facts, question func()) {
	for question(); facts.Missing != (request.Lookup{}); question() {
		var fact request.Fact
		if group := facts.Missing.Group; group != "" {
			fact.Members, fact.Err = directory.GroupMembers(ctx, group)
		} else {
			fact.Person, fact.Err = directory.Person(ctx, facts.Missing.Person)
		}
		facts.Add(fact)
	}
}

// lockTimeout bounds the wait for a transition that is held up, by Slack for one.
const lockTimeout = 100 * time.Millisecond

// requestLocks makes this replica's transitions of one request run one after another, so
// that they do not conflict and start again. Only the commit's version check makes them safe.
type requestLocks struct {
	mu   sync.Mutex
	last map[string]chan struct{} // closed when the latest in line has finished
}

func (l *requestLocks) take(id string) (done func()) {
	own := make(chan struct{})
	l.mu.Lock()
	if l.last == nil {
		l.last = map[string]chan struct{}{}
	}
	before := l.last[id]
	l.last[id] = own
	l.mu.Unlock()
	if before != nil {
		select {
		case <-before:
		case <-time.After(lockTimeout):
		}
	}
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if close(own); l.last[id] == own {
			delete(l.last, id)
		}
	}
}
