package history

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
)

// Outcome is how a request was decided, and by whom.
type Outcome string

// The outcomes of a request that was put to people.
const (
	Approved  Outcome = "approved" // as the agent proposed it
	Edited    Outcome = "edited"   // and then approved
	Rejected  Outcome = "rejected"
	Responded Outcome = "responded"
	Expired   Outcome = "expired"
	Cancelled Outcome = "cancelled"
	Pending   Outcome = "pending"
)

// The outcomes of the other requests.
const (
	Allowed Outcome = "allowed" // by policy, with or without a review afterwards
	Denied  Outcome = "denied"  // by policy, or as the repeat of a call that a person had just rejected
	Granted Outcome = "granted"
	// Review is the offer to undo a call. To approve it is to object to the call, so
	// reviews are kept out of every share of approvals.
	Review Outcome = "review"
)

// Undone is what Objection returns for a Review that was approved. No entry has it as its Outcome.
const Undone Outcome = "undone"

// Asked reports whether a call waited for people.
func (o Outcome) Asked() bool {
	return !slices.Contains([]Outcome{Allowed, Denied, Granted, Review}, o)
}

var outcomes = map[request.DecisionType]Outcome{
	request.DecisionApprove: Approved, request.DecisionEdit: Edited, request.DecisionReject: Rejected,
	request.DecisionRespond: Responded, request.DecisionExpire: Expired, request.DecisionCancel: Cancelled,
}

// Entry is a past request, and how people decided it.
type Entry struct {
	*request.Request
	Outcome Outcome
	// Rule is the rule that asked. The request's Gate is the last that it had.
	Rule string
	// Regated is set if the policy changed under the request, so that its Gate
	// may not say what risk people were shown.
	Regated bool
	// Acts has one act for each person who took part in the decision.
	Acts []Act

	// undoneAnnotations is the annotations of a call that was undone.
	undoneAnnotations json.RawMessage
}

// Interpret makes an entry of a request. Only one that was put to people needs its rows.
func Interpret(r *request.Request, rows []audit.Row) Entry {
	e := Entry{Request: r, Outcome: outcomeOf(r), Rule: r.Gate.Rule}
	if e.Outcome.Asked() && len(rows) > 0 {
		e.Rule, e.Regated, e.Acts = rows[0].Rule, rows[0].PolicyHash != r.PolicyHash, actsOf(r, rows)
	}
	return e
}

func outcomeOf(r *request.Request) Outcome {
	switch {
	case r.Undoes != nil:
		return Review
	case r.Decision == nil:
		return Pending
	case !r.AskedAt.IsZero():
		return cmp.Or(outcomes[r.Decision.Type], Cancelled) // one settled after a restore was neither approved nor refused
	case r.Decision.Grant != "":
		return Granted
	case r.Decision.Type == request.DecisionReject:
		return Denied
	default:
		return Allowed
	}
}

// Wait is how long people took to decide, if they did.
func (e Entry) Wait() (time.Duration, bool) {
	if !slices.Contains([]Outcome{Approved, Edited, Rejected, Responded}, e.Outcome) {
		return 0, false
	}
	return max(e.Decision.At.Sub(e.CreatedAt), 0), true
}

// TooQuick reports whether the call was approved, and none who approved it can have read it.
func (e Entry) TooQuick() bool {
	return e.Outcome == Approved && len(e.Acts) > 0 && !slices.ContainsFunc(e.Acts, func(a Act) bool { return !a.TooQuick })
}

// Objection says how a person went against the call as it was proposed: Rejected,
// Responded, Edited, Undone, or "" for not at all. An edit counts whatever came of it.
func (e Entry) Objection() Outcome {
	switch {
	case e.Outcome == Rejected, e.Outcome == Responded:
		return e.Outcome
	case e.Outcome == Review && e.Decision != nil && e.Decision.Type == request.DecisionApprove:
		return Undone
	case e.Revision > 1:
		return Edited
	default:
		return ""
	}
}

// Proposed is the agent's call before any edit. For a Review it is the call that ran.
func (e Entry) Proposed() policy.Call {
	call := e.ForPolicy(e.Args)
	if ran := e.Undoes; ran != nil {
		call.Server, call.Tool, call.Args, call.Annotations = ran.Server, ran.Tool, ran.Args, e.undoneAnnotations
	}
	return call
}

// WouldAsk reports whether the call would have waited for people under a gate.
// A grant that covered it still does while its rule is the same.
func (e Entry) WouldAsk(gate policy.Gate) bool {
	if e.Outcome == Denied && e.Gate.Action != policy.Deny {
		return false // it repeated a call whose rejection still held, and would be refused again
	}
	if e.Reserved() != "" {
		return gate.Action != policy.Deny
	}
	granted := e.Outcome == Granted && gate.Grantable() && gate.Rule == e.Gate.Rule && gate.Scope == e.Gate.Scope
	return gate.Action == policy.Ask && !granted
}
