package recovery

import (
	"encoding/json"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
)

// erasedFromFixtures has a text for each place in which a set holds one.
var erasedFromFixtures = map[string]string{
	"a reason":            "came broken",
	"a rejection":         "Not this one",
	"an answer":           "Blue.",
	"a question":          "Which size",
	"a masked value":      "XX00 1234",
	"an edit":             "amount",
	"an output":           "refunded",
	"a long argument":     "Long. Long.",
	"a waiting run":       "call refund",
	"a finished run":      "Heard: Hello",
	"a call and its undo": "order",
}

func TestWhatEarlierReleasesStoredCanBeErased(t *testing.T) {
	t.Parallel()
	eachSet(t, func(t *testing.T, dir string) {
		w, dump := loadFixtures(t, dir)
		old := oldWorld{world: w, ids: readLines[map[string]string](w, filepath.Join(dir, "ids.json"))[0]}
		for _, message := range readLines[slacksim.Message](w, filepath.Join(dir, "messages.jsonl")) {
			w.Check(w.Sim.Seed(message))
		}
		head := old.verifyExport(dir)
		w.Use(w.AddReplica())
		w.Eventually("the upgrade", func() bool {
			_, _, status := w.Run("erase", "--find", "a text that nothing holds", "--yes")
			return status == 0
		})

		before := w.unsealAll(dump)
		for place, text := range erasedFromFixtures {
			if !strings.Contains(before, text) {
				t.Errorf("the set lacks %s with %q", place, text)
			}
			w.operate("erase", "--find", text, "--whole-words", "--yes")
		}
		after := w.unsealAll(dump) + w.operate("audit", "export", "--reveal") + w.operate("requests", "export")
		after = strings.ReplaceAll(after, `"budget":"credits","amount"`, "") // a share's own field, and no argument
		for place, text := range erasedFromFixtures {
			word := regexp.MustCompile(`\b` + regexp.QuoteMeta(text))
			if at := word.FindStringIndex(after); at != nil {
				t.Errorf("%s is left: %s", place, after[max(at[0]-200, 0):at[1]])
			}
			w.Eventually(place+" to go from the cards", func() bool {
				// An earlier release did not note where it posted a run's replies.
				cards := slices.DeleteFunc(w.Sim.Messages("C0APPROVALS"), slacksim.Says("Heard:"))
				drawn, err := json.Marshal(cards)
				return err == nil && !word.Match(drawn)
			})
		}
		equal(t, "an erased approval", w.Get(old.ids["approved"]).Status, "cancelled")
		equal(t, "the tool's runs", w.ran.Load(), 0)

		file := filepath.Join(t.TempDir(), "audit.jsonl")
		w.operate("audit", "export", "--output", file)
		w.operate("audit", "verify", file, "--head", head)
		w.operate("audit", "verify", "--head", head)
	})
}

// unsealAll returns all that the requests and runs of a dump hold now.
func (w world) unsealAll(dump []dumpedKey) string {
	var all strings.Builder
	db := w.openRecord()
	for _, line := range dump {
		id := line.sealedIn()
		if line.Field != "head" || !strings.HasPrefix(id, "req_") && !strings.HasPrefix(id, "run_") {
			continue
		}
		outlines, err := db.Outlines(w.Context(), id)
		w.Check(err)
		record, err := db.Load(w.Context(), id, outlines[0].PartNames...)
		w.Check(err)
		all.Write(record.Head())
		for _, part := range record.Parts {
			all.Write(part)
		}
	}
	return all.String()
}
