package request

import (
	"fmt"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
)

// Open is the first transition of a request that has its call and its gate. A grant,
// if given, approves it. A claimant, if given, claims it where no person is needed.
func (t *Transition) Open(grant *Grant, claimant string) error {
	r := t.r
	call, err := jsonarg.Marshal(&r.Call)
	if err != nil {
		return err
	}
	r.Status, r.CreatedAt, r.Revision, r.PolicyHash = Pending, t.now, 1, t.policy.Hash()
	if r.Decision == nil {
		r.Gate = t.lookUpApprovers(r.Gate, r.Args, r.Revision)
	}

	event := Event{Data: call, PolicyHash: r.PolicyHash, Message: sentences(r.Gate.Doubt, r.Gate.NoRoom...)}
	event.Model, event.InstructionsHash = r.Origin.Model, r.Origin.InstructionsHash
	if r.Undoes != nil {
		event.Linked = r.Undoes.RequestID
	}
	if r.Gate.Action == policy.Ask {
		event.Approvers = names(r.Approvers())
		event.RequesterUnknown = !r.Gate.SelfApproval && r.Requester == ""
	}
	t.record("requested", t.agent(), event)
	t.recordLookUps(policy.Gate{})
	if r.Previews != nil {
		t.setPreviews(r.Previews)
	}

	switch {
	case r.Decision != nil: // it repeats a call whose rejection still holds
		t.decide(reject, Rejected, byPolicy, *r.Decision)
	case r.Gate.Action == policy.Deny:
		t.decide(reject, Rejected, byPolicy, Decision{Type: DecisionReject, Message: denial(r.Gate)})
	case r.Gate.Action.RunsAtOnce():
		t.decide(approve, Approved, byPolicy, Decision{Type: DecisionApprove})
	case grant != nil:
		t.decide(approve, Approved, grant.By, Decision{Type: DecisionApprove, By: []Person{grant.By}, Grant: grant.ID})
	default:
		t.startClock()
		t.cancelIfTooFew()
	}
	r.Ledger.PreviewsDue = r.Ledger.PreviewsDue && r.Status == Pending && len(r.Gate.Previews) > 0
	if r.Status == Approved && claimant != "" && !r.NeedsVerdict() && !r.LacksPreviews() {
		return t.Claim(claimant, false, Verdict{})
	}
	return nil
}

func denial(gate policy.Gate) string {
	denies := fmt.Sprintf("The rule %q denies this call.", gate.Rule)
	if gate.Doubt != "" {
		denies = fmt.Sprintf("The rule %q may apply, and denies this call. %s", gate.Rule, gate.Doubt)
	}
	return sentences(sentences(denies, gate.NoRoom...), gate.Message)
}

func sentences(first string, rest ...string) string {
	return strings.TrimSpace(first + " " + strings.Join(rest, " "))
}

// Cancel is the agent's withdrawal of a request that has not started to run. why may be empty.
func (t *Transition) Cancel(why string) error { return t.cancel(t.agent(), why) }

// Overrule is the operator's Cancel. reason may be empty.
func (t *Transition) Overrule(reason string) error {
	return t.cancel(byOperator, strings.TrimSpace("An operator cancelled it. "+reason))
}

func (t *Transition) cancel(actor Person, why string) error {
	if t.r.Status.takes(cancel) {
		t.withdraw(actor, why)
	} else if t.r.Status != Cancelled {
		return wrongStatus(t.r, "it cannot be cancelled")
	}
	return nil
}

// withdraw ends a pending or approved request.
func (t *Transition) withdraw(actor Person, why string) {
	r := t.r
	switch {
	case r.Status == Pending:
		t.decide(cancel, Cancelled, actor, Decision{Type: DecisionCancel, Message: why})
		r.Note = why
	case r.Attempts > 0:
		// The first execution may have run, so "cancelled" could be untrue.
		t.markUnknown(cancel, actor, strings.TrimSpace("The call was to run again, but that was withdrawn. "+why))
	default:
		t.become(cancel, Cancelled)
		r.Note = why
		t.record("cancelled", actor, Event{Message: why})
		t.notifyRequester()
	}
}

// SetWaiting records whether the agent is still there for its answer.
func (t *Transition) SetWaiting(waiting bool) error {
	if t.r.Hosted {
		return Refuse(Forbidden, "A hosted agent waits for as long as its request is open, so there is nothing to set.")
	}
	t.r.StoppedWaiting = !waiting
	return nil
}

// AgentGone reports whether the call could still run, but only if its agent comes back.
func (r *Request) AgentGone() bool { return r.StoppedWaiting && r.Status.Cancellable() }

// RejectionHold is how long a person's rejection refuses the same call after the
// agent has heard of it. It applies to calls that are found by their content.
const RejectionHold = 10 * time.Minute

// Ack notes that the agent has had its answer, so that the same call no longer finds
// this request. A person's rejection instead starts its RejectionHold.
func (t *Transition) Ack() {
	switch r := t.r; {
	case !r.HoldsRejection():
		t.FreeName()
	case r.Ledger.HeldUntil.IsZero():
		r.Ledger.HeldUntil = t.now.Add(RejectionHold)
	}
}

// FreeName lets the same call make a new request from now on.
func (t *Transition) FreeName() { t.r.Ledger.Rejoin, t.r.Ledger.SetAside = "", "" }

// SetAside gives a rejoin name up to an identical call, if the request has that name and has started to run.
func (t *Transition) SetAside(name string) {
	if t.r.Ledger.Rejoin == name && t.r.Attempts > 0 {
		t.r.Ledger.Rejoin, t.r.Ledger.SetAside = "", name
	}
}

// HoldsRejection reports whether a person rejected the request, and the same call still finds it.
func (r *Request) HoldsRejection() bool {
	return r.Ledger.Rejoin != "" && r.Status == Rejected && len(r.Decision.By) > 0
}

// RepeatRejection is the decision for a repeat of this rejected call, or nil once the hold has ended.
func (r *Request) RepeatRejection(now time.Time) *Decision {
	left := r.Ledger.HeldUntil.Sub(now)
	if left <= 0 {
		return nil
	}
	message := fmt.Sprintf("A person rejected this same call, as %s, so nobody was asked again. That holds for another %s.",
		r.ID, max(left.Round(time.Second), time.Second))
	if reason := r.Decision.Message; reason != "" {
		message += " Their reason:\n" + reason
	}
	return &Decision{Type: DecisionReject, Message: message}
}
