package agent_test

import (
	"context"
	"encoding/json"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/agent"
	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/demo/modelsim"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

var asker = agent.Commander{Person: request.Person{ID: "UASKER"}}

func (w *world) wantEvents(id string, want ...string) {
	w.t.Helper()
	var got []string
	for _, row := range must(w.host.Events(w.t.Context(), id)) {
		got = append(got, row.Type+" "+row.ID)
	}
	if !slices.Equal(got, want) {
		w.t.Errorf("the audit record is %q, want %q", got, want)
	}
}

func TestAPauseWaitsForTheModelAndAReplyOvertakesItsCalls(t *testing.T) {
	w := newWorld(t, playing(calls(call("lookup", 1))))
	release := w.model.Hold()
	id := w.say("1.000", "Go")
	testenv.Eventually(t, "the model to be asked", func() bool { return len(w.model.Requests()) == 1 })
	must(w.host.Pause(t.Context(), id, asker))
	if run := must(w.host.Pause(t.Context(), id, asker)); !run.Pausing || run.Status != agent.Running {
		t.Errorf("got %+v", run)
	}
	release()
	if run := w.await(id, agent.Paused); run.Steps != 1 || run.Pausing || run.HaltedBy != "UASKER" {
		t.Errorf("got %+v", run)
	}
	w.say("2.000", "Not that one")
	wantIn(t, w.await(id, agent.Paused).Replies[0].Text, "presses Resume")
	must(w.host.Resume(t.Context(), id, asker))
	wantIn(t, w.await(id, agent.Succeeded).Output, "Not that one")
	wantIn(t, w.told(), "never ran. A new message came")
	w.wantCalls()
	w.wantEvents(id, "paused UASKER", "resumed UASKER")
}

func TestAPauseLetsAToolFinishAndStartsNoOther(t *testing.T) {
	w := newWorld(t, playing(calls(call("lookup", 1), call("refund", 1), delegation)), with("subagents: deputy")...)
	release := w.stallNextCall()
	id := w.say("1.000", "Go")
	testenv.Eventually(t, "two cards and a call", func() bool { return len(w.everyRequest(request.Pending)) == 2 && len(w.calls()) == 1 })
	must(w.host.Pause(t.Context(), id, asker))
	approveAll(w.replica, id)
	if run := must(w.host.Get(t.Context(), id)); !run.Pausing {
		t.Errorf("while a tool runs: %+v", run)
	}
	release()
	w.await(id, agent.Paused)
	w.wantCalls(`lookup {"id":1}`)

	must(w.host.Resume(t.Context(), id, asker))
	w.await(id, agent.Succeeded)
	w.wantCalls(`lookup {"id":1}`, `refund {"id":1}`, `refund {"id":7}`)
}

func TestStopWithdrawsEveryCardAndIsFinal(t *testing.T) {
	w := newWorld(t, playing(calls(queuedCall), calls(call("refund", 1), delegation)), with("subagents: deputy")...)
	id := w.say("1.000", "Go")
	testenv.Eventually(t, "three cards", func() bool { return len(w.everyRequest(request.Pending)) == 3 })
	for by, want := range map[agent.Commander]request.Code{{Person: approver}: request.Forbidden, {Agent: "other"}: request.NotFound, {}: request.NotFound} {
		if _, err := w.host.Stop(t.Context(), id, by); request.CodeOf(err) != want {
			t.Errorf("%+v: got %v, want %s", by, err, want)
		}
	}
	must(w.host.Stop(t.Context(), id, asker))
	withdrawn := w.everyRequest(request.Cancelled)
	if len(withdrawn) != 3 || withdrawn[0].Note != "Its run has stopped." {
		t.Fatalf("withdrawn: %+v", withdrawn)
	}
	w.await(withdrawn[2].RunID, agent.Stopped)
	must(w.host.Stop(t.Context(), id, asker))

	_, resuming := w.host.Resume(t.Context(), id, asker)
	_, hearing := w.host.Hear(t.Context(), agent.Heard{Agent: "clerk", Thread: thread, TS: "2.000", From: "UASKER", Text: "Go on"})
	if request.CodeOf(resuming) != request.WrongStatus || request.CodeOf(hearing) != request.WrongStatus {
		t.Errorf("got %v and %v", resuming, hearing)
	}
	w.wantCalls()
	w.wantEvents(id, "refused UAPPROVER", "stopped UASKER")
}

func TestAnAgentThatTakesTurnsWaitsAfterEachStep(t *testing.T) {
	w := newWorld(t, playing(calls(call("lookup", 1)), calls(call("lookup", 2))), with("turn_taking: true")...)
	id := w.say("1.000", "Go")
	wantIn(t, w.await(id, agent.Paused).Replies[0].Text, "Your turn", "lookup")
	w.wantCalls(`lookup {"id":1}`)
	must(w.host.Resume(t.Context(), id, asker))
	w.await(id, agent.Paused)
	w.say("2.000", "That will do")
	wantIn(t, w.await(id, agent.Succeeded).Output, "That will do")
}

func TestAProgramsMessageLiftsNoRejection(t *testing.T) {
	w := newWorld(t, calling(call("refund", 1)))
	id := w.say("1.000", "Go")
	w.reject(id, "No.")
	w.await(id, agent.Succeeded)
	must(w.host.Steer(t.Context(), id, "clerk", "k", "Try again"))
	wantIn(t, w.await(id, agent.Succeeded).Output, "already rejected")
}

func TestAForkIsToldWhatHappenedAndAsksAfresh(t *testing.T) {
	w := newWorld(t, playing(calls(call("lookup", 1)), calls(call("refund", 1), delegation), calls(call("refund", 2))), with("subagents: deputy")...)
	id := w.say("1.000", "Go")
	testenv.Eventually(t, "two cards", func() bool { return len(w.everyRequest(request.Pending)) == 2 })
	approveAll(w.replica, id)
	left := w.awaitRequest(id, request.Pending)

	wish := agent.Rewind{RunID: id, By: asker, Key: "k", Step: 2, Correction: "Be careful"}
	fork, created, err := w.host.Rewind(t.Context(), wish)
	check(err)
	check(w.host.StatusPosted(t.Context(), fork.ID, request.Message{Channel: "CTEAM", TS: "9.000"}))
	if again := w.awaitRequest(fork.ID, request.Pending); !created || fork.ForkedFrom != id || string(again.Args) != `{"id":1}` || again.Thread.TS != "9.000" {
		t.Errorf("%+v asked for %+v", fork, again.Call)
	}
	briefed := slices.IndexFunc(w.model.Requests(), func(r modelsim.Request) bool { return r.Last().Content == "Be careful" })
	sent := w.model.Requests()[briefed].Messages
	brief := sent[len(sent)-2].Content
	wantIn(t, brief, `did refund {"id":1}`, `did refund {"id":7}`)
	if strings.Contains(brief, "lookup") || strings.Contains(brief, `"id":2`) || sent[len(sent)-3].Content != `did lookup {"id":1}` {
		t.Errorf("the fork was sent %+v", sent)
	}
	if status := must(w.gate.Get(t.Context(), left.ID)).Status; status != request.Cancelled {
		t.Errorf("the original's card is %s", status)
	}
	w.wantEvents(id, "rewound UASKER", "stopped UASKER")
	w.wantEvents(fork.ID, "forked UASKER")

	if same, created, err := w.host.Rewind(t.Context(), wish); err != nil || created || same.ID != fork.ID {
		t.Errorf("again: %+v, %v", same, err)
	}
	for step, want := range map[int]request.Code{0: request.Invalid, 1: request.KeyReused, 4: request.Invalid} {
		wish.Step = step
		if _, _, err := w.host.Rewind(t.Context(), wish); request.CodeOf(err) != want {
			t.Errorf("step %d: got %v, want %s", step, err, want)
		}
	}
}

func TestAForkIsToldWhatAnEarlierForkOfItsRunDid(t *testing.T) {
	w := newWorld(t, func(r modelsim.Request) modelsim.Turn {
		if r.Last().Content == "Refund it" {
			return calls(call("refund", 5))
		}
		return modelsim.Turn{Text: "Done."}
	})
	id := w.await(started(w.host.Start(t.Context(), agent.Start{Agent: "clerk", Key: "k", Input: "Go"})).ID, agent.Succeeded).ID
	rewind := func(correction string) string {
		return started(w.host.Rewind(t.Context(), agent.Rewind{RunID: id, By: asker, Key: correction, Step: 1, Correction: correction})).ID
	}
	first := rewind("Refund it")
	w.approve(first)
	w.await(first, agent.Succeeded)
	w.await(rewind("Think again"), agent.Succeeded)
	if n := strings.Count(w.told(), `did refund {"id":5}`); n != 1 {
		t.Errorf("told of the refund %d times in %s", n, w.told())
	}
}

// slowCheck is a server on which every precondition holds, once it is let go.
type slowCheck struct{ asked, letGo chan struct{} }

func (s slowCheck) Connect(context.Context, string) (approvals.Caller, error) {
	return func(ctx context.Context, _ string, _ json.RawMessage, _ string) approvals.Answer {
		select {
		case s.asked <- struct{}{}:
		default:
		}
		select {
		case <-s.letGo:
		case <-ctx.Done():
		}
		return approvals.Answer{Status: request.Succeeded, Text: "paid"}
	}, nil
}

func TestAPauseDuringAPreconditionHoldsItsCall(t *testing.T) {
	w := newIdleWorld(t, calling(call("refund", 1)),
		"tools: [refund],", `tools: [refund], precondition: {server: shop, tool: lookup, condition: 'result == "paid"'},`)
	server := slowCheck{make(chan struct{}, 1), make(chan struct{})}
	w.gate.UseServers(server, slog.New(slog.NewTextHandler(w, nil)))
	w.schedule(w.replica)
	id := w.say("1.000", "Go")
	w.approve(id)
	testenv.Eventually(t, "the check to begin", func() bool { return len(server.asked) > 0 })
	must(w.host.Pause(t.Context(), id, asker))
	close(server.letGo)
	w.await(id, agent.Paused)
	w.wantCalls()

	must(w.host.Resume(t.Context(), id, asker))
	w.await(id, agent.Succeeded)
	w.wantCalls(`refund {"id":1}`)
}
