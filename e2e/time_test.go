package e2e

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

func mentioned(m slacksim.Message) string {
	return strings.Join(slices.Sorted(slices.Values(m.Mentions())), " ")
}

func TestRemindersAndExpiryFireOnceWithTwoReplicas(t *testing.T) {
	config := stack.Defaults + `rules: [{tools: slow, remind: [1s]}, {tools: short, timeout: 5s}]`
	stack.OverBothTransports(t, stack.Options{Config: config}, func(t *testing.T, s *stack.Stack) {
		s.AddReplica()
		slow, short := s.Ask("slow", `{}`), s.Ask("short", `{}`, `"requester": "U0CY"`)
		old := s.Card(short.ID)
		equal(t, "the reminder's mentions", mentioned(s.Message("#approvals", slacksim.InThread(s.Card(slow.ID)))), "U0ANA U0BEN")

		s.Contains(s.Send(http.MethodGet, "/v1/requests/"+short.ID+"?wait=60s", "").Body, `"status":"expired"`, `"type":"expire"`)
		s.Card(short.ID, stack.Closed, slacksim.Says("Expired"))
		s.Message(s.Cy.ID, slacksim.Says("Expired"))
		s.Check(s.Ana.Click(old, "Approve"))
		s.Told(s.Ana, "expired")
		mustNotRun(t, s, short.ID, "expired")
		equal(t, "decided rows", len(s.Events(short.ID, "decided")), 1)
		equal(t, "reminded rows", len(s.Events(slow.ID, "reminded")), 1)
		equal(t, "reminders", len(s.Sim.Thread(s.Card(slow.ID))), 1)
		equal(t, "the requester's DMs", len(s.Cy.DMs()), 1)
	})
}

func TestTimersSurviveDowntimeAndMissedRemindersCollapse(t *testing.T) {
	config := stack.Defaults + `rules: [{tools: slow, remind: [4s, 5s, 6s]}, {tools: short, timeout: 6s}]`
	stack.OverBothTransports(t, stack.Options{Config: config}, func(t *testing.T, s *stack.Stack) {
		slow, short := s.Ask("slow", `{}`), s.Ask("short", `{}`)
		card := s.Card(slow.ID)
		s.Card(short.ID)
		s.Replicas[0].Kill()
		time.Sleep(time.Until(short.ExpiresAt))
		s.Replicas[0].Start()

		s.Message("#approvals", slacksim.Says("Expired"), stack.Closed)
		s.Message("#approvals", slacksim.InThread(card), slacksim.Says("Reminder"))
		equal(t, "reminded rows", len(s.Events(slow.ID, "reminded")), 1)
		s.Check(s.Ana.Click(card, "Approve"))
		mustRun(t, s, slow.ID, `{}`)
	})
}

func TestLaterRemindersComeAsOneDMToThoseWhoCanStillDecide(t *testing.T) {
	config := stack.Defaults + `rules: [{tools: "refund*", quorum: 2, remind: [1s, 5s]}]`
	stack.OverBothTransports(t, stack.Options{Config: config}, func(t *testing.T, s *stack.Stack) {
		requests := askBatch(s, `{"tool": "refund_a", "args": {}}, {"tool": "refund_b", "args": {}}`)
		s.Click(s.Ana, requests[0].ID, "Approve all")
		s.Message(s.Ben.ID, slacksim.Says("refund_a"), slacksim.Says("refund_b"))
		equal(t, "Ben's DMs", len(s.Ben.DMs()), 1)
		equal(t, "the DMs of Ana, who has voted", len(s.Ana.DMs()), 0)
	})
}

