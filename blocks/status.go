package blocks

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks/internal/kit"
)

// statusWords is a status in words: an icon, a label, and what that means.
type statusWords struct{ icon, label, meaning string }

// statuses has the words for every status. A kind of request may replace some.
var statuses = map[request.Status]statusWords{
	request.Pending:   {"⏳", "Waiting for approval", ""},
	request.Approved:  {"✅", "Approved", "not run yet"},
	request.Running:   {"▶️", "Running", ""},
	request.Released:  {"✅", "Approved", "handed to the agent to run"},
	request.Unknown:   {"❓", "Outcome unknown", "it may or may not have run"},
	request.Succeeded: {"✅", "Succeeded", ""},
	request.Failed:    {"⚠️", "Failed", ""},
	request.Rejected:  {"🚫", "Rejected", "it did not run"},
	request.Responded: {"💬", "Answered", "it did not run"},
	request.Expired:   {"🚫", "Expired", "nobody decided in time, so it did not run"},
	request.Lapsed:    {"🚫", "Lapsed", "the approval was not used in time, so it did not run"},
	request.Cancelled: {"🚫", "Cancelled", "it did not run"},
}

// unknownStatus is for a status that a later release has stored.
var unknownStatus = statusWords{"❓", "Not known to this release", ""}

func statusOf(r *request.Request) statusWords {
	s, known := statuses[r.Status]
	special, isSpecial := kindOf(r).statuses[r.Status]
	switch {
	case !known:
		return unknownStatus
	case isSpecial:
		return special
	case isReserved(r), r.Attempts > 0 && r.Status.Final():
		s.meaning = "" // there is no run to speak of, or an earlier one may have happened
	case r.Attempts > 0 && r.Status == request.Approved:
		s.meaning = "to be run again"
	}
	return s
}

func (s statusWords) String() string { return joinPresent(": ", s.label, s.meaning) }

// statusMarkup is one line of mrkdwn: the request's status, risk and deadline.
func statusMarkup(r *request.Request) string {
	return joinPresent("  ·  ", statusAndRiskMarkup(r), deadlineMarkup(r))
}

// statusAndRiskMarkup is statusMarkup without the time.
func statusAndRiskMarkup(r *request.Request) string {
	s := statusOf(r)
	return joinPresent("  ·  ", joinPresent(": ", s.icon+" *"+s.label+"*", s.meaning), riskMarkup(r))
}

// whyMarkup is the status on a card, with why a person is asked.
func whyMarkup(r *request.Request) string {
	s := statusOf(r)
	status := joinPresent(": ", s.icon+" *"+s.label+"*", s.meaning)
	switch {
	case r.Gate.Risk == policy.HighStakes && r.Open():
		return joinPresent("\n", status, riskMarkup(r))
	case r.Status != request.Pending || isReserved(r) || r.Undoes != nil:
		return status
	case r.Gate.Risk == policy.Irreversible:
		return status + ": this cannot be undone"
	case r.Gate.Risk == policy.SoftWrite:
		return status + ": this can be undone"
	case r.Gate.Risk == policy.ReadOnly:
		return status + ": this only reads"
	default:
		return status + "\nNo rule lets the agent do this without asking."
	}
}

// deadlineBlocks gives the deadline a line of its own, so that a phone does not break it in two.
func deadlineBlocks(r *request.Request) []slack.Block {
	if deadline := deadlineMarkup(r); deadline != "" {
		return []slack.Block{kit.SmallMarkup(deadline)}
	}
	return nil
}

// absenceMarkup warns that the agent has stopped waiting, or is "".
func absenceMarkup(r *request.Request) string {
	if !r.AgentGone() {
		return ""
	}
	return "💤 The agent has stopped waiting. Nothing happens until it calls again."
}

func riskMarkup(r *request.Request) string {
	if r.Gate.Risk == policy.HighStakes && r.Open() {
		return "🔴 *" + risk(r) + "*"
	}
	return risk(r)
}

var riskLabels = map[policy.Risk]string{
	policy.ReadOnly: "Only reads", policy.SoftWrite: "Can be undone", policy.Irreversible: "Cannot be undone", policy.HighStakes: "High stakes",
}

func risk(r *request.Request) string {
	if isReserved(r) {
		return ""
	}
	return cmp.Or(riskLabels[r.Gate.Risk], "Risk not rated")
}

// timeMarkup is deadlineMarkup, but never empty, for a row that must keep its height.
func timeMarkup(r *request.Request) string { return cmp.Or(deadlineMarkup(r), "No deadline") }

func deadlineMarkup(r *request.Request) string {
	switch {
	case r.Status == request.Approved && r.Undoes != nil:
		return "Gatepost tries until " + kit.Date(r.ValidUntil)
	case r.Status == request.Approved && !r.ValidUntil.IsZero():
		return "Lapses " + kit.Relative(r.ValidUntil) + " if not used"
	case r.Status != request.Pending && r.Result != nil:
		return "Finished " + kit.Date(r.Result.At)
	case r.Status == request.Unknown && r.Claim != nil:
		return "Started " + kit.Date(r.Claim.At)
	case r.Status == request.Expired && r.Decision != nil:
		return "Closed " + kit.Date(r.Decision.At)
	case r.Status != request.Pending && r.Decision != nil:
		return "Decided " + kit.Date(r.Decision.At)
	case r.Status != request.Pending:
		return ""
	case r.Deadline.IsZero():
		return "Overdue, and held until someone decides"
	case r.Gate.OnTimeout == policy.TimeoutHold:
		return "Due " + kit.Relative(r.Deadline) + ", then held"
	case r.Gate.OnTimeout == policy.TimeoutEscalate && r.Level < len(r.Gate.Escalate):
		return "Escalates " + kit.Relative(r.Deadline)
	case r.Undoes != nil:
		return "Undo expires " + kit.Relative(r.Deadline)
	default:
		return "Expires " + kit.Relative(r.Deadline)
	}
}

// cardLink is mrkdwn that leads to the request's card, or "" while it has none.
func cardLink(r *request.Request) string {
	const maxLink = 300
	card, _ := r.Card()
	link, err := url.Parse(card.Permalink)
	if err != nil || link.Scheme != "https" && link.Scheme != "http" ||
		kit.Cost(card.Permalink) > maxLink || strings.ContainsAny(card.Permalink, "<>| ") {
		return ""
	}
	return "<" + kit.Escape(card.Permalink) + "|Open the card>"
}

// joinPresent joins the parts that are not empty.
func joinPresent(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}
