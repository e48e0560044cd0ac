package request

import (
	"encoding/json"
	"errors"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
)

// HeldBy reports whether claimant's execution may run the call.
func (r *Request) HeldBy(claimant string) bool {
	return r.Status.Claimed() && r.Claim.Claimant == claimant && !r.Erased()
}

// LeaseUntil is when a running request's lease ends. It is zero for any other.
func (r *Request) LeaseUntil() time.Time {
	if r.Status != Running {
		return time.Time{}
	}
	return r.Claim.LeaseUntil
}

// Claim takes an approved request for one execution, or renews that execution's lease.
// With release there is no lease. verdict is needed only after ErrUnchecked.
func (t *Transition) Claim(claimant string, release bool, verdict Verdict) error {
	r := t.r
	if r.HeldBy(claimant) {
		if r.Status == Running {
			r.Claim.LeaseUntil = t.now.Add(r.Gate.Lease)
		}
		return nil
	}
	if !r.Status.takes(claim) || r.Erased() {
		return wrongStatus(r, "it cannot be claimed and must not run")
	}
	// A heartbeat of the execution that went missing must not take the retry.
	if _, spent := r.Ledger.Spent[claimant]; spent {
		refusal := Refuse(Forbidden, "This claimant's lease ran out. Report its result, or claim with a new random claimant to run the call again.")
		refusal.Status = r.Status
		return refusal
	}
	if problem := t.approvalProblem(); problem != "" {
		return t.cancelApproval(problem)
	}
	if r.NeedsVerdict() {
		if verdict.subject != r.Verdict("").subject {
			return ErrUnchecked
		}
		if verdict.failure != "" {
			return t.cancelApproval(verdict.failure)
		}
		if len(verdict.differences) > 0 {
			return t.cancelForChange(verdict.differences)
		}
	}
	r.Differences, r.Ledger.Differences = nil, "" // they were those of an earlier claim
	if r.Attempts++; r.Attempts == 1 {
		r.Ledger.Shares = r.Gate.Shares
	}
	r.Claim = &Claim{Claimant: claimant, At: t.now}
	if release {
		t.become(claim, Released)
	} else {
		t.become(claim, Running)
		r.Claim.LeaseUntil = t.now.Add(r.Gate.Lease)
	}
	event := Event{Claimant: claimant, Data: r.CurrentArgs()}
	if len(r.Gate.Preconditions) > 0 {
		event.Message = "Its precondition held."
	}
	if r.HasPins() {
		event.Message = sentences(event.Message, "Its pinned evidence was unchanged.")
	}
	t.record("claimed", t.agent(), event)
	return nil
}

// approvalProblem says why the approval would not be given today.
func (t *Transition) approvalProblem() string {
	r := t.r
	rule, scope := r.Gate.Rule, r.Gate.Scope
	apply := t.applyPolicy
	if len(r.Gate.Shares) > 0 && t.before.Status != "" { // they may have left their window since
		apply = t.matchAgain
	}
	action := apply()
	byPeople := r.Attempts > 0 || !r.AskedAt.IsZero()
	because := func(reason string) string {
		if r.Gate.Rule != rule && r.Gate.NoRoom != nil { // it is a budget that took the call from its rule
			return sentences("", r.Gate.NoRoom...)
		}
		return reason
	}
	switch {
	case action == policy.Deny:
		return sentences(because(deniedNote), r.Gate.Message)
	case byPeople:
		if votes := r.Votes; !t.tally() {
			r.Votes = votes // the card still says who had approved
			return because("Those who approved this call are no longer enough under today's policy.") + " Ask again."
		}
	case action.RunsAtOnce():
	case r.Decision.Grant == "" || r.Gate.Rule != rule || r.Gate.Scope != scope || !t.acceptsGrantFrom(r.Decision.By[0]):
		return because("The policy has changed, and now needs a person to approve this call.") + " Ask again."
	}
	return ""
}

// GrantRevoked refuses the claim of a request whose grant has been revoked, and cancels the request.
func (t *Transition) GrantRevoked() error {
	return t.cancelApproval("The grant that allowed this call was revoked. Ask again.")
}

