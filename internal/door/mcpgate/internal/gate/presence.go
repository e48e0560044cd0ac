package gate

import (
	"context"
	"sync/atomic"
	"time"
)

// comeBack takes down the word that the agent has stopped waiting.
func (p *passage) comeBack() {
	if p.ticket.StoppedWaiting {
		p.setWaiting(true)
	}
}

// leave says that the request's answer is still owed, and that nobody waits for it.
func (p *passage) leave() {
	if p.ticket.ID != "" {
		p.setWaiting(false)
	}
}

// setWaiting is tried once, because the mark decides nothing that a person must approve.
func (p *passage) setWaiting(waiting bool) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(p.caller), briefly)
	defer cancel()
	if t, err := p.Service.setWaiting(ctx, p.ticket.ID, waiting); err == nil {
		p.ticket.StoppedWaiting, p.ticket.Permalink, p.ticket.DeliveryError = t.StoppedWaiting, t.Permalink, t.DeliveryError
	}
}

// deliver does report, if there is one, and has the same call make a new request
// from now on, provided that the caller is there to take this one's answer.
//
// Both come before the answer, or a caller that repeats its call at once would
// be given the old result. A service that is down delays the answer only briefly.
func (p *passage) deliver(report func(ctx context.Context, andAck bool) error) {
	id := p.ticket.ID
	if report != nil && p.report(report) {
		return
	}
	if p.caller.Err() != nil {
		p.leave()
		return
	}
	p.delivered.Store(id, true)
	p.settle(func(ctx context.Context) error {
		err := p.Service.ack(ctx, id)
		if err == nil {
			p.delivered.Delete(id)
		}
		return err
	})
}

// report settles a result, and says whether that acknowledged it too. Only for a
// harmless call does one exchange do both: a caller that left meanwhile would have it run again.
func (p *passage) report(send func(ctx context.Context, andAck bool) error) bool {
	var acked atomic.Bool
	andAck := p.ticket.harmless() && p.caller.Err() == nil
	p.settle(func(ctx context.Context) error {
		err := send(ctx, andAck)
		acked.Store(andAck && err == nil)
		return err
	})
	return acked.Load()
}

// settle waits briefly for an exchange, and then lets it go on in the background.
func (p *passage) settle(exchange func(context.Context) error) {
	done, id := make(chan struct{}), p.ticket.ID
	p.settling.Go(func() {
		defer close(done)
		trying, stop := context.WithTimeout(context.Background(), settleWithin)
		defer stop()
		if err := retry(trying, exchange); err != nil {
			p.Log.Warn("cannot record how a call ended", "request", id, "error", err)
		}
	})
	select {
	case <-done:
	case <-time.After(briefly):
	}
}