func TestATimeoutEscalatesOrHoldsButNeverApproves(t *testing.T) {
	config := stack.Defaults + `
rules:
  - {tools: climb, timeout: 1s, on_timeout: escalate, escalate: [{approvers: U0CY, timeout: 1h}, {approvers: U0DOT, timeout: 1h}]}
  - {tools: fizzle, timeout: 1s, on_timeout: escalate, escalate: [{approvers: U0CY, timeout: 1s}, {approvers: U0DOT, timeout: 1s}]}
  - {tools: stay, timeout: 1s, on_timeout: hold}`
	stack.OverBothTransports(t, stack.Options{Config: config}, func(t *testing.T, s *stack.Stack) {
		climb, fizzle, stay := s.Ask("climb", `{}`), s.Ask("fizzle", `{}`), s.Ask("stay", `{}`)
		equal(t, "who is pinged", mentioned(s.Message("#approvals", slacksim.InThread(s.Card(climb.ID)), slacksim.Says("Escalated"))), "U0CY")
		s.Click(s.Dot, climb.ID, "Approve")
		s.Told(s.Dot, "not an approver")
		s.Contains(s.Slash(s.Cy, "/gatepost pending").Text(), "climb")
		s.Click(s.Cy, climb.ID, "Approve")
		mustRun(t, s, climb.ID, `{}`)

		s.Await(fizzle.ID, "expired")
		equal(t, "escalations", len(s.Events(fizzle.ID, "escalated")), 2)

		s.Card(stay.ID, slacksim.Says("held until someone decides"))
		mustNotRun(t, s, stay.ID, "pending")
		s.Click(s.Ana, stay.ID, "Approve")
		mustRun(t, s, stay.ID, `{}`)
	})
}

func TestOutsideWorkingHoursNothingRemindsOrExpires(t *testing.T) {
	workday := time.Now().UTC().AddDate(0, 0, 3)
	config := stack.Defaults + fmt.Sprintf(`
rules:
  - {tools: office, timeout: 2s, remind: [1s], working_hours: {zone: UTC, days: [%s], from: "09:00", to: "17:00"}}
  - {tools: always, timeout: 3s}`, strings.ToLower(workday.Weekday().String()[:3]))
	stack.OverBothTransports(t, stack.Options{Config: config}, func(t *testing.T, s *stack.Stack) {
		office, always := s.Ask("office", `{}`), s.Ask("always", `{}`)
		equal(t, "the deadline", office.ExpiresAt.UTC(), workday.Truncate(24*time.Hour).Add(9*time.Hour+2*time.Second))
		s.Await(always.ID, "expired")
		mustNotRun(t, s, office.ID, "pending")
		equal(t, "reminders", len(s.Events(office.ID, "reminded"))+len(s.Sim.Thread(s.Card(office.ID))), 0)
	})
}

func TestAnUnusedApprovalLapses(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Config: stack.Defaults + `rules: [{tools: refund, valid_for: 1s}]`})
	r := s.Ask("refund", `{}`)
	s.Click(s.Ana, r.ID, "Approve")
	s.Card(r.ID, slacksim.Says("Lapsed"))
	mustNotRun(t, s, r.ID, "lapsed")
	equal(t, "decided rows", len(s.Events(r.ID, "decided")), 1)
}

func TestTheDigestListsWhatWaitsOnceWithTwoReplicas(t *testing.T) {
	t.Parallel()
	zone, err := time.LoadLocation("Asia/Kathmandu")
	if err != nil {
		t.Fatal(err)
	}
	config := stack.Defaults + "rules: [{tools: pay, channel: C0PAYROLL, title: 'Pay {{to}}'}]\n"
	s := stack.Start(t, stack.Options{Config: config})
	s.AddReplica()
	s.Sim.SetChannel(slacksim.Channel{ID: "C0PAYROLL", Name: "payroll", Private: true})
	s.Ask("refund", `{"order":"A-7","note":"private words"}`)
	s.Card(s.Ask("pay", `{"to":"Lovelace"}`).ID)
	s.Click(s.Ana, s.Ask("decided", `{}`).ID, "Approve")
	// Cron counts in minutes, so aim at the next one that leaves time to start.
	due := time.Now().Add(75 * time.Second).Truncate(time.Minute).In(zone)
	s.Reload(config + fmt.Sprintf(`digest: {cron: "%d %d * * *", zone: %s, channel: "#general"}`, due.Minute(), due.Hour(), zone))
	time.Sleep(time.Until(due))

	digest := s.Message("#general", slacksim.Says("refund"))
	s.Contains(digest.Text(), "Refund: order A-7", "billing · pay")
	s.Lacks(digest.Text()+digest.Fallback, "private words", "decided", "Lovelace")
	verdict, _, _ := s.Run("audit", "verify", "--head", regexp.MustCompile(`gp1\.[\w-]+`).FindString(digest.Text()))
	s.Contains(verdict, "is intact", "contains the 1 head")
	s.Reload(config + fmt.Sprintf(`digest: {cron: "%d %d * * *", zone: %s, channel: C0GENERAL}`, due.Minute(), due.Hour(), zone))
	s.Card(s.Ask("refund", `{}`).ID)
	equal(t, "digests", len(s.Sim.Messages("#general")), 1)
}
