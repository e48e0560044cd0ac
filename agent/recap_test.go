package agent_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gatepost-bot/gatepost/agent"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/demo/modelsim"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

func summarising(r modelsim.Request) bool {
	return strings.HasPrefix(r.Messages[0].Content, "You summarise")
}

// inOrder takes these turns, whatever it is shown, and then says "Done.". Its summaries keep nothing.
func inOrder(turns ...modelsim.Turn) modelsim.Script {
	var taken atomic.Int32
	return func(r modelsim.Request) modelsim.Turn {
		if summarising(r) {
			return modelsim.Turn{Text: "Things happened."}
		}
		if n := int(taken.Add(1)); n <= len(turns) {
			return turns[n-1]
		}
		return modelsim.Turn{Text: "Done."}
	}
}

func reading(size int) modelsim.Turn {
	return calls(modelsim.Call{Name: "lookup", Args: fmt.Sprintf(`{"size":%d}`, size)})
}

func TestALargeResultIsShortenedAndTheRunGoesOn(t *testing.T) {
	inEveryProtocol(t, func(t *testing.T, changes ...string) {
		w := newWorld(t, inOrder(reading(60_000), reading(10)), append(changes, "SHOP_URL", serving(t, toolWith("lookup", "{}")))...)
		w.model.SetWindow(4000)
		id := w.say("1.000", "Count the stock")
		run := w.await(id, agent.Succeeded)
		wantIn(t, w.told(), "Count the stock", strings.Repeat("x", 4000), "Cut here", "\nxxxxxxxxxxEND")
		if len(run.Replies) != 2 || !strings.Contains(run.Replies[0].Text, "outgrown") || slices.ContainsFunc(w.model.Requests(), summarising) {
			t.Errorf("the thread was told %+v", run.Replies)
		}
		var transcript string
		for name, part := range must(w.store.Load(t.Context(), id, must(w.store.Outlines(t.Context(), id))[0].PartNames...)).Parts {
			if strings.HasPrefix(name, "message:") {
				transcript += string(part)
			}
		}
		wantIn(t, transcript, strings.Repeat("x", 60_000)+"END")

		// A fork shows the model a turn that was signed over the recap.
		fork := started(w.host.Rewind(t.Context(), agent.Rewind{RunID: id, By: agent.Commander{Agent: "clerk"}, Key: "k", Step: 3, Correction: "Again"}))
		w.await(fork.ID, agent.Succeeded)
		wantIn(t, w.told(), "Cut here", "\nxxxxxxxxxxEND", "Again")
	})
}

func TestASummaryLosesNoDecision(t *testing.T) {
	inEveryProtocol(t, func(t *testing.T, changes ...string) {
		w := newWorld(t, inOrder(calls(call("refund", 11)), calls(call("refund", 22)), calls(call("refund", 33)), calls(queuedCall)), changes...)
		w.model.SetWindow(4000)
		id := w.say("1.000", "Go")
		must(w.gate.Reject(t.Context(), click(w.awaitRequest(id, request.Pending), "Never that customer")))
		must(w.gate.Edit(t.Context(), click(w.awaitRequest(id, request.Pending), ""), json.RawMessage(`{"id":44}`), true))
		w.approve(id)
		steps := 5
		w.awaitSteps(id, steps)
		for i := range 14 {
			w.say(fmt.Sprintf("%d.000", i+2), fmt.Sprint("Note ", i, strings.Repeat(" and so on", 250)))
			steps++
			w.awaitSteps(id, steps)
		}
		told := w.told()
		wantIn(t, told, "Things happened.", "Note 13 and", "Never that customer", `A person edited this call before approving it. Its arguments were:\n{\"id\":44}`,
			`{\"id\":33}","status":"succeeded","outcome":"A person approved it`, `"status":"pending","outcome":"This call is still open`)
		if strings.Contains(told, "Note 0 and") {
			t.Errorf("nothing was summarised in %s", told)
		}
		w.approve(id)
		w.await(id, agent.Succeeded)
		wantIn(t, w.told(), "did orders.cancel")
	})
}

func TestAContextTooSmallForTheToolsEndsTheRun(t *testing.T) {
	w := newWorld(t, inOrder())
	w.model.SetWindow(50)
	wantIn(t, w.await(w.say("1.000", strings.Repeat("Go on. ", 9000)), agent.Failed).Error, "even when shortened", "`tools`")
}

func (w *world) awaitSteps(id string, steps int) {
	w.t.Helper()
	testenv.Eventually(w.t, fmt.Sprint("step ", steps), func() bool { return must(w.host.Get(w.t.Context(), id)).Steps >= steps })
}
