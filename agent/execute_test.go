package agent_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/gatepost-bot/gatepost/agent"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/demo/modelsim"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

func TestALostAnswerWaitsForAPerson(t *testing.T) {
	testenv.SkipIfShort(t, "a wait of a second or more")
	for name, test := range map[string]struct {
		retry, ran bool
		want       string
		runs       int
	}{
		"it ran":       {ran: true, want: "says that the call succeeded", runs: 1},
		"it failed":    {want: "says that the call failed", runs: 1},
		"run it again": {retry: true, want: "did refund", runs: 2},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, calling(call("refund", 1)), `"SHOP_URL"`, `"SHOP_URL", timeout: 2s`)
			release := w.stallNextCall()
			id := w.say("1.000", "Go")
			w.approve(id)
			lost := w.awaitRequest(id, request.Unknown)
			release()
			w.reload("timeout: 2s", "timeout: 5m")
			w.await(id, agent.Waiting)
			wantIn(t, lost.Note, "did not answer in time")

			if test.retry {
				must(w.gate.Retry(t.Context(), click(lost, "")))
			} else {
				must(w.gate.Settle(t.Context(), click(lost, ""), test.ran))
			}
			wantIn(t, w.await(id, agent.Succeeded).Output, test.want)
			if len(w.calls()) != test.runs || w.keys[test.runs-1] != lost.ID {
				t.Errorf("ran %q with the keys %q", w.calls(), w.keys)
			}
		})
	}
}

func TestASlowToolKeepsItsLease(t *testing.T) {
	testenv.SkipIfShort(t, "a wait of a second or more")
	w := newWorld(t, calling(call("refund", 1)), "lease: 30s", "lease: 3s")
	release := w.stallNextCall()
	id := w.say("1.000", "Go")
	w.approve(id)
	first := w.awaitRequest(id, request.Running)
	testenv.Eventually(t, "the first lease to end", func() bool { return w.store.Now().After(first.Claim.LeaseUntil) })
	if status := must(w.gate.Get(t.Context(), first.ID)).Status; status != request.Running {
		t.Errorf("the request is %s", status)
	}
	release()
	wantIn(t, w.await(id, agent.Succeeded).Output, "did refund")
}

func TestAFrozenCallRunsWhenTheFreezeEnds(t *testing.T) {
	testenv.SkipIfShort(t, "a wait of a second or more")
	w := newWorld(t, calling(call("lookup", 1)))
	check(w.gate.Freeze(t.Context(), approver, ""))
	id := w.say("1.000", "Go")
	testenv.Eventually(t, "word of the freeze", func() bool { return len(must(w.host.Get(t.Context(), id)).Replies) == 2 })
	w.wantCalls()
	check(w.gate.Unfreeze(t.Context(), approver, ""))
	wantIn(t, w.await(id, agent.Succeeded).Replies[1].Text, "frozen")
	w.wantCalls(`lookup {"id":1}`)
}

func TestAnApprovalOutlastsAShortOutageOfItsServer(t *testing.T) {
	testenv.SkipIfShort(t, "a wait of a second or more")
	w := newWorld(t, calling(call("refund", 1)))
	id := w.say("1.000", "Go")
	w.await(id, agent.Waiting)
	w.shopClosed.Store(true)
	w.approve(id)
	testenv.Eventually(t, "a failure to connect", func() bool { return strings.Contains(w.logged(), "cannot reach") })
	w.shopClosed.Store(false)
	w.await(id, agent.Succeeded)
	w.wantCalls(`refund {"id":1}`)
}

func TestAnOversizedResultIsCutWithANote(t *testing.T) {
	w := newWorld(t, calling(modelsim.Call{Name: "lookup", Args: `{"id":1,"pad":"` + strings.Repeat("語", 50_000) + `"}`}))
	output := w.await(w.say("1.000", "Go"), agent.Succeeded).Output
	if len(output) > 65<<10 || strings.ContainsRune(output, utf8.RuneError) || !strings.Contains(output, "Cut here") {
		t.Errorf("got %d bytes that end in %q", len(output), output[len(output)-100:])
	}
}
