package requests

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

// allowAll would let any call through, or put it under a grant.
const allowAll = `
defaults: {channel: C0APPROVALS, approvers: [U0ANA, U0BEN], grant_for: 1h, title: "Order {{args.order}}"}
rules: [{tools: "*", action: allow}]
`

func TestAQuestionIsAnsweredByAButtonOrAForm(t *testing.T) {
	stack.OverBothTransports(t, stack.Options{Config: allowAll}, func(t *testing.T, s *stack.Stack) {
		r := s.Ask("ask_human", `{"question": "Which colour?", "choices": ["Red", "Blue", "Reject"], "schema": null}`, `"requester": "U0CY"`)
		card := s.Card(r.ID)
		equal(t, "the buttons", labels(card), "Red, Blue, “Reject”, Respond, Reject")
		s.Lacks(card.Text(), "missing", "null")
		s.Click(s.Cy, r.ID, "Red")
		s.Told(s.Cy, "not an approver") // an outside agent's requester is only its claim
		s.Click(s.Ana, r.ID, "Blue")
		equal(t, "the answer", s.Await(r.ID, "responded").Decision.Message, "Blue")
		s.Check(s.Ben.Click(card, "Red"))
		s.Told(s.Ben, "already answered")

		r = s.Ask("ask_human", `{"question": "Which offer?", "schema": {"type": "object", "required": ["account", "days"], "properties": {
			"account": {"type": "integer"}, "days": {"type": "integer", "maximum": 30},
			"tier": {"enum": ["gold", "silver"]}, "urgent": {"type": "boolean"}, "remark": {"type": "string"}}}}`)
		s.Open(s.Ana, r.ID, "Respond")
		s.Contains(s.Submit(s.Ana, "account", "9007199254740993", "days", "31", "tier", "gold", "urgent", "false")["days"], "at most 30")
		equal(t, "the status", s.Get(r.ID).Status, "pending")
		s.Replicas[0].Restart()
		equal(t, "problems", len(s.Submit(s.Ana, "days", "14")), 0)
		equal(t, "the answer", s.Await(r.ID, "responded").Decision.Message, `{"account":9007199254740993,"days":14,"tier":"gold","urgent":false}`)
		s.Card(r.ID, stack.Closed, slacksim.Says("account: 9007199254740993"))
	})
}

func TestATaskIsDoneOrCouldNotBe(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Config: allowAll})
	for _, c := range []struct{ button, note, status, says string }{
		{"Done", "It is in the safe.", "responded", "Marked done by"},
		{"Done", "", "responded", "Marked done by"},
		{"Could not", "The safe is locked.", "rejected", "Could not be done"},
	} {
		r := s.Ask("request_task", `{"task": "Put the cheque in the safe."}`)
		equal(t, "the buttons", labels(s.Card(r.ID, slacksim.Says("Put the cheque in the safe."))), "Done, Could not")
		s.Answer(s.Ana, r.ID, c.button, c.note)
		equal(t, "the note", s.Await(r.ID, c.status).Decision.Message, c.note)
		s.Card(r.ID, stack.Closed, slacksim.Says(c.says))
	}
}

func TestAPlanOrAnOutputIsApprovedEditedOrSentBack(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Config: allowAll})
	for _, c := range []struct{ tool, args, shown, input, typed, edited string }{
		{"propose_plan", `{"steps":["Find the order","Refund it"]}`, "1. Find the order\n2. Refund it",
			"steps", "Find the order\n\n Ask Ben \nRefund half", `{"steps":["Find the order","Ask Ben","Refund half"]}`},
		{"review_output", `{"output":"Dear Rae, no."}`, "Dear Rae, no.", "output", "Dear Rae, yes.", `{"output":"Dear Rae, yes."}`},
	} {
		r := s.Ask(c.tool, c.args)
		equal(t, "the buttons", labels(s.Card(r.ID, slacksim.Says(c.shown))), "Approve, Edit, Send back")
		s.Click(s.Ana, r.ID, "Approve")
		equal(t, "the decision", s.Await(r.ID, "approved").Decision.Type, "approve")

		r = s.Ask(c.tool, c.args)
		s.Edit(s.Ana, r.ID, c.input, c.typed)
		s.Await(r.ID, "approved")
		s.Contains(s.Claim(r.ID, "worker").Body, `"args":`+c.edited)

		r = s.Ask(c.tool, c.args)
		s.Open(s.Ben, r.ID, "Send back")
		s.Contains(s.Submit(s.Ben, "Your feedback", " ")["Your feedback"], "required")
		s.Submit(s.Ben, "Your feedback", "Be kinder.")
		equal(t, "the feedback", s.Await(r.ID, "rejected").Decision.Message, "Be kinder.")
	}

	r := s.Ask("propose_plan", `{"steps":["Refund it"]}`)
	s.Open(s.Ana, r.ID, "Edit")
	s.Contains(s.Submit(s.Ana, "steps", " \n")["steps"], "1 to 100")
}

func TestReservedToolsCheckTheirArguments(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Config: allowAll})
	const form = `{"properties": {"a": {}}}`
	for i, c := range [][3]string{
		{"ask_human", `{}`, "args.question is missing"},
		{"ask_human", `{"question": " "}`, "args.question must be a string"},
		{"ask_human", `{"question": "q", "options": []}`, "takes question, choices, schema"},
		{"ask_human", `{"question": "q", "choices": ["a", 1]}`, "args.choices must be a list"},
		{"ask_human", `{"question": "q", "choices": ["a"], "schema": ` + form + `}`, "one or the other"},
		{"ask_human", `{"question": "q", "schema": {"type": "string"}}`, "must describe an object"},
		{"ask_human", `{"question": "q", "schema": true}`, "must describe an object"},
		{"ask_human", `{"question": "q", "schema": {"type": 7}}`, "not a valid JSON Schema"},
		{"ask_human", `{"question": "q", "schema": {"required": ["b"], "properties": {"a": {}}}}`, "does not list"},
		{"request_task", `{"task": ["a"]}`, "args.task must be a string"},
		{"propose_plan", `{"steps": []}`, "args.steps must be a list"},
		{"propose_plan", `{"steps": ["a", null]}`, "args.steps must be a list"},
		{"review_output", `{"output": null}`, "args.output is missing"},
	} {
		reply := s.Send(http.MethodPost, "/v1/requests", fmt.Sprintf(`{"tool": %q, "args": %s}`, c[0], c[1]), "Idempotency-Key", fmt.Sprint(i))
		equal(t, c[1], reply.Status, http.StatusBadRequest)
		s.Contains(reply.Body, c[2])
	}
	equal(t, "a server's tool of that name", s.Ask("ask_human", `{"anything": 1}`, `"server": "crm"`).Status, "approved")
}

func TestAReservedToolKeepsItsOwnCardInABatch(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{})
	var batch struct{ Requests []stack.Request }
	s.Call(http.MethodPost, "/v1/batches", `{"calls": [{"tool": "a", "args": {}}, {"tool": "b", "args": {}},
		{"tool": "propose_plan", "args": {"steps": ["Pay"]}}]}`, &batch)
	s.Lacks(s.Card(batch.Requests[0].ID, slacksim.HasButton("Approve all")).Text(), "Pay")
	s.Card(batch.Requests[2].ID, slacksim.Says("1. Pay"))
}
