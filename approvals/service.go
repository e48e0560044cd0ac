// Package approvals is the service that keeps requests and applies their state
// machine, package request. It knows neither Slack nor HTTP. It is a part of
// Gatepost, and not an API.
//
// For each command the [Service] loads the request, fetches what the transition
// needs, and applies it. It then commits the new state, the audit rows and the jobs
// that follow, all together, provided that the request has not changed meanwhile and
// no deadline has passed. Otherwise it starts again. So of any number of racing clicks
// or claims, on any replicas, exactly one wins.
//
// The service calls a tool only for an undo, a precondition or a preview, through [Servers].
package approvals

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/jobs"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// Settings are the parts of the config that the service consults.
type Settings struct {
	// ConfigID names the config that these come from. Unless it is "", a transition commits only while that is in force.
	ConfigID string
	// Outdated means that another config is in force, which this process cannot take up.
	Outdated bool
	// Refresh takes up the config in force. It is needed with a ConfigID.
	Refresh func(context.Context) error

	Policy *policy.Policy
	// Admins may freeze, unfreeze and revoke any grant.
	Admins          []policy.Member
	PendingPerAgent int
	// HasWebhook reports whether an agent is told of its decisions. Nil means that none is.
	HasWebhook func(agent string) bool
	// HasServer reports whether Gatepost may call a server for an agent. Nil means that it may.
	HasServer func(agent, server string) bool
	// Observe, if set, is shown each audit row of a request once this service has
	// committed it, with the request as that commit left it. It must not block.
	Observe func(context.Context, *request.Request, audit.Row)
	// Trace, if set, names the trace under which a request is asked.
	Trace func(context.Context) string
}

// Service applies the state machine to stored requests. It is safe for
// concurrent use, and any number of them may share one store.
type Service struct {
	store     *store.Store
	directory Directory
	settings  func() Settings
	servers   Servers
	log       *slog.Logger
	locks     requestLocks
	away      absenceCache
	// keyLookUps limits how often personal keys are checked with Slack.
	keyLookUps *rate.Limiter
	// pendingCounts has each agent's last pendingCount.
	pendingCounts sync.Map
}

// NewService returns a service that calls settings whenever it needs today's.
func NewService(s *store.Store, directory Directory, settings func() Settings) *Service {
	service := &Service{store: s, directory: directory, settings: settings, servers: noServers{}, log: slog.Default()}
	service.keyLookUps = rate.NewLimiter(rate.Every(keyLookUpEvery), keyLookUpBurst)
	if settings != nil { // one that only reads is made for each report, and needs no absences
		s.Listen(service.away.forget)
	}
	return service
}

// Jobs are the handlers for the service's own kinds of job.
func (s *Service) Jobs() []jobs.Handler {
	return []jobs.Handler{
		{Kind: jobs.Timer, Workers: 16, Do: s.runTimer},
		{Kind: jobs.Batch, Workers: 4, Do: s.runBatch},
		{Kind: jobs.Grant, Workers: 4, Do: s.runGrant},
		{Kind: jobs.Regate, Workers: 1, Do: s.runRegate},
		{Kind: jobs.Undo, Workers: 16, Do: s.runUndo},
		{Kind: jobs.Preview, Workers: 8, Do: s.runPreview},
	}
}

// runTimer applies a request's deadlines and reminders.
func (s *Service) runTimer(ctx context.Context, id string) (time.Time, error) {
	r, err := s.catchUp(ctx, id)
	if err != nil {
		return time.Time{}, unlessGone(err)
	}
	return r.NextTimer(), nil
}

// loadHead reads a record that is not a whole request, such as a batch or a grant.
func (s *Service) loadHead(ctx context.Context, id string, head any) (store.Record, error) {
	record, err := s.store.Load(ctx, id)
	if err == nil {
		err = record.Decode(head)
	}
	return record, err
}

func notFound(what, id string) *request.Error {
	return request.Refuse(request.NotFound, "There is no %s %.40q. Check the id, and that it is yours.", what, id)
}

// unlessGone ends a job whose record no longer exists, rather than retry it for ever.
func unlessGone(err error) error {
	if request.CodeOf(err) == request.NotFound {
		return nil
	}
	return err
}

// skippable reports whether an error concerns one record alone.
func skippable(err error) bool {
	return request.CodeOf(err) == request.NotFound || errors.Is(err, store.ErrUnreadable)
}
