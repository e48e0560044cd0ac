// Package gate takes one tools/call from the ask to the answer.
//
// MCP gives a call no id that survives a retry, so a call finds its request by
// what it is, until the request's answer has been delivered. A caller waits for
// a bounded time, and the tool runs only for a caller that is still there.
package gate

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"log/slog"
	"sync"
	"time"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/approvals/execution"
	"github.com/gatepost-bot/gatepost/internal/tools/rpc"
)

const (
	// attemptTime is when one exchange with the service counts as lost.
	attemptTime = 10 * time.Second
	// briefly is how long a caller is kept waiting for a service that does not answer.
	briefly = 2 * time.Second
	// settleWithin is how long the service is retried once a caller has its answer.
	settleWithin = time.Minute
	pollEvery    = 250 * time.Millisecond
)

// Tool sends a call to its server, once. Its error is an *upstream.Failure.
type Tool func(ctx context.Context, args, meta json.RawMessage, idempotencyKey string) (rpc.Message, error)

// Gate stands before the tools of one session.
type Gate struct {
	Service Service
	Log     *slog.Logger
	// Ending ends with the session. Callers that still wait are then told to call again.
	Ending context.Context

	// delivered holds the requests whose acknowledgement has not reached the service yet.
	delivered sync.Map
	settling  sync.WaitGroup
}

// passage is one call's way through the gate.
type passage struct {
	*Gate
	call Call
	// caller ends when nobody is left to take the answer, and patience when it is time to give one.
	caller, patience context.Context
	claimant         string
	ticket           ticket
	// claimedAt is no later than the start of the lease.
	claimedAt time.Time
	// owed is set while a write's result waits to be sent to the caller.
	owed bool
}

// Pass returns the response to a call, as yet without an id. It waits for a
// decision until the deadline, and runs tool only under a claim. ctx must end
// when the caller has gone. If confirm is not nil, it must be told whether the
// response was sent: until then, the same call does not run again.
func (g *Gate) Pass(ctx context.Context, call Call, deadline time.Time, tool Tool) (response rpc.Message, confirm func(sent bool)) {
	patience, giveUp := context.WithDeadline(ctx, deadline)
	defer giveUp()
	defer context.AfterFunc(g.Ending, giveUp)()
	p := &passage{Gate: g, call: call, caller: ctx, patience: patience, claimant: rand.Text()}
	if response = p.answer(tool); p.owed {
		return response, p.confirm
	}
	p.forget()
	return response, nil
}

func (p *passage) answer(tool Tool) rpc.Message {
	err := p.ask()
	if err == nil {
		err = p.await()
	}
	switch {
	case err != nil:
		if transient(err) && p.caller.Err() == nil {
			p.Log.Warn("cannot reach the approvals service, so a call did not run", "error", err)
		}
		p.leave()
		return tellError(err)
	case p.ticket.Claim != nil:
		return p.run(tool)
	case p.ticket.Status.Final():
		p.deliver(p.ticket.ran())
	default:
		p.leave()
	}
	return p.tell()
}

// Settled waits for the reports that are still being retried.
func (g *Gate) Settled() { g.settling.Wait() }

// await follows the request until it is claimed, there is nothing to wait for, or patience ends.
func (p *passage) await() (err error) {
	for first := true; err == nil && p.ticket.Claim == nil; first = false {
		switch status := p.ticket.Status; {
		case status == approvals.Approved && p.present() && (first || p.patience.Err() == nil):
			err = p.claim()
		case (status == approvals.Pending || status == approvals.Running) && p.patience.Err() == nil:
			err = p.look()
		default:
			return nil
		}
	}
	return err
}

func (p *passage) present() bool { return p.caller.Err() == nil && p.Ending.Err() == nil }

func (p *passage) claim() error {
	p.comeBack()
	err := retry(p.patience, func(ctx context.Context) (err error) {
		if p.claimedAt = time.Now(); p.present() {
			p.ticket.Claim, err = p.Service.claim(ctx, p.ticket.ID, p.claimant)
		}
		return err
	})
	if err == nil || transient(err) || approvals.CodeOf(err) == approvals.Frozen {
		return err
	}
	// An identical call got there first, or the approval no longer holds.
	p.claimant = rand.Text()
	if failure := retry(p.patience, func(ctx context.Context) error { return p.refresh(ctx, 0) }); failure != nil {
		return failure
	}
	if p.ticket.Status == approvals.Approved {
		return err
	}
	return nil
}

// look waits for news of the request, through any outage that ends before patience does.
func (p *passage) look() (outage error) {
	// A running request keeps the mark, which tells other gateways that its first caller has gone.
	if p.ticket.Status == approvals.Pending {
		p.comeBack()
	}
	for before := p.ticket.Status; ; {
		soonest := time.After(pollEvery)
		ctx, cancel := context.WithTimeout(p.patience, 2*attemptTime)
		err := p.refresh(ctx, attemptTime)
		cancel()
		switch {
		case p.patience.Err() != nil:
			return outage
		case p.ticket.Status != before, err != nil && !transient(err):
			return err
		}
		// Only a pending request is waited for at the service, and not by a replica that is shutting down.
		select {
		case <-soonest:
		case <-p.patience.Done():
		}
		if outage = err; outage == nil {
			return nil
		}
	}
}

func (p *passage) refresh(ctx context.Context, wait time.Duration) error {
	t, err := p.Service.wait(ctx, p.ticket.ID, wait)
	if err == nil {
		p.ticket = t
	}
	return err
}

// retry repeats an exchange until the service answers or trying ends. An attempt
// is never cut short, as then nobody would know whether it took effect.
func retry(trying context.Context, exchange func(context.Context) error) error {
	return execution.Retry(trying, transient, func() error {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(trying), attemptTime)
		defer cancel()
		return exchange(ctx)
	})
}

func transient(err error) bool {
	code := approvals.CodeOf(err)
	return code == "" || code == approvals.Unavailable
}
