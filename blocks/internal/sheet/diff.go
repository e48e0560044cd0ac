package sheet

import (
	"regexp"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"

	"github.com/gatepost-bot/gatepost/blocks/internal/kit"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
)

const (
	// maxDiffLine is short enough that Pages never cuts a line off from its sign.
	maxDiffLine = 400
	// maxDiffLines bounds the work of comparing.
	maxDiffLines = 5000
)

// hidden finds a mark that stands for a value, which may differ between two lines that look alike.
var hidden = regexp.MustCompile(mask.Open + `(secret|redacted)`)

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
	for _, change := range lcs.DiffLines(unmatchable(was), now) {
		write("  ", was[done:change.Start])
		write("- ", was[change.Start:change.End])
		write("+ ", now[change.ReplStart:change.ReplEnd])
		done = change.End
	}
	write("  ", was[done:])
	for _, line := range out {
		if kit.Cost(line) > maxDiffLine {
			return "", false
		}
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

// unmatchable keeps a line with a hidden value from passing for unchanged.
func unmatchable(lines []string) []string {
	keys := make([]string, len(lines))
	for i, line := range lines {
		if keys[i] = line; hidden.MatchString(line) {
			keys[i] += "\n"
		}
	}
	return keys
}

var spaces = strings.NewReplacer(" ", mask.Mark("space"), "\t", mask.Mark("tab"))

func spellTrailingSpace(line string) string {
	body := strings.TrimRight(line, " \t")
	return body + spaces.Replace(line[len(body):])
}
