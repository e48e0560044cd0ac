package terminal

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/gatepost-bot/gatepost/internal/base/mask"
)

var columns = []Column{{Title: "ID"}, {Title: "N", Right: true}, {Title: "TEXT", Least: 8}}

func TestATableAlignsWideLettersAndClipsToTheWidth(t *testing.T) {
	var out strings.Builder
	if err := Table(&out, 20, columns, [][]string{{"日本", "7", "a rather long text"}, {"b", "12", "short"}}); err != nil {
		t.Fatal(err)
	}
	if want := "ID     N  TEXT\n日本   7  a rather …\nb     12  short\n"; out.String() != want {
		t.Errorf("got\n%swant\n%s", out.String(), want)
	}
}

func TestNoTextOverflowsOrActsOnATerminalOfAnyWidth(t *testing.T) {
	hostile := "\x1b[2J\u009b31m\r\u202e\xff\n" + strings.Repeat("漢字 e\u0301", 30)
	for width := 6; width < 90; width++ {
		var out strings.Builder
		_ = Table(&out, width, columns, [][]string{{"req_0123456789abcdefghij", "1", hostile}, {"x", "2", mask.Name(hostile)}})
		_ = Fields(&out, width, []Field{{Name: "Name", Value: hostile}})
		for line := range strings.SplitSeq(out.String(), "\n") {
			acts := strings.ContainsFunc(line, func(r rune) bool { return unicode.IsControl(r) || r == '\u202e' })
			if Cells(line) > width || acts || !utf8.ValidString(line) {
				t.Fatalf("at width %d: %q", width, line)
			}
		}
	}
}

func TestAValueCannotPoseAsAField(t *testing.T) {
	var out strings.Builder
	_ = Fields(&out, 0, []Field{{Name: "Reason", Value: "why\nStatus  approved"}, {Name: "Unset"}})
	if want := "Reason  why\n        Status  approved\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}
