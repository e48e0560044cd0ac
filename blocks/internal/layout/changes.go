package layout

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff/lcs"

	"github.com/gatepost-bot/gatepost/blocks/internal/kit"
	"github.com/gatepost-bot/gatepost/internal/base/figures"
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

// editNames are the names by which tools take a text and its replacement.
var editNames = [][2]string{{"old_string", "new_string"}, {"oldText", "newText"}, {"old_str", "new_str"}, {"old_text", "new_text"}}

// Rows lays out every argument. A coding agent's are as programmers read them: a command and its
// script in boxes, and a file edit or a patch as a diff. Any shape that it does not know in full keeps its plain row.
func Rows(arguments []Argument) []Row {
	rows, fields := lists.Map(arguments, Argument.Row), maskedFields(arguments)
	for i, field := range fields {
		if text, _ := AsString(field.Value); (field.Name == "command" || field.Name == "stdin") && text == rows[i].Value {
			rows[i].Boxed = true
		} else if field.Name == "patch" && text == rows[i].Value && strings.Contains(text, "\n") {
			rows[i].Note += ", as a diff"
		} else if text, count := editList(field); count > 0 {
			rows[i].Note, rows[i].Value, rows[i].Boxed = "list of "+figures.Count(count, "edit")+", as a diff", text, true
		}
	}
	if text, before, after, ok := editIn(fields); ok {
		rows[before] = Row{Name: rows[before].Name + " → " + rows[after].Name, Note: "as a diff", Value: text, Boxed: true, extraArguments: 1}
		rows = slices.Delete(rows, after, after+1)
	}
	return rows
}

// editIn finds a text and its replacement among masked fields, and returns their diff and their places.
func editIn(fields []jsonarg.Field) (text string, before, after int, ok bool) {
	find := func(name string) (place int, text string, ok bool) {
		if place = slices.IndexFunc(fields, func(f jsonarg.Field) bool { return f.Name == name }); place >= 0 {
			text, ok = AsString(fields[place].Value)
		}
		return place, text, ok
	}
	for _, names := range editNames {
		before, was, hasOld := find(names[0])
		after, now, hasNew := find(names[1])
		if hasOld && hasNew {
			text, ok = diff(was, now)
			return text, before, after, ok
		}
	}
	return "", 0, 0, false
}

// editList writes a list of edits as one diff, and counts them. The count is 0
// unless each item holds only a text, its replacement and replace_all.
func editList(field jsonarg.Field) (text string, count int) {
	if field.Name != "edits" {
		return "", 0
	}
	items := Items(field.Value)
	var hunks []string
	for n, item := range items {
		fields := jsonarg.Fields(item)
		hunk, before, after, ok := editIn(fields)
		if !ok {
			return "", 0
		}
		heading := fmt.Sprintf("%d of %d: %s → %s", n+1, len(items), fields[before].Name, fields[after].Name)
		for i, other := range fields {
			switch value := string(other.Value); {
			case i == before || i == after:
			case other.Name == "replace_all" && (value == "true" || value == "false"):
				heading += ", replace_all: " + value
			default:
				return "", 0
			}
		}
		hunks = append(hunks, mask.Mark(heading), hunk)
	}
	return strings.Join(hunks, "\n"), len(items)
}

const (
	// maxDiffLine is short enough that Pages never cuts a line off from its sign.
	maxDiffLine = 400
	// maxDiffLines bounds the work of comparing.
	maxDiffLines = 5000
)

// diff writes two masked texts as lines that start with "- ", "+ " or two spaces.
// No line is left out, so both texts can be read back from it. It reports false
// for texts that are better shown one after the other.
func diff(before, after string) (text string, ok bool) {
	was, now := linesOf(before), linesOf(after)
	if before == after || len(was)+len(now) > maxDiffLines {
		return "", false
	}
	// A final line break that only one side has shows as an empty line, and one that both have as a mark.
	bothEnd := strings.HasSuffix(before, "\n") && strings.HasSuffix(after, "\n")
	if bothEnd {
		was, now = was[:len(was)-1], now[:len(now)-1]
	}

	var out []string
	write := func(sign string, lines []string) {
		for _, line := range lines {
			out = append(out, sign+spellTrailingSpace(line))
		}
	}
	done := 0
	for _, change := range lcs.DiffLines(lists.Map(was, unmatchable), now) {
		write("  ", was[done:change.Start])
		write("- ", was[change.Start:change.End])
		write("+ ", now[change.ReplStart:change.ReplEnd])
		done = change.End
	}
	write("  ", was[done:])
	if slices.ContainsFunc(out, func(line string) bool { return kit.Cost(line) > maxDiffLine }) {
		return "", false
	}
	if bothEnd {
		out = append(out, mask.Mark("both end with a line break"))
	}
	return strings.Join(out, "\n"), true
}

func linesOf(text string) []string {
	if text == "" {
		return nil
	}
	return strings.Split(text, "\n")
}

// unmatchable makes a line with a mask equal no other, since two lines that look alike may hide different values.
func unmatchable(line string) string {
	if mask.Hides(line) {
		return line + "\n"
	}
	return line
}

var spaces = strings.NewReplacer(" ", mask.Mark("space"), "\t", mask.Mark("tab"))

func spellTrailingSpace(line string) string {
	body := strings.TrimRight(line, " \t")
	return body + spaces.Replace(line[len(body):])
}
