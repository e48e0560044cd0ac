package layout

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff/lcs"

	"github.com/gatepost-bot/gatepost/blocks/internal/kit"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
)

// Change is what an edit did at one path, such as invoice.iban or items[0].sku.
// Its sides are masked, and nil where there was no value.
type Change struct {
	Path          string
	Before, After json.RawMessage
}

// node is a value within the arguments. The zero node is an absent one.
type node struct {
	// name is a member's raw name, and step is what the node adds to a path.
	name, step  string
	raw, masked json.RawMessage
}

// Changes lists every leaf that differs between two revisions. It compares raw
// values, so that a change behind a mask is listed too.
func Changes(before, after []Argument) []Change {
	root := func(a Argument) node { return node{a.Name, memberStep(mask.Text(a.Name))[1:], a.Value, a.Masked.JSON} }
	return memberChanges("", lists.Map(before, root), lists.Map(after, root))
}

// memberStep quotes a name with a dot in it, which could pass for two steps.
func memberStep(shown string) string {
	if strings.Contains(shown, ".") {
		return "." + string(jsonarg.String(shown))
	}
	return "." + Name(shown)
}

// children returns an object's members or a list's items. What is masked whole has none.
func (n node) children() (members, items []node) {
	rawMembers, rawItems := jsonarg.Fields(n.raw), Items(n.raw)
	if shown := jsonarg.Fields(n.masked); len(shown) == len(rawMembers) {
		for i, member := range rawMembers {
			members = append(members, node{member.Name, memberStep(shown[i].Name), member.Value, shown[i].Value})
		}
	}
	if shown := Items(n.masked); len(shown) == len(rawItems) {
		for i, item := range rawItems {
			items = append(items, node{"", "[" + strconv.Itoa(i) + "]", item, shown[i]})
		}
	}
	return members, items
}

func changesAt(parent string, was, now node) []Change {
	if was.raw != nil && now.raw != nil && jsonarg.Equal(was.raw, now.raw) {
		return nil
	}
	path := parent + cmp.Or(now.step, was.step)
	oldMembers, oldItems := was.children()
	newMembers, newItems := now.children()
	switch {
	case (oldMembers != nil || was.raw == nil) && (newMembers != nil || now.raw == nil):
		return memberChanges(path, oldMembers, newMembers)
	case (oldItems != nil || was.raw == nil) && (newItems != nil || now.raw == nil):
		return itemChanges(path, oldItems, newItems)
	default:
		return []Change{{path, was.masked, now.masked}}
	}
}

func memberChanges(path string, before, after []node) (changes []Change) {
	old := make(map[string]node, len(before))
	for _, was := range before {
		old[was.name] = was
	}
	for _, now := range after {
		changes = append(changes, changesAt(path, old[now.name], now)...)
		delete(old, now.name)
	}
	for _, was := range before {
		if _, removed := old[was.name]; removed {
			changes = append(changes, changesAt(path, was, node{})...)
		}
	}
	return changes
}

// itemChanges lines two lists up first, so that adding or removing an item does
// not count as a change of those after it. A removed item has its old index.
func itemChanges(path string, before, after []node) (changes []Change) {
	key := func(item node) string { return string(jsonarg.Canonical(item.raw)) }
	for _, hunk := range lcs.DiffLines(lists.Map(before, key), lists.Map(after, key)) {
		pairs := make([][2]node, max(hunk.End-hunk.Start, hunk.ReplEnd-hunk.ReplStart))
		for side, items := range [][]node{before[hunk.Start:hunk.End], after[hunk.ReplStart:hunk.ReplEnd]} {
			for i, item := range items {
				pairs[i][side] = item
			}
		}
		for _, pair := range pairs {
			changes = append(changes, changesAt(path, pair[0], pair[1])...)
		}
	}
	return changes
}

// sides returns the two values, with a mark in place of an absent one.
func (c Change) sides() (before, after json.RawMessage) {
	if before = c.Before; before == nil {
		before = jsonarg.String(mask.Mark("not set"))
	}
	if after = c.After; after == nil {
		after = jsonarg.String(mask.Mark("removed"))
	}
	return before, after
}

// Rows shows the change in full.
func (c Change) Rows() []Row {
	before, after := c.sides()
	return []Row{rowOf("Before the edit, "+c.Path, before), rowOf("After the edit, "+c.Path, after)}
}

// Line shows the change as "path: before → after", and reports whether each part
// fits a Cost of budget. Longer values are shown from just before where they differ.
func (c Change) Line(budget int) (line kit.Line, whole bool) {
	was, now := c.sides()
	before, after := Inline(was), Inline(now)
	whole = max(kit.Cost(c.Path), kit.Cost(before), kit.Cost(after)) <= budget
	if skip := sharedStart(before, after) - budget/4; skip > 0 && !whole {
		for !utf8.RuneStart(before[skip]) {
			skip--
		}
		if open := strings.LastIndex(before[:skip], mask.Open); open > strings.LastIndex(before[:skip], mask.Close) {
			skip = open
		}
		before, after = "…"+before[skip:], "…"+after[skip:]
	}
	return kit.Text(kit.Clip(c.Path, budget) + ": ").Code(kit.Clip(before, budget)).Text(" → ").Code(kit.Clip(after, budget)), whole
}

func sharedStart(a, b string) int {
	n := 0
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}
