package e2e

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

func requester(name string) string { return fmt.Sprintf(`"requester": %q`, name) }

func TestWithoutARequesterTwoPeopleApprove(t *testing.T) {
	t.Parallel()
	const rules = stack.Defaults + `
rules:
  - {tools: [wire, ask_human], risk: high_stakes}
  - {tools: tag, self_approval: false, grant_for: 1h}
`
	s := stack.Start(t, stack.Options{Config: rules})
	r := s.Ask("wire", `{"amount":5}`)
	s.Click(s.Ana, r.ID, "Approve")
	mustNotRun(t, s, r.ID, "pending")
	s.Card(r.ID, slacksim.Says("1 of 2"), slacksim.Says("two different people must approve"))
	s.Edit(s.Ben, r.ID, "amount", "4")
	mustNotRun(t, s, r.ID, "pending")
	s.Card(r.ID, slacksim.Says("Edited"))
	s.Click(s.Ana, r.ID, "Approve")
	mustRun(t, s, r.ID, `{"amount":4}`)

	named := s.Ask("wire", `{}`, requester("U0CY"))
	s.Click(s.Ana, named.ID, "Approve")
	mustRun(t, s, named.ID, `{}`)
	question := s.Ask("ask_human", `{"question":"Which?"}`)
	s.Answer(s.Ana, question.ID, "Respond", "That one.")
	s.Await(question.ID, "responded")
	_, offered := s.Card(s.Ask("tag", `{}`).ID).Button(allowSimilar)
	equal(t, "a grant is offered", offered, false)

	waiting := s.Ask("wire", `{}`)
	s.Reload(rules + "agents: {billing: {unattended: true}}")
	s.Click(s.Ana, waiting.ID, "Approve")
	mustRun(t, s, waiting.ID, `{}`)
	s.Lacks(s.Card(s.Ask("wire", `{}`).ID).Text(), "requester")
}

func TestARuleWithOneApproverSaysSoAtOnce(t *testing.T) {
	t.Parallel()
	s := stack.Prepare(t, stack.Options{Config: stack.Defaults + `
rules:
  - {name: alone, tools: wire, when: args.amount > 9, risk: high_stakes, approvers: [U0ANA]}
  - {tools: twice, risk: high_stakes, approvers: [U0ANA, ana@example.com]}
  - {tools: group, risk: high_stakes, approvers: [S0SOLO]}
  - {tools: later, risk: high_stakes, approvers: [U0ANA], escalate: [{approvers: [U0BEN]}]}
`})
	s.Sim.SetGroup(slacksim.Group{ID: "S0SOLO", Handle: "solo", Members: []string{"U0ANA"}})
	s.Use(s.AddReplica())
	for _, tool := range []string{"wire", "twice", "group"} {
		r := s.Ask(tool, `{"amount":10}`)
		equal(t, "the status of "+tool, r.Status, "cancelled")
		s.Contains(r.Decision.Message, "only one approver", "Send a requester", "unattended: true")
		s.Card(r.ID, stack.Closed, slacksim.Says("unattended: true"))
	}
	equal(t, "a call that can escalate", s.Ask("later", `{}`).Status, "pending")
	equal(t, "a call with a requester", s.Ask("wire", `{"amount":10}`, requester("U0CY")).Status, "pending")

	var batch struct{ Requests []stack.Request }
	s.Call(http.MethodPost, "/v1/batches", `{"calls": [{"tool": "twice", "args": {}}, {"tool": "twice", "args": {"n": 2}}]}`, &batch)
	equal(t, "a call of a batch", batch.Requests[1].Status, "cancelled")
	s.Card(batch.Requests[1].ID, stack.Closed)

	s.Open(s.Ben, s.Ask("wire", `{"amount":1}`).ID, "Edit")
	s.Contains(fmt.Sprint(s.Submit(s.Ben, "amount", "10")), "only one approver")
	out, _, _ := s.Run("policy", "check")
	s.Contains(out, `warning: rule "alone" forbids self-approval and has only one approver`)
	s.Lacks(out, `rule "later" forbids`)
}

