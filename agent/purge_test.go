package agent_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gatepost-bot/gatepost/agent"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/audit/verify"
	"github.com/gatepost-bot/gatepost/internal/record/retention"
	"github.com/gatepost-bot/gatepost/internal/record/tokens"
	"github.com/gatepost-bot/gatepost/internal/testkit/audittest"
)

func (w *world) sweep(transcripts, requests time.Duration) verify.Report {
	w.t.Helper()
	check(audittest.Sweep(w.t.Context(), &retention.Sweeper{
		Store: w.store, Runs: w.host.Retention, Tokens: tokens.Retention(w.store), Others: w.gate.Retention,
		Windows: func() config.Retention {
			return config.Retention{Transcripts: transcripts, Allowed: requests, Decided: requests}
		},
	}))
	report := must(verify.Live(w.t.Context(), w.store, verify.Options{}))
	if report.Faults > 0 {
		w.t.Fatal(report.Findings)
	}
	return report
}

func TestAPurgedTranscriptLeavesTheRunsAuditRows(t *testing.T) {
	w := newWorld(t, calling(call("lookup", 1), call("refund", 2)))
	id := w.say("1.000", "Refund order 2")
	w.awaitRequest(id, request.Succeeded)
	w.await(id, agent.Waiting)
	if report := w.sweep(audittest.Due, audittest.Due); report.Purged > 0 {
		t.Fatal("a request was purged while its run needed it")
	}
	must(w.host.Stop(t.Context(), id, agent.Commander{Agent: "clerk"}))
	before := w.sweep(audittest.Kept, audittest.Kept)

	after := w.sweep(audittest.Due, audittest.Kept)
	left := must(w.store.Outlines(t.Context(), id))[0].PartNames
	if after.Rows != before.Rows || !slices.Equal(left, []string{audit.RowPart(1)}) {
		t.Errorf("%d of %d rows are left, and the parts %v", after.Rows, before.Rows, left)
	}
	if _, err := w.host.Get(t.Context(), id); request.CodeOf(err) != request.NotFound {
		t.Errorf("the purged run gives %v", err)
	}
	if report := w.sweep(audittest.Due, audittest.Due); report.Rows != 0 || report.Purged != 3 || must(w.store.Count(t.Context(), "runs")) != 0 {
		t.Errorf("in the end: %+v", report)
	}
	if next := w.say("2.000", "Hello again"); next == id {
		t.Error("the thread did not get a new run")
	}
}

func TestAPurgedRunsKeyStartsNothing(t *testing.T) {
	w := newWorld(t, calling(call("lookup", 1)))
	start := agent.Start{Agent: "clerk", Key: "once", Input: "Look it up"}
	id := started(w.host.Start(t.Context(), start)).ID
	w.await(id, agent.Succeeded)
	w.sweep(audittest.Due, audittest.Kept)
	if _, _, err := w.host.Start(t.Context(), start); request.CodeOf(err) != request.KeyReused || !strings.Contains(err.Error(), "purged") {
		t.Errorf("starting again gives %v", err)
	}
	if outline := must(w.store.Outlines(t.Context(), id))[0]; outline.Err == nil {
		t.Errorf("a run without audit rows left %v", outline.PartNames)
	}
}

func TestAFailedRunKeepsTheRequestsThatItAwaits(t *testing.T) {
	w := newWorld(t, playing(calls(queuedCall)), "max_steps: 25", "max_steps: 1")
	id := w.say("1.000", "Cancel order 1")
	w.awaitRequest(id, request.Cancelled)
	if report := w.sweep(audittest.Kept, audittest.Due); report.Purged > 0 {
		t.Fatal("the request was purged before the model had heard its end")
	}
	w.say("2.000", "What happened?")
	w.await(id, agent.Succeeded)
	wantIn(t, w.told(), "Your queued call", "never ran")
	if report := w.sweep(audittest.Kept, audittest.Due); report.Purged != 1 {
		t.Errorf("%d requests were purged afterwards", report.Purged)
	}
}

func TestTokensArePurgedOnlyOnceTheirDayIsOver(t *testing.T) {
	w := newWorld(t, calling(call("lookup", 1)))
	run := w.await(w.say("1.000", "Look it up"), agent.Succeeded)
	counted := func() tokens.Count {
		return must(tokens.Between(t.Context(), w.store, run.CreatedAt, w.store.Now()))["clerk"]
	}
	if w.sweep(audittest.Kept, audittest.Kept); counted() != run.Tokens {
		t.Errorf("%+v are left of %+v", counted(), run.Tokens)
	}
	midnight := run.CreatedAt.Truncate(24 * time.Hour).Add(24 * time.Hour)
	if w.sweep(audittest.Kept, time.Minute-time.Until(midnight)); counted() != run.Tokens {
		t.Errorf("a minute before midnight, the ceiling counts %+v of %+v", counted(), run.Tokens)
	}
	if w.sweep(audittest.Kept, audittest.Due-24*time.Hour); counted().Total() != 0 {
		t.Errorf("%+v outlive their window", counted())
	}
}
