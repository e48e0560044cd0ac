package layout

import (
	"strings"
	"testing"
)

func TestALongTextLeadsWithWhatMatters(t *testing.T) {
	filler := strings.Repeat(" unchanged\n", 20)
	for name, c := range map[string]struct{ text, want string }{
		"short":   {"a\n\nb", "a\n\nb"},
		"opening": {"first\nsecond\nthird\n" + filler, "first\nsecond\nthird\n"},
		"bullets": {"Notes\n- a\n- b\n" + filler, "Notes\n- a\n- b\n"},
		"diff":    {"@@ -1 +1 @@\n" + filler + "-old\n+new\n 1 file changed", "1 file changed\n-old\n+new\n"},
		"rows":    {"id\n1\n" + filler + "(21 rows)", "(21 rows)\nid\n1\n"},
		"plan": {
			"  # a.b will be created\n" + filler + "  # c.d must be replaced\nPlan: 2 to add",
			"Plan: 2 to add\nc.d must be replaced\na.b will be created\n",
		},
	} {
		lead, whole := LeadOf(c.text).Fit(500, 3)
		if !strings.HasPrefix(lead, c.want) || whole != (lead == c.text) || !whole && !strings.Contains(lead, "other lines") {
			t.Errorf("%s: got %q, whole: %v", name, lead, whole)
		}
	}
}

func TestALongChangedLineStartsNearItsChange(t *testing.T) {
	start := "same\n" + strings.Repeat("é", 500)
	if was, now := ChangedLines(start+"1", start+"2", 3); was != "…éé1" || now != "…éé2" {
		t.Errorf("got %q and %q", was, now)
	}
	if was, _ := ChangedLines("A teapot: 1", "A teapot: 2", 9); was != "A teapot: 1" {
		t.Errorf("a short line became %q", was)
	}
}
