package request

import (
	"slices"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/policy"
)

// SnoozeFor is how long a snooze lasts.
const SnoozeFor = time.Hour

// Snooze spares one person the reminders of a request until a time, and reminds them then.
type Snooze struct {
	By    Person    `json:"by"`
	Until time.Time `json:"until"`
}

// Snooze starts a person's snooze, or starts it again. It moves no deadline.
func (t *Transition) Snooze(claimed Person) error {
	r, waits := t.r, t.AwaitsDecisionOf(claimed)
	if r.Status != Pending {
		return wrongStatus(r, "there is nothing to snooze")
	}
	if !waits {
		return Refuse(Forbidden, "This request does not wait for you, so there is nothing to snooze.")
	}
	snooze := Snooze{By: t.people.identify(claimed), Until: t.now.Add(SnoozeFor)}
	r.Snoozes = append(slices.DeleteFunc(r.Snoozes, func(s Snooze) bool { return s.By.ID == claimed.ID }), snooze)
	t.record("snoozed", snooze.By, Event{Message: "Until " + snooze.Until.UTC().Format(time.RFC3339) + "."})
	return nil
}

// Quiet reports whether a person, by user id or email, is to be spared reminders: they have snoozed them, or are away.
func (r *Request) Quiet(person string) bool {
	return r.isAway(policy.Member(person)) || slices.ContainsFunc(r.Snoozes, func(s Snooze) bool { return s.By.is(person) })
}

// nextSnoozeEnd relies on the snoozes being in order, as all last equally long.
func (r *Request) nextSnoozeEnd() time.Time {
	if r.Status != Pending || len(r.Snoozes) == 0 {
		return time.Time{}
	}
	return r.Snoozes[0].Until
}

func (t *Transition) endSnoozes() {
	for r := t.r; t.reached(r.nextSnoozeEnd()); r.Snoozes = r.Snoozes[1:] {
		t.record("reminded", byScheduler, Event{Approvers: []string{r.Snoozes[0].By.ID}})
		t.queueNoticeFor(NoticeNudge, r.Snoozes[0].By.ID)
	}
}
