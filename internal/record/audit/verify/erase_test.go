package verify_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/audit/export"
	"github.com/gatepost-bot/gatepost/internal/record/audit/verify"
	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/testkit/audittest"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

func TestErasedContentIsCountedAndMissingContentIsStillDamage(t *testing.T) {
	t.Parallel()
	w := audittest.New(t, testenv.Redis(t))
	var head struct {
		Ledger audit.Chain `json:"ledger"`
	}
	// An event's row holds its content itself, as a request's did in format 1.
	event := store.Commit{ID: store.NewID("event", 3), Head: &head, Index: map[string]time.Time{audit.Index: w.Store.Now()}}
	w.Check(head.Ledger.Append(&event, w.Store.Now(), audit.Row{Type: "refused", Message: "Zoë"}))
	w.Check(w.Store.Commit(t.Context(), event))
	id := w.Edited()
	w.Fold()
	before, err := audit.ReadHead(t.Context(), w.Store)
	w.Check(err)

	for _, id := range []string{id, event.ID, id} {
		record, err := w.Store.Load(t.Context(), id)
		w.Check(err)
		w.Check(json.Unmarshal(record.Head(), &head))
		w.Check(head.Ledger.Erase(t.Context(), w.Store, store.Purge{ID: id, Version: record.Version, Head: &head}, audit.Actor{ID: "operator"}))
		if rows, err := head.Ledger.Load(t.Context(), w.Store, id); err != nil || rows[len(rows)-1].Type != audit.ErasedType {
			t.Fatalf("got %+v, %v", rows, err)
		}
	}
	for _, o := range []export.Options{{Reveal: true}, {Reveal: true, CSV: true}, {Filter: export.Filter{Tool: "refund"}}} {
		if text := w.Export(o); strings.Contains(text, "Zoë") || strings.Contains(text, "R-1") || strings.Contains(text, `"salts"`) || !strings.Contains(text, "refund") {
			t.Errorf("%+v gives %s", o, text)
		}
	}
	if report := w.Intact(before); report.Erased < 5 || report.Withheld != 0 {
		t.Errorf("got %+v", report)
	}

	w.Redis.HDel(t.Context(), w.Key(id, "r:"+id), ".content:1")
	if live, file := (scene{Fixture: w}).reports(verify.Options{}); !found(live, verify.Removed, id) || !found(file, verify.Removed, id) {
		t.Errorf("live: %+v\nfile: %+v", live.Findings, file.Findings)
	}
}
