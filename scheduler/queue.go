package scheduler

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/gatepost-bot/gatepost/internal/record/jobs"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

const maxBackOff = time.Minute

// queue runs one kind of job.
type queue struct {
	store   *store.Store
	log     *slog.Logger
	handler jobs.Handler

	busy   chan struct{}                  // holds a token for each running job
	wakes  [store.Partitions]atomic.Int32 // those that wait out the handler's Delay
	marked [store.Partitions]atomic.Bool
	ready  chan store.Partition // the marked partitions, in turn
}

func newQueue(s *store.Store, log *slog.Logger, handler jobs.Handler) *queue {
	return &queue{
		store: s, log: log, handler: handler,
		busy: make(chan struct{}, handler.Workers), ready: make(chan store.Partition, store.Partitions),
	}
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
	} else if q.wakes[p].Add(1) == 1 {
		q.markAfterDelay(p, 1)
	}
}

// markAfterDelay answers some wake-ups with one timer, and those that came meanwhile with the next.
func (q *queue) markAfterDelay(p store.Partition, answered int32) {
	time.AfterFunc(q.handler.Delay+time.Millisecond, func() {
		q.mark(p)
		if left := q.wakes[p].Add(-answered); left > 0 {
			q.markAfterDelay(p, left)
		}
	})
}

// markAt marks a partition on time, unless a later sweep will.
func (q *queue) markAt(p store.Partition, due time.Time) {
	if wait := due.Sub(q.store.Now()); wait <= 0 {
		q.mark(p)
	} else if wait < sweepEvery {
		time.AfterFunc(wait+time.Millisecond, func() { q.mark(p) })
	}
}

// run leases jobs until ctx ends, and runs them under the context working.
func (q *queue) run(ctx, working context.Context) {
	crew := newCrew()
	defer crew.dismiss()
	for ctx.Err() == nil {
		// Lease nothing until a worker is free, so that another replica can take it.
		select {
		case q.busy <- struct{}{}:
			<-q.busy
		case <-ctx.Done():
			return
		}
		select {
		case p := <-q.ready:
			asked := time.Now()
			for _, lease := range q.lease(working, p) {
				q.busy <- struct{}{}
				crew.run(func() {
					defer func() { <-q.busy }()
					q.work(working, p, newHold(q.store, lease, asked))
				})
			}
		case <-ctx.Done():
		}
	}
}

func (q *queue) lease(ctx context.Context, p store.Partition) []store.Lease {
	q.marked[p].Store(false)
	if q.handler.Paused != nil && q.handler.Paused() {
		return nil // each sweep marks the partition again
	}
	free := cap(q.busy) - len(q.busy)
	leases, err := q.store.LeaseJobs(ctx, p, q.handler.Kind, free, leaseFor)
	if err != nil {
		q.log.Warn("cannot lease jobs", "error", err)
	}
	if len(leases) == free {
		q.mark(p)
	}
	return leases
}

func (q *queue) work(ctx context.Context, p store.Partition, h *hold) {
	if q.handler.Started != nil {
		q.handler.Started(h.Lag)
	}
	held, release := h.keep(ctx)
	again, err := q.call(held, h.Subject)
	release()
	if errors.Is(err, store.ErrDamaged) && !errors.Is(err, store.ErrUnavailable) {
		// A missing key may yet be added, but damage stays.
		q.log.Error("job dropped", "subject", h.Subject, "error", err)
		err = nil
	}
	if err != nil {
		if retry := q.store.Now().Add(backOff(h.Failures)); retry.After(again) {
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

// backOff doubles from about a second, with jitter so that jobs which failed together spread out.
func backOff(failures int) time.Duration {
	wait := min(time.Second<<min(failures, 10), maxBackOff)
	return wait/2 + rand.N(wait/2)
}
