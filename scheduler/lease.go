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

func newHeldLease(s *store.Store, lease store.Lease, asked time.Time) *heldLease {
	h := &heldLease{Lease: lease, store: s}
	h.asked.Store(&asked)
	return h
}

func (h *heldLease) stillHeld() bool { return time.Since(*h.asked.Load()) < leaseFor }

// keepRenewing renews the lease until release is called. The context ends once another replica has the job.
func (h *heldLease) keepRenewing(ctx context.Context) (held context.Context, release func()) {
	ctx, end := context.WithCancel(ctx)
	renewal := time.AfterFunc(renewEvery, func() { h.renew(ctx, end) })
	return jobs.WithLease(ctx, h.stillHeld), func() {
		renewal.Stop()
		end()
	}
}

func (h *heldLease) renew(ctx context.Context, lost func()) {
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
