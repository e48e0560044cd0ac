package requests

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

const covered = stack.Defaults + `
rules:
  - {name: refunds, tools: refund, approvers: [ana@example.com], deputies: [U0CY]}
  - {name: private, tools: deploy, approvers: [U0ANA], deputies: [U0CY], channel: "@approvers"}
  - {name: payouts, tools: payout, approvers: [U0ANA], escalate: [{approvers: [U0DOT]}]}
`

func auditOf(s *stack.Stack, id string) string {
	return s.Send(http.MethodGet, "/v1/requests/"+id+"/events", "").Body
}

func TestADeputyGetsTheOpenRequestsAndDecidesForTheAbsent(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Config: covered})
	open, private, payout := s.Ask("refund", `{"order":"A-1"}`), s.Ask("deploy", `{"app":"shop"}`), s.Ask("payout", `{}`)
	s.Card(open.ID)

	s.Contains(s.Slash(s.Ana, "/gatepost away until 1/5 @cy").Text(), "Nothing has changed", "5 January or 1 May")
	s.Contains(s.Slash(s.Ana, "/gatepost away until Friday <@U0BEN|ben>").Text(), "Ben Example is not among the deputies")
	s.Contains(s.Slash(s.Ana, "/gatepost away until Friday @ben").Text(), "@ben is not among the deputies")
	s.Contains(s.Slash(s.Ana, "/gatepost back").Text(), "not away")
	day := time.Now().UTC().AddDate(0, 0, 5)
	s.Contains(s.Slash(s.Ana, "/gatepost away until "+day.Format("2 Jan")+" @cy").Text(),
		day.Format("Monday 2 January 2006")+" (UTC)", `Cy Example stands in for you under "refunds", "private"`, `no deputy under "payouts"`)

	s.Card(open.ID, slacksim.Says("Ana Example is away, and Cy Example stands in"))
	s.Message(s.Cy.ID, slacksim.Says("Your decision is needed"), slacksim.Says("A-1"))
	ownCopy := s.Message(s.Cy.ID, slacksim.Says(private.ID), slacksim.HasButton("Approve"))
	s.Contains(s.Slash(s.Cy, "/gatepost pending").Text(), "2 requests")
	s.Card(payout.ID, slacksim.Says("everyone who could decide is away"))
	s.Message(s.Dot.ID, slacksim.Says("Your decision is needed"))

	s.Click(s.Cy, open.ID, "Approve")
	s.Card(open.ID, slacksim.Says("Cy Example for Ana Example"))
	s.Contains(auditOf(s, open.ID), `"deputy_asked"`, `"actor":"U0CY"`, `"deputy_for":"U0ANA"`)
	s.Check(s.Cy.Click(ownCopy, "Approve"))
	s.Await(private.ID, "approved")

	// Another replica knows of the absence, and of its end.
	s.Use(s.AddReplica())
	equal(t, "escalations", len(s.Events(s.Ask("payout", `{}`).ID, "escalated")), 1)
	later := s.Ask("refund", `{"order":"A-2"}`)
	s.Card(later.ID, slacksim.Says("Cy Example stands in"))
	s.Use(s.Replicas[0])
	s.Contains(s.Slash(s.Ana, "/gatepost back").Text(), "Welcome back")
	s.Use(s.Replicas[1])
	s.Click(s.Cy, later.ID, "Approve")
	s.Told(s.Cy, "not an approver")
	s.Card(later.ID, func(m slacksim.Message) bool { return !strings.Contains(m.Text(), "is away") })

	export, _, _ := s.Run("audit", "export", "--format", "csv")
	s.Contains(export, `"away","U0ANA"`, `"back","U0ANA"`, "U0CY Cy Example cy@example.com for U0ANA Ana Example")
}

func TestAnAbsenceIsSetFromHomeAndOutlastsRedis(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Config: covered, Env: []string{"GATEPOST_DATABASE_URL=sqlite:" + t.TempDir() + "/gatepost.db"}})
	ana := stack.User("Ana")
	ana.Zone = "Pacific/Auckland"
	s.Sim.SetUser(ana)
	s.Ana.OpenHome()
	home, err := s.Ana.WaitHome(s.Context(), "Going away?")
	s.Check(err)
	s.Check(s.Ana.Click(home, "I'm away"))
	s.Modal(s.Ana, "Back on")
	s.Contains(s.Submit(s.Ana, "Back on", "whenever")["Back on"], "cannot read")
	s.Submit(s.Ana, "Back on", "in 3 days", "Deputy", "Cy Example")
	s.Modal(s.Ana, "(Pacific/Auckland)", "Cy Example stands in")
	home, err = s.Ana.WaitHome(s.Context(), "You are away")
	s.Check(err)

	s.Replicas[0].Kill()
	flush(s)
	s.Replicas[0].Start()
	s.Eventually("the rebuild", func() bool {
		return s.Send(http.MethodPost, "/v1/requests", `{"tool": "refund", "args": {}}`, "Idempotency-Key", "once").Status < http.StatusMultipleChoices
	})
	s.Message("#approvals", slacksim.Says("Cy Example stands in"))

	s.Check(s.Ana.Click(home, "I'm back"))
	_, err = s.Ana.WaitHome(s.Context(), "Going away?")
	s.Check(err)
}

func flush(s *stack.Stack) {
	options, err := redis.ParseURL(s.RedisURL)
	s.Check(err)
	client := redis.NewClient(options)
	defer client.Close()
	s.Check(client.FlushAll(s.Context()).Err())
}

