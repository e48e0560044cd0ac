package agent_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/gatepost-bot/gatepost/agent"
	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/demo/modelsim"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// obeying is a model that takes the turn which a message names, and otherwise repeats what it was told.
func obeying(r modelsim.Request) modelsim.Turn {
	if r.Model == "deputy-model" {
		return calling(call("refund", 7))(r)
	}
	turn, named := map[string]modelsim.Turn{
		"refund":   calls(call("refund", 1)),
		"batch":    calls(call("refund", 1), call("refund", 2)),
		"queue":    calls(call("shop__orders_cancel", 1)),
		"delegate": calls(delegation),
		"plan":     calls(modelsim.Call{Name: "propose_plan", Args: `{"steps":["Refund"]}`}),
	}[r.Last().Content]
	if !named {
		turn.Text = r.Last().Content
	}
	return turn
}

// hear gives the clerk a message in thread, and returns the run's id.
func (w *world) hear(ts int, from, text string) string {
	return must(w.host.Hear(w.t.Context(), agent.Heard{Agent: "clerk", Thread: thread, TS: fmt.Sprint(ts, ".000"), From: from, Text: text})).ID
}

func (w *world) wantAskers(r *request.Request, requester string, directors ...string) {
	w.t.Helper()
	if r.Requester != requester || !slices.Equal(r.Directors, directors) {
		w.t.Errorf("the requester is %q and the directors are %q, want %q and %q", r.Requester, r.Directors, requester, directors)
	}
}

func TestEveryoneWhoSpokeHasAskedForEveryKindOfCall(t *testing.T) {
	for _, order := range []string{"refund", "batch", "queue", "delegate", "plan"} {
		t.Run(order, func(t *testing.T) {
			w := newWorld(t, obeying, with("subagents: deputy", "human_tools: propose_plan")...)
			w.await(w.hear(1, "UASKER", "Hello"), agent.Succeeded)
			w.await(w.hear(2, "USECOND", "Hello"), agent.Succeeded)
			w.await(w.hear(3, "UTHIRD", order), agent.Waiting)
			w.awaitRequest("", request.Pending)
			for _, r := range w.everyRequest(request.Pending) {
				w.wantAskers(r, "UASKER", "UASKER", "USECOND", "UTHIRD")
			}
		})
	}
}

func TestSpeakingInAProgramsRunMakesNobodyItsRequester(t *testing.T) {
	w := newWorld(t, obeying)
	id := started(w.host.Start(t.Context(), agent.Start{Agent: "clerk", Key: "k", Input: "Hello", Channel: "CTEAM"})).ID
	check(w.host.StatusPosted(t.Context(), id, thread))
	w.await(id, agent.Succeeded)
	w.hear(2, "UASKER", "refund")
	w.wantAskers(w.awaitRequest(id, request.Pending), "", "UASKER")
}

func TestAnAnswerOrAReasonDirectsNothing(t *testing.T) {
	question := modelsim.Call{Name: "ask_human", Args: `{"question":"Which order?"}`}
	w := newWorld(t, playing(calls(question), calls(call("refund", 1)), calls(call("refund", 2))), with("human_tools: ask_human")...)
	id := w.say("1.000", "Go, as <@UOTHER> said")
	must(w.gate.Respond(t.Context(), click(w.awaitRequest(id, request.Pending), "The first")))
	w.reject(id, "Take the second.")
	w.wantAskers(w.awaitRequest(id, request.Pending), "UASKER", "UASKER")
}

// forgetDirectors makes a run's head what a release without directors stored.
func (w *world) forgetDirectors(id, lastSpeaker string) {
	check(store.Update(w.t.Context(), w.store, id, func(head *map[string]json.RawMessage) []store.Job {
		delete(*head, "directors")
		(*head)["requester"] = must(json.Marshal(lastSpeaker))
		return nil
	}))
}

