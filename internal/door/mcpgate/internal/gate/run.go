package gate

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"time"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/approvals/execution"
	"github.com/gatepost-bot/gatepost/approvals/outcome"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/tools"
	"github.com/gatepost-bot/gatepost/internal/tools/rpc"
	"github.com/gatepost-bot/gatepost/internal/tools/upstream"
)

// run sends a claimed call to its tool, and records how that ended.
func (p *passage) run(tool Tool) rpc.Message {
	id, claimant := p.ticket.ID, p.claimant
	response, err := p.execute(tool)
	failure, _ := errors.AsType[*upstream.Failure](err)
	switch {
	case failure != nil && failure.Unsent:
		response = NotRun(failure.Text + " Calling it again makes a new request.")
	case err != nil && p.ticket.harmless():
		response = textResult(true, "The call failed. "+err.Error())
	case err != nil:
		p.leave()
		p.settle(func(ctx context.Context) error { return p.Service.abandon(ctx, id, claimant, err.Error()) })
		unknown := outcome.Of(outcome.Request{Status: approvals.Unknown, Note: err.Error()})
		return p.withEdit(textResult(true, unknown), p.ticket.Claim.Args)
	}
	ok := response.Error == nil && string(rpc.Members(response.Result).Get("isError")) != "true"
	output := outputOf(response)
	p.settle(func(ctx context.Context) error { return p.Service.report(ctx, id, claimant, ok, output) })
	p.deliver(true)
	return p.withEdit(response, p.ticket.Claim.Args)
}

func (p *passage) execute(tool Tool) (rpc.Message, error) {
	held := p.ticket.Claim
	switch {
	case p.caller.Err() != nil:
		return rpc.Message{}, &upstream.Failure{Unsent: true, Text: "Its caller left just as it was about to run."}
	case time.Since(p.claimedAt) >= held.lease():
		return rpc.Message{}, &upstream.Failure{Unsent: true, Text: "Its lease ran out before it could start."}
	}
	defer execution.Hold(p.caller, held.lease(), p.renew)()

	// Cancelling would leave it open whether the call took effect. So it runs to
	// its end, and the result waits for the caller to come back.
	ctx := context.WithoutCancel(p.caller)
	if p.ticket.harmless() {
		ctx = p.caller
	}
	response, err := tool(ctx, held.Args, p.ticket.Meta, p.ticket.ID)
	code, _ := strconv.ParseInt(string(rpc.Members(response.Error).Get("code")), 10, 64)
	if tools.ConcernsTransport(code) && !p.ticket.harmless() {
		err = &upstream.Failure{Text: "The server reported a lost connection or a time-out (" + strconv.FormatInt(code, 10) + ")."}
	}
	return response, err
}

// renew extends the lease. If the caller has gone it says so first, because other gateways
// take a renewal without that mark for a caller that still waits. The next renewal tries both again.
func (p *passage) renew(ctx context.Context) {
	if p.caller.Err() != nil {
		_, _ = p.Service.setWaiting(ctx, p.ticket.ID, false)
	}
	_, _ = p.Service.claim(ctx, p.ticket.ID, p.claimant)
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
		return rpc.Object{}.With(omittedMember, jsonarg.String("The output is too large or too odd to store.")).JSON()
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