func TestASnoozeSparesOnePersonTheReminders(t *testing.T) {
	t.Parallel()
	config := func(remind string) string {
		return stack.Defaults + "rules: [{tools: refund, timeout: 30m, remind: " + remind + "}]"
	}
	s := stack.Start(t, stack.Options{Config: config("[1s, 20m]")})
	r := s.Ask("refund", `{}`)
	reminder := s.Message("#approvals", slacksim.InThread(s.Card(r.ID)), slacksim.HasButton("Snooze"))
	s.Check(s.Cy.Click(reminder, "Snooze"))
	s.Told(s.Cy, "does not wait for you")
	s.Check(s.Ana.Click(reminder, "Snooze"))
	s.Contains(s.Told(s.Ana, "Snoozed for you alone").Text(), "Time runs out before then")

	s.Reload(config("[1s, 2s]")) // the second reminder comes only now, however slow the machine
	s.Message(s.Ben.ID, slacksim.Says("still waiting for you"), slacksim.HasButton("Snooze"))
	equal(t, "Ana's reminders", len(s.Ana.DMs()), 0)
	equal(t, "the deadline", s.Get(r.ID).ExpiresAt, r.ExpiresAt)
	equal(t, "who snoozed", s.Events(r.ID, "snoozed")[0].Actor, s.Ana.ID)
}

func TestALookedUpOwnerDecidesAndAnEditLooksAgain(t *testing.T) {
	t.Parallel()
	sh := newShop(t)
	s := stack.Start(t, stack.Options{Config: stack.Defaults + sh.config + `rules:
  - name: refunds
    tools: refund
    approvers: [U0ANA]
    approvers_from: {server: shop, tool: get_order, read_only: true, args: {id: "{{args.order}}"}, pick: result.owner, among: [U0BEN, U0CY]}
`})
	sh.says("get_order", `{"owner": "ben@example.com"}`)
	for range 2 {
		s.Send(http.MethodPost, "/v1/requests", `{"tool": "refund", "args": {"order": "A-1"}}`, "Idempotency-Key", "once")
	}
	r := pending(s, "refund")
	s.Click(s.Ana, r.ID, "Approve")
	s.Told(s.Ana, "not an approver")
	s.Contains(s.Slash(s.Ben, "/gatepost pending").Text(), "1 request")
	s.Contains(s.Slash(s.Ana, "/gatepost pending").Text(), "Nothing is pending")
	s.Contains(s.Slash(s.Ben, "/gatepost show "+r.ID).Text(), "A-1")

	sh.says("get_order", `{"owner": "U0CY"}`)
	s.Edit(s.Ben, r.ID, "order", "A-2")
	s.Message("#approvals", slacksim.Says("Your turn"))
	s.Card(r.ID, slacksim.Says("Edited"))
	equal(t, "status", s.Get(r.ID).Status, "pending")
	s.Click(s.Cy, r.ID, "Approve")
	s.Await(r.ID, "approved")
	run(s, r.ID, "null")
	equal(t, "look-ups", len(sh.called("get_order")), 2)
	s.Contains(auditOf(s, r.ID), "get_order on shop named ben@example.com.", "get_order on shop named U0CY.")

	sh.says("get_order", `{"owner": "U0DOT"}`)
	s.Card(s.Ask("refund", `{"order":"A-3"}`).ID, slacksim.Says("named nobody who may decide"))
	sh.down.Store(true)
	r = s.Ask("refund", `{"order":"A-4"}`)
	s.Card(r.ID, slacksim.Says(`the server "shop" did not answer`))
	s.Click(s.Ana, r.ID, "Approve")
	s.Await(r.ID, "approved")
}

func TestOnlyAVerifiedRequesterIsAskedOrLookedUp(t *testing.T) {
	t.Parallel()
	sh := newShop(t)
	sh.says("get_order", `{"manager": "dot@example.com"}`)
	s := host(t, stack.Defaults+sh.config+`rules:
  - {name: mine, tools: add_label, risk: high_stakes, approvers: [requester], channel: "@approvers"}
  - name: managers
    tools: refund
    approvers_from: {server: shop, tool: get_order, read_only: true, args: {email: "{{requester}}"}, pick: result.manager}
`)
	tell(s, `call add_label {"label": "urgent"}`)
	mine := pending(s, "add_label")
	card := s.Message(s.Cy.ID, slacksim.HasButton("Approve"))
	s.Contains(s.Slash(s.Cy, "/gatepost pending").Text(), "1 request")
	s.Check(s.Cy.Click(card, "Approve"))
	s.Await(mine.ID, "succeeded")
	equal(t, "Ana's DMs", len(s.Ana.DMs()), 0)

	tell(s, `call refund {"amount": 5}`)
	managed := pending(s, "refund")
	s.Click(s.Dot, managed.ID, "Approve")
	s.Await(managed.ID, "succeeded")

	// The same name, as an agent's own word, chooses nobody.
	s.Key = stack.BillingKey
	own := s.Ask("add_label", `{}`, `"requester": "U0CY"`)
	s.Message(s.Ana.ID, slacksim.Says(own.ID), slacksim.Says("the default approvers are asked"))
	s.Contains(s.Slash(s.Cy, "/gatepost pending").Text(), "Nothing is pending")
	claimed := s.Ask("refund", `{}`, `"requester": "U0CY"`)
	s.Card(claimed.ID, slacksim.Says("there is no verified requester"))
	s.Click(s.Dot, claimed.ID, "Approve")
	s.Told(s.Dot, "not an approver")
	equal(t, "look-ups", len(sh.called("get_order")), 1)
	equal(t, "who was looked up", sh.called("get_order")[0].args, `{"email":"cy@example.com"}`)
}
