package request

import (
	"time"

	"github.com/gatepost-bot/gatepost/approvals/policy"
)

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
		r.Attempts++
	}
	r.Deadline, r.ValidUntil = time.Time{}, time.Time{}
	t.markUnknown(restore, byOperator, note)
	return true
}
