package agent_test

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/agent"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/demo/modelsim"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

var (
	proposal   = modelsim.Call{Name: "propose_plan", Args: `{"steps":["Refund it"]}`}
	delegation = modelsim.Call{Name: "deputy", Args: `{"task":"Refund order 7"}`}
	queuedCall = call("shop__orders_cancel", 1)
)

func (w *world) reject(id, why string) {
	must(w.gate.Reject(w.t.Context(), click(w.awaitRequest(id, request.Pending), why)))
}

func TestASlowCallHoldsUpNoOtherCallOfItsTurn(t *testing.T) {
	w := newWorld(t, calling(call("lookup", 1), call("lookup", 2), call("refund", 3)))
	release := w.stallNextCall()
	id := w.say("1.000", "Go")
	w.awaitRequest(id, request.Succeeded)
	w.approve(id)
	testenv.Eventually(t, "two results", func() bool { return len(w.requests(id, request.Succeeded)) == 2 })
	release()
	if got := w.await(id, agent.Succeeded).Output; got != `did lookup {"id":1} | did lookup {"id":2} | did refund {"id":3}` {
		t.Errorf("the model was told %s", got)
	}
}

func TestAGatedCallNeedsAPlanFirstAndThenItsOwnApproval(t *testing.T) {
	second := modelsim.Call{Name: "propose_plan", Args: `{"steps":["Check","Refund it"]}`}
	w := newWorld(t, playing(
		calls(call("lookup", 1), call("refund", 1), delegation), calls(proposal), calls(second, call("refund", 1)), calls(call("refund", 1)),
		modelsim.Turn{Text: "Done."}, calls(call("refund", 2)),
	), with("plan_first: true", "subagents: deputy")...)
	id := w.say("1.000", "Go")
	w.reject(id, "Check first.")
	must(w.gate.Edit(t.Context(), click(w.awaitRequest(id, request.Pending), ""), json.RawMessage(`{"steps":["Refund half"]}`), true))
	if next := w.awaitRequest(id, request.Pending); next.Tool != "refund" || strings.Count(w.told(), "needs an approved plan") != 3 {
		t.Fatalf("asked for %s after %s", next.Tool, w.told())
	}
	wantIn(t, w.told(), "sent the plan back", "Check first.", "follow this version", "Refund half")
	w.wantCalls(`lookup {"id":1}`)
	w.approve(id)
	w.await(id, agent.Succeeded)

	w.say("2.000", "And the next")
	wantIn(t, w.await(id, agent.Succeeded).Output, "needs an approved plan")
}

func TestOnlyAnApprovedAnswerIsPassedOn(t *testing.T) {
	w := newWorld(t, playing(
		modelsim.Turn{Text: "An aside", Calls: []modelsim.Call{call("lookup", 1)}}, modelsim.Turn{Text: "First draft"}, modelsim.Turn{Text: "Second draft"},
	), with("review_output: true")...)
	id := w.say("1.000", "Go")
	w.reject(id, "Shorter.")
	review := w.awaitRequest(id, request.Pending)
	wantIn(t, w.told(), "sent your answer back", "Shorter.")
	if run := w.await(id, agent.Waiting); run.Output != "" || run.Replies != nil || string(review.Args) != `{"output":"Second draft"}` {
		t.Errorf("got %+v while reviewing %s", run, review.Args)
	}
	must(w.gate.Edit(t.Context(), click(review, ""), json.RawMessage(`{"output":"Final"}`), true))
	if run := w.await(id, agent.Succeeded); run.Output != "Final" || !slices.Equal(run.Replies, []agent.Reply{{Seq: 1, Text: "Final", FromModel: true}}) {
		t.Errorf("got %+v", run)
	}
	w.say("2.000", "Thanks")
	w.awaitRequest(id, request.Pending)
	wantIn(t, w.told(), "edited your last answer", "Final")
}

