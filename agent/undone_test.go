package agent_test

import (
	"context"
	"encoding/json"
	"log/slog"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/agent"
	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/demo/modelsim"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

// obliging is a server on which every undo succeeds.
type obliging struct{}

func (obliging) Connect(context.Context, string) (approvals.Caller, error) {
	return func(context.Context, string, json.RawMessage, string) approvals.Answer {
		return approvals.Answer{Status: request.Succeeded}
	}, nil
}

// newReviewingWorld runs refunds at once, and reviews them afterwards.
func newReviewingWorld(t *testing.T, script modelsim.Script) *world {
	w := newIdleWorld(t, script, append(with("subagents: deputy"),
		"tools: [refund],", `tools: [refund], risk: soft_write, action: review, undo: {server: shop, tool: wipe, args: {id: "{{args.id}}"}},`)...)
	w.gate.UseServers(obliging{}, slog.New(slog.NewTextHandler(w, nil)))
	w.schedule(w.replica)
	return w
}

func (w *world) undo() {
	review := w.awaitRequest("", request.Pending)
	must(w.gate.Approve(w.t.Context(), click(review, "Wrong order.")))
	testenv.Eventually(w.t, "the undo", func() bool { return must(w.gate.Get(w.t.Context(), review.ID)).Status == request.Succeeded })
}

func TestTheModelIsToldOnceOfAnUndoAndCannotRedoTheCallByItself(t *testing.T) {
	for name, first := range map[string]modelsim.Call{"its own": call("refund", 7), "a sub-agent's": delegation} {
		t.Run(name, func(t *testing.T) {
			done, again := modelsim.Turn{Text: "Done."}, calls(call("refund", 7))
			w := newReviewingWorld(t, playing(calls(first), done, again, done, again, done))
			id := w.say("1.000", "Go")
			w.await(id, agent.Succeeded)
			w.undo()

			must(w.host.Steer(t.Context(), id, "clerk", "k", "Check your work"))
			w.await(id, agent.Succeeded)
			wantIn(t, w.told(), `has undone this call`, `refund {"id":7}`, "Wrong order.", "already rejected this very call")
			w.wantCalls(`refund {"id":7}`)

			w.await(w.say("2.000", "Do it after all"), agent.Succeeded)
			w.wantCalls(`refund {"id":7}`, `refund {"id":7}`)
			if n := strings.Count(w.told(), "has undone"); n != 1 {
				t.Errorf("told %d times", n)
			}
		})
	}
}

func TestAKeptCallIsNoNews(t *testing.T) {
	w := newReviewingWorld(t, playing(calls(call("refund", 7))))
	id := w.await(w.say("1.000", "Go"), agent.Succeeded).ID
	w.reject(id, "")
	if w.await(w.say("2.000", "Thanks"), agent.Succeeded); strings.Contains(w.told(), "[Gatepost]") {
		t.Errorf("the model was told %s", w.told())
	}
}

func TestAForkIsToldOfALaterUndo(t *testing.T) {
	w := newReviewingWorld(t, playing(calls(call("refund", 7))))
	id := started(w.host.Start(t.Context(), agent.Start{Agent: "clerk", Key: "k", Input: "Go"})).ID
	w.await(id, agent.Succeeded)
	fork := started(w.host.Rewind(t.Context(), agent.Rewind{RunID: id, By: asker, Key: "k", Step: 2, Correction: "Be brief"}))
	w.await(fork.ID, agent.Succeeded)
	w.undo()
	must(w.host.Steer(t.Context(), fork.ID, "clerk", "k", "Check your work"))
	w.await(fork.ID, agent.Succeeded)
	wantIn(t, w.told(), "has undone this call")
}
