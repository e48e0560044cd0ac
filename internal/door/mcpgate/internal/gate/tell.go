package gate

import (
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/approvals/outcome"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/tools/rpc"
)

// tell answers with the state of a request that this call did not run.
func (p *passage) tell() rpc.Message {
	t := p.ticket
	if t.Status.Ran() {
		return p.withEdit(p.tellStored(), t.Decision.Args)
	}
	known := outcome.Request{
		ID: t.ID, Status: t.Status, ByPolicy: t.byPolicy(), Message: t.Decision.Message,
		Note: t.Note, Permalink: t.Permalink, DeliveryError: t.DeliveryError,
	}
	if t.Status == approvals.Rejected {
		known.Hold = approvals.HoldNotice
	}
	response := textResult(true, outcome.Of(known))
	if t.Status == approvals.Unknown {
		return p.withEdit(response, t.Decision.Args)
	}
	return response
}

// tellStored gives the result of a run that an earlier or an identical call started.
func (p *passage) tellStored() rpc.Message {
	t := p.ticket
	// Clients throw away a success that lacks the structured content which its tool promised.
	isError := t.Status == approvals.Failed || p.call.OutputSchema != nil
	if t.Result.SettledBy != "" {
		return textResult(isError, outcome.Settled(t.Status)+" It was not run again.")
	}
	once := "This same call was already made, and " + string(t.Status) + " at " + t.Result.At.UTC().Format(time.RFC3339) + ". It was not run again. "
	switch response, whole := responseOf(t.Result.Output); {
	case whole:
		return p.annotate(response, once+"This is its result.")
	case t.Status == approvals.Failed:
		return textResult(isError, once+"Its result could not be kept.")
	default:
		return textResult(isError, once+"Its result could not be kept. Do not repeat it.")
	}
}

func tellError(err error) rpc.Message {
	if refusal, ok := errors.AsType[*approvals.Error](err); ok && !transient(err) {
		return textResult(true, "This call has not run. "+refusal.Message)
	}
	return textResult(true, outcome.Unreachable)
}

// withEdit says so if the arguments that ran were not the caller's.
func (p *passage) withEdit(response rpc.Message, ran json.RawMessage) rpc.Message {
	if ran == nil || jsonarg.Equal(ran, p.call.Args) {
		return response
	}
	return p.annotate(response, outcome.Edited(string(ran), false))
}

// NotRun is the answer to a call that never reached its tool.
func NotRun(why string) rpc.Message { return textResult(true, outcome.NeverRan(why)) }

func textResult(isError bool, words string) rpc.Message {
	result := rpc.Object{}.With("content", rpc.Array([]json.RawMessage{text(words)}))
	if isError {
		result = result.With("isError", json.RawMessage("true"))
	}
	return rpc.Message{Result: result.JSON()}
}

func text(words string) json.RawMessage {
	return rpc.Object{}.With("type", jsonarg.String("text")).With("text", jsonarg.String(outcome.Prefix+strings.TrimSpace(words))).JSON()
}
