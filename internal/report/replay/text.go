package replay

import (
	"fmt"
	"strings"

	"github.com/gatepost-bot/gatepost/internal/base/figures"
	"github.com/gatepost-bot/gatepost/internal/base/terminal"
)

const listedChanges = 20

// Text is the result for a terminal of a width, which is 0 for any. What matters most comes first.
func (r *Result) Text(width int) string {
	if r.Requests == 0 {
		return terminal.Paragraph(width, fmt.Sprintf("There are no requests to replay from %s. %s", r.Period, r.Gaps()))
	}
	verdict := "This policy lets through no call that a person rejected or edited."
	if n := len(r.LetThrough); n > 0 {
		verdict = fmt.Sprintf("This policy would let through %s that a person rejected or edited:", figures.Count(n, "call"))
	}
	parts := []string{terminal.Paragraph(width, verdict)}
	for _, finding := range r.LetThrough {
		parts = append(parts, finding.text(width))
	}
	parts = append(parts,
		terminal.Paragraph(width, r.Cards.text()),
		changesText(width, "Would newly run without asking", r.NewlyAllowed),
		changesText(width, "Would newly ask", r.NewlyAsked),
		changesText(width, "Would newly be denied", r.NewlyDenied),
		terminal.Paragraph(width, fmt.Sprintf("Replayed %s from %s.", figures.Count(r.Requests, "request"), r.Period)),
	)
	if gaps := r.Gaps(); gaps != "" {
		parts = append(parts, terminal.Paragraph(width, gaps))
	}
	return strings.Join(parts, "\n")
}

func (f Finding) text(width int) string {
	call := f.Tool + " by " + f.Agent
	if f.Server != "" {
		call += " on " + f.Server
	}
	objection := "by " + strings.Join(f.By, ", ")
	if f.Message != "" {
		objection += ": " + f.Message
	}
	var out strings.Builder
	_ = terminal.Fields(&out, width, []terminal.Field{ // a Builder never fails
		{Name: "  request", Value: f.ID + ", " + f.CreatedAt.UTC().Format("2 Jan 2006 15:04 UTC")},
		{Name: "  call", Value: call},
		{Name: "  proposed", Value: string(f.Args)},
		{Name: "  " + string(f.Objection), Value: objection},
		{Name: "  changed to", Value: string(f.Edited)},
		{Name: "  now", Value: fmt.Sprintf(`%s, by the rule "%s"`, f.Action, f.Rule)},
	})
	return out.String()
}

func (c Cards) text() string {
	change := fmt.Sprintf("%s in place of %s", figures.Number(c.After), figures.Number(c.Before))
	switch {
	case c.Fewer > 0:
		return fmt.Sprintf("%s (%s): %s.", figures.Count(c.Fewer, "fewer card"), figures.Share(c.Fewer, c.Before), change)
	case c.Fewer < 0:
		return fmt.Sprintf("%s: %s.", figures.Count(-c.Fewer, "more card"), change)
	default:
		return fmt.Sprintf("As many cards as before: %s.", figures.Number(c.Before))
	}
}

var changeColumns = []terminal.Column{
	{Title: "  TOOL", Least: 14}, {Title: "WAS"}, {Title: "NOW"}, {Title: "BY RULE", Least: 12}, {Title: "CALLS", Right: true},
}

func changesText(width int, heading string, list []Change) string {
	if len(list) == 0 {
		return heading + ": none\n"
	}
	var total int
	var rows [][]string
	for i, c := range list {
		if total += c.Calls; i < listedChanges {
			rows = append(rows, []string{"  " + c.Tool, c.Was, string(c.Action), c.Rule, figures.Number(c.Calls)})
		}
	}
	var out strings.Builder
	fmt.Fprintf(&out, "%s: %s\n", heading, figures.Count(total, "call"))
	_ = terminal.Table(&out, width, changeColumns, rows) // a Builder never fails
	if left := len(list) - listedChanges; left > 0 {
		fmt.Fprintf(&out, "  … and %s more, which --json lists\n", figures.Number(left))
	}
	return out.String()
}
