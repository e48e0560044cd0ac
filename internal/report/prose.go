package report

import (
	"fmt"
	"strings"

	"github.com/gatepost-bot/gatepost/internal/base/figures"
	"github.com/gatepost-bot/gatepost/internal/report/suggest"
)

// Volume says in a sentence how many of the calls reached people.
func (r *Report) Volume() string {
	if r.Total.Calls == 0 {
		return "No calls were made."
	}
	text := fmt.Sprintf("People were asked about %s of %s. Policy allowed %s and denied %s, and grants covered %s.",
		figures.Number(r.Total.Asked), figures.Count(r.Total.Calls, "call"),
		figures.Number(r.Unasked.Allowed), figures.Number(r.Unasked.Denied), figures.Number(r.Unasked.Granted))
	if r.Unasked.Reviews > 0 {
		text += " " + figures.Count(r.Unasked.Reviews, "review") + " followed."
	}
	return text
}

// Outcomes says in a few sentences what people did, or is "" if they were not asked.
func (r *Report) Outcomes() string {
	t := r.Total
	if t.Asked == 0 {
		return ""
	}
	text := fmt.Sprintf("They approved %s unchanged, edited %s and rejected %s; %s expired.",
		figures.Share(t.Approved, t.Asked), figures.Share(t.Edited, t.Asked), figures.Share(t.Rejected, t.Asked), figures.Share(t.Expired, t.Asked))
	if t.Time != nil {
		text += fmt.Sprintf(" Half of their decisions came within %s, and nine in ten within %s.", t.Median(), t.P90())
	}
	if t.Approved > 0 {
		text += fmt.Sprintf(" Too quick to have been read: %s of %s.", figures.Number(t.TooQuick), figures.Count(t.Approved, "approval"))
	}
	return text
}

// Gaps says what the figures leave out, or is "" if they are whole.
func (r *Report) Gaps() string {
	gaps := r.Coverage.Gaps()
	if r.BeyondRetention {
		gaps += " The period reaches further back than the config's retention, so its oldest requests may have been purged."
	}
	return strings.TrimSpace(gaps)
}

// Advice says what to do with the suggestions, or why there are none.
func (r *Report) Advice() string {
	if len(r.Suggestions) == 0 {
		return fmt.Sprintf("None. A suggestion takes %d approvals of one agent's calls of one tool, with no edit or rejection, "+
			"under a rule whose risk is read_only or soft_write and which needs one approver.", suggest.Needed)
	}
	advice := "Nothing has been changed. Paste what you agree with, then try the file with `gatepost policy replay`."
	if r.Damaged > 0 {
		advice += " A damaged record may hide a rejection that would have ruled a suggestion out."
	}
	return advice
}
