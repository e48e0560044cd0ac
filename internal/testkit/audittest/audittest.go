// Package audittest makes an audit record through the real gate, for tests that
// export, verify, purge or tamper with it. No scheduler runs.
package audittest

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/audit/export"
	"github.com/gatepost-bot/gatepost/internal/record/audit/verify"
	"github.com/gatepost-bot/gatepost/internal/record/retention"
	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/testkit/gatetest"
	"github.com/gatepost-bot/gatepost/internal/testkit/storetest"
)

// Two windows of retention: under Due everything is purged, and under Kept nothing.
const (
	Due  = -time.Second
	Kept = time.Hour
)

// Ana may decide every request, and Zed none.
var (
	Ana = request.Person{ID: "U0ANA", Name: "ana Exämple", Email: "ana@example.com"}
	Zed = request.Person{ID: "U0ZED", Name: "zed Exämple", Email: "zed@example.com"}
)

const policy = `
admins: [U0ANA]
defaults: {channel: C0APPROVALS, approvers: [U0ANA]}
rules:
  - {name: lookups, tools: [lookup], risk: read_only}
  - {name: refunds, tools: [refund]}
  - {name: cards, tools: [unlock], redact: [pin]}
  - {name: tags, tools: [tag], grant_for: 1h}
`

// Fixture is a gate on a store, with a Redis client that has no encryption key.
type Fixture struct {
	*gatetest.Fixture
	Redis *redis.Client
}

// New starts a gate on the Redis at url.
func New(t testing.TB, url string) *Fixture {
	t.Helper()
	return &Fixture{On(t, storetest.Open(t, url)).Fixture, storetest.Client(t, url)}
}

// On starts a gate on a store. It has no Redis client of its own.
func On(t testing.TB, s *store.Store) *Fixture {
	t.Helper()
	return &Fixture{Fixture: gatetest.On(t, s, policy, Ana, Zed)}
}

// Ask makes a request under a key, or under a new one for "".
func (w *Fixture) Ask(key string, call request.Call) string {
	w.T.Helper()
	if key == "" {
		key = rand.Text()
	}
	r, _, err := w.Gate.Ask(w.T.Context(), approvals.Ask{Key: key, Call: call})
	return w.Must(r, err).ID
}

// Click is a person's click on a request's first revision.
func Click(by request.Person, id, text string) request.Click {
	return request.Click{By: by, RequestID: id, Revision: 1, Text: text}
}

// Run claims an approved request, and reports its success.
func (w *Fixture) Run(id string) string {
	w.T.Helper()
	e := approvals.Execution{RequestID: id, Agent: "billing", Claimant: "worker"}
	w.Must(w.Gate.Claim(w.T.Context(), e, false))
	w.Must(w.Gate.Report(w.T.Context(), e, true, json.RawMessage(`{"receipt": "<R-1>"}`)))
	return id
}

// Allowed makes a finished call that policy allowed. It has four rows.
func (w *Fixture) Allowed() string { return w.Run(w.Ask("", gatetest.Call("lookup", `{"order":1}`))) }

// Edited makes a finished refund at which Zed was refused, and which Ana edited.
func (w *Fixture) Edited() string {
	w.T.Helper()
	call := gatetest.Call("refund", `{"amount": 9007199254740993, "to": "Zoë"}`)
	call.Requester, call.Reason = "sam@example.com", "=1+1"
	id := w.Ask("", call)
	if _, err := w.Gate.Approve(w.T.Context(), Click(Zed, id, "")); request.CodeOf(err) != request.Forbidden {
		w.T.Fatalf("Zed's approval gives %v", err)
	}
	w.Must(w.Gate.Edit(w.T.Context(), Click(Ana, id, "007"), json.RawMessage(`{"amount": 40, "to": "Zoë"}`), true))
	return w.Run(id)
}

// Fold puts every row under a checkpoint.
func (w *Fixture) Fold() {
	w.T.Helper()
	for p := range store.Partition(store.Partitions) {
		for again := time.Now(); !again.IsZero(); {
			var err error
			again, err = audit.CheckpointJob(w.Store).Do(w.T.Context(), store.DerivedID("log", p))
			w.Check(err)
		}
	}
}

// Sweep runs every sweep until it has nothing more to do.
func (w *Fixture) Sweep(allowed, decided time.Duration) {
	w.T.Helper()
	w.Check(Sweep(w.T.Context(), &retention.Sweeper{
		Store: w.Store, Others: w.Gate.Retention,
		Windows: func() config.Retention {
			return config.Retention{Allowed: allowed, Decided: decided, Transcripts: Kept}
		},
	}))
}

// Sweep runs a sweeper's partitions until each has nothing more to do.
func Sweep(ctx context.Context, sweeper *retention.Sweeper) error {
	sweeper.Log = slog.New(slog.DiscardHandler)
	for _, subject := range retention.Subjects()[:store.Partitions] {
		for again := (time.Time{}); !again.After(sweeper.Store.Now().Add(time.Second / 2)); {
			var err error
			if again, err = sweeper.Job().Do(ctx, subject); err != nil {
				return err
			}
		}
	}
	return nil
}

// Export returns an export that has nothing unreadable.
func (w *Fixture) Export(o export.Options) string {
	w.T.Helper()
	var out bytes.Buffer
	summary, err := export.Write(w.T.Context(), w.Store, &out, o)
	if w.Check(err); summary.Unreadable > 0 {
		w.T.Fatal(summary.FirstError)
	}
	return out.String()
}

// Intact verifies the record live and as a file, and returns the file's report.
func (w *Fixture) Intact(heads ...audit.Head) verify.Report {
	w.T.Helper()
	live, err := verify.Live(w.T.Context(), w.Store, verify.Options{Heads: heads})
	w.Check(err)
	file, err := verify.File(w.T.Context(), strings.NewReader(w.Export(export.Options{})), verify.Options{Key: live.PublicKey, Heads: heads})
	if w.Check(err); live.Faults+file.Faults > 0 {
		w.T.Fatalf("live: %+v\nfile: %+v", live.Findings, file.Findings)
	}
	return file
}

// Key returns the Redis key with this ending in the partition of a stored record.
func (w *Fixture) Key(id, ending string) string {
	w.T.Helper()
	keys := w.Redis.Keys(w.T.Context(), "*:r:"+id).Val()
	if len(keys) != 1 {
		w.T.Fatalf("%s has the keys %v", id, keys)
	}
	return strings.TrimSuffix(keys[0], "r:"+id) + ending
}
