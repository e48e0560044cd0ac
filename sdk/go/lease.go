package gatepost

import (
	"context"
	"errors"
	"sync/atomic"
	"time"
)

var errLeaseLost = errors.New("the lease on the call was lost")

// lease is a claim that is being kept alive.
type lease struct {
	// ctx ends with the caller's, or when the lease is lost.
	ctx    context.Context
	latest atomic.Pointer[Claim]
}

// hold renews a claim until release is called. It goes on after ctx ends,
// because the function may still be running.
func (e *execution) hold(ctx context.Context, claim *Claim) (l *lease, release func()) {
	leased, end := context.WithCancelCause(ctx)
	l = &lease{ctx: leased}
	l.latest.Store(claim)

	renewing, stop := context.WithCancel(context.WithoutCancel(ctx))
	stopped := make(chan struct{})
	id, claimant := e.request.ID, e.claimant
	// Most calls end before their first renewal, and then need no goroutine.
	first := time.AfterFunc(claim.untilRenewal(), func() {
		defer close(stopped)
		for {
			if l.renew(renewing, e.client, id, claimant) != nil {
				end(errLeaseLost)
				return
			}
		}
	})
	return l, func() {
		end(nil)
		if stop(); !first.Stop() {
			<-stopped
		}
	}
}

// untilRenewal lets a third of the lease pass, which leaves time for two slow attempts.
func (c *Claim) untilRenewal() time.Duration { return time.Until(c.Deadline) - 2*c.lease/3 }

func (l *lease) renew(ctx context.Context, c *Client, id, claimant string) error {
	claim := l.latest.Load()
	ctx, cancel := context.WithDeadline(ctx, claim.Deadline)
	defer cancel()
	third := claim.lease / 3
	if err := sleep(ctx, claim.untilRenewal()); err != nil {
		return err
	}
	for {
		renewed, err := c.claim(ctx, id, claimant, min(third, attemptTime))
		if err == nil {
			l.latest.Store(renewed)
			return nil
		}
		// Only the service's word or the clock ends a lease; a proxy's error does not.
		if apiError(err).RequestStatus != "" || sleep(ctx, third/4) != nil {
			return err
		}
	}
}

func (l *lease) lost() bool { return errors.Is(context.Cause(l.ctx), errLeaseLost) }

// check says why the function must not start. It reads the clock itself, since
// a claim can arrive after its lease has ended.
func (l *lease) check() error {
	if l.lost() || !time.Now().Before(l.latest.Load().Deadline) {
		return errLeaseLost
	}
	return l.ctx.Err()
}
