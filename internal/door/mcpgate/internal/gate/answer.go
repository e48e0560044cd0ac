package gate

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/outcome"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/schema"
	"github.com/gatepost-bot/gatepost/internal/tools/rpc"
)

// tell answers with the state of a request that this call did not run.
func (c *gatedCall) tell() rpc.Message {
	t, decision := c.request, orZero(c.request.Decision)
	if t.Status.Ran() {
		return c.withEdit(c.tellStored(), decision.Args)
	}
	known := outcome.Request{
		ID: t.ID, Status: t.Status, ByPolicy: t.byPolicy(), Message: decision.Message,
		Note: orZero(t.Note), Permalink: orZero(t.Permalink), DeliveryError: orZero(t.DeliveryError),
	}
	if t.Status == request.Rejected {
		known.Hold = request.HoldNotice
	}
	response := textResult(true, outcome.Of(known))
	if t.Status == request.Unknown {
		return c.withEdit(response, decision.Args)
	}
	return response
}

// tellStored gives the result of a run that an earlier or an identical call started.
func (c *gatedCall) tellStored() rpc.Message {
	t, result := c.request, orZero(c.request.Result)
	// Clients throw away a success that lacks the structured content which its tool promised.
	isError := t.Status == request.Failed || c.call.OutputSchema != nil
	if result.SettledBy != "" {
		return textResult(isError, outcome.Settled(t.Status)+" It was not run again.")
	}
	once := "This same call was already made, and " + string(t.Status) + " at " + result.At.UTC().Format(time.RFC3339) + ". It was not run again. "
	switch response, whole := responseOf(result.Output); {
	case whole:
		return c.annotate(response, once+"This is its result.")
	case t.Status == request.Failed:
		return textResult(isError, once+"Its result could not be kept.")
	default:
		return textResult(isError, once+"Its result could not be kept. Do not repeat it.")
	}
}

func tellError(err error) rpc.Message {
	if refusal, ok := errors.AsType[*request.Error](err); ok && !transient(err) {
		return textResult(true, "This call has not run. "+refusal.Message)
	}
	return textResult(true, outcome.Unreachable)
}

// withEdit says so if the arguments that ran were not the caller's.
func (c *gatedCall) withEdit(response rpc.Message, ran json.RawMessage) rpc.Message {
	if ran == nil || jsonarg.Equal(ran, c.call.Args) {
		return response
	}
	return c.annotate(response, outcome.Edited(string(ran), false))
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
	return rpc.Object{}.WithText("type", "text").WithText("text", outcome.Prefix+strings.TrimSpace(words)).JSON()
}

// noteMember is the member of a result's structured content that holds our notes.
const noteMember = "gatepost_note"

// annotate puts a note before the tool's own words. Some clients give the model
// only a result's structured content, so the note goes there too. Where the output
// schema forbids that, the content becomes text, which a client takes only in an error.
func (c *gatedCall) annotate(response rpc.Message, note string) rpc.Message {
	if response.Error != nil {
		failure := rpc.Members(response.Error)
		return rpc.Message{Error: failure.WithText("message", outcome.Prefix+note+"\n"+failure.Text("message")).JSON()}
	}
	result := rpc.Members(response.Result)
	content := slices.Insert(result.Array("content"), 0, text(note))
	if structured := result.Get("structuredContent"); structured != nil && string(structured) != "null" {
		noted := withNote(structured, note, c.call.OutputSchema)
		if result = result.With("structuredContent", noted); noted == nil {
			content = append(content, text("The tool's structured result:\n"+string(structured)))
		}
		if noted == nil && c.call.OutputSchema != nil && string(result.Get("isError")) != "true" {
			content = slices.Insert(content, 0, text("The call succeeded, so do not repeat it. It is marked as an error only so that you get this note."))
			result = result.With("isError", json.RawMessage("true"))
		}
	}
	return rpc.Message{Result: result.With("content", rpc.Array(content)).JSON()}
}

// withNote returns structured content that starts with a note, or nil if it cannot hold one.
func withNote(structured json.RawMessage, note string, outputSchema json.RawMessage) json.RawMessage {
	if structured[0] != '{' {
		return nil
	}
	members := rpc.Members(structured)
	notes := jsonarg.String(strings.TrimSpace(outcome.Prefix + note + "\n" + members.Text(noteMember)))
	noted := append(rpc.Object{}.With(noteMember, notes), members.With(noteMember, nil)...).JSON()
	if outputSchema != nil {
		if compiled, err := schema.Compile(outputSchema); err != nil || len(compiled.Problems(noted)) > 0 {
			return nil
		}
	}
	return noted
}
