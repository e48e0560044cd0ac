package approvals

import (
	"time"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
)

// hardDeadline is when the request's present status ends by itself.
func (r *Request) hardDeadline() time.Time {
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

func (r *Request) nextReminder() time.Time {
	if r.Status != Pending || r.Reminded >= len(r.Gate.Remind) {
		return time.Time{}
	}
	return r.Gate.Hours.Add(r.AskedAt, r.Gate.Remind[r.Reminded])
}

// nextTimer is when tick next has something to do.
func (r *Request) nextTimer() time.Time {
	deadline, reminder := r.hardDeadline(), r.nextReminder()
	if deadline.IsZero() || (!reminder.IsZero() && reminder.Before(deadline)) {
		return reminder
	}
	return deadline
}

func (t *transition) reached(moment time.Time) bool { return !moment.IsZero() && !t.now.Before(moment) }

// tick applies what time has done to the request, and binds the commit to the
// deadline that is still ahead.
func (t *transition) tick() {
	r := t.r
	firstReminder := r.Reminded == 0
	remind := false
	for ; t.reached(r.nextReminder()); r.Reminded++ {
		remind = true // after downtime, several come due as one
	}
	switch {
	case t.reached(r.hardDeadline()):
		t.timeOut()
	case remind:
		t.record("reminded", byScheduler, audit.Row{})
		if firstReminder {
			t.owe(NoticeRemind)
		} else {
			t.owe(NoticeNudge)
		}
	}
	t.commit.Before = r.hardDeadline()
}

func (t *transition) timeOut() {
	r := t.r
	switch {
	case r.Status == Running && r.Undoes != nil:
		t.loseTrack(byScheduler, "Gatepost was interrupted while the undo was running.")
	case r.Status == Running:
		t.loseTrack(byScheduler, "The agent stopped reporting while the call was running.")
	case r.Status == Approved && r.Attempts > 0:
		t.loseTrack(byScheduler, "The call was to run again, but the agent did not take it up in time.")
	case r.Status == Approved:
		t.become(Lapsed)
		t.record("lapsed", byScheduler, audit.Row{})
		t.tellRequester()
	case r.Gate.OnTimeout == policy.TimeoutHold:
		r.Deadline = time.Time{}
		t.record("held", byScheduler, audit.Row{})
		t.owe(NoticeHeld)
	case r.Gate.OnTimeout == policy.TimeoutEscalate && r.Level < len(r.Gate.Escalate):
		// The new people's time counts from now, so downtime cannot use it up.
		r.Deadline = r.Gate.Hours.Add(t.now, r.Gate.Escalate[r.Level].Timeout)
		r.Level++
		t.record("escalated", byScheduler, audit.Row{Approvers: names(r.Newcomers())})
		t.owe(NoticeEscalated)
	default:
		t.decide(Expired, byScheduler, Decision{Type: DecisionExpire})
	}
}

// startClock gives the approvers of the request's gate their full time.
func (t *transition) startClock() {
	r := t.r
	r.AskedAt, r.Deadline = t.now, r.Gate.Hours.Add(t.now, r.Gate.Timeout)
	r.Level, r.Reminded = 0, 0
}

// loseTrack marks the outcome unknown, for a person to settle.
func (t *transition) loseTrack(actor audit.Actor, why string) {
	r := t.r
	t.become(Unknown)
	r.Note, r.Votes, r.Stage = why, nil, 0
	row := audit.Row{Message: why}
	if r.Claim != nil { // after a restore there may be none on record
		if r.Ledger.Spent == nil {
			r.Ledger.Spent = map[string]bool{}
		}
		r.Ledger.Spent[r.Claim.Claimant], row.Claimant = false, r.Claim.Claimant
	}
	t.record("unknown", actor, row)
	if !r.NeedsCard() { // a new card calls its approvers by itself
		t.owe(NoticeUnknown)
	}
}
