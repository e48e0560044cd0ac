package requests

import (
	"testing"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

func TestAnEditThatLooksUpSomeoneElseTakesTheCardToTheirDM(t *testing.T) {
	t.Parallel()
	sh := newShop(t)
	s := stack.Start(t, stack.Options{Config: sh.config + `
defaults: {channel: "@approvers", approvers: [U0ANA]}
rules:
  - tools: refund
    approvers_from: {server: shop, tool: get_order, read_only: true, args: {id: "{{args.order}}"}, pick: result.owner, among: [U0BEN, U0CY]}
`})
	sh.says("get_order", `{"owner": "ben@example.com"}`)
	r := s.Ask("refund", `{"order": "A-1"}`)
	bens := s.Card(r.ID)
	equal(t, "where the card is", bens.Channel, s.Ben.DMChannel())

	sh.says("get_order", `{"owner": "cy@example.com"}`)
	s.Check(s.Ben.Click(bens, "Edit"))
	s.Submit(s.Ben, s.Modal(s.Ben).Inputs()[0].Label, "B-22")
	cys := s.Message(s.Cy.ID, slacksim.HasButton("Approve"), slacksim.Says("B-22"))
	s.Lacks(s.Message(s.Ben.ID, slacksim.Is(bens), stack.Closed).Text(), "B-22")
	s.Check(s.Cy.Click(cys, "Approve"))
	s.Await(r.ID, "approved")
	equal(t, "DMs to the rule's own approver", len(s.Ana.DMs()), 0)
}
