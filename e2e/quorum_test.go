package e2e

import (
	"testing"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

const tiers = stack.Defaults + `
rules:
  - {name: absurd, tools: refund, when: args.amount > 100000, action: deny}
  - name: large
    tools: refund
    when: args.amount > 1000
    risk: high_stakes
    channel: "#finance"
    approvers: [U0ANA, U0BEN, U0CY]
    quorum: 2
    then: [{approvers: [U0ANA, U0DOT]}]
  - {name: tiny, tools: refund, when: args.amount < 10, risk: soft_write, action: allow}
  - {name: usual, tools: refund, approvers: [U0DOT], editable: [amount]}
`

func TestAQuorumCountsDistinctPeopleAndStagesRunInOrder(t *testing.T) {
	stack.OverBothTransports(t, stack.Options{Config: tiers}, func(t *testing.T, s *stack.Stack) {
		r := s.Ask("refund", `{"amount":5000}`, `"requester": "cy@example.com"`)
		card := s.Card(r.ID)
		s.Contains(string(card.Blocks), `"confirm"`)
		s.Click(s.Cy, r.ID, "Approve")
		s.Told(s.Cy, "on your behalf")
		s.Click(s.Dot, r.ID, "Approve")
		s.Told(s.Dot, "another stage")

		s.Click(s.Ana, r.ID, "Approve")
		s.Click(s.Ana, r.ID, "Approve")
		s.Told(s.Ana, "already counts")
		s.Card(r.ID, slacksim.Says("1 of 2"))
		s.Click(s.Ben, r.ID, "Approve")
		equal(t, "who is called", mentioned(s.Message("#finance", slacksim.InThread(card), slacksim.Says("Your turn"))), "U0DOT")
		s.Click(s.Ana, r.ID, "Approve")
		mustNotRun(t, s, r.ID, "pending")

		s.Click(s.Dot, r.ID, "Approve")
		equal(t, "approvers", len(s.Get(r.ID).Decision.By), 3)
		mustRun(t, s, r.ID, `{"amount":5000}`)
		s.Message(s.Cy.ID, slacksim.Says("refund"))
	})
}

func TestOneRejectionEndsItAndAnEditVoidsVotes(t *testing.T) {
	stack.OverBothTransports(t, stack.Options{Config: tiers}, func(t *testing.T, s *stack.Stack) {
		r := s.Ask("refund", `{"amount":5000}`)
		old := s.Card(r.ID)
		s.Contains(old.Text(), "requester")
		s.Click(s.Ana, r.ID, "Approve")
		s.Edit(s.Ben, r.ID, "amount", "4000")
		s.Check(s.Cy.Click(old, "Approve"))
		s.Told(s.Cy, "edited after you saw them")
		s.Contains(s.Card(r.ID, slacksim.Says("4000")).Text(), "1 of 2")

		s.Answer(s.Cy, r.ID, "Reject", "Too much.")
		mustNotRun(t, s, r.ID, "rejected")
	})
}

func TestAnEditMeetsPolicyAgain(t *testing.T) {
	stack.OverBothTransports(t, stack.Options{Config: tiers}, func(t *testing.T, s *stack.Stack) {
		raised := s.Ask("refund", `{"amount":500,"order":"A-1"}`)
		old := s.Card(raised.ID)
		if _, editable := s.Open(s.Dot, raised.ID, "Edit").Input("order"); editable {
			t.Error("the form offers an argument that the rule does not let change")
		}
		s.Contains(s.Submit(s.Dot, "amount", "500000")["amount"], `"absurd" denies`)
		s.Submit(s.Dot, "amount", "5000")
		s.Modal(s.Dot, "not your approval")
		s.Check(s.Dot.CloseModal())
		s.Contains(s.Message("#finance", slacksim.HasButton("Approve")).Text(), "5000")
		s.Message("#approvals", slacksim.Is(old), stack.Closed)
		equal(t, "the rule", s.Get(raised.ID).Rule, "large")
		mustNotRun(t, s, raised.ID, "pending")

		lowered := s.Ask("refund", `{"amount":5000}`)
		s.Edit(s.Ana, lowered.ID, "amount", "5")
		equal(t, "the rule after an edit into one that allows", s.Get(lowered.ID).Rule, "large")
		mustNotRun(t, s, lowered.ID, "pending")
	})
}

func TestPolicyDecidesAtBirthButNeverOnADoubt(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Config: tiers})
	mustRun(t, s, s.Ask("refund", `{"amount":5}`).ID, `{"amount":5}`)
	mustNotRun(t, s, s.Ask("refund", `{"amount":1e6}`).ID, "rejected")
	mustNotRun(t, s, s.Ask("refund", `{"amount":"5"}`).ID, "rejected")

	s.Reload(stack.Defaults + `
rules:
  - {name: tiny, tools: refund, when: args.amount < 10, risk: soft_write, action: allow}
  - {name: large, tools: refund, when: args.amount > 1000, risk: high_stakes, channel: "#finance"}`)
	doubted := s.Ask("refund", `{"amount":"5"}`)
	equal(t, "the rule", doubted.Rule, "large")
	s.Contains(s.Card(doubted.ID).Text(), "amount", "could not be")
	equal(t, "cards for what policy decided", len(s.Sim.Messages("#approvals")), 0)
}

