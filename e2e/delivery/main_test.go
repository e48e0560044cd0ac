// Package delivery tests that cards and notices arrive, whatever people do to Slack meanwhile.
package delivery

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/demo/modelsim"
	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

func TestMain(m *testing.M) { stack.Main(m) }

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// about picks the messages that name a request, in their text or their buttons.
func about(id string) slacksim.Filter {
	return func(m slacksim.Message) bool { return strings.Contains(string(m.Blocks), id) }
}

var approvable = slacksim.HasButton("Approve")

func other(than slacksim.Message) slacksim.Filter {
	return func(m slacksim.Message) bool { return m.TS != than.TS }
}

func askBatch(s *stack.Stack, calls string) []stack.Request {
	var batch struct{ Requests []stack.Request }
	s.Call(http.MethodPost, "/v1/batches", `{"calls": [`+calls+`]}`, &batch)
	return batch.Requests
}

// host starts a hosted agent that Cy may talk to. Told "call TOOL ARGS", it does, and it repeats whatever else it hears.
func host(t *testing.T, config string) *stack.Stack {
	model := httptest.NewServer(modelsim.New(func(r modelsim.Request) modelsim.Turn {
		if _, call, ok := strings.Cut(r.Last().Content, "call "); ok && r.Last().Role == "user" {
			tool, args, _ := strings.Cut(call, " ")
			return modelsim.Turn{Calls: []modelsim.Call{{Name: tool, Args: args}}}
		}
		return modelsim.Turn{Text: "Heard: " + r.Last().Content}
	}))
	t.Cleanup(model.Close)
	s := stack.Start(t, stack.Options{Config: config + fmt.Sprintf(`
agents:
  helper:
    model: {provider: openai, name: scripted, base_url: %q}
    users: [U0CY]
    human_tools: [ask_human, propose_plan]
`, model.URL)})
	s.Key = stack.HelperKey
	return s
}

const (
	askColour = `call ask_human {"question": "Which colour?", "choices": ["Red", "Blue"]}`
	showPlan  = `call propose_plan {"steps": ["Paint it"]}`
)

// tell has Cy start a run, and returns its thread's root and the request that it makes.
func tell(s *stack.Stack, text string) (slacksim.Message, stack.Request) {
	s.T.Helper()
	before := len(s.List(""))
	root, err := s.Cy.Mention("#general", text)
	s.Check(err)
	s.Eventually("the agent to ask", func() bool { return len(s.List("")) > before })
	return root, s.List("")[0]
}
