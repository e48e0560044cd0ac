package scheduler

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/gatepost-bot/gatepost/internal/base/pause"
	"github.com/gatepost-bot/gatepost/internal/record/jobs"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

const (
	// leaseFor is how long a dead replica's job waits for another.
	leaseFor   = 10 * time.Second
	renewEvery = leaseFor / 4
	// finishWithin is how long a job that may have lost its lease waits for Redis, to be repeated.
	finishWithin = time.Minute
)

// hold is a lease while its job runs.
type hold struct {
	store.Lease
	store *store.Store
	// asked is when the latest grant or renewal was asked for, which is before Redis began to count. It is zero after a loss.
	asked atomic.Pointer[time.Time]
}

func newHold(s *store.Store, lease store.Lease, asked time.Time) *hold {
	h := &hold{Lease: lease, store: s}
	h.asked.Store(&asked)
	return h
}

func (h *hold) certain() bool { return time.Since(*h.asked.Load()) < leaseFor }

// keep renews the lease until release is called. The context ends once another replica has the job.
func (h *hold) keep(ctx context.Context) (held context.Context, release func()) {
	ctx, end := context.WithCancel(ctx)
	renewal := time.AfterFunc(renewEvery, func() { h.renew(ctx, end) })
	return jobs.WithLease(ctx, h.certain), func() {
		renewal.Stop()
		end()
	}
}

func (h *hold) renew(ctx context.Context, lost func()) {
	ticker := time.NewTicker(renewEvery)
	defer ticker.Stop()
	for ctx.Err() == nil {
		asked := time.Now()
		if held, err := h.store.RenewJob(ctx, h.Lease, leaseFor); held {
			h.asked.Store(&asked)
		} else if err == nil {
			h.asked.Store(new(time.Time))
			lost()
		}
		select {
		case <-ctx.Done():
		case <-ticker.C:
		}
	}
}

// finish ends the lease. One that is left to run out repeats its job, unless another
// replica has taken and finished that. Then only this can repeat it, so it insists.
func (h *hold) finish(ctx context.Context, again time.Time, failed bool) (due time.Time, err error) {
	overtaken, began := !h.certain(), time.Now()
	for {
		attempt, cancel := context.WithTimeout(context.WithoutCancel(ctx), renewEvery)
		due, err = h.store.FinishJob(attempt, h.Lease, again, failed)
		cancel()
		if err == nil || !overtaken || time.Since(began) > finishWithin || !pause.For(ctx, time.Second) {
			return due, err
		}
	}
}
