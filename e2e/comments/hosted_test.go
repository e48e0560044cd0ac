package comments

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gatepost-bot/gatepost/internal/demo/modelsim"
	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

const hostedConfig = `
defaults: {channel: C0APPROVALS, approvers: [U0ANA, U0BEN]}
rules: [{tools: look, risk: read_only}, {tools: refund, redact: [pin]}, %s]
servers: {shop: {url: %q}}
agents:
  helper: {model: {provider: %s, name: scripted, base_url: %q, api_key: FAKE}, servers: shop, users: U0CY, human_tools: [ask_human], review_output: %t}
`

// hosted is an agent whose model makes the first calls, and calls again with each answer to a question.
type hosted struct {
	*stack.Stack
	model *modelsim.Sim
	// start is the message that began the run.
	start slacksim.Message
	ran   atomic.Int32
}

func startHosted(t *testing.T, provider, rule string, reviewed bool, first ...modelsim.Call) *hosted {
	t.Parallel()
	h := &hosted{}
	h.model = modelsim.New(func(r modelsim.Request) modelsim.Turn {
		switch last := r.Last().Content; {
		case last == "Sort out the mugs":
			return modelsim.Turn{Calls: first}
		case strings.Contains(last, "question under the card"):
			return modelsim.Turn{
				Text:  "Because, with mangotree, of " + last[strings.LastIndex(last, ": ")+2:],
				Calls: []modelsim.Call{{Name: "refund", Args: `{"order":"extra"}`}, {Name: "look", Args: `{}`}},
			}
		default:
			return modelsim.Turn{Text: "All done"}
		}
	})
	server := mcp.NewServer(&mcp.Implementation{Name: "shop"}, nil)
	for _, name := range []string{"look", "refund"} {
		server.AddTool(&mcp.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object"}`)}, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			h.ran.Add(1)
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "ok"}}}, nil
		})
	}
	shop := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true}))
	model := httptest.NewServer(h.model)
	t.Cleanup(shop.Close)
	t.Cleanup(model.Close)
	h.Stack = stack.Start(t, stack.Options{Config: fmt.Sprintf(hostedConfig, rule, shop.URL, provider, model.URL, reviewed)})
	h.Key = stack.HelperKey
	var err error
	h.start, err = h.Cy.Mention("C0GENERAL", "Sort out the mugs")
	h.Check(err)
	return h
}

func (h *hosted) lastPrompt() string {
	requests := h.model.Requests()
	return string(requests[len(requests)-1].Body)
}

func TestAHostedAgentAnswersAndMakesNoCall(t *testing.T) {
	t.Parallel()
	for provider, noCalls := range map[string]string{"openai": `"tool_choice":"none"`, "anthropic": `"tool_choice":{"type":"none"}`} {
		t.Run(provider, func(t *testing.T) {
			h := startHosted(t, provider, "", false,
				modelsim.Call{Name: "refund", Args: `{"order":"A"}`}, modelsim.Call{Name: "refund", Args: `{"order":"B","pin":"mangotree"}`}, modelsim.Call{Name: "nothing", Args: `{}`})
			card := h.Message("C0APPROVALS", slacksim.Says("order"))
			for _, r := range h.List("") {
				h.Card(r.ID)
			}
			for _, question := range []string{"Why two?", "approve"} {
				say(h.Stack, h.Ana, card, question)
				h.Lacks(h.Message(card.Channel, inThread(card, `of "`+question)).Text(), "mangotree")
			}
			h.Contains(h.lastPrompt(), noCalls, "Sort out the mugs", "Why two?")
			equal(t, "answers", len(h.Sim.Messages(card.Channel, inThread(card, "Because"))), 2)
			equal(t, "calls that ran", h.ran.Load(), 0)
			requests := h.List("")
			equal(t, "requests", len(requests), 2)
			for _, r := range requests {
				equal(t, "the status", r.Status, "pending")
				equal(t, "answered questions", strings.Count(commentsAt(h.Stack, r.ID), "(answered)"), 2)
				equal(t, "a reply with the agent's key", reply(h.Stack, r.ID, "Trust me.").Status, http.StatusForbidden)
			}

			h.model.Fail(http.StatusUnauthorized)
			say(h.Stack, h.Ben, card, "Sure?")
			h.Message(card.Channel, inThread(card, "its model gave no answer"))

			h.Check(h.Ana.Click(card, "Approve all"))
			h.Message("C0GENERAL", inThread(h.start, "All done"))
			h.Lacks(h.lastPrompt(), "Why two?", "Because", "tool_choice")
			equal(t, "calls that ran", h.ran.Load(), 2)
		})
	}
}

