package sheet

import (
	"strings"
	"unicode/utf8"

	"github.com/gatepost-bot/gatepost/blocks/internal/kit"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
)

// Change is what an edit did to one argument. A side is nil where it was absent.
type Change struct{ Before, After *Argument }

// Changes compares two revisions by their raw values, so that a change behind a
// mask is listed too.
func Changes(before, after []Argument) []Change {
	old := make(map[string]*Argument, len(before))
	for i := range before {
		old[before[i].Name] = &before[i]
	}
	var changes []Change
	for i, now := range after {
		if was := old[now.Name]; was == nil || !jsonarg.Equal(was.Value, now.Value) {
			changes = append(changes, Change{was, &after[i]})
		}
		delete(old, now.Name)
	}
	for _, was := range before {
		if removed := old[was.Name]; removed != nil {
			changes = append(changes, Change{Before: removed})
		}
	}
	return changes
}

// Line shows the change as "name: before → after", each side at a Cost of about
// budget. Long values are shown from just before where they differ.
func (c Change) Line(budget int) kit.Line {
	name, before, after := "", mask.Mark("not set"), mask.Mark("removed")
	if c.Before != nil {
		name, before = c.Before.Label(), Inline(c.Before.Masked.JSON)
	}
	if c.After != nil {
		name, after = c.After.Label(), Inline(c.After.Masked.JSON)
	}
	if skip := sharedStart(before, after) - budget/4; skip > 0 && max(kit.Cost(before), kit.Cost(after)) > budget {
		for !utf8.RuneStart(before[skip]) {
			skip--
		}
		if open := strings.LastIndex(before[:skip], mask.Open); open > strings.LastIndex(before[:skip], mask.Close) {
			skip = open
		}
		before, after = "…"+before[skip:], "…"+after[skip:]
	}
	return kit.Text(kit.Clip(name, budget) + ": ").Code(kit.Clip(before, budget)).Text(" → ").Code(kit.Clip(after, budget))
}

func sharedStart(a, b string) int {
	n := 0
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}
