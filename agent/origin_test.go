package agent_test

import (
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/demo/modelsim"
)

func TestWhatOneCallRedactsIsNotInWhatALaterCallHadRead(t *testing.T) {
	for name, next := range map[string]modelsim.Call{
		"its own call":       call("refund", 1),
		"a sub-agent's call": {Name: "deputy", Args: `{"task":"Refund 48151623."}`},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, playing(calls(call("lookup", 48151623)), calls(next)),
				append(with("subagents: deputy"), "risk: read_only", "risk: read_only, redact: [id]")...)
			w.say("1.000", "Look up 48151623, and refund it.")
			read := strings.Join(w.awaitRequest("", request.Pending).Origin.Read, "\n")
			if strings.Contains(read, "48151623") || !strings.Contains(read, "[redacted]") {
				t.Errorf("it had read %q", read)
			}
		})
	}
}

func TestWhatARuleRedactsInAnAnswerIsNotInWhatALaterCallHadRead(t *testing.T) {
	w := newWorld(t, playing(calls(call("refund", 1)), calls(call("refund", 2))), "tools: [refund],", "tools: [refund], redact: [pin],")
	id := w.say("1.000", "Go")
	must(w.gate.Respond(t.Context(), click(w.awaitRequest(id, request.Pending), `{"pin":"48151623"}`)))
	wantIn(t, strings.Join(w.awaitRequest(id, request.Pending).Origin.Read, "\n"), `{"pin":"[redacted]"}`)
}
