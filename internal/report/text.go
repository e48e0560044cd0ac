package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gatepost-bot/gatepost/internal/base/figures"
	"github.com/gatepost-bot/gatepost/internal/base/terminal"
)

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
	for _, s := range r.Suggestions {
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
