package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gatepost-bot/gatepost/internal/base/figures"
	"github.com/gatepost-bot/gatepost/internal/base/terminal"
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

// Gaps says what the figures leave out, or is "" if they are complete.
func (r *Report) Gaps() string {
	gaps := r.Coverage.Gaps()
	if r.BeyondRetention {
		gaps += " The period reaches further back than the config's retention, so its oldest requests may have been purged."
	}
	return strings.TrimSpace(gaps)
}

// AllSuggestions lists the suggested rules, budgets and programs.
func (r *Report) AllSuggestions() []suggest.Suggestion {
	return slices.Concat(r.Suggestions, r.SuggestedBudgets, r.SuggestedPrograms)
}

// Advice says what to do with the suggestions, or why there are none.
func (r *Report) Advice() string {
	if len(r.AllSuggestions()) == 0 {
		return fmt.Sprintf("None. A suggestion takes %d approvals of one agent's calls of one tool, with no edit or rejection, "+
			"under a rule that is not high_stakes and needs one approver.", suggest.Needed)
	}
	advice := "Nothing has been changed. Paste what you agree with, then try the file with `gatepost policy replay`."
	if r.Damaged > 0 {
		advice += " A damaged record may hide a rejection that would have ruled a suggestion out."
	}
	return advice
}

const (
	listedRows  = 25
	longestName = 48
)

// Text is the report for a terminal of a width, which is 0 for any.
func (r *Report) Text(width int) string {
	var parts []string
	say := func(sentences ...string) {
		if text := strings.Join(sentences, " "); text != "" {
			parts = append(parts, terminal.Paragraph(width, text))
		}
	}
	say("Approvals from", fmt.Sprint(r.Period))
	say(r.Volume(), r.Outcomes())
	say(r.Spending())
	say(r.Gaps())
	if r.Total.Calls == 0 {
		return strings.Join(parts, "\n")
	}
	parts = append(parts, table(width, "RULE", r.Rules, true), table(width, "TOOL", r.Tools, true))
	if len(r.Approvers) > 0 {
		parts = append(parts, table(width, "APPROVER", r.Approvers, false))
		say("QUICK is the share of approvals that were too quick to have been read.", r.Method)
	}
	say("SUGGESTED RULES")
	say(r.Advice())
	for _, s := range r.AllSuggestions() {
		say(s.Evidence, s.Warning, s.Effect, s.Where)
		parts = append(parts, s.YAML)
	}
	return strings.Join(parts, "\n")
}

func table(width int, heading string, rows []Row, withCalls bool) string {
	// An 80-column terminal is better off with whole names than with CALLS and P90.
	narrow := width > 0 && width < 100
	hidden := map[string]bool{"CALLS": narrow || !withCalls, "P90": narrow}
	shown := slices.DeleteFunc(slices.Clone(textColumns), func(c textColumn) bool { return hidden[c.title] })

	columns := []terminal.Column{{Title: heading, Least: 12}}
	for _, column := range shown {
		columns = append(columns, terminal.Column{Title: column.title, Right: true})
	}
	var lines [][]string
	for _, row := range rows[:min(len(rows), listedRows)] {
		line := []string{terminal.Clip(row.Label(), longestName)}
		for _, column := range shown {
			line = append(line, column.cell(row))
		}
		lines = append(lines, line)
	}
	var out strings.Builder
	_ = terminal.Table(&out, width, columns, lines) // a Builder never fails
	if left := len(rows) - listedRows; left > 0 {
		fmt.Fprintf(&out, "… and %s more, which --json and --html list\n", figures.Number(left))
	}
	return out.String()
}

type textColumn struct {
	title string
	cell  func(Row) string
}

var textColumns = []textColumn{
	{"CALLS", func(r Row) string { return figures.Number(r.Calls) }},
	{"ASKED", func(r Row) string { return figures.Number(r.Asked) }},
	{"APPROVED", func(r Row) string { return figures.Share(r.Approved, r.Asked) }},
	{"EDITED", func(r Row) string { return figures.Share(r.Edited, r.Asked) }},
	{"REJECTED", func(r Row) string { return figures.Share(r.Rejected, r.Asked) }},
	{"EXPIRED", func(r Row) string { return figures.Share(r.Expired, r.Asked) }},
	{"MEDIAN", Row.Median},
	{"P90", Row.P90},
	{"QUICK", func(r Row) string { return figures.Share(r.TooQuick, r.Approved) }},
}
