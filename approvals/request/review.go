package request

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
)

// Reviewed is a call that ran at once under the action review. The review is a
// request to make the call's undo: approving that undoes the call, and
// rejecting it, or silence, keeps it.
type Reviewed struct {
	RequestID string          `json:"request_id"`
	Server    string          `json:"server,omitempty"`
	Tool      string          `json:"tool"`
	Args      json.RawMessage `json:"args"`
	Output    json.RawMessage `json:"output,omitempty"`
	// Meta is not sent with the undo. It is here so that its secrets are masked where the reason or the output repeats them.
	Meta json.RawMessage `json:"meta,omitempty"`
}

// ReviewDue is when the request's undo is to be offered, or zero. A caller that
// cannot heartbeat may never report, so its review waits no longer than a lease.
func (r *Request) ReviewDue() time.Time {
	switch {
	case r.Gate.Action != policy.Review || r.UndoID != "" || r.Erased():
		return time.Time{}
	case r.Status == Succeeded:
		return r.Result.At
	case r.Status == Released:
		return r.Claim.At.Add(r.Gate.Lease)
	default:
		return time.Time{}
	}
}

// UndoFailed reports whether the request is an undo that did not take its call
// back, although nobody chose to keep that.
func (r *Request) UndoFailed() bool {
	return r.Undoes != nil && slices.Contains([]Status{Failed, Lapsed, Cancelled}, r.Status)
}

// UndoDue is when Gatepost has to act on a review, or zero.
func (r *Request) UndoDue() time.Time {
	if r.UndoFailed() || r.Undoes != nil && (r.Status == Approved || r.Status == Unknown) {
		return r.CreatedAt
	}
	return r.ReviewDue()
}

// fitUndo turns the gate of a reviewed call into that of its undo.
func fitUndo(gate policy.Gate) policy.Gate {
	gate.Action, gate.Decisions = policy.Ask, []policy.Decision{policy.Approve, policy.Reject}
	gate.Editable, gate.Preconditions, gate.Previews, gate.Undo, gate.Shares, gate.NoRoom = nil, nil, nil, nil, nil, nil
	gate.GrantFor, gate.Idempotent, gate.Queued = 0, false, false
	return gate
}

// OpenUndo is Open for the request that reviews ran. The transition begins with nothing but an id.
func (t *Transition) OpenUndo(ran *Request) error {
	var problem error
	t.r.Call, t.r.Gate, problem = ran.undo()
	if err := t.Open(nil, ""); err != nil {
		return err
	}
	t.r.PolicyHash = ran.PolicyHash // its gate is of that policy, which may no longer be today's
	if problem != nil {
		t.withdraw(byGatepost, fmt.Sprintf("The undo call could not be built: %v.", problem))
	}
	return nil
}

// LinkUndo notes the request through which this one is reviewed.
func (t *Transition) LinkUndo(id string) {
	if t.r.UndoID == "" {
		t.r.UndoID = id
		t.record("review_opened", byGatepost, Event{Linked: id})
	}
}

// undo builds the call to take r back. If problem is set, it has no arguments and must not run.
func (r *Request) undo() (undo Call, gate policy.Gate, problem error) {
	template := r.Gate.Undo
	args, problem := template.Fill(r.CurrentArgs(), plainResult(r.Output))
	if problem == nil {
		if args, problem = jsonarg.Clean(args); problem != nil {
			problem = fmt.Errorf("args %w", problem)
		}
	}
	if problem != nil {
		args = json.RawMessage("{}")
	}
	undo = Call{
		Agent: r.Agent, Server: template.Server, Tool: template.Tool, Args: args,
		Reason: r.Reason, Requester: r.Requester, Directors: r.Directors, RunID: r.RunID, Context: r.Context, Thread: r.Thread, Origin: r.Origin,
		RequesterVerified: r.VerifiedRequester() != "", Credential: r.Credential,
		Undoes: &Reviewed{RequestID: r.ID, Server: r.Server, Tool: r.Tool, Args: r.CurrentArgs(), Output: r.Output, Meta: r.Meta},
	}
	gate = fitUndo(r.Gate)
	sources := template.Sources()
	for _, field := range jsonarg.Fields(args) {
		if slices.ContainsFunc(sources[field.Name], func(path []string) bool { return exposes(field, path, r.Gate.Redact) }) {
			gate.Redact = append(slices.Clip(gate.Redact), field.Name)
		}
	}
	return undo, gate, problem
}

// exposes reports whether an undo's argument would show what is masked at the path that it came from.
func exposes(field jsonarg.Field, path, redact []string) bool {
	// Some credentials are known only by the name that they came under.
	hides := func(name string) bool { return mask.Argument(name, field.Value, nil).Hides() }
	return mask.Reaches(redact, path) || len(path) > 0 && hides(path[len(path)-1]) && !hides(field.Name)
}

// plainResult takes a result out of MCP's envelope, in which a gateway reports it,
// so that a rule reads the same result whichever way the call came.
func plainResult(output json.RawMessage) json.RawMessage {
	var envelope struct {
		Content []struct{ Type, Text string }
		// Structured is read only for want of text, as the host does.
		Structured json.RawMessage `json:"structuredContent"`
	}
	if json.Unmarshal(output, &envelope) != nil {
		return output
	}
	var texts []string
	for _, content := range envelope.Content {
		if content.Type == "text" {
			texts = append(texts, content.Text)
		}
	}
	switch {
	case texts != nil:
		return jsonarg.String(strings.Join(texts, "\n"))
	case envelope.Structured != nil:
		return envelope.Structured
	default:
		return output
	}
}
