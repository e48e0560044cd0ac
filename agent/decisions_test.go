package agent_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/agent"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/demo/modelsim"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

func TestAFileIsWrittenWithTheEditAfterARestart(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "note.txt")
	args := func(content string) string { return fmt.Sprintf(`{"path":%q,"content":%q}`, path, content) }
	w := newIdleWorld(t, calling(modelsim.Call{Name: "write_file", Args: args("draft")}),
		`url: "SHOP_URL"`, fmt.Sprintf("command: [%q, %q]", testenv.NodeBin(t, "mcp-server-filesystem"), dir))
	stop := w.schedule(w.replica)
	id := w.say("1.000", "Write a note")
	w.await(id, agent.Waiting)
	stop()
	w.pool.Close()
	if _, err := os.Stat(path); err == nil {
		t.Fatal("the file was written before a decision")
	}

	w.schedule(w.addReplica())
	must(w.gate.Edit(t.Context(), click(w.awaitRequest(id, request.Pending), ""), json.RawMessage(args("final")), true))
	wantIn(t, w.await(id, agent.Succeeded).Output, "A person edited this call", args("final"), "the call is done", "Successfully wrote")
	if got := string(must(os.ReadFile(path))); got != "final" {
		t.Errorf("the file holds %q", got)
	}
}

func TestAnApprovedCallRunsAsItWasAsked(t *testing.T) {
	w := newWorld(t, calling(call("refund", "9007199254740993")))
	id := w.say("1.000", "Refund it")
	w.await(id, agent.Waiting)
	r := w.awaitRequest(id, request.Pending)
	if !r.Hosted || r.Thread != thread || r.Server != "shop" || r.Requester != "UASKER" || r.Reason != "On it." || r.Schema == nil || r.Annotations == nil {
		t.Errorf("asked %+v", r.Call)
	}
	w.wantCalls()

	w.approve(id)
	run := w.await(id, agent.Succeeded)
	const ran = `refund {"id":9007199254740993}`
	w.wantCalls(ran)
	want := []agent.Reply{{Seq: 1, Text: "On it.", FromModel: true}, {Seq: 2, Text: "did " + ran, FromModel: true}}
	if run.Output != "did "+ran || !slices.Equal(run.Replies, want) || w.keys[0] != r.ID {
		t.Errorf("got %+v with the key %s", run, w.keys[0])
	}
}

func TestTheModelIsToldWhyACallNeverRan(t *testing.T) {
	pending := func(w *world, id, text string) request.Click {
		return click(w.awaitRequest(id, request.Pending), text)
	}
	for name, test := range map[string]struct {
		tool    string
		changes []string
		act     func(w *world, id string)
		want    string
	}{
		"rejected": {tool: "refund", want: "Their reason:\nToo much", act: func(w *world, id string) {
			must(w.gate.Reject(t.Context(), pending(w, id, "Too much")))
		}},
		"responded": {tool: "refund", want: "answered instead:\nDone by hand", act: func(w *world, id string) {
			must(w.gate.Respond(t.Context(), pending(w, id, "Done by hand")))
		}},
		"cancelled": {tool: "refund", want: "was cancelled", act: func(w *world, id string) {
			must(w.gate.Cancel(t.Context(), "clerk", pending(w, id, "").RequestID))
		}},
		"denied":  {tool: "wipe", want: `The rule "never" denies`},
		"expired": {tool: "refund", changes: []string{"timeout: 1h", "timeout: 1s"}, want: "Nobody refused it, and this is not an empty result"},
		"lapsed": {tool: "refund", changes: []string{"valid_for: 1h", "valid_for: 1s"}, want: "approval lapsed", act: func(w *world, id string) {
			check(w.gate.Freeze(t.Context(), approver, "clerk"))
			w.approve(id)
		}},
		"server taken away": {tool: "refund", want: "may no longer use", act: func(w *world, id string) {
			w.await(id, agent.Waiting)
			w.reload("    servers: [shop]\n", "")
			w.approve(id)
		}},
		"server down": {tool: "refund", changes: []string{"max_time: 10m", "max_time: 5s"}, want: "could not be reached", act: func(w *world, id string) {
			w.await(id, agent.Waiting)
			w.shopClosed.Store(true)
			w.approve(id)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			if test.changes != nil {
				testenv.SkipIfShort(t, "a wait of a second or more")
			}
			w := newWorld(t, calling(call(test.tool, 1)), test.changes...)
			id := w.say("1.000", "Go")
			if test.act != nil {
				test.act(w, id)
			}
			wantIn(t, w.await(id, agent.Succeeded).Output, "This call never ran", test.want)
			w.wantCalls()
		})
	}
}

func TestGatedCallsShareACardAndAllowedOnesDoNotWait(t *testing.T) {
	calls := []modelsim.Call{call("refund", 1), call("refund", 1), call("lookup", 404), call("nothing", 1)}
	for i := range calls {
		calls[i].ID = "same"
	}
	w := newWorld(t, calling(calls...))
	id := w.say("1.000", "Go")
	w.awaitRequest(id, request.Failed)
	twins := w.requests(id, request.Pending)
	if len(twins) != 2 || len(twins[0].SharedCardIDs) != 2 {
		t.Fatalf("pending: %+v", twins)
	}
	must(w.gate.Approve(t.Context(), request.Click{By: approver, RequestID: twins[0].SharedCardIDs[1], Revision: 1}))
	w.awaitRequest(id, request.Succeeded)
	must(w.gate.Reject(t.Context(), click(w.awaitRequest(id, request.Pending), "")))

	results := strings.Split(w.await(id, agent.Succeeded).Output, " | ")
	for i, want := range []string{"rejected it", "did refund", "The call failed.\ndid lookup", "no tool named"} {
		wantIn(t, results[i], want)
	}
	w.wantCalls(`lookup {"id":404}`, `refund {"id":1}`)
}

func TestARejectedCallIsNotAskedAgainUntilAPersonSpeaks(t *testing.T) {
	w := newWorld(t, func(r modelsim.Request) modelsim.Turn {
		if last := r.Last().Content; strings.Contains(last, "already rejected") || strings.HasPrefix(last, "did") {
			return modelsim.Turn{Text: last}
		}
		return modelsim.Turn{Calls: []modelsim.Call{{Name: "refund", Args: `{"id":` + strings.Repeat(" ", len(r.Messages)) + `1}`}}}
	})
	id := w.say("1.000", "Refund it")
	first := w.awaitRequest(id, request.Pending)
	w.say("2.000", "Words from before the rejection do not lift it")
	heard := w.store.Now()
	testenv.Eventually(t, "the clock to move on", func() bool { return w.store.Now().Sub(heard).Milliseconds() > 2 })
	must(w.gate.Reject(t.Context(), click(first, "")))
	w.await(id, agent.Succeeded)
	if asked := len(w.requests(id, "")); asked != 1 {
		t.Errorf("asked %d times", asked)
	}

	w.say("3.000", "Try again")
	w.approve(id)
	w.await(id, agent.Succeeded)
	w.wantCalls(`refund {"id":1}`)
}

func TestAFullQueueIsToldToTheModel(t *testing.T) {
	w := newWorld(t, calling(call("refund", 1), call("refund", 2)), "admins:", "limits: {pending_per_agent: 1}\nadmins:")
	wantIn(t, w.await(w.say("1.000", "Go"), agent.Succeeded).Output, "never ran", "pending_per_agent")
}
