package approvals

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/store"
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
}

// reviewDue is when the request's undo is to be offered, or zero. A caller that
// cannot heartbeat may never report, so its review waits no longer than a lease.
func (r *Request) reviewDue() time.Time {
	switch {
	case r.Gate.Action != policy.Review || r.UndoID != "":
		return time.Time{}
	case r.Status == Succeeded:
		return r.Result.At
	case r.Status == Released:
		return r.Claim.At.Add(r.Gate.Lease)
	default:
		return time.Time{}
	}
}

// fitUndo turns the gate of a reviewed call into that of its undo.
func fitUndo(gate policy.Gate) policy.Gate {
	gate.Action, gate.Decisions = policy.Ask, []policy.Decision{policy.Approve, policy.Reject}
	gate.Editable, gate.Preconditions, gate.Undo = nil, nil, nil
	gate.GrantFor, gate.Idempotent, gate.Queued = 0, false, false
	return gate
}

// offerUndo makes the request that reviews r. Its id follows from r's, so there is only ever one.
func (s *Service) offerUndo(ctx context.Context, r *Request) (again time.Time, err error) {
	if due := r.reviewDue(); due.IsZero() || s.store.Now().Before(due) {
		return due, nil
	}
	p, err := store.PartitionOf(r.ID)
	if err != nil {
		return again, err
	}
	undo, flaw := r.undo()
	undo.ID = store.DerivedID(requestKind, p, "undo", r.ID)
	t := begin(undo, store.Record{Now: s.store.Now()}, s.settings().Policy, newRoster(ctx, s.directory))
	if err := t.open(nil, ""); err != nil {
		return again, err
	}
	undo.PolicyHash = r.PolicyHash // its gate is of that policy, which may no longer be today's
	if flaw != nil {
		t.withdraw(byGatepost, fmt.Sprintf("The undo call could not be built: %v.", flaw))
	}
	if err := s.commit(ctx, t); err != nil && !errors.Is(err, store.ErrConflict) {
		return again, err
	}
	return again, s.note(ctx, r.ID, func(t *transition) {
		if t.r.UndoID == "" {
			t.r.UndoID = undo.ID
			t.record("review_opened", byGatepost, audit.Row{Linked: undo.ID})
		}
	})
}

// undo builds the request to take r back. If flaw is set, it has no arguments and must not run.
func (r *Request) undo() (undo *Request, flaw error) {
	template := r.Gate.Undo
	args, flaw := template.Fill(r.CurrentArgs(), plainResult(r.Output))
	if flaw == nil {
		if args, flaw = jsonarg.Clean(args); flaw != nil {
			flaw = fmt.Errorf("args %w", flaw)
		}
	}
	if flaw != nil {
		args = json.RawMessage("{}")
	}
	undo = &Request{Gate: fitUndo(r.Gate), Call: Call{
		Agent: r.Agent, Server: template.Server, Tool: template.Tool, Args: args,
		Reason: r.Reason, Requester: r.Requester, Directors: r.Directors, RunID: r.RunID, Context: r.Context, Thread: r.Thread, Origin: r.Origin,
		Undoes: &Reviewed{RequestID: r.ID, Server: r.Server, Tool: r.Tool, Args: r.CurrentArgs(), Output: r.Output},
	}}
	sources := template.Sources()
	for _, field := range jsonarg.Fields(args) {
		if slices.ContainsFunc(sources[field.Name], func(path []string) bool { return exposes(field, path, r.Gate.Redact) }) {
			undo.Gate.Redact = append(slices.Clip(undo.Gate.Redact), field.Name)
		}
	}
	return undo, flaw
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

// UndoFailed reports whether the request is an undo that did not take its call
// back, although nobody chose to keep that.
func (r *Request) UndoFailed() bool {
	return r.Undoes != nil && slices.Contains([]Status{Failed, Lapsed, Cancelled}, r.Status)
}

// undoDue is when Gatepost has to act on a review, or zero.
func (r *Request) undoDue() time.Time {
	if r.UndoFailed() || r.Undoes != nil && (r.Status == Approved || r.Status == Unknown) {
		return r.CreatedAt
	}
	return r.reviewDue()
}