// cancelApproval takes back an approval that has not been used, and refuses the claim.
func (t *Transition) cancelApproval(why string) error {
	if t.r.Status == Approved {
		t.withdraw(byPolicy, why)
	}
	return wrongStatus(t.r, "it cannot be claimed and must not run")
}

// ErrUnchecked is how Claim, which calls no tool, asks for a Verdict.
var ErrUnchecked = errors.New("the call's preconditions and pinned evidence have yet to be checked")

// NeedsVerdict reports whether anything must be checked just before the call runs.
func (r *Request) NeedsVerdict() bool { return len(r.Gate.Preconditions) > 0 || r.HasPins() }

// Verdict is the result of checking a request's preconditions and pinned evidence.
type Verdict struct {
	// subject is what was checked. A verdict says nothing of other preconditions, arguments or attempts.
	subject     string
	failure     string
	differences []Difference
}

// Verdict ties the result of a check to the request as it is now. The call must not run if
// failure says why not, or if there are differences.
func (r *Request) Verdict(failure string, differences ...Difference) Verdict {
	subject, _ := jsonarg.Marshal([]any{r.Gate.Preconditions, r.Revision, r.Attempts}) // plain data, which cannot fail
	return Verdict{string(subject), failure, differences}
}

// Report records how an execution ended. output has passed CleanOutput.
func (t *Transition) Report(claimant string, ok bool, output json.RawMessage) error {
	r := t.r
	latest := r.Claim != nil && r.Claim.Claimant == claimant
	reported, spent := r.Ledger.Spent[claimant]
	if r.Erased() {
		output = nil // it is likely to repeat what was erased
	}
	event := Event{Claimant: claimant, Data: output}
	switch {
	case latest && r.Status.takes(report):
		r.Output = output
		t.end(report, Result{OK: ok})
		t.record("finished", t.agent(), event)
		return nil
	case latest && r.Result != nil && r.Result.SettledBy == nil:
		if r.Result.OK != ok {
			return wrongStatus(r, "its result cannot change")
		}
		return nil
	case spent:
		if !reported {
			r.Ledger.Spent[claimant] = true
			event.Message = "The execution reported that it " + string(outcome(ok)) + "."
			t.record("late_result", t.agent(), event)
		}
		return wrongStatus(r, "this late result is only kept in the audit record")
	default:
		return wrongStatus(r, "it takes no result from this claimant. Send the claimant that claimed it")
	}
}

// ReportNeverRan is Report for an execution that did not reach its tool. If that was the only one, the call spends nothing.
func (t *Transition) ReportNeverRan(claimant string, output json.RawMessage) error {
	first := t.r.HeldBy(claimant) && t.r.Attempts == 1
	err := t.Report(claimant, false, output)
	if err == nil && first {
		t.r.Ledger.Shares = nil
	}
	return err
}

func outcome(ok bool) Status {
	if ok {
		return Succeeded
	}
	return Failed
}

func (t *Transition) end(command Command, result Result) {
	result.At = t.now
	t.r.Result = &result
	t.become(command, outcome(result.OK))
	if !result.OK {
		t.notifyRequester()
	}
}

// Abandon marks the outcome unknown, because the execution cannot tell whether the tool ran.
func (t *Transition) Abandon(claimant, why string) error {
	_, spent := t.r.Ledger.Spent[claimant]
	switch {
	case t.r.HeldBy(claimant):
		t.markUnknown(abandon, t.agent(), why)
	case !spent && (t.r.Claim == nil || t.r.Claim.Claimant != claimant):
		return wrongStatus(t.r, "this claimant cannot abandon it. Send the claimant that claimed it")
	}
	return nil
}

// markUnknown marks the outcome unknown, for a person to settle.
func (t *Transition) markUnknown(command Command, actor Person, why string) {
	r := t.r
	t.become(command, Unknown)
	r.Note, r.Votes, r.Stage = why, nil, 0
	event := Event{Message: why}
	if r.Claim != nil { // after a restore there may be none on record
		if r.Ledger.Spent == nil {
			r.Ledger.Spent = map[string]bool{}
		}
		r.Ledger.Spent[r.Claim.Claimant], event.Claimant = false, r.Claim.Claimant
	}
	t.record("unknown", actor, event)
	if !r.NeedsCard() { // a new card mentions its approvers anyway
		t.queueNotice(NoticeUnknown)
	}
}

