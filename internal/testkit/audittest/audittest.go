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
	"github.com/gatepost-bot/gatepost/internal/testkit/storetest"
)

// Two windows of retention: under Due everything is purged, and under Kept nothing.
const (
	Due  = -time.Second
	Kept = time.Hour
)

// Ana may decide every request, and Zed none.
var (
	Ana = request.Person{ID: "U0ANA"}
	Zed = request.Person{ID: "U0ZED"}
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
	Gate  *approvals.Service
	Store *store.Store
	Redis *redis.Client
	T     testing.TB
}

// New opens a world on the Redis at url.
func New(t testing.TB, url string) *Fixture {
	t.Helper()
	w := On(t, storetest.Open(t, url))
	options, err := redis.ParseURL(url)
	w.Check(err)
	w.Redis = redis.NewClient(options)
	t.Cleanup(func() { _ = w.Redis.Close() })
	return w
}

// On opens a world on a store. It has no Redis client of its own.
func On(t testing.TB, s *store.Store) *Fixture {
	t.Helper()
	w := &Fixture{T: t, Store: s}
	file, err := config.Parse("gatepost.yaml", []byte(policy), nil)
	w.Check(err)
	w.Gate = approvals.NewService(w.Store, directory{}, func() approvals.Settings {
		return approvals.Settings{Policy: file.Policy, Admins: file.Admins, PendingPerAgent: 1000}
	})
	return w
}

// Check fails the test on an error.
func (w *Fixture) Check(err error) {
	w.T.Helper()
	if err != nil {
		w.T.Fatal(err)
	}
}

// Must is Check for a method of the gate.
func (w *Fixture) Must(r *request.Request, err error) *request.Request {
	w.T.Helper()
	w.Check(err)
	return r
}

// Call is a call of the agent billing.
func Call(tool, args string) request.Call {
	return request.Call{Agent: "billing", Tool: tool, Args: json.RawMessage(args)}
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
func (w *Fixture) Allowed() string { return w.Run(w.Ask("", Call("lookup", `{"order":1}`))) }

// Edited makes a finished refund at which Zed was refused, and which Ana edited.
func (w *Fixture) Edited() string {
	w.T.Helper()
	call := Call("refund", `{"amount": 9007199254740993, "to": "Zoë"}`)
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

type directory struct{}

func (directory) Person(_ context.Context, id string) (request.Person, error) {
	name := strings.ToLower(id[2:])
	return request.Person{ID: id, Name: name + " Exämple", Email: name + "@example.com"}, nil
}

func (directory) GroupMembers(context.Context, string) ([]string, error) { return nil, nil }
