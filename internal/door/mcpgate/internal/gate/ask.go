package gate

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/gatepost-bot/gatepost/approvals"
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
func (p *passage) ask() error {
	var except []string
	var first ticket
	var since time.Time
	for delay := pollEvery / 32; p.caller.Err() == nil; {
		trying, stop := context.WithTimeout(p.patience, briefly)
		err := retry(trying, func(ctx context.Context) (err error) {
			p.claimedAt = time.Now()
			p.ticket, err = p.Service.ask(ctx, p.call, p.claimant, except)
			return err
		})
		if stop(); err != nil {
			return err
		}
		found := p.ticket
		if found.ID != first.ID || found.Status != first.Status {
			first, since = found, time.Now()
		}
		whose := p.take(!found.LeaseExpiresAt.Equal(first.LeaseExpiresAt), time.Since(since))
		if whose == thisCall {
			return nil
		}
		p.ticket = ticket{}
		switch {
		case whose == nobody:
			if err := retry(p.patience, func(ctx context.Context) error { return p.Service.ack(ctx, found.ID) }); err != nil {
				return err
			}
		case whose == otherCall && !slices.Contains(except, found.ID):
			except = append(append(except, found.ID), writesUnderWay()...)
		case found.Status == approvals.Running && p.patience.Err() != nil:
			p.ticket.Status = approvals.Running
			return nil //nolint:nilerr // the wait is over, which is no failure
		default:
			pause.For(p.caller, delay)
			delay = min(2*delay, pollEvery)
		}
	}
	return p.caller.Err()
}

// take says whose the ticket's request is, and notes it if it is this call's.
// It has been watched in its present status for a while, and its lease renewed or not.
func (p *passage) take(renewed bool, watched time.Duration) owner {
	t := p.ticket
	if _, delivered := p.delivered.Load(t.ID); delivered {
		return nobody
	}
	if t.harmless() {
		if t.Claim == nil && (t.ran() || t.Status == approvals.Unknown) {
			return nobody
		}
		return thisCall
	}
	writers.Lock()
	defer writers.Unlock()
	caller := writers.callers[t.ID]
	switch {
	case t.Claim != nil, !t.ran():
	case caller != nil && caller.Err() == nil:
		return otherCall
	case t.StoppedWaiting, t.Status == approvals.Running && !t.byPolicy():
	case caller == nil && renewed:
		return otherCall // its gateway lives, and would have said if its caller had gone
	case t.Status == approvals.Running, watched < briefly:
		return unclear // a gateway that lives soon renews the lease, or acknowledges the result
	}
	if t.byPolicy() {
		writers.callers[t.ID] = p.caller
	}
	return thisCall
}

// forget undoes take.
func (p *passage) forget() {
	writers.Lock()
	defer writers.Unlock()
	if writers.callers[p.ticket.ID] == p.caller {
		delete(writers.callers, p.ticket.ID)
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
