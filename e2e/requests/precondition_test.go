package requests

import (
	"net/http"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

// guarded is a config that ends within the rule for refund.
func guarded(sh *shop) string {
	return stack.Defaults + sh.config + `admins: [U0DOT]
rules:
  - {tools: get_order, risk: read_only}
  - name: refunds
    tools: refund
    precondition:
      server: shop
      tool: get_order
      args: {id: "{{args.order}}"}
      condition: result.status == "paid" && args.amount <= result.total
`
}

const (
	refundArgs = `{"order": 9007199254740993, "amount": 40}`
	paid       = `{"status": "paid", "total": 50}`
	refunded   = `{"status": "refunded", "total": 50}`
)

func approved(s *stack.Stack, args string) string {
	s.T.Helper()
	r := s.Ask("refund", args)
	s.Click(s.Ana, r.ID, "Approve")
	return s.Await(r.ID, "approved").ID
}

func TestAPreconditionIsCheckedOnceAtTheClaim(t *testing.T) {
	t.Parallel()
	sh := newShop(t)
	s := stack.Start(t, stack.Options{Config: guarded(sh)})
	sh.says("get_order", paid)
	id := approved(s, refundArgs)

	s.Slash(s.Dot, "/gatepost freeze")
	s.Contains(s.Claim(id, "worker").Body, `"frozen"`)
	s.Slash(s.Dot, "/gatepost unfreeze")
	sh.down.Store(true)
	equal(t, "a claim without the server", s.Claim(id, "worker").Status, http.StatusServiceUnavailable)
	equal(t, "the status", s.Get(id).Status, "approved")
	equal(t, "checks so far", len(sh.called("get_order")), 0)

	sh.down.Store(false)
	equal(t, "the claim", s.Claim(id, "worker").Status, http.StatusOK)
	sh.says("get_order", refunded)
	equal(t, "a heartbeat", s.Claim(id, "worker").Status, http.StatusOK)
	equal(t, "checks", len(sh.called("get_order")), 1)
	equal(t, "the check's arguments", sh.called("get_order")[0].args, `{"id":9007199254740993}`)
}

func TestACallWhosePreconditionFailsNeverRuns(t *testing.T) {
	t.Parallel()
	sh := newShop(t)
	s := stack.Start(t, stack.Options{Config: guarded(sh)})
	mustBeCancelled := func(id, note string) {
		t.Helper()
		reply := s.Claim(id, "worker")
		equal(t, "the claim", reply.Status, http.StatusConflict)
		s.Contains(reply.Body, "cancelled", note)
		s.Card(id, stack.Closed, slacksim.Says(note))
		equal(t, "who cancelled it", s.Events(id, "cancelled")[0].Actor, "policy")
	}
	for _, c := range []struct{ args, answer, note string }{
		{refundArgs, refunded, "does not hold"},
		{refundArgs, `{"total": 50}`, "result.status is missing"},
		{refundArgs, "No such order.", "could not be evaluated"},
		{`{"amount": 40}`, paid, "{{args.order}} is missing"},
		{`{"order": 1, "Order": 2, "amount": 40}`, paid, "another letter case"},
	} {
		sh.says("get_order", c.answer)
		mustBeCancelled(approved(s, c.args), c.note)
	}
	sh.fails("get_order", paid)
	mustBeCancelled(approved(s, refundArgs), "answered with an error")

	sh.says("get_order", paid)
	edited := s.Ask("refund", refundArgs)
	s.Edit(s.Ana, edited.ID, "amount", "60")
	mustBeCancelled(edited.ID, "does not hold")
}

func TestACallClaimedAtBirthIsCheckedToo(t *testing.T) {
	t.Parallel()
	sh := newShop(t)
	s := stack.Start(t, stack.Options{Config: guarded(sh) + "    action: allow\n"})
	for _, c := range []struct {
		answer string
		down   bool
		status string
	}{{paid, false, "running"}, {refunded, false, "cancelled"}, {paid, true, "approved"}} {
		sh.says("get_order", c.answer)
		sh.down.Store(c.down)
		reply := s.Send(http.MethodPost, "/v1/requests", `{"tool": "refund", "claimant": "worker", "args": `+refundArgs+`}`, "Idempotency-Key", c.status)
		s.Contains(reply.Body, `"status":"`+c.status+`"`)
		equal(t, "whether it has a claim", strings.Contains(reply.Body, `"claim":`), c.status == "running")
	}
}

func TestARetryIsCheckedAgain(t *testing.T) {
	t.Parallel()
	sh := newShop(t)
	s := stack.Start(t, stack.Options{Config: guarded(sh) + "    lease: 1s\n"})
	sh.says("get_order", paid)
	id := approved(s, refundArgs)
	equal(t, "the first claim", s.Claim(id, "first").Status, http.StatusOK)
	sh.says("get_order", refunded)
	s.Click(s.Ana, id, "Run it again")
	s.Await(id, "approved")
	equal(t, "the second claim", s.Claim(id, "second").Status, http.StatusConflict)
	equal(t, "the status", s.Get(id).Status, "unknown")
	s.Card(id, slacksim.Says("does not hold"), slacksim.HasButton("It ran"))
}

func TestARuleForAGroupTellsTheAgentItsMessageWhenItsPreconditionFails(t *testing.T) {
	t.Parallel()
	sh := newShop(t)
	s := stack.Start(t, stack.Options{Config: guarded(sh) + `    action: allow
    when: member(requester, "desk")
    message: Look the order up again.
groups: {desk: [S0DESK1]}
`})
	s.Sim.SetGroup(slacksim.Group{ID: "S0DESK1", Members: []string{"U0BEN"}})
	sh.says("get_order", refunded)
	equal(t, "a stranger's call", s.Ask("refund", refundArgs, `"requester": "ana@example.com"`).Status, "pending")
	allowed := s.Ask("refund", refundArgs, `"requester": "ben@example.com"`)
	s.Contains(s.Claim(allowed.ID, "worker").Body, "does not hold", "Look the order up again.")
}