// Settle records a person's word on whether a call with an unknown outcome ran.
func (t *Transition) Settle(click Click, ran bool) error {
	person, err := t.admit(click, settle)
	if err != nil {
		return err
	}
	t.r.Votes = nil
	if t.r.Decision == nil { // it was pending in a restored backup
		t.decide(settle, outcome(ran), person, Decision{Type: DecisionSettle, By: []Person{person}})
	}
	t.end(settle, Result{OK: ran, SettledBy: &person})
	t.record("settled", person, Event{Decision: string(t.r.Status), Message: click.Text})
	return nil
}

// Retry counts a vote to run a call with an unknown outcome again. That takes the
// rule's whole quorum, or one vote if the call was approved before and the rule says idempotent.
func (t *Transition) Retry(click Click) error {
	r := t.r
	person, err := t.admit(click, retry)
	if err != nil {
		return err
	}
	if r.Erased() {
		return t.refuseAndAudit(person, Refuse(Forbidden, "Its arguments have been erased, so this call cannot run again. Say whether it ran."))
	}
	if t.applyPolicy() == policy.Deny {
		return t.refuseAndAudit(person, Refuse(Forbidden, "The policy now denies this call, so it cannot run again. Say whether it ran."))
	}
	if problem := t.tooFew(r.Gate); problem != "" {
		return t.refuseAndAudit(person, Refuse(Forbidden, "%s", problem))
	}
	if r.Decision == nil && !r.Gate.Offers(policy.Approve) { // the retry would be its first approval
		return t.refuseAndAudit(person, Refuse(Forbidden,
			"The rule %q does not offer approve, so this call cannot run as it is. Say whether it ran; the agent can ask again.", r.Gate.Rule))
	}
	if err := t.checkReason(click); err != nil {
		return err
	}
	if complete, err := t.vote(person, click.Text); err != nil || !complete {
		return err
	}
	if r.Decision == nil { // it was pending in a restored backup, so these votes are its approval
		t.pass(retry, person, time.Time{})
	} else {
		t.become(retry, Approved)
	}
	r.ValidUntil = t.now.Add(r.Gate.ValidFor)
	t.record("settled", person, Event{Decision: "retry", Message: click.Text, By: r.voters()})
	return nil
}

const (
	restoredNote = "Gatepost was restored from a backup, and has lost what happened to this call after that was taken."
	// undecidedNote is for a request that has no approval on record.
	undecidedNote = restoredNote + " It was still pending then, so running it takes a full approval."
	answerLost    = "Gatepost was restored from a backup, and has lost any answer that came after that was taken. Ask again if it is still needed."
)

// Restore takes from a request in an old backup whatever it could still allow, and reports
// whether that changed it. Call it without Tick: "expired" and "lapsed" would say that the
// call never ran, which nobody knows.
func (t *Transition) Restore() (changed bool) {
	r := t.r
	if !r.Status.takes(restore) {
		return false
	}
	t.Redraw = r.Cards // Slack still shows what the request became after the backup
	note := restoredNote
	if r.Decision == nil {
		note = undecidedNote
	}
	switch {
	case r.Status == Unknown && r.Note == note && len(r.Votes) == 0:
		return false
	case r.Status == Released && r.AskedAt.IsZero() && r.Attempts == 1 && len(r.Decision.By) == 0:
		// Policy alone let it go, and it cannot be claimed again. Such calls
		// often never report, and each would now ask a person about its past.
		return false
	case r.Reserved() != "" && r.Attempts == 0:
		// Nothing runs here, and one person's "it ran" would pass for a plan's approval.
		t.withdraw(byOperator, answerLost)
		return true
	case r.Status.Cancellable():
		// The execution that may have happened counts, which also outdates the old controls.
		r.Ledger.Shares = r.Shares()
		r.Attempts++
	}
	r.Deadline, r.ValidUntil = time.Time{}, time.Time{}
	t.markUnknown(restore, byOperator, note)
	return true
}
