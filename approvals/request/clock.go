package request

import (
	"time"

	"github.com/gatepost-bot/gatepost/approvals/policy"
)

// Expiry is when the request's present status ends by itself, or zero.
func (r *Request) Expiry() time.Time {
	switch r.Status {
	case Pending:
		return r.Deadline
	case Approved:
		return r.ValidUntil
	case Running:
		return r.Claim.LeaseUntil
	default:
		return time.Time{}
	}
}

// ExpiresAt is when a pending request expires or escalates. It is zero for a
// gate that holds.
func (r *Request) ExpiresAt() time.Time {
	if r.Gate.OnTimeout == policy.TimeoutHold {
		return time.Time{}
	}
	return r.Deadline
}

func (r *Request) nextReminder() time.Time {
	if r.Status != Pending || r.Reminded >= len(r.Gate.Remind) {
		return time.Time{}
	}
	return r.Gate.Hours.Add(r.AskedAt, r.Gate.Remind[r.Reminded])
}

// NextTimer is when Tick next has something to do.
func (r *Request) NextTimer() time.Time {
	next := r.Expiry()
	for _, reminder := range []time.Time{r.nextReminder(), r.nextSnoozeEnd()} {
		if next.IsZero() || (!reminder.IsZero() && reminder.Before(next)) {
			next = reminder
		}
	}
	return next
}

func (t *Transition) reached(moment time.Time) bool { return !moment.IsZero() && !t.now.Before(moment) }

// Tick applies the deadlines and reminders that have come due. It comes before any
// command, so a late scheduler delays a message but never lengthens a deadline.
func (t *Transition) Tick() {
	r := t.r
	firstReminder := r.Reminded == 0
	remind := false
	for ; t.reached(r.nextReminder()); r.Reminded++ {
		remind = true // after downtime, several come due as one
	}
	switch {
	case t.reached(r.Expiry()):
		t.timeOut()
	case remind:
		t.record("reminded", byScheduler, Event{})
		if firstReminder {
			t.queueNotice(NoticeRemind)
		} else {
			t.queueNotice(NoticeNudge)
		}
	}
	t.endSnoozes()
	t.Deadline = r.Expiry()
}

func (t *Transition) timeOut() {
	r := t.r
	switch {
	case r.Status == Running && r.Undoes != nil:
		t.markUnknown(timeout, byScheduler, "Gatepost was interrupted while the undo was running.")
	case r.Status == Running:
		t.markUnknown(timeout, byScheduler, "The agent stopped reporting while the call was running.")
	case r.Status == Approved && r.Attempts > 0:
		t.markUnknown(timeout, byScheduler, "The call was to run again, but the agent did not take it up in time.")
	case r.Status == Approved:
		t.become(timeout, Lapsed)
		t.record("lapsed", byScheduler, Event{})
		t.notifyRequester()
	case r.Gate.OnTimeout == policy.TimeoutHold:
		r.Deadline = time.Time{}
		t.record("held", byScheduler, Event{})
		t.queueNotice(NoticeHeld)
	case r.canEscalate():
		t.escalate(false)
	default:
		t.decide(timeout, Expired, byScheduler, Decision{Type: DecisionExpire})
	}
}

func (r *Request) canEscalate() bool {
	return r.Gate.OnTimeout == policy.TimeoutEscalate && r.Level < len(r.Gate.Escalate)
}

// escalate adds the next level's people. Their time counts from now, so downtime cannot use it up.
func (t *Transition) escalate(early bool) {
	r := t.r
	r.Deadline = r.Gate.Hours.Add(t.now, r.Gate.Escalate[r.Level].Timeout)
	r.Level, r.EscalatedEarly = r.Level+1, early
	event := Event{Approvers: names(r.Newcomers())}
	if early {
		event.Message = "Everyone who could decide is away."
	}
	t.record("escalated", byScheduler, event)
	t.queueNotice(NoticeEscalated)
}

// startClock gives the approvers of the request's gate their full time.
func (t *Transition) startClock() {
	r := t.r
	r.AskedAt, r.Deadline = t.now, r.Gate.Hours.Add(t.now, r.Gate.Timeout)
	r.Level, r.Reminded = 0, 0
}

// StartValidity starts valid_for at the batch's last decision, if it has had that.
func (t *Transition) StartValidity(lastDecision time.Time) {
	if r := t.r; r.Status == Approved && r.ValidUntil.IsZero() && !lastDecision.IsZero() {
		if lastDecision.Before(r.Decision.At) {
			lastDecision = r.Decision.At
		}
		r.ValidUntil = lastDecision.Add(r.Gate.ValidFor)
		t.Tick()
	}
}
