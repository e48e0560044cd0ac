package delivery

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

const twoRefunds = `{"tool": "refund", "args": {"n":1}}, {"tool": "refund", "args": {"n":2}}`

func TestADeletedCardComesBackAtOnce(t *testing.T) {
	stack.OverBothTransports(t, stack.Options{}, func(t *testing.T, s *stack.Stack) {
		alone, discussed, batch := s.Ask("refund", `{}`), s.Ask("refund", `{}`), askBatch(s, twoRefunds)
		_, err := s.Dot.Reply(s.Card(discussed.ID), "Hm.") // Slack then leaves a tombstone, and reports a change
		s.Check(err)
		for _, id := range []string{alone.ID, discussed.ID, batch[1].ID} {
			old := s.Card(id)
			s.Check(s.Sim.Delete(old))
			s.Message("#approvals", about(id), approvable, other(old))
		}
		s.Check(s.Ana.Click(s.Message("#approvals", about(batch[0].ID)), "Approve all"))
		s.Await(batch[1].ID, "approved")
		equal(t, "cards of the batch", len(s.Sim.Messages("#approvals", about(batch[0].ID))), 1)
	})
}

func TestWithoutEventsAReminderOrAnUpdateFindsThatACardIsGone(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{
		Slack:  slacksim.Config{Events: []string{}},
		Config: stack.Defaults + `rules: [{tools: slow, remind: [2s], channel: C0FINANCE}]`,
	})
	slow := s.Ask("slow", `{}`)
	deleted := s.Card(slow.ID)
	s.Check(s.Sim.Delete(deleted))

	batch := askBatch(s, twoRefunds)
	shared := s.Card(batch[1].ID)
	s.Check(s.Sim.Delete(shared))
	s.Check(s.Ana.Click(shared, "Approve"))
	s.Message("#approvals", approvable, other(shared))

	card := s.Message("#finance", approvable, other(deleted))
	s.Message("#finance", slacksim.InThread(card), slacksim.FromApp)
	s.Eventually("the reply that landed in the channel to go", func() bool { return len(s.Sim.Messages("#finance", slacksim.TopLevel)) == 1 })
}

func TestADeletedQuestionAndStatusComeBackInTheirThread(t *testing.T) {
	t.Parallel()
	s := host(t, stack.Defaults)
	root, question := tell(s, askColour)
	for _, old := range []slacksim.Message{s.Card(question.ID), s.Message("#general", slacksim.HasButton("Stop"))} {
		s.Check(s.Sim.Delete(old))
		s.Message("#general", slacksim.InThread(root), slacksim.HasButton(old.Buttons()[0].Label), other(old))
	}
}

func TestAnArchivedChannelIsToldToWhoeverWaitsAndOnceToTheAdmins(t *testing.T) {
	t.Parallel()
	s := host(t, stack.Defaults+"admins: [U0DOT]")
	batch := askBatch(s, strings.Repeat(`{"tool": "refund", "args": {}, "requester": "ben@example.com"}, `, 2)+`{"tool": "refund", "args": {}}`)
	early := batch[1]
	s.Card(batch[2].ID)
	s.Click(s.Ana, batch[0].ID, "Approve")
	s.Sim.SetChannel(slacksim.Channel{ID: "C0APPROVALS", Name: "approvals", Archived: true})
	archived := slacksim.Says("is_archived")
	s.Message(s.Ben.ID, about(early.ID), archived)

	root, plan := tell(s, showPlan)
	s.Message("#general", slacksim.InThread(root), about(plan.ID), archived)
	s.Message(s.Dot.ID, archived)

	s.Sim.SetChannel(slacksim.Channel{ID: "C0APPROVALS", Name: "approvals"})
	s.Click(s.Ana, plan.ID, "Approve")
	s.Message("#general", slacksim.InThread(root), slacksim.Says("Heard:"))
	equal(t, "the admin's DMs", len(s.Dot.DMs()), 1)
	equal(t, "warnings in the thread", len(s.Sim.Messages("#general", archived)), 1)
}

