package layout

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff/lcs"

	"github.com/gatepost-bot/gatepost/blocks/internal/kit"
	"github.com/gatepost-bot/gatepost/internal/base/figures"
	"github.com/gatepost-bot/gatepost/internal/base/lazy"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
)

var (
	// summaryLine finds warnings, and the totals that Terraform, git, Pulumi, SQL shells and the like print, mostly at the end.
	summaryLine = lazy.Regexp(`(?i)^(⚠|plan: \d|no changes\.|(summary|total)\b.*[:=] *\S|\s*\d+ files? changed|` +
		`\s*[-+~]{1,2} ?\d+ to (create|update|delete|replace)$|\(?\d+ rows?\b|(update|delete|insert \d+) \d+$)`)
	// A resource's heading in a Terraform plan, and one that loses the resource.
	resourceLine = lazy.Regexp(`^\s*# \S.* (will|must) be `)
	lossLine     = lazy.Regexp(` be (destroyed|replaced)`)
	changeLine   = lazy.Regexp(`^\s*[-+~]`)
	// diffLine tells a diff from a list whose bullets are dashes.
	diffLine = lazy.Regexp(`^(@@ |\s*[+~] )`)
)

// Lead is a masked text that is ready to be shortened to what is worth reading first:
// its summary and its changes, those that lose something first, or else its opening.
type Lead struct {
	text    string
	lines   int
	leading []string
}

// LeadOf reads a text once, for any number of calls of Fit.
func LeadOf(text string) Lead {
	all := strings.Split(text, "\n")
	return Lead{text, len(all), leadingLines(all)}
}

// Fit shortens the text to a Cost of about budget and a number of lines, and says what it left out.
func (l Lead) Fit(budget, lines int) (short string, whole bool) {
	if l.lines == 1 || l.lines <= lines && len(l.text) <= budget {
		return kit.Excerpt(l.text, budget, lines)
	}
	var kept []string
	for _, line := range l.leading {
		if len(kept) == lines || len(kept) > 0 && kit.Cost(line) > budget {
			break
		}
		kept, budget = append(kept, kit.Clip(line, budget)), budget-kit.Cost(line+"\n")
	}
	if left := l.lines - len(kept); left > 0 {
		kept = append(kept, mask.Mark("… "+figures.Count(left, "other line")))
	}
	return strings.Join(kept, "\n"), false
}

// leadingLines orders the lines that are worth reading first.
func leadingLines(all []string) []string {
	const mostSummaries = 4
	var summaries, losses, resources, changes, others []string
	for _, line := range all {
		switch {
		case strings.TrimSpace(line) == "":
			continue
		case summaryLine.MatchString(line) && len(summaries) < mostSummaries:
			summaries = append(summaries, strings.TrimSpace(line))
			continue
		case resourceLine.MatchString(line) && lossLine.MatchString(line):
			losses = append(losses, strings.TrimLeft(line, " #"))
		case resourceLine.MatchString(line):
			resources = append(resources, strings.TrimLeft(line, " #"))
		case changeLine.MatchString(line):
			changes = append(changes, line)
		}
		others = append(others, line)
	}
	switch {
	case losses != nil || resources != nil:
		return slices.Concat(summaries, losses, resources)
	case changes != nil && slices.ContainsFunc(all, diffLine.MatchString):
		return append(summaries, changes...)
	default:
		return append(summaries, others...)
	}
}

// ChangedLines returns the lines that only one of two masked texts has. If the first of each start
// alike for longer than shared bytes, both are cut to just before where they differ.
func ChangedLines(before, after string, shared int) (was, now string) {
	old, current := linesOf(before), linesOf(after)
	var removed, added []string
	for _, change := range lcs.DiffLines(old, current) {
		removed, added = append(removed, old[change.Start:change.End]...), append(added, current[change.ReplStart:change.ReplEnd]...)
	}
	was, now = strings.Join(removed, "\n"), strings.Join(added, "\n")
	skip := sharedStart(was, now) - shared
	if skip <= shared/3 { // too little to be worth a broken word
		return was, now
	}
	for !utf8.RuneStart(was[skip]) {
		skip--
	}
	if open := strings.LastIndex(was[:skip], mask.Open); open > strings.LastIndex(was[:skip], mask.Close) {
		skip = open
	}
	return "…" + was[skip:], "…" + now[skip:]
}
