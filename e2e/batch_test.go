package e2e

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

func askBatch(s *stack.Stack, calls string) []stack.Request {
	var batch struct{ Requests []stack.Request }
	s.Call(http.MethodPost, "/v1/batches", `{"calls": [`+calls+`]}`, &batch)
	return batch.Requests
}

func TestABatchIsOneCardForEachAudience(t *testing.T) {
	config := stack.Defaults + `
rules:
  - {tools: lookup, risk: read_only}
  - {tools: wire, risk: high_stakes}
  - {tools: refund, when: args.amount > 1000, channel: "#finance", approvers: [U0CY]}`
	stack.OverBothTransports(t, stack.Options{Config: config}, func(t *testing.T, s *stack.Stack) {
		r := askBatch(s, `
			{"tool": "refund", "args": {"amount":1}}, {"tool": "refund", "args": {"amount":2}}, {"tool": "refund", "args": {"amount":3}},
			{"tool": "refund", "args": {"amount":4}}, {"tool": "wire", "args": {}}, {"tool": "lookup", "args": {}},
			{"tool": "refund", "args": {"amount":5000}}`)
		card := s.Card(r[4].ID)
		equal(t, "the first call's card", s.Card(r[0].ID).TS, card.TS)
		equal(t, "the large refund's channel", s.Card(r[6].ID).Channel, "C0FINANCE")
		mustRun(t, s, r[5].ID, `{}`)

		s.Answer(s.Ana, r[0].ID, "Reject", "No.") // a card's first Reject is its first call's
		s.Card(r[1].ID, slacksim.Says("Rejected"))
		s.Edit(s.Ana, r[1].ID, "amount", "2000")
		s.Message("#finance", slacksim.Says("2000"), slacksim.HasButton("Approve"))

		s.Check(s.Dot.Click(card, "Approve all"))
		s.Told(s.Dot, "not an approver")
		s.Check(s.Ben.Click(card, "Approve all"))
		s.Told(s.Ben, "You approved 2 of the 4")
		mustNotRun(t, s, r[0].ID, "rejected")
		mustNotRun(t, s, r[1].ID, "pending")
		mustRun(t, s, r[2].ID, `{"amount":3}`)
		mustRun(t, s, r[3].ID, `{"amount":4}`)

		forged, _ := card.Button("Approve all")
		forged.Value = strings.Replace(forged.Value, r[0].ID, r[4].ID, 1)
		s.Check(s.Ben.Press(card, forged))
		s.Told(s.Ben, "on its own")
		mustNotRun(t, s, r[4].ID, "pending")
		equal(t, "cards in #approvals", len(s.Sim.Messages("#approvals", slacksim.TopLevel)), 1)
	})
}

func TestABatchsApprovalsAreValidFromItsLastDecision(t *testing.T) {
	config := stack.Defaults + `rules: [{tools: refund, valid_for: 1s}]`
	stack.OverBothTransports(t, stack.Options{Config: config}, func(t *testing.T, s *stack.Stack) {
		r := askBatch(s, `{"tool": "refund", "args": {"n":1}}, {"tool": "refund", "args": {"n":2}}`)
		s.Click(s.Ana, r[0].ID, "Approve")
		time.Sleep(1500 * time.Millisecond)
		equal(t, "the first call, past its valid_for", s.Get(r[0].ID).Status, "approved")
		s.Card(r[1].ID, slacksim.Says("Ana Example"))
		s.Answer(s.Ben, r[1].ID, "Reject", "No.")
		s.Await(r[0].ID, "lapsed")
		s.Card(r[0].ID, stack.Closed)
	})
}
