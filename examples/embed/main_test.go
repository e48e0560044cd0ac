package main

import (
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gatepost-bot/gatepost/internal/demo/modelsim"
	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

// TestMain lets the test binary be the example, which the stack starts in place of `gatepost serve`.
func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == "serve" {
		main()
		return
	}
	m.Run()
}

// clerk refunds 4,000 cents, looks at what is left, and repeats what it has read.
func clerk(r modelsim.Request) modelsim.Turn {
	var read []string
	for _, message := range r.Messages {
		if message.Role == "tool" {
			read = append(read, message.Content)
		}
	}
	steps := []modelsim.Call{{Name: "refund", Args: `{"order":1001,"cents":4000}`}, {Name: "get_balance", Args: `{"order":1001}`}}
	if len(read) < len(steps) {
		return modelsim.Turn{Calls: steps[len(read):][:1]}
	}
	return modelsim.Turn{Text: "Done. " + strings.Join(read, " ")}
}

func start(t *testing.T) *stack.Stack {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("GATEPOST_TEST_BINARY", self)
	config, err := os.ReadFile("gatepost.yaml")
	if err != nil {
		t.Fatal(err)
	}
	model := httptest.NewServer(modelsim.New(clerk))
	t.Cleanup(model.Close)
	s := stack.Start(t, stack.Options{Config: string(config), Env: []string{
		"APPROVER=ana@example.com", "ANTHROPIC_MODEL=scripted", "ANTHROPIC_API_KEY=sk-FAKE", "ANTHROPIC_BASE_URL=" + model.URL,
	}})
	s.Key = stack.HelperKey
	return s
}

func pending(s *stack.Stack) string {
	s.Eventually("the agent to ask", func() bool { return len(s.List("status=pending")) > 0 })
	return s.List("status=pending")[0].ID
}

func TestAFunctionRunsAsItWasApprovedAfterARestart(t *testing.T) {
	s := start(t)
	mention, err := s.Ana.Mention("#general", "refund order 1001")
	s.Check(err)
	id := pending(s)
	s.Card(id, slacksim.Says("4000"))

	s.Replicas[0].Restart()
	s.Edit(s.Ana, id, "cents", "1200")
	answer := s.Message("#general", slacksim.InThread(mention), slacksim.Says("Done."))
	s.Contains(answer.Text(), "Refunded 1200 cents of order 1001.", `{"order":1001,"cents":3000}`)
}

type bearer string

func (key bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(key))
	return http.DefaultTransport.RoundTrip(r)
}

func TestAnOutsideAgentReachesTheFunctionsThroughTheGateway(t *testing.T) {
	s := start(t)
	transport := &mcp.StreamableClientTransport{Endpoint: s.URL + "/mcp", HTTPClient: &http.Client{Transport: bearer(s.Key)}}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "outside"}, nil).Connect(s.Context(), transport, nil)
	s.Check(err)
	defer session.Close()
	call := func(tool string, args any) string {
		result, err := session.CallTool(s.Context(), &mcp.CallToolParams{Name: tool, Arguments: args})
		if err != nil {
			return err.Error()
		}
		return map[bool]string{true: "Failed: "}[result.IsError] + result.Content[0].(*mcp.TextContent).Text
	}

	refunded := make(chan string, 1)
	go func() { refunded <- call("refund", amount{1002, 100}) }()
	id := pending(s)
	s.Contains(call("get_balance", order{1002}), `"cents":900`)
	s.Click(s.Ana, id, "Approve")
	s.Contains(<-refunded, "Refunded 100 cents")
	s.Contains(call("get_balance", order{1002}), `"cents":800`)
	s.Contains(call("get_balance", order{7}), "Failed: there is no order 7")
}