func TestAForkKeepsItsDirectorsAndAddsWhoeverRewound(t *testing.T) {
	for name, older := range map[string]bool{"today's run": false, "an older run": true} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, obeying)
			id := w.await(w.hear(1, "UFIRST", "Hello"), agent.Succeeded).ID
			if w.await(w.hear(2, "USECOND", "Thanks"), agent.Succeeded); older {
				w.forgetDirectors(id, "USECOND")
			}
			fork := started(w.host.Rewind(t.Context(), agent.Rewind{RunID: id, By: asker, Key: "k", Step: 2, Correction: "refund"})).ID
			check(w.host.StatusPosted(t.Context(), fork, request.Message{Channel: "CTEAM", TS: "9.000"}))
			w.wantAskers(w.awaitRequest(fork, request.Pending), "UFIRST", "UFIRST", "USECOND", "UASKER")
		})
	}
}

func TestAnOlderRunRecoversItsDirectors(t *testing.T) {
	w := newWorld(t, obeying, with("subagents: deputy")...)
	id := w.await(w.hear(1, "UASKER", "Hello"), agent.Succeeded).ID
	w.await(w.hear(2, "USECOND", "Thanks"), agent.Succeeded)
	w.forgetDirectors(id, "USECOND")
	must(w.host.Steer(t.Context(), id, "clerk", "k", "delegate"))
	w.wantAskers(w.awaitRequest("", request.Pending), "UASKER", "UASKER", "USECOND")
}

func TestOnlyAPersonsRewindLiftsARejection(t *testing.T) {
	w := newWorld(t, obeying)
	id := w.say("1.000", "refund")
	w.reject(id, "No.")
	w.await(id, agent.Succeeded)
	rewind := func(by agent.Commander, ts string) string {
		fork := started(w.host.Rewind(t.Context(), agent.Rewind{RunID: id, By: by, Key: "k", Step: 1, Correction: "refund"})).ID
		check(w.host.StatusPosted(t.Context(), fork, request.Message{Channel: "CTEAM", TS: ts}))
		return fork
	}
	wantIn(t, w.await(rewind(agent.Commander{Agent: "clerk"}, "8.000"), agent.Succeeded).Output, "already rejected", "until a person addresses you")
	w.awaitRequest(rewind(asker, "9.000"), request.Pending)
}

func TestARunThatAProgramHasSteeredHasNoVerifiedRequester(t *testing.T) {
	personal, token := request.Credential{Key: "key_1", Owner: "owner"}, request.Credential{Issuer: "https://ci.example.com"}
	for _, c := range []struct {
		name, order string
		credential  request.Credential // zero for a run that was started in Slack
		rewind      bool
		verified    string
	}{
		{name: "a message", order: "refund"},
		{name: "a sub-agent", order: "delegate"},
		{name: "a rewind", order: "refund", rewind: true},
		{name: "a token's run", order: "refund", credential: token},
		{name: "a personal key's run", order: "refund", credential: personal, verified: "UASKER"},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t, obeying, with("subagents: deputy")...)
			var id string
			if c.credential == (request.Credential{}) {
				id = w.hear(1, "UASKER", "Hello")
			} else {
				id = started(w.host.Start(t.Context(), agent.Start{Agent: "clerk", Requester: "UASKER", Credential: c.credential, Key: "k", Input: "Hello"})).ID
			}
			if run := w.await(id, agent.Succeeded); run.Credential.Steered {
				t.Fatal("the run counts as steered by its first message")
			}
			if c.rewind {
				fork := started(w.host.Rewind(t.Context(), agent.Rewind{RunID: id, By: agent.Commander{Agent: "clerk"}, Key: "k", Step: 1, Correction: c.order}))
				check(w.host.StatusPosted(t.Context(), fork.ID, request.Message{Channel: "CTEAM", TS: "9.000"}))
			} else {
				must(w.host.Steer(t.Context(), id, "clerk", "k", c.order))
			}
			var r *request.Request
			if c.credential == personal { // only its person's list has the request
				w.await(id, agent.Waiting)
				own, _, err := w.gate.List(t.Context(), approvals.Filter{Agent: "clerk", Owner: personal.Owner, RunID: id, Limit: 1})
				check(err)
				r = own[0]
			} else {
				r = w.awaitRequest("", request.Pending)
			}
			if r.Requester != "UASKER" || r.VerifiedRequester() != c.verified {
				t.Errorf("the requester is %q and the verified one %q, want UASKER and %q", r.Requester, r.VerifiedRequester(), c.verified)
			}
		})
	}
}
