package gate

import (
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/tools/rpc"
)

const (
	voice       = "[Gatepost] "
	callAgain   = "Call the tool again, with exactly the same arguments, "
	doNotRepeat = "Do not repeat it, or reach the same end another way, unless a person tells you to."
)

// tell words a request that this call did not run. A model that is left to
// guess takes silence for an empty result, and an edit for a fault to put right.
func (p *passage) tell() rpc.Message {
	switch t := p.ticket; t.Status {
	case approvals.Pending:
		return textResult(true, "This call is pending, and has not run: it waits for a person's approval in Slack. "+
			callAgain+"to go on waiting. That rejoins this request, and does not ask twice."+whereabouts(t))
	case approvals.Approved:
		return textResult(true, "This call is approved, but still pending: it has not run. "+callAgain+"to run it.")
	case approvals.Running, approvals.Released:
		return textResult(true, "This call is already running, and its result is pending. "+callAgain+"to get the result. That does not run it twice.")
	case approvals.Unknown:
		return p.withEdit(tellUnknown(t.Note), t.Decision.Args)
	case approvals.Succeeded, approvals.Failed:
		return p.withEdit(p.tellStored(), t.Decision.Args)
	case approvals.Rejected:
		return NotRun(rejection(t))
	case approvals.Responded:
		return NotRun("A person answered in its place:\n" + t.Decision.Message)
	case approvals.Expired:
		return NotRun("Its request for approval expired, because nobody answered in time. Nobody refused it, and this is not an empty result.")
	case approvals.Lapsed:
		return NotRun("It was approved, but the approval lapsed before it was used. Nobody refused it. Calling it again makes a new request.")
	default:
		return NotRun("Its request is " + string(t.Status) + ". " + t.Note)
	}
}

func whereabouts(t ticket) string {
	switch {
	case t.DeliveryError != "":
		return "\nSlack has not taken the card yet, so tell your user: " + t.DeliveryError
	case t.Permalink != "":
		return "\nThe card: " + t.Permalink
	default:
		return ""
	}
}

func rejection(t ticket) string {
	switch {
	case t.byPolicy() && strings.HasPrefix(t.Decision.Message, "A person"): // an earlier rejection still holds
		return doNotRepeat + " " + t.Decision.Message
	case t.byPolicy():
		return "Policy forbids it. " + t.Decision.Message + " " + doNotRepeat
	case t.Decision.Message == "":
		return "A person rejected it, and gave no reason. " + doNotRepeat + " " + approvals.HoldNotice
	default:
		return "A person rejected it. " + doNotRepeat + " " + approvals.HoldNotice + " Their reason:\n" + t.Decision.Message
	}
}

// tellStored gives the result of a run that an earlier or an identical call started.
func (p *passage) tellStored() rpc.Message {
	t := p.ticket
	inItsPlace := func(words string) rpc.Message {
		if t.Status == approvals.Failed {
			return textResult(true, words)
		}
		// Clients throw away a success that lacks the structured content which its tool promised.
		return textResult(p.call.OutputSchema != nil, words+" Do not repeat it.")
	}
	if t.Result.SettledBy != "" {
		return inItsPlace("The tool's answer was lost. A person checked, and says that the call " + string(t.Status) + ". It was not run again.")
	}
	once := "This same call was already made, and " + string(t.Status) + " at " + t.Result.At.UTC().Format(time.RFC3339) + ". It was not run again. "
	response, kept := responseOf(t.Result.Output)
	if !kept {
		return inItsPlace(once + "Its result could not be kept.")
	}
	return p.annotate(response, once+"This is its result.")
}

func tellUnknown(why string) rpc.Message {
	return textResult(true, "It is unknown whether this call ran. "+why+
		" A person will be asked to check. Do not reach the same end another way. "+callAgain+"to learn the outcome. That does not run it twice.")
}

func tellError(err error) rpc.Message {
	if refusal, ok := errors.AsType[*approvals.Error](err); ok && !transient(err) {
		return textResult(true, "This call has not run. "+refusal.Message)
	}
	return textResult(true, "This call has not run, because Gatepost's approval service cannot be reached. Nobody refused it. "+callAgain+"later.")
}

// withEdit says so if the arguments that ran were not the caller's.
func (p *passage) withEdit(response rpc.Message, ran json.RawMessage) rpc.Message {
	if ran == nil || jsonarg.Equal(ran, p.call.Args) {
		return response
	}
	return p.annotate(response, "A person edited this call before approving it. Its arguments were:\n"+string(ran)+
		"\nThe edit was deliberate, so do not repeat the call with your own arguments.")
}

// NotRun is the answer to a call that never reached its tool.
func NotRun(why string) rpc.Message { return textResult(true, "This call never ran. "+why) }

func textResult(isError bool, words string) rpc.Message {
	result := rpc.Object{}.With("content", rpc.Array([]json.RawMessage{text(words)}))
	if isError {
		result = result.With("isError", json.RawMessage("true"))
	}
	return rpc.Message{Result: result.JSON()}
}

func text(words string) json.RawMessage {
	return rpc.Object{}.With("type", jsonarg.String("text")).With("text", jsonarg.String(voice+strings.TrimSpace(words))).JSON()
}
