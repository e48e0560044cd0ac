package layout

import (
	"fmt"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"

	"github.com/gatepost-bot/gatepost/blocks/internal/kit"
	"github.com/gatepost-bot/gatepost/internal/base/figures"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
)

// editNames are the names by which tools take a text and its replacement.
var editNames = [][2]string{{"old_string", "new_string"}, {"oldText", "newText"}, {"old_str", "new_str"}, {"old_text", "new_text"}}

// Rows lays out every argument. A coding agent's are as programmers read them: a command and its
// script in boxes, and a file edit as a diff. Any shape that it does not know in full keeps its plain row.
func Rows(arguments []Argument) []Row {
	rows, fields := lists.Map(arguments, Argument.Row), maskedFields(arguments)
	for i, field := range fields {
		if text, _ := AsString(field.Value); (field.Name == "command" || field.Name == "stdin") && text == rows[i].Value {
			rows[i].Boxed = true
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
