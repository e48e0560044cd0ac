package blocks

import (
	"cmp"
	"net/url"
	"strings"
	"time"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/blocks/internal/kit"
	"github.com/gatepost-bot/gatepost/internal/base/figures"
)

// standing is a status in words: an icon, a label, and what that means.
type standing struct{ icon, label, meaning string }

var standings = map[approvals.Status]standing{
	approvals.Pending:   {"⏳", "Waiting for approval", ""},
	approvals.Approved:  {"✅", "Approved", "not run yet"},
	approvals.Running:   {"▶️", "Running", ""},
	approvals.Released:  {"✅", "Approved", "handed to the agent to run"},
	approvals.Unknown:   {"❓", "Outcome unknown", "it may or may not have run"},
	approvals.Succeeded: {"✅", "Succeeded", ""},
	approvals.Failed:    {"⚠️", "Failed", ""},
	approvals.Rejected:  {"🚫", "Rejected", "it did not run"},
	approvals.Responded: {"💬", "Answered", "it did not run"},
	approvals.Expired:   {"🚫", "Expired", "nobody decided in time, so it did not run"},
	approvals.Lapsed:    {"🚫", "Lapsed", "the approval was not used in time, so it did not run"},
	approvals.Cancelled: {"🚫", "Cancelled", "it did not run"},
}

func standingOf(r *approvals.Request) standing {
	s, known := standings[r.Status]
	special, isSpecial := voiceOf(r).standings[r.Status]
	switch {
	case !known:
		return standing{"❓", "Not known to this release", ""}
	case isSpecial:
		return special
	case isReserved(r), r.Attempts > 0 && r.Status.Final():
		s.meaning = "" // there is no run to speak of, or an earlier one may have happened
	case r.Attempts > 0 && r.Status == approvals.Approved:
		s.meaning = "to be run again"
	}
	return s
}

func (s standing) String() string { return joinPresent(": ", s.label, s.meaning) }

// statusMarkup is one line of mrkdwn: where the request stands, at what risk, until when.
func statusMarkup(r *approvals.Request) string {
	return joinPresent("  ·  ", standingMarkup(r), deadlineMarkup(r))
}

// standingMarkup is statusMarkup without the time.
func standingMarkup(r *approvals.Request) string {
	s := standingOf(r)
	return joinPresent("  ·  ", joinPresent(": ", s.icon+" *"+s.label+"*", s.meaning), riskMarkup(r))
}

// statusBlocks gives the deadline a line of its own, so that a phone does not break it in two.
func statusBlocks(standing, deadline string) []slack.Block {
	if deadline == "" {
		return []slack.Block{kit.Markup(standing)}
	}
	return []slack.Block{kit.Markup(standing), kit.SmallMarkup(deadline)}
}

// absenceMarkup warns that a decision will have no effect just now, or is "".
func absenceMarkup(r *approvals.Request) string {
	if !r.Unattended() {
		return ""
	}
	return "💤 The agent has stopped waiting. Nothing happens until it calls again."
}

func riskMarkup(r *approvals.Request) string {
	if r.Gate.Risk == policy.HighStakes && isOpen(r) {
		return "🔴 *" + risk(r) + "*"
	}
	return risk(r)
}

func risk(r *approvals.Request) string {
	if isReserved(r) {
		return ""
	}
	switch r.Gate.Risk {
	case policy.ReadOnly:
		return "Read-only"
	case policy.SoftWrite:
		return "Soft write"
	case policy.Irreversible:
		return "Irreversible"
	case policy.HighStakes:
		return "High stakes"
	default:
		return "Unclassified risk"
	}
}

// timeMarkup is deadlineMarkup for a line that must not vanish.
func timeMarkup(r *approvals.Request) string { return cmp.Or(deadlineMarkup(r), "No deadline") }

func deadlineMarkup(r *approvals.Request) string {
	switch {
	case r.Status == approvals.Approved && r.Undoes != nil:
		return "Gatepost tries until " + kit.Date(r.ValidUntil)
	case r.Status == approvals.Approved && !r.ValidUntil.IsZero():
		return "Usable until " + kit.Date(r.ValidUntil)
	case r.Status != approvals.Pending && r.Result != nil:
		return "Finished " + kit.Date(r.Result.At)
	case r.Status == approvals.Expired && r.Decision != nil:
		return "Closed " + kit.Date(r.Decision.At)
	case r.Status != approvals.Pending && r.Decision != nil:
		return "Decided " + kit.Date(r.Decision.At)
	case r.Status != approvals.Pending:
		return ""
	case r.Deadline.IsZero():
		return "Overdue, and held until someone decides"
	case r.Gate.OnTimeout == policy.TimeoutHold:
		return "Due " + kit.Date(r.Deadline) + ", then held"
	case r.Gate.OnTimeout == policy.TimeoutEscalate && r.Level < len(r.Gate.Escalate):
		return "Escalates " + kit.Date(r.Deadline)
	case r.Undoes != nil:
		return "Kept unless undone by " + kit.Date(r.Deadline)
	default:
		return "Expires " + kit.Date(r.Deadline)
	}
}

// span writes a duration in the largest unit that measures it exactly.
func span(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d%day == 0:
		return figures.Count(int(d/day), "day")
	case d%time.Hour == 0:
		return figures.Count(int(d/time.Hour), "hour")
	case d%time.Minute == 0:
		return figures.Count(int(d/time.Minute), "minute")
	default:
		return figures.Count(int((d+time.Second-1)/time.Second), "second")
	}
}

// cardLink is mrkdwn that leads to the request's card, or "" while it has none.
func cardLink(r *approvals.Request) string {
	const maxLink = 300
	card, _ := r.Card()
	link, err := url.Parse(card.Permalink)
	if err != nil || link.Scheme != "https" && link.Scheme != "http" ||
		kit.Cost(card.Permalink) > maxLink || strings.ContainsAny(card.Permalink, "<>| ") {
		return ""
	}
	return "<" + kit.Escape(card.Permalink) + "|Open the card>"
}

func joinPresent(separator string, parts ...string) string {
	var present []string
	for _, part := range parts {
		if part != "" {
			present = append(present, part)
		}
	}
	return strings.Join(present, separator)
}
