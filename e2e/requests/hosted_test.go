package requests

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gatepost-bot/gatepost/internal/demo/modelsim"
	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

// host starts a hosted agent that Cy may talk to. Told "call TOOL ARGS", it
// does, and it repeats whatever else it hears.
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
    instructions: Be brief.
    servers: [shop]
    users: [U0CY]
    human_tools: [ask_human, request_task]
`, model.URL)})
	s.Key = stack.HelperKey
	return s
}

func tell(s *stack.Stack, text string) (thread slacksim.Filter) {
	s.T.Helper()
	root, err := s.Cy.Mention("#general", text)
	s.Check(err)
	return slacksim.InThread(root)
}

func TestAHostedQuestionGoesToItsThreadAndItsRequester(t *testing.T) {
	t.Parallel()
	s := host(t, newShop(t).config+`
defaults: {channel: C0APPROVALS, approvers: [U0ANA], self_approval: false, remind: [1s]}
rules: [{tools: request_task, approvers: [U0BEN]}]`)

	thread := tell(s, `call ask_human {"question": "Which colour?", "choices": ["Red", "Blue"]}`)
	question := pending(s, "ask_human")
	card := s.Card(question.ID, thread)
	s.Lacks(strings.Join(card.Mentions(), " "), "U0ANA")
	equal(t, "who is reminded", fmt.Sprint(s.Message("C0GENERAL", thread, slacksim.Says("Reminder")).Mentions()), "[U0CY]")
	s.Click(s.Cy, question.ID, "What it read")
	s.Told(s.Cy, "Only the approvers")
	s.Click(s.Cy, question.ID, "Blue")
	s.Message("C0GENERAL", thread, slacksim.Says("Heard:"), slacksim.Says("Blue"))

	thread = tell(s, `call request_task {"task": "Sign it."}`)
	task := pending(s, "request_task")
	s.Check(s.Cy.Click(s.Card(task.ID, thread), "Done"))
	s.Told(s.Cy, "needs someone else") // a rule names this tool
	s.Answer(s.Ben, task.ID, "Done", "Signed in blue.")
	s.Message("C0GENERAL", thread, slacksim.Says("Heard:"), slacksim.Says("Signed in blue."))

	var ignored any
	s.Call(http.MethodPost, "/v1/runs", `{"input": "call ask_human {\"question\": \"Anyone?\"}"}`, &ignored)
	equal(t, "the channel of a question without a thread", s.Card(pending(s, "ask_human").ID).Channel, "C0APPROVALS")
}

func TestAHostedCallRecordsItsOriginAndMeetsItsPrecondition(t *testing.T) {
	t.Parallel()
	sh := newShop(t)
	s := host(t, guarded(sh))
	sh.says("get_order", refunded)
	thread := tell(s, "The password=hunter2222 is mine. Now call refund "+refundArgs)
	r := pending(s, "refund")

	d := detailsOf(s, r.ID)
	equal(t, "the model", d.Origin.Model, "scripted")
	equal(t, "the chain", fmt.Sprint(d.Origin.Chain), "[helper]")
	if d.Origin.InstructionsHash == "" || d.PolicyHash == "" {
		t.Errorf("a hash is missing from %+v", d)
	}
	events := s.Send(http.MethodGet, "/v1/requests/"+r.ID+"/events", "").Body
	s.Contains(events, `"model":"scripted"`, `"instructions_hash":"`+d.Origin.InstructionsHash, `"policy_hash":"`+d.PolicyHash)
	s.Lacks(events+s.Send(http.MethodGet, "/v1/requests/"+r.ID, "").Body+s.Card(r.ID).Text(), "is mine")

	reading := s.Open(s.Ana, r.ID, "What it read").Text()
	s.Contains(reading, "is mine")
	s.Lacks(reading, "hunter2222")

	s.Click(s.Ben, r.ID, "Approve")
	s.Message("C0GENERAL", thread, slacksim.Says("Heard:"), slacksim.Says("precondition does not hold"))
	equal(t, "refunds", len(sh.called("refund")), 0)
}

func TestAHostedCallIsReviewedAfterItsRunHasEnded(t *testing.T) {
	t.Parallel()
	sh := newShop(t)
	s := host(t, reviewed(sh))
	sh.gives("add_label", &mcp.CallToolResult{StructuredContent: json.RawMessage(labelled)})
	thread := tell(s, "call add_label "+labelArgs)
	s.Message("C0GENERAL", thread, slacksim.Says("Heard:"))
	undo := pending(s, "remove_label")
	s.Message("C0GENERAL", thread, slacksim.Says("helper ran add_label"))
	s.Click(s.Ana, undo.ID, "Undo")
	s.Await(undo.ID, "succeeded")
	equal(t, "the undos", fmt.Sprint(sh.called("remove_label")), fmt.Sprint([]shopCall{{"remove_label", undoArgs, undo.ID}}))
}