func TestAnAnswerThatIsNotApprovedIsWithheld(t *testing.T) {
	for name, test := range map[string]struct {
		changes    []string
		turn       modelsim.Turn
		rejections int
		want       string
	}{
		"too often sent back": {rejections: 2, want: "sent back 2 times"},
		"expired":             {changes: []string{"[UAPPROVER], lease", "[UAPPROVER], timeout: 1s, lease"}, want: "ended as expired"},
		"denied":              {changes: []string{"[wipe]", "[review_output]"}, want: "ended as rejected"},
		"cut off":             {turn: modelsim.Turn{Truncated: true}, want: "cut off"},
	} {
		t.Run(name, func(t *testing.T) {
			if name == "expired" {
				testenv.SkipIfShort(t, "a wait of a second or more")
			}
			test.turn.Text = "Secret draft"
			w := newWorld(t, playing(test.turn, test.turn), append(with("review_output: true", "max_revisions: 1"), test.changes...)...)
			id := w.say("1.000", "Go")
			for range test.rejections {
				w.reject(id, "No.")
			}
			run := w.await(id, agent.Failed)
			wantIn(t, run.Error, test.want)
			if all := string(must(json.Marshal(run))); strings.Contains(all, "Secret") {
				t.Errorf("the draft is in %s", all)
			}
		})
	}
}

func TestQuestionsAndTasksAreAnsweredInAPersonsWords(t *testing.T) {
	question := modelsim.Call{Name: "ask_human", Args: `{"question":"May I try again?"}`}
	task := modelsim.Call{Name: "request_task", Args: `{"task":"Ring the bank"}`}
	w := newWorld(t, playing(calls(call("refund", 1)), calls(task), calls(call("refund", 1)), calls(question), calls(call("refund", 1))),
		with("human_tools: [ask_human, request_task]")...)
	id := w.say("1.000", "Go")
	w.reject(id, "Not yet.")
	w.reject(id, "They are shut.")
	must(w.gate.Respond(t.Context(), click(w.awaitRequest(id, request.Pending), "Yes")))
	again := w.awaitRequest(id, request.Pending)
	wantIn(t, w.told(), "could not do the task", "They are shut.", "already rejected this very call", "answered:\nYes")
	if origin := again.Origin; again.Tool != "refund" || origin.Model != "first-model" || origin.InstructionsHash == "" ||
		!slices.Equal(origin.Read, []string{"Message: Go", "Answer to ask_human: Yes"}) {
		t.Errorf("asked for %s from %+v", again.Tool, origin)
	}
}

func TestTheModelGoesOnBesideAQueuedCall(t *testing.T) {
	w := newWorld(t, playing(calls(queuedCall), calls(queuedCall, call("lookup", 2)), modelsim.Turn{Text: "So far so good."}))
	id := w.say("1.000", "Go")
	if run := w.await(id, agent.Waiting); run.Queued != 1 || run.Output != "" || run.Replies[0].Text != "So far so good." {
		t.Errorf("got %+v", run)
	}
	wantIn(t, w.told(), "has not run yet", "already queued")
	w.wantCalls(`lookup {"id":2}`)

	w.say("2.000", "Any news?")
	testenv.Eventually(t, "an answer", func() bool { return len(must(w.host.Get(t.Context(), id)).Replies) == 3 })
	w.approve(id)
	wantIn(t, w.await(id, agent.Succeeded).Output, "Your queued call", `did orders.cancel {"id":1}`)
}

func TestARunThatFailsWithdrawsWhatItHadQueued(t *testing.T) {
	w := newWorld(t, playing(calls(queuedCall)), "max_steps: 25", "max_steps: 1")
	id := w.say("1.000", "Go")
	wantIn(t, w.awaitRequest(id, request.Cancelled).Note, "failed")
	w.say("2.000", "And now?")
	w.await(id, agent.Succeeded)
	wantIn(t, w.told(), "Your queued call", "never ran")
}