func TestARuleCanDemandAReasonMaskArgumentsAndNotifyByDM(t *testing.T) {
	config := stack.Defaults + `
rules: [{tools: pay, require_reason: true, redact: [iban], notify: dm, title: "Pay {{args.amount}} to {{args.iban}}"}]`
	stack.OverBothTransports(t, stack.Options{Config: config}, func(t *testing.T, s *stack.Stack) {
		r := s.Ask("pay", `{"amount":80,"iban":"XX00PRIVATE"}`)
		card := s.Card(r.ID)
		s.Contains(card.Text(), "Pay 80")
		equal(t, "mentions", mentioned(card), "")
		s.Message(s.Ben.ID, slacksim.Says("decision is needed"))

		s.Open(s.Ana, r.ID, "Approve")
		equal(t, "errors without a reason", len(s.Submit(s.Ana)), 1)
		s.Submit(s.Ana, s.Modal(s.Ana).Inputs()[0].Label, "Invoice 7 checks out.")
		equal(t, "the reason", s.Get(r.ID).Decision.Message, "Invoice 7 checks out.")
		mustRun(t, s, r.ID, `{"amount":80,"iban":"XX00PRIVATE"}`)
		s.Card(r.ID, slacksim.Says("Succeeded"))
		for _, call := range s.Sim.Calls() {
			for _, sent := range call.Args {
				s.Lacks(sent, "PRIVATE")
			}
		}
	})
}

func TestSomeoneWhomALaterStageNeedsIsKeptForIt(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Config: stack.Defaults + `rules: [{tools: refund, then: [{approvers: [S0LEADS]}]}]`})
	s.Sim.SetGroup(slacksim.Group{ID: "S0LEADS", Members: []string{s.Ana.ID}})
	r := s.Ask("refund", `{}`)
	s.Click(s.Ana, r.ID, "Approve")
	s.Told(s.Ana, "A later stage cannot do without you")
	s.Click(s.Ben, r.ID, "Approve")
	s.Click(s.Ana, r.ID, "Approve")
	mustRun(t, s, r.ID, `{}`)
}

func TestAnEditIntoAnotherChannelLeavesATrueCardThere(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Config: stack.Defaults + `
rules:
  - {tools: refund, when: args.amount > 9000, risk: high_stakes, channel: C0FINANCE}
  - {tools: refund, when: args.amount > 1000, channel: C0FINANCE}`})
	large, vast := s.Ask("refund", `{"amount":5}`), s.Ask("refund", `{"amount":5}`)
	s.Edit(s.Ana, large.ID, "amount", "2000")
	mustRun(t, s, large.ID, `{"amount":2000}`)
	equal(t, "the card's channel", s.Card(large.ID, slacksim.Says("Succeeded")).Channel, "C0FINANCE")

	s.Edit(s.Ana, vast.ID, "amount", "10000")
	mustNotRun(t, s, vast.ID, "pending") // Ana has yet to see that the stakes are high
}
