package gatepost

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"
)

// How long these steps may outlast the caller's context.
const (
	withdrawTime = 3 * time.Second
	reportTime   = time.Minute
)

// execution is one Do's way through the gate.
type execution struct {
	client   *Client
	call     Call
	claimant string
	// request is the latest that was seen, and told is what OnChange last heard of it.
	request *Request
	told    news
}

type news struct {
	status                   Status
	revision                 int
	permalink, deliveryError string
}

// failure is the output of an execution that failed.
type failure struct {
	Error string `json:"error"`
}

func (e *execution) see(r *Request) {
	e.request = r
	if latest := (news{r.Status, r.Revision, r.Permalink, r.DeliveryError}); latest != e.told && e.call.OnChange != nil {
		e.told = latest
		own := *r
		e.call.OnChange(&own)
	}
}

// obtain asks, waits and claims. With neither claim nor error, e.request says why not.
func (e *execution) obtain(ctx context.Context, args json.RawMessage) (claim *Claim, err error) {
	e.claimant = rand.Text()
	e.request, claim, err = e.client.ask(ctx, e.call, args, e.claimant)
	for r := e.request; err == nil && claim == nil; {
		switch e.see(r); r.Status {
		case Pending:
			r, err = e.client.wait(ctx, r.ID, e.see)
		case Approved:
			claim, err = e.client.Claim(ctx, r.ID, e.claimant)
			if refusal := apiError(err); refusal.StatusCode == http.StatusConflict && ctx.Err() == nil {
				e.claimant = rand.Text() // the old one may have held a lease that it never heard of
				r, err = e.client.Get(ctx, r.ID)
			}
		default:
			return nil, nil
		}
	}
	if err != nil && e.request != nil && e.call.Key == "" {
		e.withdraw(ctx)
	}
	return claim, err
}

// withdraw spares people a decision that nobody could ever use.
func (e *execution) withdraw(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), withdrawTime)
	defer cancel()
	_, _ = e.client.Cancel(ctx, e.request.ID) // failing that, it expires
}

// run calls the tool under a live lease, and reports how it ended.
func (e *execution) run(ctx context.Context, claim *Claim, tool func(context.Context) (any, error)) error {
	leased, release := e.hold(ctx, claim)
	defer release()

	// Not recovering lets a panic go on with its own stack.
	returned := false
	defer func() {
		if !returned {
			e.report(ctx, false, failure{Error: "The function panicked."})
		}
	}()
	output, err := e.attempt(leased, claim, tool)
	returned = true

	switch {
	case err == nil:
		e.report(ctx, true, output)
	case errors.Is(err, ErrUnknown):
		e.abandon(ctx)
	default:
		e.report(ctx, false, failure{Error: err.Error()})
	}
	return err
}

func (e *execution) attempt(leased *lease, claim *Claim, tool func(context.Context) (any, error)) (any, error) {
	e.see(e.request)
	if err := leased.check(); err != nil {
		return nil, fmt.Errorf("gatepost: %s did not run: %w", e.call.Tool, err)
	}
	output, err := tool(context.WithValue(leased.ctx, idempotencyKey{}, claim.IdempotencyKey))
	if err != nil && leased.lost() && !errors.Is(err, ErrUnknown) {
		// We interrupted it, so its error does not say that nothing happened.
		err = fmt.Errorf("gatepost: %s: %w (%w: %w)", e.call.Tool, ErrUnknown, errLeaseLost, err)
	}
	return output, err
}

func (e *execution) report(ctx context.Context, ok bool, output any) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), reportTime)
	defer cancel()
	if _, err := e.client.report(ctx, e.request.ID, e.claimant, ok, output, true); err != nil {
		slog.WarnContext(ctx, "gatepost did not take a call's result, so a person settles it", "request", e.request.ID, "ok", ok, "error", err)
		e.abandon(ctx)
	}
}

// abandon has a person asked now, and not only when the lease ends.
func (e *execution) abandon(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), withdrawTime)
	defer cancel()
	_, _ = e.client.Abandon(ctx, e.request.ID, e.claimant) // failing that, the lease ends
}
