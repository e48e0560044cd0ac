package approvals

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/internal/audit"
	"github.com/gatepost-bot/gatepost/internal/jobs"
	"github.com/gatepost-bot/gatepost/internal/store"
)

// Settings are the parts of the config that the service consults.
type Settings struct {
	Policy *policy.Policy
	// Admins may freeze, unfreeze and revoke any grant.
	Admins          []policy.Member
	PendingPerAgent int
	// HasWebhook reports whether an agent is told of its decisions. Nil means that none is.
	HasWebhook func(agent string) bool
	// Observe, if set, is shown each audit row of a request once this service has
	// committed it, with the request as that commit left it. It must not block.
	Observe func(context.Context, *Request, audit.Row)
}

// Service applies the state machine to stored requests. It is safe for
// concurrent use, and any number of them may share one store.
type Service struct {
	store     *store.Store
	directory Directory
	settings  func() Settings
	servers   Servers
	log       *slog.Logger
}

// NewService returns a service that calls settings whenever it needs today's.
func NewService(s *store.Store, directory Directory, settings func() Settings) *Service {
	return &Service{store: s, directory: directory, settings: settings, servers: noServers{}, log: slog.Default()}
}

// Jobs are the handlers for the service's own kinds of job.
func (s *Service) Jobs() []jobs.Handler {
	return []jobs.Handler{
		{Kind: jobs.Timer, Workers: 16, Do: s.runTimer},
		{Kind: jobs.Batch, Workers: 4, Do: s.runBatch},
		{Kind: jobs.Grant, Workers: 4, Do: s.runGrant},
		{Kind: jobs.Regate, Workers: 1, Do: s.runRegate},
		{Kind: jobs.Undo, Workers: 16, Do: s.runUndo},
	}
}

// The kinds of id, and the parts of a request.
const (
	requestKind = "req"
	callPart    = "call"
)

func argsPart(revision int) string { return "args:" + strconv.Itoa(revision) }

// load reads a whole request.
func (s *Service) load(ctx context.Context, id string) (*Request, store.Record, error) {
	if !store.IsKind(id, requestKind) {
		return nil, store.Record{}, notFound("request", id)
	}
	record, err := s.store.Load(ctx, id, callPart)
	if errors.Is(err, store.ErrNotFound) {
		err = notFound("request", id)
	}
	if err != nil {
		return nil, record, err
	}
	r := &Request{}
	if err := errors.Join(record.Decode(r), record.DecodePart(callPart, &r.Call)); err != nil {
		return nil, record, err
	}
	return r, record, s.loadLaterParts(ctx, r)
}

// loadLaterParts reads the parts that the head names. They never change, so a
// second read cannot disagree with the first.
func (s *Service) loadLaterParts(ctx context.Context, r *Request) error {
	var names []string
	if r.Revision > 1 {
		names = append(names, argsPart(r.Revision))
	}
	if r.Ledger.Output != "" {
		names = append(names, r.Ledger.Output)
	}
	if len(names) == 0 {
		return nil
	}
	record, err := s.store.Load(ctx, r.ID, names...)
	if err == nil && r.Revision > 1 {
		r.Edited, err = record.Part(argsPart(r.Revision))
	}
	if err == nil && r.Ledger.Output != "" {
		r.Output, err = record.Part(r.Ledger.Output)
	}
	return err
}

// apply runs a command on a request until its transition commits. A refusal
// comes with the request as it stands, and is committed too if it was audited.
func (s *Service) apply(ctx context.Context, id string, command func(*transition) error) (*Request, error) {
	for attempt := 0; ; attempt++ {
		r, record, err := s.load(ctx, id)
		if err != nil {
			return nil, err
		}
		t := begin(r, record.Version, record.Now, s.settings().Policy, newRoster(ctx, s.directory))
		t.tick()
		refusal := command(t)
		if err := t.roster.failure(); err != nil {
			return nil, err
		}
		if CodeOf(refusal) == NotFound {
			return nil, refusal
		}
		switch err := s.commit(ctx, t); {
		case err == nil:
			return r, refusal
		case !errors.Is(err, store.ErrConflict):
			return nil, err
		case attempt > 0:
			time.Sleep(rand.N(time.Millisecond << min(attempt, 5))) // let a crowd disperse
		}
	}
}

func (s *Service) commit(ctx context.Context, t *transition) error {
	settings := s.settings()
	if settings.HasWebhook != nil && t.r.Undoes == nil && settings.HasWebhook(t.r.Agent) {
		t.oweCallback()
	}
	commit, changed, err := t.finish()
	if err != nil || !changed {
		return err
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

// runTimer applies a request's deadlines and reminders.
func (s *Service) runTimer(ctx context.Context, id string) (time.Time, error) {
	r, err := s.apply(ctx, id, func(*transition) error { return nil })
	if err != nil {
		return time.Time{}, unlessGone(err)
	}
	return r.nextTimer(), nil
}

// unlessGone ends a job whose record no longer exists, rather than retry it for ever.
func unlessGone(err error) error {
	if CodeOf(err) == NotFound {
		return nil
	}
	return err
}
