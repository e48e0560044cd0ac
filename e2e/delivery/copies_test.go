package delivery

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

const toDMs = `
defaults: {channel: "@approvers", approvers: [U0ANA, ben@example.com]}
`

func copyOf(s *stack.Stack, person *slacksim.Person, id string, filters ...slacksim.Filter) slacksim.Message {
	s.T.Helper()
	return s.Message(person.ID, append(filters, slacksim.TopLevel, about(id))...)
}

func awaitClosed(s *stack.Stack, copies ...slacksim.Message) {
	s.T.Helper()
	for _, card := range copies {
		s.Message(card.Channel, slacksim.Is(card), func(m slacksim.Message) bool { return !approvable(m) })
	}
}

func linkTo(card slacksim.Message) string {
	return card.Channel + "/p" + strings.ReplaceAll(card.TS, ".", "")
}

func TestOneDecisionSettlesEveryCopy(t *testing.T) {
	config := toDMs + `rules: [{tools: refund, approvers: [S0TEAM], self_approval: false}]`
	stack.OverBothTransports(t, stack.Options{Config: config}, func(t *testing.T, s *stack.Stack) {
		guest := s.Sim.SetUser(slacksim.User{ID: "U0GUEST", Kind: slacksim.Guest})
		s.Sim.SetGroup(slacksim.Group{ID: "S0TEAM", Members: []string{s.Ana.ID, s.Ben.ID, s.Cy.ID, guest.ID}})
		r := s.Ask("refund", `{"amount":80}`, `"requester": "U0CY"`)
		anas, bens := copyOf(s, s.Ana, r.ID), copyOf(s, s.Ben, r.ID)
		equal(t, "Ben's copy", bens.Text(), anas.Text())
		s.Eventually("Ben's list to lead to his copy", func() bool {
			return strings.Contains(string(s.Slash(s.Ben, "/gatepost pending").Blocks), linkTo(bens))
		})

		s.Check(s.Ben.Click(bens, "Approve"))
		s.Check(s.Ana.Click(anas, "Approve"))
		s.Told(s.Ana, "Too late")
		awaitClosed(s, anas, bens)
		equal(t, "decided rows", len(s.Events(r.ID, "decided")), 1)
		s.Lacks(string(s.Message(s.Cy.ID).Blocks), "/archives/") // the outcome, with no link to another's DM
		equal(t, "messages", len(s.Sim.Messages("*")), 3)
	})
}

func TestLaterApproversGetTheirCopyAndEarlierOnesLoseSight(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Config: toDMs + `
rules:
  - {tools: staged, then: [{approvers: U0CY}]}
  - {tools: climb, timeout: 1s, remind: [], on_timeout: escalate, escalate: [{approvers: U0DOT, timeout: 1h}]}
  - {tools: refund, when: args.amount > 1000, approvers: [U0BEN, U0CY]}
  - {tools: refund, when: args.amount > 100, channel: C0FINANCE, approvers: U0DOT}`})
	staged := s.Ask("staged", `{}`)
	first := copyOf(s, s.Ana, staged.ID)
	copyOf(s, s.Ben, staged.ID)
	equal(t, "DMs before Cy's stage", len(s.Cy.DMs()), 0)
	s.Check(s.Ana.Click(first, "Approve"))
	s.Check(s.Cy.Click(copyOf(s, s.Cy, staged.ID), "Approve"))
	awaitClosed(s, first)
	equal(t, "Cy's DMs", len(s.Cy.DMs()), 1)

	climb := s.Ask("climb", `{}`)
	s.Check(s.Dot.Click(copyOf(s, s.Dot, climb.ID), "Approve"))
	s.Await(climb.ID, "approved")

	edit := func(amount string) stack.Request {
		r := s.Ask("refund", `{"amount":80}`)
		anas := copyOf(s, s.Ana, r.ID)
		copyOf(s, s.Ben, r.ID)
		s.Check(s.Ana.Click(anas, "Edit"))
		s.Submit(s.Ana, s.Modal(s.Ana).Inputs()[0].Label, amount)
		_ = s.Ana.CloseModal()
		awaitClosed(s, anas)
		s.Lacks(s.Sim.Latest(anas).Text(), amount)
		return r
	}
	r := edit("77777")
	copyOf(s, s.Cy, r.ID, approvable)
	copyOf(s, s.Ben, r.ID, approvable, slacksim.Says("77777"))
	equal(t, "Ben's copies", len(s.Ben.DMs(slacksim.TopLevel, about(r.ID))), 1)
	r = edit("777.5")
	s.Message("#finance", about(r.ID), approvable)
}

func TestEachCopyOfABatchShowsOnlyItsReadersCalls(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Config: toDMs + `rules: [{tools: wire, then: [{approvers: U0CY}]}]`})
	batch := askBatch(s, twoRefunds+`, {"tool": "wire", "args": {"n":3}}, {"tool": "wire", "args": {"n":4}}`)
	deleted := copyOf(s, s.Ben, batch[0].ID, about(batch[1].ID))
	s.Eventually("the copy to be recorded", func() bool {
		return strings.Count(string(s.Slash(s.Ben, "/gatepost pending").Blocks), linkTo(deleted)) == 2
	})
	s.Check(s.Sim.Delete(deleted))
	bens := copyOf(s, s.Ben, batch[0].ID, other(deleted))

	s.Check(s.Ana.Click(copyOf(s, s.Ana, batch[2].ID), "Approve all"))
	cys := copyOf(s, s.Cy, batch[2].ID, about(batch[3].ID))
	s.Lacks(string(cys.Blocks), batch[0].ID)
	s.Check(s.Ana.Click(copyOf(s, s.Ana, batch[0].ID), "Approve all"))
	awaitClosed(s, bens)
	equal(t, "Ana's cards", len(s.Ana.DMs(slacksim.TopLevel)), 2)
	equal(t, "Cy's cards", len(s.Cy.DMs(slacksim.TopLevel)), 1)
}