func TestAFailedMessageHoldsBackNoOther(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Config: stack.Defaults + `
rules:
  - {tools: locked, remind: [], timeout: 2s, on_timeout: escalate, escalate: [{approvers: U0CY, timeout: 1h}]}
  - {tools: reminded, remind: [2s], approvers: U0BEN}
  - {tools: cardless, channel: C0TYPO, remind: [], timeout: 2s, on_timeout: escalate, escalate: [{approvers: U0ANA, timeout: 1h}], approvers: U0CY}
  - {tools: outage, channel: C0FINANCE, remind: [], timeout: 2s, on_timeout: escalate, escalate: [{approvers: U0DOT, timeout: 1h}]}`})
	for _, tool := range []string{"locked", "reminded"} {
		s.Sim.LockThread(s.Card(s.Ask(tool, `{}`).ID))
	}
	s.Ask("cardless", `{}`)
	outage := s.Card(s.Ask("outage", `{}`).ID)
	s.Sim.Inject(slacksim.Fault{Method: "chat.postMessage", Channel: "C0FINANCE", Status: http.StatusServiceUnavailable, Times: 2})

	for _, person := range []*slacksim.Person{s.Cy, s.Ben, s.Ana, s.Dot} {
		s.Message(person.ID)
	}
	s.Message("#finance", slacksim.InThread(outage))
	equal(t, "DMs after two retries of the thread's message", len(s.Dot.DMs()), 1)
}

func TestARunWhoseThreadIsLockedAnswersByDM(t *testing.T) {
	t.Parallel()
	s := host(t, stack.Defaults)
	root, plan := tell(s, showPlan)
	s.Sim.LockThread(root)
	s.Click(s.Ana, plan.ID, "Approve")
	s.Message(s.Cy.ID, slacksim.Says("Heard:"))
}

func TestAPrivateChannelIsFoundByItsName(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Config: `
defaults: {channel: "#secret", approvers: U0ANA}
rules: [{tools: open, channel: "#general"}]`})
	s.Card(s.Ask("open", `{}`).ID)
	equal(t, "look-ups for a public channel", len(s.Sim.Calls("users.conversations")), 0)

	s.Sim.SetChannel(slacksim.Channel{ID: "C0SECRET", Name: "secret", Private: true})
	s.Sim.SetScopes("chat:write", "users:read")
	r := s.Ask("refund", `{}`)
	s.Eventually("the scope to be named", func() bool { return strings.Contains(s.Get(r.ID).DeliveryError, "groups:read") })
	s.Sim.SetScopes("chat:write", "users:read", "groups:read")
	equal(t, "the card's channel", s.Card(r.ID).Channel, "C0SECRET")
}

func TestAQuestionInAThreadIsLinkedAnsweredPrivatelyAndListed(t *testing.T) {
	t.Parallel()
	s := host(t, stack.Defaults)
	root, question := tell(s, askColour)
	card := s.Card(question.ID, slacksim.InThread(root))
	s.Contains(s.Get(question.ID).Permalink, "?thread_ts="+root.TS+"&cid=C0GENERAL")

	s.Check(s.Dot.Click(card, "Red"))
	equal(t, "the thread of the refusal", s.Told(s.Dot, "not an approver").ThreadTS, root.TS)

	equal(t, "it is pending for its addressee", about(question.ID)(s.Slash(s.Cy, "/gatepost pending")), true)
	equal(t, "it is pending for a stranger", about(question.ID)(s.Slash(s.Dot, "/gatepost pending")), false)
	s.Cy.OpenHome()
	home, err := s.Cy.WaitHome(s.Context())
	s.Check(err)
	s.Contains(string(home.Blocks), question.ID)
}

func TestEachOfManyApproversHears(t *testing.T) {
	t.Parallel()
	var ids []string
	for i := range 30 {
		ids = append(ids, fmt.Sprint("U0MANY", 100+i))
	}
	s := stack.Prepare(t, stack.Options{Config: fmt.Sprintf(`
groups: {all: [%s]}
defaults: {channel: C0APPROVALS, approvers: all}
rules:
  - {tools: direct, notify: dm}
  - {tools: climb, approvers: U0ANA, timeout: 1s, remind: [], on_timeout: escalate, escalate: [{approvers: all, timeout: 1h}]}`, strings.Join(ids, ", "))})
	for _, id := range ids {
		s.Sim.SetUser(slacksim.User{ID: id})
	}
	s.Use(s.AddReplica())
	for _, tool := range []string{"direct", "mentioned", "climb"} {
		s.Ask(tool, `{}`)
	}
	for _, id := range ids {
		s.Eventually("three DMs to "+id, func() bool { return len(s.Sim.Messages(id)) >= 3 })
	}
}
