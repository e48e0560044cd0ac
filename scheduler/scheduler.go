// Package scheduler runs the jobs that are due.
//
// Jobs live in Redis, so they outlast any process. Replicas are equal: each
// sweeps once a second, starts urgent jobs on a wake-up, and leases a job
// before it runs it. A job whose replica dies runs again elsewhere when its
// lease ends, so handlers must be safe to repeat. Each kind of job has its own
// workers, so a slow kind delays no other.
package scheduler

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/gatepost-bot/gatepost/internal/record/jobs"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

const (
	sweepEvery = time.Second
	// drainFor is how long running jobs get to finish at shutdown.
	drainFor = 15 * time.Second
)

// Scheduler hands due jobs to their handlers.
type Scheduler struct {
	store  *store.Store
	log    *slog.Logger
	queues map[string]*queue
}

// New returns a scheduler for the handlers' kinds of job.
func New(s *store.Store, log *slog.Logger, handlers ...jobs.Handler) *Scheduler {
	queues := map[string]*queue{}
	for _, handler := range handlers {
		queues[handler.Kind] = newQueue(s, log.With("job", handler.Kind), handler)
	}
	return &Scheduler{store: s, log: log, queues: queues}
}

// Run works until ctx ends, and then waits for the jobs that are running.
func (s *Scheduler) Run(ctx context.Context) {
	working, abort := context.WithCancel(context.WithoutCancel(ctx))
	defer abort()
	var queues sync.WaitGroup
	for _, q := range s.queues {
		queues.Go(func() { q.run(ctx, working) })
	}
	s.store.Listen(s.wake)
	s.sweep(ctx)

	// SkipIfStillRunning must be outermost: it never runs a job again that panicked inside it.
	cronLog := cron.PrintfLogger(slog.NewLogLogger(s.log.Handler(), slog.LevelError))
	clock := cron.New(cron.WithLocation(time.UTC), cron.WithChain(cron.SkipIfStillRunning(cronLog), cron.Recover(cronLog)))
	clock.Schedule(cron.Every(sweepEvery), cron.FuncJob(func() { s.sweep(ctx) }))
	clock.Start()

	<-ctx.Done()
	<-clock.Stop().Done()
	defer time.AfterFunc(drainFor, abort).Stop()
	queues.Wait()
}

func (s *Scheduler) wake(wake store.Wake) {
	for _, kind := range wake.Kinds {
		if p, err := store.PartitionOf(wake.Subject); err == nil && s.queues[kind] != nil {
			s.queues[kind].wake(p)
		}
	}
}

// sweep finds the jobs that no wake-up announced: those whose time has come,
// and those that a dead replica held.
func (s *Scheduler) sweep(ctx context.Context) {
	err := s.store.Ping(ctx)
	if err == nil {
		err = s.store.NextJobs(ctx, slices.Collect(maps.Keys(s.queues)), func(kind string, p store.Partition, due time.Time) {
			s.queues[kind].markAt(p, due)
		})
	}
	if err != nil && ctx.Err() == nil {
		s.log.Warn("cannot look for due jobs", "error", err)
	}
}
