package verify_test

import (
	"encoding/json"
	"flag"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/audit/export"
	"github.com/gatepost-bot/gatepost/internal/record/audit/verify"
	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/testkit/audittest"
	"github.com/gatepost-bot/gatepost/internal/testkit/gatetest"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

var scaleRows = flag.Int("rows", 20_000, "the size of BenchmarkRecord's record")

// BenchmarkRecord reads a record of requests that have four rows and a call each.
func BenchmarkRecord(b *testing.B) {
	w := audittest.New(b, testenv.RealRedis(b))
	for i := range *scaleRows / 4 {
		var head struct {
			Ledger audit.Chain `json:"ledger"`
		}
		call, err := json.Marshal(gatetest.Call("refund", `{"order":"A-1001","amount":40}`))
		w.Check(err)
		now, agent := w.Store.Now(), audit.Actor{ID: "agent:billing"}
		commit := store.Commit{
			ID: store.NewID("req", store.Partition(i%store.Partitions)), Head: &head,
			Parts: map[string][]byte{"call": call}, Index: map[string]time.Time{audit.Index: now},
		}
		w.Check(head.Ledger.Append(&commit, now,
			audit.Row{Type: "requested", Actor: agent, Digest: audit.Hash(call)}, audit.Row{Type: "decided", Actor: audit.Actor{ID: "policy"}},
			audit.Row{Type: "claimed", Actor: agent}, audit.Row{Type: "finished", Actor: agent}))
		if w.Check(w.Store.Commit(b.Context(), commit)); i%400 == 0 {
			w.Fold()
		}
	}
	file, err := os.Create(filepath.Join(b.TempDir(), "audit.jsonl"))
	w.Check(err)
	defer file.Close()
	_, err = export.Write(b.Context(), w.Store, file, export.Options{})
	w.Check(err)

	measure := func(name string, read func() (rows int, err error)) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if rows, err := read(); err != nil || rows != *scaleRows/4*4 {
					b.Fatal(rows, err)
				}
			}
			b.ReportMetric(float64(*scaleRows*b.N)/b.Elapsed().Seconds(), "rows/s")
		})
	}
	for name, o := range map[string]export.Options{"export": {}, "export csv": {CSV: true}} {
		measure(name, func() (int, error) {
			summary, err := export.Write(b.Context(), w.Store, io.Discard, o)
			return summary.Rows, err
		})
	}
	measure("verify", func() (int, error) {
		report, err := verify.Live(b.Context(), w.Store, verify.Options{})
		return report.Rows - report.Faults, err
	})
	measure("verify file", func() (int, error) {
		report, err := verify.File(b.Context(), io.NewSectionReader(file, 0, 1<<62), verify.Options{})
		return report.Rows - report.Faults, err
	})
}