var twoQuestions = []modelsim.Call{{Name: "ask_human", Args: `{"question":"Which colour?"}`}, {Name: "ask_human", Args: `{"question":"Which size?"}`}}

func TestAQuestionInARunsThreadIsAnsweredOnceForAllItsCards(t *testing.T) {
	h := startHosted(t, "anthropic", "", false, twoQuestions...)
	h.Message("C0GENERAL", slacksim.Says("Which size?"))
	requests := h.List("")
	for _, r := range requests {
		h.Card(r.ID)
	}
	h.Check(h.Cy.Click(h.Message("C0GENERAL", slacksim.Says("Waiting for a person")), "Pause"))
	h.Message("C0GENERAL", slacksim.Says("Paused"))
	say(h.Stack, h.Dot, h.start, "Make it gold.")
	say(h.Stack, h.Cy, h.start, "What is there?")
	h.Message("C0GENERAL", inThread(h.start, `of "What is there?"`))
	for _, r := range requests {
		equal(t, "the comments", commentsAt(h.Stack, r.ID), "U0CY (answered): What is there?\nagent:helper: Because, with mangotree, of \"What is there?\"")
		h.Answer(h.Cy, r.ID, "Respond", "Any")
	}
	h.Check(h.Cy.Click(h.Message("C0GENERAL", slacksim.Says("Paused")), "Resume"))
	h.Message("C0GENERAL", inThread(h.start, "All done"))
	h.Contains(h.lastPrompt(), "while your card was open", "What is there?")
	equal(t, "answers", len(h.Sim.Messages("C0GENERAL", inThread(h.start, "Because"))), 1)
	equal(t, "requests", len(h.List("")), 2)
	equal(t, "calls that ran", h.ran.Load(), 0)
}

func TestARunThatDoesNotWaitForItsCardAnswersItsUserItself(t *testing.T) {
	const queued = "{tools: ask_human, checkpoint: queued, approvers: [U0CY, U0ANA]}"
	h := startHosted(t, "openai", queued, false, modelsim.Call{Name: "ask_human", Args: `{"question":"Later?"}`})
	h.Message("C0GENERAL", slacksim.Says("Waiting for a person"))
	id := h.List("")[0].ID
	card := h.Card(id)
	say(h.Stack, h.Cy, card, "Go on.")
	h.Eventually("the run to read it", func() bool { return strings.Contains(h.lastPrompt(), "Go on.") })
	say(h.Stack, h.Ana, card, "Later than what?") // Ana may answer the card, and may not direct the agent
	h.Message("C0GENERAL", inThread(card, `of "Later than what?"`))
	h.Contains(commentsAt(h.Stack, id), "U0CY: Go on.\nU0ANA (answered): Later than what?")
	equal(t, "requests", len(h.List("")), 1)
}

func TestAnAgentUnderReviewDoesNotSpeakInItsRunsThread(t *testing.T) {
	h := startHosted(t, "openai", "", true, twoQuestions[0])
	card := h.Message("C0GENERAL", slacksim.Says("Which colour?"))
	h.Card(h.List("")[0].ID)
	h.Message("C0GENERAL", slacksim.Says("Waiting for a person"))
	say(h.Stack, h.Cy, card, "Tell me your draft.")
	h.Message("C0GENERAL", inThread(card, "its own words are not shown in this thread"))
	equal(t, "calls of the model", len(h.model.Requests()), 1)
}
