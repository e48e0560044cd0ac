package blocks_test

import (
	"encoding/json"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/gatepost-bot/gatepost/internal/testkit/proptest"
)

// boxes returns the text of each preformatted element of a screen.
func (s screen) boxes(t tester) (texts []string) {
	var blocks []struct {
		Elements []struct {
			Type     string
			Elements []struct{ Text string }
		}
	}
	if err := json.Unmarshal(s.blocks, &blocks); err != nil {
		t.Fatalf("reading the blocks: %v", err)
	}
	for _, block := range blocks {
		for _, element := range block.Elements {
			if element.Type == "rich_text_preformatted" {
				texts = append(texts, element.Elements[0].Text)
			}
		}
	}
	return texts
}

func TestCommandsAndEditsReadAsCode(t *testing.T) {
	for name, c := range map[string]struct{ args, box string }{
		"a command": {`{"command":"git push --force"}`, "git push --force"},
		"an edit": {
			`{"file_path":"a.go","old_string":"if a {\n\tb()\n}","new_string":"if a {\n\tc()\n}","replace_all":false}`,
			"  if a {\n- \tb()\n+ \tc()\n  }",
		},
		"a deletion":         {`{"old_string":"a","new_string":""}`, "- a"},
		"only white space":   {`{"old_string":"a\n","new_string":"a \n"}`, "- a\n+ a⟦space⟧\n⟦both end with a line break⟧"},
		"signs in the text":  {`{"old_string":"a","new_string":"a\n- b"}`, "  a\n+ - b"},
		"a change in hiding": {`{"old_string":"a\nxoxb-1-FAKE","new_string":"b\nxoxb-2-FAKE"}`, "- a\n- ⟦secret⟧\n+ b\n+ ⟦secret⟧"},
		"a list of edits": {
			`{"path":"a","edits":[{"oldText":"a","newText":"b"},{"oldText":"c","newText":"d","replace_all":true}]}`,
			"⟦1 of 2: oldText → newText⟧\n- a\n+ b\n⟦2 of 2: oldText → newText, replace_all: true⟧\n- c\n+ d",
		},
		"an edit that holds more": {`{"edits":[{"oldText":"a","newText":"b","path":"c"}]}`, "• oldText: a\n  newText: b\n  path: c"},
		"an item that is no edit": {`{"edits":[{"oldText":"a","newText":"b"},7]}`, "• oldText: a\n  newText: b\n• 7"},
	} {
		t.Run(name, func(t *testing.T) {
			s := card(t, newRequest(c.args))
			equal(t, strings.Join(s.boxes(t), "|"), c.box)
			equal(t, s.approves(t), true)
		})
	}
}

func TestADiffHidesNoOtherArgument(t *testing.T) {
	s := card(t, newRequest(`{"new_string":"b","file_path":"a.go","old_string":"a","replace_all":true}`))
	s.shows(t, "a.go", "replace_all", "old_string → new_string")
	redacted := card(t, newRequest(`{"old_string":"a","new_string":"hunter2"}`, redacting("new_string")))
	redacted.shows(t, "- a\n+ ⟦redacted⟧")
	redacted.hides(t, "hunter2")
}

// undiff reads both texts back from a diff.
func undiff(t tester, diff string) (before, after string) {
	var was, now []string
	for line := range strings.SplitSeq(strings.NewReplacer("⟦space⟧", " ", "⟦tab⟧", "\t", "⟦both end with a line break⟧", "  ").Replace(diff), "\n") {
		if sign := line[:min(2, len(line))]; sign != "- " && sign != "+ " && sign != "  " {
			t.Fatalf("the line %q has no sign", line)
		}
		if line[0] != '+' {
			was = append(was, line[2:])
		}
		if line[0] != '-' {
			now = append(now, line[2:])
		}
	}
	return strings.Join(was, "\n"), strings.Join(now, "\n")
}

func TestADiffHoldsBothTextsOrGivesWayToReview(t *testing.T) {
	line := rapid.SampledFrom([]string{"", "a", "b", "\tc", "d ", "- a", "+ b", "  a", "<!channel>", strings.Repeat("<e ", 40) + "f"})
	text := rapid.Custom(func(t *rapid.T) string {
		least := rapid.SampledFrom([]int{0, 0, 0, 20, 300}).Draw(t, "least")
		return strings.Join(rapid.SliceOfN(line, least, least+8).Draw(t, "lines"), "\n")
	})
	var approving, deferring int
	proptest.Check(t, func(t *rapid.T) {
		before := text.Draw(t, "before")
		after := text.Filter(func(s string) bool { return s != before }).Draw(t, "after")
		r := newRequest(string(encode(t, map[string]string{"old_string": before, "new_string": after})))
		r.Reason = ""
		holdsBoth := func(screens ...screen) {
			var diff string
			for _, s := range screens {
				inert(t, s)
				for _, box := range s.boxes(t) {
					equal(t, diff == "" || strings.HasSuffix(diff, "\n"), true)
					diff += box
				}
			}
			was, now := undiff(t, diff)
			equal(t, was, before)
			equal(t, now, after)
		}
		holdsBoth(reviewPages(t, r)...)
		if s := card(t, r); s.approves(t) {
			approving++
			holdsBoth(s)
		} else {
			deferring++
			s.shows(t, "[Review]")
		}
	})
	if approving == 0 || deferring == 0 {
		t.Errorf("%d cards approved and %d offered Review; the generator must reach both", approving, deferring)
	}
}