func TestInDoubtEveryTeamAgrees(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Config: `
defaults: {channel: C0APPROVALS, approvers: [U0DOT]}
rules:
  - {name: psql, tools: shell, when: 'argv(args.command)[0] == "psql"', approvers: [U0ANA, U0CY]}
  - {name: terraform, tools: shell, when: 'argv(args.command)[0] == "terraform"', approvers: [U0BEN, U0CY], channel: C0FINANCE}
`})
	const both = `{"command":"cd infra && terraform destroy"}`
	for _, order := range [][]*slacksim.Person{{s.Ana, s.Ben}, {s.Ben, s.Ana}} {
		r := s.Ask("shell", both)
		equal(t, "who is called", mentioned(s.Card(r.ID)), "U0ANA U0BEN U0CY")
		s.Click(order[0], r.ID, "Approve")
		mustNotRun(t, s, r.ID, "pending")
		card := s.Card(r.ID, slacksim.Says("1 of 1 approval"))
		s.Contains(card.Text(), "psql: ", "terraform: ", "0 of 1 approval")
		equal(t, "whether the first is still called", strings.Contains(mentioned(card), order[0].ID), false)
		s.Contains(s.Slash(order[1], "/gatepost pending").Text(), r.ID)
		s.Click(order[1], r.ID, "Approve")
		mustRun(t, s, r.ID, both)
		s.Contains(s.Slash(s.Cy, "/gatepost show "+r.ID).Text(), "terraform destroy")
	}
	r := s.Ask("shell", both)
	s.Message(s.Ben.ID, slacksim.Says("Your decision is needed")) // his team watches another channel
	s.Click(s.Dot, r.ID, "Approve")
	s.Told(s.Dot, "not an approver")
	s.Click(s.Cy, r.ID, "Approve")
	mustRun(t, s, r.ID, both)

	equal(t, "the rule for a script", s.Ask("shell", `{"command":"bash -lc 'terraform destroy'"}`).Rule, "terraform")
	out, _, _ := s.Run("policy", "explain", "shell", both)
	s.Contains(out, `1 of U0BEN, U0CY, for rule "terraform"`)
}

func TestAGrantCoversOnlyItsRequester(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Config: granting})
	s.Click(s.Ana, s.Ask("tag", `{}`, requester("U0DOT")).ID, allowSimilar)
	for name, status := range map[string]string{"U0DOT": "approved", "Dot@example.com": "approved", "U0BEN": "pending", "ben@example.com": "pending", "": "pending"} {
		equal(t, "the call of "+name, s.Ask("tag", `{}`, requester(name)).Status, status)
	}
}

func TestALongListOfGrantsGoesOn(t *testing.T) {
	t.Parallel()
	const many = 22
	s := stack.Start(t, stack.Options{Config: granting})
	for i := range many {
		shown := s.Slash(s.Ana, "/gatepost show "+s.Ask("tag", `{}`, fmt.Sprintf(`"server": "s%d"`, i)).ID)
		s.Check(s.Ana.Click(shown, allowSimilar))
		s.Eventually("the receipt", func() bool { return len(s.Ana.Ephemerals()) == 2*(i+1) })
	}
	first := s.Slash(s.Cy, "/gatepost grants")
	next := regexp.MustCompile(`/gatepost grants \w+`).FindString(first.Text())
	if next == "" {
		t.Fatalf("the list does not say how it goes on:\n%s", first.Text())
	}
	equal(t, "the grants that can be revoked", len(first.Buttons())+len(s.Slash(s.Cy, next).Buttons()), many)
}

func TestAConditionSeesOnePersonUnderEitherName(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{})
	s.Answer(s.Ana, s.Ask("read", `{}`, requester("U0CY")).ID, "Reject", "No.")
	s.Reload(stack.Defaults + `
rules:
  - {name: not dot, tools: wire, when: requester == "U0DOT", action: deny}
  - {name: staff, tools: read, when: requester.endsWith("@example.com"), action: allow}
`)
	for _, name := range []string{"U0DOT", "dot@example.com"} {
		equal(t, "a wire for "+name, s.Ask("wire", `{}`, requester(name)).Status, "rejected")
		equal(t, "a read for "+name, s.Ask("read", `{}`, requester(name)).Status, "approved")
		out, _, _ := s.Run("policy", "explain", "wire", "--requester", name)
		s.Contains(out, "not dot")
		s.Lacks(out, "doubt")
	}
	equal(t, "a wire for a stranger", s.Ask("wire", `{}`, requester("zed@example.org")).Status, "pending")
	_, _, status := s.Run("policy", "replay", "gatepost.yaml")
	equal(t, "the status of a replay that lets Cy's rejected call through", status, 2)

	s.Sim.Inject(slacksim.Fault{Method: "users.lookupByEmail", Error: "internal_error"})
	s.Contains(s.Ask("wire", `{}`, requester("ben@example.com")).Decision.Message, "may apply", "could not be looked up")
}
