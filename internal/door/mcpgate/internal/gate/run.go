package gate

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/execution"
	"github.com/gatepost-bot/gatepost/approvals/outcome"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/tools"
	"github.com/gatepost-bot/gatepost/internal/tools/rpc"
)

// run sends a claimed call to its tool, and records how that ended.
func (c *gatedCall) run(tool Tool) rpc.Message {
	id, claimant := c.request.ID, c.claimant
	response, err := c.execute(tool)
	failure, _ := errors.AsType[*tools.Failure](err)
	switch {
	case failure != nil && failure.Unsent:
		response = NotRun(failure.Text + " Calling it again makes a new request.")
	case err != nil && c.request.harmless():
		response = textResult(true, "The call failed. "+err.Error())
	case err != nil:
		c.markGone()
		c.record(func(ctx context.Context) error { return c.Service.abandon(ctx, id, claimant, err.Error()) })
		unknown := outcome.Of(outcome.Request{Status: string(request.Unknown), Note: err.Error()})
		return c.withEdit(textResult(true, unknown), c.request.Claim.Args)
	}
	ok := response.Error == nil && string(rpc.Members(response.Result).Get("isError")) != "true"
	output := outputOf(response)
	c.record(func(ctx context.Context) error { return c.Service.report(ctx, id, claimant, ok, output) })
	c.deliver(true)
	return c.withEdit(response, c.request.Claim.Args)
}

func (c *gatedCall) execute(tool Tool) (rpc.Message, error) {
	held := c.request.Claim
	lease := time.Duration(orZero(held.LeaseSeconds) * float64(time.Second))
	switch {
	case c.caller.Err() != nil:
		return rpc.Message{}, &tools.Failure{Unsent: true, Text: "Its caller left just as it was about to run."}
	case time.Since(c.claimedAt) >= lease:
		return rpc.Message{}, &tools.Failure{Unsent: true, Text: "Its lease ran out before it could start."}
	}
	defer execution.Hold(c.caller, lease, c.renew)()

	// Cancelling would leave it open whether the call took effect. So it runs to
	// its end, and the result waits for the caller to come back.
	ctx := context.WithoutCancel(c.caller)
	if c.request.harmless() {
		ctx = c.caller
	}
	return tool(ctx, held.Args, c.request.Meta, c.request.ID)
}

// renew extends the lease. If the caller has gone it says so first, because other gateways
// take a renewal without that mark for a caller that still waits. The next renewal tries both again.
func (c *gatedCall) renew(ctx context.Context) {
	if c.caller.Err() != nil {
		_, _ = c.Service.setWaiting(ctx, c.request.ID, false)
	}
	_, _ = c.Service.claim(ctx, c.request.ID, c.claimant)
}

// The members of a stored output that is not the tool's own result.
const (
	errorMember   = "gatepost_error"
	omittedMember = "gatepost_omitted"
)

// outputOf is what is stored of a response.
func outputOf(response rpc.Message) json.RawMessage {
	output := response.Result
	if response.Error != nil {
		output = rpc.Object{}.With(errorMember, response.Error).JSON()
	}
	if _, err := jsonarg.Clean(output); err != nil {
		return rpc.Object{}.WithText(omittedMember, "The output is too large or too odd to store.").JSON()
	}
	return output
}

// responseOf undoes outputOf, where that can be done.
func responseOf(output json.RawMessage) (response rpc.Message, whole bool) {
	stored := rpc.Members(output)
	if failure := stored.Get(errorMember); failure != nil {
		return rpc.Message{Error: failure}, true
	}
	return rpc.Message{Result: output}, stored != nil && stored.Get(omittedMember) == nil
}

// markWaiting clears the request's StoppedWaiting.
func (c *gatedCall) markWaiting() {
	if c.request.StoppedWaiting {
		c.setWaiting(true)
	}
}

// markGone sets the request's StoppedWaiting: its answer has not been delivered, and nobody waits for it.
func (c *gatedCall) markGone() {
	if c.request.ID != "" {
		c.setWaiting(false)
	}
}

// setWaiting is tried once, because the mark decides nothing that a person must approve.
func (c *gatedCall) setWaiting(waiting bool) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(c.caller), shortWait)
	defer cancel()
	if t, err := c.Service.setWaiting(ctx, c.request.ID, waiting); err == nil {
		c.request.StoppedWaiting, c.request.Permalink, c.request.DeliveryError = t.StoppedWaiting, t.Permalink, t.DeliveryError
	}
}

// deliver prepares for the last answer to a request, after which the same call
// makes a new one. A write that ran is acknowledged only once its answer is sent.
func (c *gatedCall) deliver(ran bool) {
	switch {
	case c.caller.Err() != nil:
		c.markGone()
	case ran && !c.request.harmless():
		c.markWaiting()
		c.undelivered = true
	default:
		c.ack()
	}
}

// confirm acknowledges a write once its answer is sent. Otherwise the same call must find it again.
func (c *gatedCall) confirm(sent bool) {
	defer c.forget()
	if sent {
		c.ack()
	} else {
		c.markGone()
	}
}

func (c *gatedCall) ack() {
	id := c.request.ID
	c.delivered.Store(id, true)
	c.record(func(ctx context.Context) error {
		err := c.Service.ack(ctx, id)
		if err == nil {
			c.delivered.Delete(id)
		}
		return err
	})
}

// record sends the service news of how a call ended. It waits a short time, and then goes on retrying in the background.
func (c *gatedCall) record(exchange func(context.Context) error) {
	id := c.request.ID
	waiting, stopWaiting := context.WithTimeout(context.Background(), shortWait)
	c.recording.Go(func() {
		defer stopWaiting()
		trying, stop := context.WithTimeout(context.Background(), recordWithin)
		defer stop()
		if err := retry(trying, exchange); err != nil {
			c.Log.Warn("cannot record how a call ended", "request", id, "error", err)
		}
	})
	<-waiting.Done()
}
