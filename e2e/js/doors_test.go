package js

import (
	"os/exec"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/testkit/doortest"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

var adapters = []string{"langchain", "langgraph", "deepagents", "openai-agents", "ai", "claude-agent-sdk"}

func TestDoors(t *testing.T) {
	sdk(t)
	for _, name := range append([]string{"function", "suspending"}, adapters...) {
		t.Run(name, func(t *testing.T) {
			doortest.Run(t, doortest.Door{Command: func(s *stack.Stack) *exec.Cmd { return agent(s.T, name) }})
		})
	}
}

func TestTheModelHearsAResponse(t *testing.T) {
	sdk(t)
	for _, name := range adapters {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := stack.Start(t, stack.Options{Config: stack.Defaults + `rules: [{name: all, tools: ["*"], decisions: [approve, respond]}]`})
			finish := start(s, agent(t, name))
			s.Answer(s.Ana, asked(s).ID, "Respond", "I sent a voucher.")
			s.Contains(finish(), "did not run", "I sent a voucher.")
			wantLedger(s, "")
		})
	}
}

func TestClaudeCodeKeepsItsOwnPermissionsWherePolicyAllows(t *testing.T) {
	sdk(t)
	t.Parallel()
	s := stack.Start(t, stack.Options{Config: stack.Defaults + `rules: [{name: all, tools: ["*"], risk: read_only}]`})
	start(s, agent(t, "claude-agent-sdk", "NOT_ALLOWED=1"))()
	s.Contains(string(s.Await(asked(s).ID, "failed").Result.Output), "did not run")
	wantLedger(s, "")
}
