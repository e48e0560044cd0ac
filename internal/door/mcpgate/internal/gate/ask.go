package gate

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/base/pause"
)

// writers maps each allowed write that a call in this process has taken to that
// call's caller. All sessions share it, since they share their requests.
var writers = struct {
	sync.Mutex
	callers map[string]context.Context
}{callers: map[string]context.Context{}}

// owner says whose request an ask has found.
type owner int

const (
	thisCall  owner = iota // or an earlier attempt at it
	otherCall              // an identical write that is still under way
	nobody                 // its answer was delivered, or is not worth keeping
	unclear                // its gateway may have been killed
)

// ask finds the request that is this call's. Identical calls share one approval,
// but each that needs none has a run of its own.
func (c *gatedCall) ask() error {
	var except []string
	var first snapshot
	var since time.Time
	for delay := pollEvery / 32; c.caller.Err() == nil; {
		trying, stop := context.WithTimeout(c.waitCtx, shortWait)
		err := retry(trying, func(ctx context.Context) (err error) {
			c.claimedAt = time.Now()
			c.request, err = c.Service.ask(ctx, c.call, c.claimant, except)
			return err
		})
		if stop(); err != nil {
			return err
		}
		found := c.request
		if found.ID != first.ID || found.Status != first.Status {
			first, since = found, time.Now()
		}
		whose := c.take(!orZero(found.LeaseExpiresAt).Equal(orZero(first.LeaseExpiresAt)), time.Since(since))
		if whose == thisCall {
			return nil
		}
		c.request = snapshot{}
		switch {
		case whose == nobody:
			if err := retry(c.waitCtx, func(ctx context.Context) error { return c.Service.ack(ctx, found.ID) }); err != nil {
				return err
			}
		case whose == otherCall && !slices.Contains(except, found.ID):
			except = append(append(except, found.ID), writesUnderWay()...)
		case found.Status == request.Running && c.waitCtx.Err() != nil:
			c.request.Status = request.Running
			return nil //nolint:nilerr // the wait is over, which is no failure
		default:
			pause.For(c.caller, delay)
			delay = min(2*delay, pollEvery)
		}
	}
	return c.caller.Err()
}

// take says whose request the ask has found, and enters it in writers if it is this call's.
// watched is how long the request has had its present status, and renewed says
// whether its lease was renewed in that time, which shows that its gateway lives.
func (c *gatedCall) take(renewed bool, watched time.Duration) owner {
	t := c.request
	if _, delivered := c.delivered.Load(t.ID); delivered {
		return nobody
	}
	if t.harmless() {
		if t.Claim == nil && (t.started() || t.Status == request.Unknown) {
			return nobody
		}
		return thisCall
	}
	writers.Lock()
	defer writers.Unlock()
	caller := writers.callers[t.ID]
	switch {
	case t.Claim != nil, !t.started(): // this call has the claim, or nobody has
	case caller != nil && caller.Err() == nil:
		return otherCall
	case t.StoppedWaiting, t.Status == request.Running && !t.byPolicy(): // its caller has gone, or the calls share an approval
	case caller == nil && renewed:
		return otherCall // its gateway lives, and would have said if its caller had gone
	case t.Status == request.Running, watched < shortWait:
		return unclear // a gateway that lives soon renews the lease, or acknowledges the result
	}
	if t.byPolicy() {
		writers.callers[t.ID] = c.caller
	}
	return thisCall
}

// forget undoes take.
func (c *gatedCall) forget() {
	writers.Lock()
	defer writers.Unlock()
	if writers.callers[c.request.ID] == c.caller {
		delete(writers.callers, c.request.ID)
	}
}

func writesUnderWay() (ids []string) {
	writers.Lock()
	defer writers.Unlock()
	for id, caller := range writers.callers {
		if caller.Err() == nil {
			ids = append(ids, id)
		}
	}
	return ids
}
