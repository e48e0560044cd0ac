package retention_test

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/record/jobs"
	"github.com/gatepost-bot/gatepost/internal/record/retention"
	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/testkit/audittest"
	"github.com/gatepost-bot/gatepost/internal/testkit/gatetest"
	"github.com/gatepost-bot/gatepost/internal/testkit/storetest"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

const due, kept = audittest.Due, audittest.Kept

type world struct{ *audittest.Fixture }

func newWorld(t *testing.T) world {
	t.Parallel()
	return world{audittest.New(t, testenv.Redis(t))}
}

func (w world) want(stored bool, ids ...string) {
	w.T.Helper()
	for _, id := range ids {
		if _, err := w.Store.Load(w.T.Context(), id); (err == nil) != stored {
			w.T.Errorf("loading %s gives %v", id, err)
		}
	}
}

func (w world) wantRefused(err error) {
	w.T.Helper()
	if request.CodeOf(err) != request.KeyReused || !strings.Contains(err.Error(), "purged") {
		w.T.Errorf("asking again gives %v", err)
	}
}

func TestEachClassHasItsWindowAndAChangedOneAppliesToWhatIsStored(t *testing.T) {
	w := newWorld(t)
	allowed, edited := w.Allowed(), w.Edited()
	w.Must(w.Gate.ApproveAlike(t.Context(), audittest.Click(audittest.Ana, w.Ask("", gatetest.Call("tag", `{}`)), "")))
	granted := w.Run(w.Ask("", gatetest.Call("tag", `{}`)))

	w.Sweep(kept, kept)
	w.want(true, allowed, edited, granted)
	w.Sweep(due, kept)
	w.want(false, allowed)
	w.want(true, edited, granted)
	w.Sweep(kept, due)
	w.want(false, edited, granted)
	if grants, err := w.Gate.Grants(t.Context(), audittest.Ana); len(grants) != 1 {
		t.Errorf("the grant in force is gone: %v", err)
	}
	if w.Fold(); w.Intact().Purged != 3 {
		t.Errorf("got %+v", w.Intact())
	}
}

func TestWhatIsUnfinishedStaysUntilItHasFinished(t *testing.T) {
	w := newWorld(t)
	lookup := gatetest.Call("lookup", `{}`)
	pending, approved, running, unknown := w.Ask("", gatetest.Call("refund", `{}`)), w.Ask("", lookup), w.Ask("", lookup), w.Ask("", lookup)
	execution := func(id string) approvals.Execution {
		return approvals.Execution{RequestID: id, Agent: "billing", Claimant: "worker"}
	}
	w.Must(w.Gate.Claim(t.Context(), execution(running), false))
	w.Must(w.Gate.Claim(t.Context(), execution(unknown), false))
	w.Must(w.Gate.Abandon(t.Context(), execution(unknown), "lost"))
	w.Sweep(due, due)
	w.want(true, pending, approved, running, unknown)

	w.Run(approved)
	w.Must(w.Gate.Settle(t.Context(), request.Click{By: audittest.Ana, RequestID: unknown, Revision: 1, Attempt: 1}, true))
	w.Sweep(due, kept)
	w.want(false, approved)
	w.want(true, pending, running, unknown)
}

func TestADamagedRecordIsKeptAsEvidenceAndHoldsUpNoOther(t *testing.T) {
	w := newWorld(t)
	damaged, sound := w.Allowed(), w.Allowed()
	w.Check(w.Redis.HDel(t.Context(), w.Key(damaged, "r:"+damaged), ".row:2").Err())
	w.Sweep(due, due)
	w.want(true, damaged)
	w.want(false, sound)
}

func TestAPurgedKeyIsRefusedForItsWindow(t *testing.T) {
	w := newWorld(t)
	ask := approvals.Ask{Key: "once", Call: gatetest.Call("lookup", `{}`)}
	w.Run(w.Ask(ask.Key, ask.Call))
	w.Sweep(due, due)
	w.Ask("pending", gatetest.Call("refund", `{}`))
	w.sweepNames()

	_, _, err := w.Gate.Ask(t.Context(), ask)
	w.wantRefused(err)
	var lives []time.Duration
	for _, name := range w.Redis.Keys(t.Context(), "*:name:*").Val() {
		lives = append(lives, max(w.Redis.PTTL(t.Context(), name).Val(), 0).Round(time.Hour))
	}
	if slices.Sort(lives); !slices.Equal(lives, []time.Duration{0, retention.KeyWindow}) {
		t.Errorf("the names live for %v", lives)
	}
}

func (w world) sweepNames() {
	subjects := retention.Subjects()
	_, err := (&retention.Sweeper{Store: w.Store}).Job().Do(w.T.Context(), subjects[len(subjects)-1])
	w.Check(err)
}

func TestABatchNeverMakesAPurgedRequestAnew(t *testing.T) {
	w := newWorld(t)
	calls := []request.Call{gatetest.Call("lookup", `{}`), gatetest.Call("refund", `{}`)}
	requests, _, err := w.Gate.AskBatch(t.Context(), "key", calls)
	w.Check(err)
	allowed, gated, batch := w.Run(requests[0].ID), requests[1].ID, requests[0].BatchID
	w.Sweep(due, kept)
	w.want(true, allowed) // its batch is unfinished

	w.Must(w.Gate.Reject(t.Context(), audittest.Click(audittest.Ana, gated, "no")))
	for _, decided := range []time.Duration{kept, due} {
		w.Sweep(due, decided)
		_, _, err = w.Gate.AskBatch(t.Context(), "key", calls)
		w.wantRefused(err)
		w.want(false, allowed)
		w.want(decided == kept, gated, batch)
	}
}

