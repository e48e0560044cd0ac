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
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/gatepost-bot/gatepost/internal/base/pause"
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
	finder *store.JobFinder
}

// New returns a scheduler for the handlers' kinds of job.
func New(s *store.Store, log *slog.Logger, handlers ...jobs.Handler) *Scheduler {
	queues := map[string]*queue{}
	for _, handler := range handlers {
		queues[handler.Kind] = &queue{
			store: s, log: log.With("job", handler.Kind), handler: handler,
			busy: make(chan struct{}, handler.Workers), ready: make(chan store.Partition, store.Partitions),
		}
	}
	return &Scheduler{store: s, log: log, queues: queues, finder: s.NewJobFinder(slices.Collect(maps.Keys(queues)))}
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
// and those that a dead replica held. While nothing happens, it costs Redis two commands.
func (s *Scheduler) sweep(ctx context.Context) {
	err := s.store.Ping(ctx)
	if err == nil {
		err = s.finder.Find(ctx, sweepEvery, func(kind string, p store.Partition, due time.Time) {
			s.queues[kind].markAt(p, due)
		})
	}
	if err != nil && ctx.Err() == nil {
		s.log.Warn("cannot look for due jobs", "error", err)
	}
}

// queue runs one kind of job.
type queue struct {
	store   *store.Store
	log     *slog.Logger
	handler jobs.Handler

	busy    chan struct{}                               // holds a token for each running job
	lastDue [store.Partitions]atomic.Pointer[time.Time] // when the last wake-up has waited out the handler's Delay, or nil once it has
	marked  [store.Partitions]atomic.Bool
	ready   chan store.Partition // the marked partitions, oldest first
}

// mark notes that a partition may have due jobs.
func (q *queue) mark(p store.Partition) {
	if !q.marked[p].Swap(true) {
		q.ready <- p
	}
}

// wake marks a partition once the job that a wake-up announced is due.
func (q *queue) wake(p store.Partition) {
	if q.handler.Delay == 0 {
		q.mark(p)
	} else if due := new(time.Now().Add(q.handler.Delay + time.Millisecond)); q.lastDue[p].Swap(due) == nil {
		q.markWhenDue(p, due)
	}
}

// markWhenDue keeps to one timer for each partition. If more wake-ups have come by its end, it is set again for the last of them.
func (q *queue) markWhenDue(p store.Partition, due *time.Time) {
	time.AfterFunc(time.Until(*due), func() {
		q.mark(p)
		if !q.lastDue[p].CompareAndSwap(due, nil) {
			q.markWhenDue(p, q.lastDue[p].Load())
		}
	})
}

// markAt marks a partition when a job is due. One that is due after the next sweep is left to that sweep.
func (q *queue) markAt(p store.Partition, due time.Time) {
	if wait := due.Sub(q.store.Now()); wait <= 0 {
		q.mark(p)
	} else if wait < sweepEvery {
		time.AfterFunc(wait+time.Millisecond, func() { q.mark(p) })
	}
}

// run leases jobs until ctx ends, and runs them under the context working.
func (q *queue) run(ctx, working context.Context) {
	var workers sync.WaitGroup
	defer workers.Wait()
	for ctx.Err() == nil {
		// Lease nothing until a worker is free, so that another replica can take it.
		select {
		case q.busy <- struct{}{}:
			<-q.busy
		case <-ctx.Done():
			return
		}
		select {
		case first := <-q.ready:
			// The marked partitions are asked side by side, or each would wait for the others' round trips.
			free, partitions := cap(q.busy)-len(q.busy), []store.Partition{first}
			for len(partitions) < free && len(q.ready) > 0 {
				partitions = append(partitions, <-q.ready)
			}
			var leasing sync.WaitGroup
			for _, p := range partitions {
				leasing.Go(func() { q.start(working, &workers, p, free/len(partitions)) })
			}
			leasing.Wait()
		case <-ctx.Done():
		}
	}
}

// start leases up to limit of a partition's jobs, and gives each a worker.
func (q *queue) start(ctx context.Context, workers *sync.WaitGroup, p store.Partition, limit int) {
	asked := time.Now()
	for _, lease := range q.lease(ctx, p, limit) {
		q.busy <- struct{}{}
		workers.Go(func() {
			defer func() { <-q.busy }()
			q.work(ctx, p, lease, asked)
		})
	}
}

func (q *queue) lease(ctx context.Context, p store.Partition, limit int) []store.Lease {
	q.marked[p].Store(false)
	if q.handler.Paused != nil && q.handler.Paused() {
		return nil // each sweep marks the partition again
	}
	leases, err := q.store.LeaseJobs(ctx, p, q.handler.Kind, limit, leaseFor)
	if err != nil {
		q.log.Warn("cannot lease jobs", "error", err)
	}
	if len(leases) == limit {
		q.mark(p)
	}
	return leases
}

func (q *queue) work(ctx context.Context, p store.Partition, lease store.Lease, asked time.Time) {
	h := &heldLease{Lease: lease, store: q.store}
	h.asked.Store(&asked)
	if q.handler.Started != nil {
		q.handler.Started(h.Lag)
	}
	held, release := context.WithCancel(ctx)
	renewing := time.AfterFunc(renewEvery, func() { h.keepRenewing(held, release) }) // most jobs end sooner
	again, err := q.call(jobs.WithLease(held, h.stillHeld), h.Subject)
	renewing.Stop()
	release()
	if errors.Is(err, store.ErrDamaged) && !errors.Is(err, store.ErrUnavailable) {
		// A retry would not mend damage, unlike a missing encryption key, which may yet be added.
		q.log.Error("job dropped", "subject", h.Subject, "error", err)
		err = nil
	}
	if err != nil {
		if retry := q.store.Now().Add(pause.BackOff(h.Failures, time.Second, time.Minute)); retry.After(again) {
			again = retry
		}
		q.log.Warn("job failed, and will be retried", "subject", h.Subject, "failures", h.Failures+1, "error", err)
	}

	due, err := h.finish(ctx, again, err != nil)
	if err != nil {
		q.log.Warn("cannot finish a job, so it may repeat", "subject", h.Subject, "error", err)
	} else if !due.IsZero() {
		q.markAt(p, due)
	}
}

func (q *queue) call(ctx context.Context, subject string) (again time.Time, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic of type %T\n%s", cause, debug.Stack()) // its value may hold an argument
		}
	}()
	return q.handler.Do(ctx, subject)
}