func TestASubagentAsksInTheOuterThreadAndIsBoundByItsCaller(t *testing.T) {
	testenv.SkipIfShort(t, "a wait of a second or more")
	w := newWorld(t, playing(calls(delegation)), with("subagents: deputy")...)
	id := w.say("1.000", "Go")
	w.await(id, agent.Waiting)
	r := w.awaitRequest("", request.Pending)
	if r.Agent != "deputy" || r.Thread != thread || r.Requester != "UASKER" || !slices.Equal(r.Origin.Chain, []string{"clerk", "deputy"}) {
		t.Errorf("asked %+v", r.Call)
	}
	if _, err := w.host.Stop(t.Context(), r.RunID, agent.Commander{Agent: "deputy"}); request.CodeOf(err) != request.Forbidden {
		t.Errorf("stopping the sub-agent alone: %v", err)
	}

	check(w.gate.Freeze(t.Context(), approver, "clerk"))
	w.approve("")
	testenv.Eventually(t, "word of the freeze", func() bool { return len(must(w.host.Get(t.Context(), id)).Replies) == 1 })
	w.wantCalls()
	check(w.gate.Unfreeze(t.Context(), approver, "clerk"))
	if run := w.await(id, agent.Succeeded); run.Output != `did refund {"id":7}` || len(run.Replies) != 2 {
		t.Errorf("got %+v", run)
	}
}

func TestARejectionHoldsForTheNextSubagent(t *testing.T) {
	w := newWorld(t, playing(calls(delegation), calls(delegation)), with("subagents: deputy")...)
	id := w.say("1.000", "Go")
	w.reject("", "No.")
	wantIn(t, w.await(id, agent.Succeeded).Output, "already rejected this very call")
}

func TestTheRequesterCannotReadAHeldAnswer(t *testing.T) {
	w := newWorld(t, playing(calls(call("refund", 1)), modelsim.Turn{Text: "Secret draft"}), with("review_output: true")...)
	id := w.say("1.000", "Go")
	must(w.gate.GetForPerson(t.Context(), asker.Person, w.awaitRequest(id, request.Pending).ID))
	w.approve(id)
	review := w.awaitRequest(id, request.Pending)
	if _, err := w.gate.GetForPerson(t.Context(), asker.Person, review.ID); request.CodeOf(err) != request.NotFound {
		t.Errorf("showing it to the requester: %v", err)
	}
	must(w.gate.GetForPerson(t.Context(), approver, review.ID))
}

func TestAQuestionCarriesNoUnreviewedRemarkIntoTheThread(t *testing.T) {
	question := modelsim.Call{Name: "ask_human", Args: `{"question":"Which order?"}`}
	w := newWorld(t, playing(modelsim.Turn{Text: "An aside", Calls: []modelsim.Call{question, call("refund", 1)}}),
		with("review_output: true", "human_tools: [ask_human]")...)
	id := w.await(w.say("1.000", "Go"), agent.Waiting).ID
	reasons := map[string]string{}
	for _, r := range w.requests(id, request.Pending) {
		reasons[r.Tool] = r.Reason
	}
	if want := map[string]string{"ask_human": "", "refund": "An aside"}; !maps.Equal(reasons, want) {
		t.Errorf("the reasons are %q", reasons)
	}
}

func TestTheModelIsToldOfAnAnswerThatReachedNobody(t *testing.T) {
	for name, test := range map[string]struct {
		start   agent.Start
		changes []string
		told    int
	}{
		"in a thread":      {start: agent.Start{Channel: "CTEAM"}},
		"to be reviewed":   {start: agent.Start{Channel: "CTEAM"}, changes: with("review_output: true"), told: 1},
		"without a thread": {told: 1},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, playing(calls(queuedCall), modelsim.Turn{Text: "The total is 12."}), test.changes...)
			test.start.Agent, test.start.Key, test.start.Input = "clerk", "k", "Go"
			id := started(w.host.Start(t.Context(), test.start)).ID
			check(w.host.StatusPosted(t.Context(), id, thread))
			w.await(id, agent.Waiting)
			w.approve(id)
			testenv.Eventually(t, "the result to be told", func() bool { return strings.Contains(w.told(), "Your queued call") })
			if n := strings.Count(w.told(), "Nobody has seen your last answer"); n != test.told {
				t.Errorf("the model was told %s", w.told())
			}
		})
	}
}
