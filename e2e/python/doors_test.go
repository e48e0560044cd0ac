package python

import (
	"os/exec"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/testkit/doortest"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

func TestDoors(t *testing.T) {
	for name, env := range map[string]environment{
		"function": agentsEnv, "suspending": mainEnv, "langchain": mainEnv, "langgraph": mainEnv,
		"openai_agents": agentsEnv, "llama_index": agentsEnv,
	} {
		t.Run(name, func(t *testing.T) {
			python := env.python(t)
			door := doortest.Door{Command: func(*stack.Stack) *exec.Cmd {
				return python(inCheckout("e2e/python/doors/" + name + "_door.py"))
			}}
			if name != "function" && name != "suspending" { // the frameworks' schemas give each field a title
				door.Edit = func(*stack.Stack, stack.Request) (string, string) { return "Amount", "45" }
			}
			doortest.Run(t, door)
		})
	}
}