const (
	// leaseFor is how long a dead replica's job waits for another.
	leaseFor   = 10 * time.Second
	renewEvery = leaseFor / 4
	// finishWithin is how long finish goes on trying to reach Redis.
	finishWithin = time.Minute
)

// heldLease is a lease while its job runs.
type heldLease struct {
	store.Lease
	store *store.Store
	// asked is when the lease or its latest renewal was asked for. Redis began to count
	// later, so the lease lasts for at least leaseFor from then. It is zero after a loss.
	asked atomic.Pointer[time.Time]
}

func (h *heldLease) stillHeld() bool { return time.Since(*h.asked.Load()) < leaseFor }

// keepRenewing renews the lease until ctx ends. It calls lost once another replica has the job.
func (h *heldLease) keepRenewing(ctx context.Context, lost func()) {
	for asked := *h.asked.Load(); pause.For(ctx, renewEvery-time.Since(asked)); {
		asked = time.Now()
		if held, err := h.store.RenewJob(ctx, h.Lease, leaseFor); held {
			h.asked.Store(new(asked))
		} else if err == nil {
			h.asked.Store(new(time.Time))
			lost()
		}
	}
}

// finish ends the lease. If Redis does not answer, the lease normally runs out and the job
// is repeated. But if the lease may have been lost, another replica may have finished the job,
// and this one may have overwritten that work. Only FinishJob repeats it then, so that is retried.
func (h *heldLease) finish(ctx context.Context, again time.Time, failed bool) (due time.Time, err error) {
	mayBeLost, began := !h.stillHeld(), time.Now()
	for {
		attempt, cancel := context.WithTimeout(context.WithoutCancel(ctx), renewEvery)
		due, err = h.store.FinishJob(attempt, h.Lease, again, failed)
		cancel()
		if err == nil || !mayBeLost || time.Since(began) > finishWithin || !pause.For(ctx, time.Second) {
			return due, err
		}
	}
}
