package gate

import (
	"context"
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

// deliver prepares for the last answer to a request, after which the same call
// makes a new one. A write that ran is acknowledged only once its answer is sent.
func (p *passage) deliver(ran bool) {
	switch {
	case p.caller.Err() != nil:
		p.leave()
	case ran && !p.ticket.harmless():
		p.comeBack()
		p.owed = true
	default:
		p.ack()
	}
}

func (p *passage) confirm(sent bool) {
	defer p.forget()
	if sent {
		p.ack()
	} else {
		p.leave()
	}
}

func (p *passage) ack() {
	id := p.ticket.ID
	p.delivered.Store(id, true)
	p.settle(func(ctx context.Context) error {
		err := p.Service.ack(ctx, id)
		if err == nil {
			p.delivered.Delete(id)
		}
		return err
	})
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
