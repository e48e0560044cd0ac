package blocks

import (
	"slices"
	"strings"
	"time"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks/internal/kit"
)

// unlessQuiet leaves out the members who are to be spared reminders.
func (m Mentions) unlessQuiet(r *request.Request, members []policy.Member) []policy.Member {
	return slices.DeleteFunc(slices.Clone(members), func(member policy.Member) bool { return r.Quiet(string(m.resolve(member))) })
}

// snoozeFor gives a notice its button, if it is a reminder.
func snoozeFor(kind request.NoticeKind, r *request.Request) []slack.Block {
	if kind != request.NoticeRemind && kind != request.NoticeNudge {
		return nil
	}
	return snoozeButton(r)
}

// snoozeButton is for a reminder of these requests. Those whose outcome is unknown have no reminders.
func snoozeButton(requests ...*request.Request) []slack.Block {
	var ids []string
	for _, r := range requests {
		if r.Status == request.Pending && len(strings.Join(append(ids, r.ID), ",")) <= maxValue {
			ids = append(ids, r.ID)
		}
	}
	if ids == nil {
		return nil
	}
	return actions(awayButton(Snooze, strings.Join(ids, ","), "Snooze"))
}

// SnoozedIDs reads the value of a Snooze button.
func SnoozedIDs(value string) []string {
	return strings.Split(value[:min(len(value), maxValue)], ",")
}

// Snoozed tells a person that they will be reminded at until, and which deadline comes before that.
func Snoozed(requests []*request.Request, until time.Time) Message {
	text := "Snoozed for you alone, until " + kit.Date(until) + ". No deadline has moved."
	var first time.Time
	for _, r := range requests {
		if due := r.ExpiresAt(); !due.IsZero() && due.Before(until) && (first.IsZero() || due.Before(first)) {
			first = due
		}
	}
	if !first.IsZero() {
		text += "\n⚠️ Time runs out before then: " + kit.Date(first) + "."
	}
	return Message{Text: "Snoozed for " + durationText(request.SnoozeFor) + ".", Blocks: []slack.Block{kit.Markup("💤 " + text)}}
}