func TestRemindersGoUnderEachCopyOnceThoughOneFails(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Config: toDMs + `rules: [{tools: refund, approvers: [U0ANA, U0BEN, U0CY, U0DOT], quorum: 2, remind: [3s]}]`})
	s.Sim.SetUser(slacksim.User{ID: s.Dot.ID, Deactivated: true})
	s.Sim.Inject(slacksim.Fault{Method: "chat.postMessage", Channel: s.Ana.ID, Status: http.StatusServiceUnavailable, Times: 1})
	r := s.Ask("refund", `{}`)
	anas, bens, cys := copyOf(s, s.Ana, r.ID), copyOf(s, s.Ben, r.ID), copyOf(s, s.Cy, r.ID)
	s.Sim.Inject(slacksim.Fault{Method: "chat.postMessage", Channel: s.Ana.ID, Status: http.StatusServiceUnavailable, Times: 1})
	s.Check(s.Cy.Click(cys, "Approve"))
	s.Message(s.Ana.ID, slacksim.InThread(anas))
	equal(t, "reminders under Ben's copy", len(s.Sim.Thread(bens)), 1)
	equal(t, "reminders for Cy, who has voted", len(s.Sim.Thread(cys)), 0)
	equal(t, "Ben's copies", len(s.Ben.DMs(slacksim.TopLevel)), 1)
}

func TestAHostedRunsCardsGoToDMsAndItsThreadSaysSo(t *testing.T) {
	t.Parallel()
	s := host(t, toDMs)
	root, plan := tell(s, showPlan)
	copyOf(s, s.Ben, plan.ID)
	said := s.Message("#general", slacksim.InThread(root), func(m slacksim.Message) bool { return stack.Closed(m) && slacksim.FromApp(m) })
	s.Lacks(string(said.Blocks), "/archives/")
	s.Check(s.Ana.Click(copyOf(s, s.Ana, plan.ID), "Approve"))
	s.Message("#general", slacksim.InThread(root), slacksim.Says("Heard:"))
	equal(t, "the thread: status, word of the card, answer", len(s.Sim.Thread(root)), 3)

	root, question := tell(s, askColour)
	s.Check(s.Cy.Click(copyOf(s, s.Cy, question.ID), "Blue"))
	s.Message("#general", slacksim.InThread(root), slacksim.Says("Heard:"), slacksim.Says("Blue"))
}

func TestACardThatNobodyCanGetIsReported(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Config: toDMs + "admins: U0DOT\nrules: [{tools: refund, approvers: gone@example.com}]"})
	r := s.Ask("refund", `{}`)
	s.Message(s.Dot.ID, slacksim.Says("Nobody who may decide"))
	s.Contains(s.Get(r.ID).DeliveryError, "Nobody who may decide")
}

func TestEveryCopyIsUpdatedOnceThroughARateLimit(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Config: toDMs + `rules: [{tools: refund, approvers: [U0ANA, U0BEN, U0CY]}]`})
	r := s.Ask("refund", `{}`)
	anas, bens, cys := copyOf(s, s.Ana, r.ID), copyOf(s, s.Ben, r.ID), copyOf(s, s.Cy, r.ID)
	s.Eventually("the last copy to be recorded", func() bool {
		return strings.Contains(string(s.Slash(s.Cy, "/gatepost pending").Blocks), linkTo(cys))
	})
	s.Sim.Inject(slacksim.Fault{Method: "chat.update", Channel: s.Ben.ID, RetryAfter: time.Second, Times: 1})
	s.Check(s.Ana.Click(anas, "Approve"))
	awaitClosed(s, anas, bens, cys)
	equal(t, "edits", fmt.Sprint(s.Sim.Latest(anas).Edits, s.Sim.Latest(bens).Edits, s.Sim.Latest(cys).Edits), "1 1 1")
}

func TestACopyWhosePostWasNotAnsweredIsPutRightByAClick(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Config: toDMs})
	s.Sim.Inject(slacksim.Fault{Method: "chat.postMessage", Channel: s.Ana.ID, LoseReply: true, Times: 1})
	r := s.Ask("refund", `{"amount":80}`)
	s.Eventually("the repeated post", func() bool { return len(s.Ana.DMs()) == 2 })
	unrecorded, bens := s.Ana.DMs()[0], copyOf(s, s.Ben, r.ID)
	s.Check(s.Ana.Click(unrecorded, "Approve"))
	awaitClosed(s, append(s.Ana.DMs(), bens)...)
	equal(t, "the clicked copy", s.Sim.Latest(unrecorded).Text(), s.Sim.Latest(bens).Text())
}

func TestARequesterWhoApprovesIsLinkedToTheirOwnCopyAndNotToldTwice(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Config: toDMs})
	own := s.Ask("refund", `{}`, `"requester": "Ben@example.com"`)
	equal(t, "the linked copy", s.Card(own.ID).Channel, s.Ben.DMChannel())
	s.Click(s.Ben, own.ID, "Approve")

	others := s.Ask("refund", `{}`, `"requester": "ben@example.com"`)
	s.Check(s.Ana.Click(copyOf(s, s.Ana, others.ID), "Approve"))
	s.Message(s.Ben.ID, func(m slacksim.Message) bool { return strings.Contains(string(m.Blocks), linkTo(s.Card(others.ID))) })
	equal(t, "Ben's DMs: two copies, and the outcome of Ana's click", len(s.Ben.DMs()), 3)
}