func TestAPurgeLeavesNothingButTheLogAndKeysThatEnd(t *testing.T) {
	w := newWorld(t)
	ctx := t.Context()
	w.Edited()
	call := gatetest.Call("lookup", `{}`)
	call.RunID = "nightly"
	rejoined, _, err := w.Gate.Ask(ctx, approvals.Ask{Rejoin: true, Call: call})
	w.Check(err)
	w.Must(w.Gate.Claim(ctx, approvals.Execution{RequestID: rejoined.ID, Agent: "billing", Claimant: "hook"}, true))
	batch, _, err := w.Gate.AskBatch(ctx, "key", []request.Call{gatetest.Call("refund", `{"n":1}`), gatetest.Call("refund", `{"n":2}`)})
	w.Check(err)
	for _, r := range batch {
		w.Must(w.Gate.Cancel(ctx, "billing", r.ID))
	}
	tagged := w.Ask("", gatetest.Call("tag", `{}`))
	w.Must(w.Gate.ApproveAlike(ctx, audittest.Click(audittest.Ana, tagged, "")))
	w.Run(tagged)
	grants, err := w.Gate.Grants(ctx, audittest.Ana)
	w.Check(errors.Join(err, w.Gate.Revoke(ctx, audittest.Ana, grants[0].ID), w.Gate.RecordRefusedReload(ctx)))
	for p := range store.Partition(store.Partitions) {
		_, err := w.Store.LeaseJobs(ctx, p, jobs.Post, 10, time.Hour)
		w.Check(err)
	}

	w.Sweep(-2*time.Hour, -2*time.Hour) // as if the grant's hour had passed
	w.sweepNames()
	permanent := regexp.MustCompile(`:(audit:\w+|jobs:fold|scheduled:last|r:(root|purge)_\w+)$`)
	names := 0
	for _, key := range w.Redis.Keys(ctx, "*").Val() {
		if strings.Contains(key, ":name:") && w.Redis.PTTL(ctx, key).Val() > 0 {
			names++
		} else if !permanent.MatchString(key) {
			t.Errorf("%s is left", key)
		}
	}
	if report := w.Intact(); names != 3 || report.Rows != 0 || report.Purged != 7 {
		t.Errorf("%d names are left, and the report is %+v", names, report)
	}
}

func TestASweepLooksAtEachRecordOnce(t *testing.T) {
	w := newWorld(t)
	const records = 450 // more than two pages, and all of one time
	born := w.Store.Now().Add(-48 * time.Hour)
	for i := range records {
		id := store.DerivedID("event", 3, fmt.Sprint(i))
		w.Check(w.Store.Commit(t.Context(), store.Commit{ID: id, Head: 0, Index: map[string]time.Time{"all": born}}))
	}
	looks := 0
	sweeper := &retention.Sweeper{
		Store: w.Store,
		Windows: func() config.Retention {
			return config.Retention{Allowed: time.Hour, Decided: 100 * time.Hour, Transcripts: time.Hour}
		},
		Others: func(context.Context, string) (retention.Assessment, error) {
			looks++
			return retention.Assessment{Class: retention.Decided, Since: born}, nil
		},
	}
	for range 3 {
		w.Check(audittest.Sweep(t.Context(), sweeper))
	}
	if looks != records {
		t.Errorf("%d looks at %d records", looks, records)
	}
}

func TestAPurgeYieldsToACommitAndNotToAReseal(t *testing.T) {
	t.Parallel()
	url := testenv.Redis(t)
	w := world{audittest.New(t, url)}
	id := w.Edited()
	standing, err := w.Gate.Retention(t.Context(), id)
	w.Check(err)
	w.Check(w.Gate.SetDeliveryError(t.Context(), id, "changed"))
	if err := standing.Purge(t.Context()); !errors.Is(err, store.ErrConflict) {
		t.Fatalf("purging a changed record gives %v", err)
	}

	standing, err = w.Gate.Retention(t.Context(), id)
	w.Check(err)
	rotated, err := store.Open(t.Context(), store.Options{URL: url, Keys: [][]byte{[]byte(strings.Repeat("k", 32)), make([]byte, 32)}})
	w.Check(err)
	defer rotated.Close()
	if stale, err := rotated.Reseal(t.Context(), id); !stale || err != nil {
		t.Fatal(stale, err)
	}
	w.Check(standing.Purge(t.Context()))
	w.want(false, id)
	w.Intact()
}

func TestAClusterIsPurgedAndVerifies(t *testing.T) {
	testenv.SkipIfShort(t, "a Redis Cluster")
	t.Parallel()
	s, nodes := storetest.OpenCluster(t)
	w := world{audittest.On(t, s)}
	const calls = 24
	for i := range calls {
		w.Run(w.Ask(fmt.Sprint(i), gatetest.Call("lookup", `{}`)))
	}
	w.Edited()
	w.Sweep(due, kept)
	w.sweepNames()
	w.Fold()
	ending := 0
	for _, node := range nodes {
		for _, name := range node.Keys(t.Context(), "*:name:*").Val() {
			if node.PTTL(t.Context(), name).Val() > 0 {
				ending++
			}
		}
	}
	if report := w.Intact(); report.Purged != calls || report.Subjects != 1 || ending != calls {
		t.Errorf("%d names end, and the report is %+v", ending, report)
	}
}
