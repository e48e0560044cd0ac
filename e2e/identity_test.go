package e2e

import (
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

func TestAWrongUserIsToldPrivatelyAndAudited(t *testing.T) {
	stack.OverBothTransports(t, stack.Options{}, func(t *testing.T, s *stack.Stack) {
		r := s.Ask("refund", `{"amount":80}`)
		for _, label := range []string{"Approve", "Edit", "Reject"} {
			s.Click(s.Dot, r.ID, label)
		}
		s.Eventually("three refusals", func() bool { return len(s.Dot.Ephemerals(slacksim.Says("not an approver"))) == 3 })
		if _, open := s.Dot.Modal(); open {
			t.Error("a modal opened for someone who may not decide")
		}
		for _, label := range []string{"Edit", "Reject"} {
			_, err := s.Dot.SubmitView(s.Open(s.Ana, r.ID, label))
			s.Check(err)
			s.Check(s.Ana.CloseModal())
		}
		mustNotRun(t, s, r.ID, "pending")
		refusals := s.Events(r.ID, "refused")
		equal(t, "refusals", len(refusals), 5)
		equal(t, "the refused person", refusals[4].Email, "dot@example.com")
		s.Card(r.ID, slacksim.HasButton("Approve"))
		equal(t, "public messages", len(s.Sim.Messages("#approvals")), 1)
	})
}

func TestAForgedControlDecidesNothing(t *testing.T) {
	stack.OverBothTransports(t, stack.Options{}, func(t *testing.T, s *stack.Stack) {
		r := s.Ask("refund", `{}`)
		card := s.Card(r.ID)
		button, _ := card.Button("Approve")
		for value, answer := range map[string]string{
			"junk": "does not know that control",
			strings.Replace(button.Value, r.ID, "req_0aaaaaaaaaaaaaaaaaaa", 1): "no longer has this request",
			strings.Replace(button.Value, "/1/", "/2/", 1):                     "edited after you saw them",
		} {
			forged := button
			forged.Value = value
			s.Check(s.Ana.Press(card, forged))
			s.Told(s.Ana, answer)
		}
		mustNotRun(t, s, r.ID, "pending")
	})
}

func TestOnlyAFreshSignatureForThisWorkspaceIsHeard(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{})
	r := s.Ask("refund", `{}`)
	s.Click(s.Dot, r.ID, "Approve")
	click := strings.ReplaceAll(string(s.Sim.Deliveries("block_actions")[0].Payload), s.Dot.ID, s.Ana.ID)
	form := func(payload string) string { return url.Values{"payload": {payload}}.Encode() }
	send := func(route, secret string, age time.Duration, signed, sent string) int {
		timestamp := strconv.FormatInt(time.Now().Add(-age).Unix(), 10)
		return s.Send(http.MethodPost, "/slack/"+route, sent,
			"X-Slack-Request-Timestamp", timestamp, "X-Slack-Signature", slacksim.Sign(secret, timestamp, signed)).Status
	}
	body, secret := form(click), s.Sim.SigningSecret()
	for _, route := range []string{"interactions", "events", "commands"} {
		equal(t, route+" unsigned", s.Send(http.MethodPost, "/slack/"+route, body).Status, http.StatusUnauthorized)
		equal(t, route+" with another secret", send(route, "other", 0, body, body), http.StatusUnauthorized)
		equal(t, route+" altered", send(route, secret, 0, body+"&x", body), http.StatusUnauthorized)
		equal(t, route+" stale", send(route, secret, 6*time.Minute, body, body), http.StatusUnauthorized)
		equal(t, route+" from the future", send(route, secret, -7*time.Minute, body, body), http.StatusUnauthorized)
		equal(t, route+" malformed", send(route, secret, 0, "{", "{"), http.StatusBadRequest)
	}
	foreign := form(strings.ReplaceAll(click, slacksim.TeamID, "T0ELSEWHERE"))
	equal(t, "another workspace's", send("interactions", secret, 0, foreign, foreign), http.StatusForbidden)
	mustNotRun(t, s, r.ID, "pending")

	equal(t, "the true click", send("interactions", secret, 0, body, body), http.StatusOK)
	mustRun(t, s, r.ID, `{}`)
}

func TestEmailsAndGroupsAdmitOnlyFullMembers(t *testing.T) {
	config := `
defaults: {channel: C0APPROVALS, approvers: [S0TEAM, CY@Example.com, odd@example.com]}
rules: [{tools: named, approvers: [U0GUEST, U0OUTSIDER, U0ROBOT, U0GONE]}]`
	stack.OverBothTransports(t, stack.Options{Config: config}, func(t *testing.T, s *stack.Stack) {
		odd := []slacksim.User{
			{ID: "U0GUEST", Kind: slacksim.Guest}, {ID: "U0OUTSIDER", Kind: slacksim.Outsider},
			{ID: "U0ROBOT", Kind: slacksim.Bot}, {ID: "U0GONE", Deactivated: true},
		}
		s.Sim.SetGroup(slacksim.Group{ID: "S0TEAM", Members: []string{s.Ana.ID, "U0GUEST", "U0OUTSIDER", "U0ROBOT", "U0GONE"}})
		for _, user := range odd {
			user.Email = "odd@example.com"
			person := s.Sim.SetUser(user)
			r, named := s.Ask("refund", `{}`), s.Ask("named", `{}`)
			s.Click(person, r.ID, "Approve")
			s.Told(person, "only by their id")
			mustNotRun(t, s, r.ID, "pending")
			s.Answer(person, named.ID, "Reject", "No.")
			mustNotRun(t, s, named.ID, "rejected")
		}
		for _, person := range []*slacksim.Person{s.Ana, s.Cy} {
			r := s.Ask("refund", `{}`)
			s.Contains(strings.Join(s.Card(r.ID).Mentions(), " "), "S0TEAM", s.Cy.ID)
			s.Click(person, r.ID, "Approve")
			mustRun(t, s, r.ID, `{}`)
		}
		if calls := len(s.Sim.Calls("usergroups.users.list")); calls > 3 {
			t.Errorf("the group was looked up %d times", calls)
		}
	})
}

func TestSomeoneWhoWasRemovedCannotDecideAndTheirApprovalFalls(t *testing.T) {
	config := `defaults: {channel: C0APPROVALS, approvers: [S0TEAM, U0BEN]}`
	stack.OverBothTransports(t, stack.Options{Config: config}, func(t *testing.T, s *stack.Stack) {
		s.Sim.SetGroup(slacksim.Group{ID: "S0TEAM", Members: []string{s.Ana.ID}})
		approved, waiting := s.Ask("refund", `{}`), s.Ask("refund", `{}`)
		s.Click(s.Ana, approved.ID, "Approve")
		s.Open(s.Ben, waiting.ID, "Reject")

		s.Sim.SetGroup(slacksim.Group{ID: "S0TEAM", Members: []string{s.Cy.ID}})
		s.Eventually("Slack's event", func() bool {
			events := s.Sim.Deliveries("subteam_members_changed")
			return len(events) > 0 && strings.Contains(string(events[len(events)-1].Payload), s.Cy.ID)
		})
		s.Click(s.Ana, waiting.ID, "Approve")
		s.Told(s.Ana, "not an approver")
		s.Contains(s.Claim(approved.ID, "worker").Body, "no longer enough")
		mustNotRun(t, s, approved.ID, "cancelled")

		s.Reload(strings.Replace(config, "U0BEN", "U0DOT", 1))
		s.Submit(s.Ben)
		s.Modal(s.Ben, "not an approver")
		s.Card(waiting.ID, func(m slacksim.Message) bool { return strings.Contains(strings.Join(m.Mentions(), " "), s.Dot.ID) })
		s.Click(s.Dot, waiting.ID, "Approve")
		mustRun(t, s, waiting.ID, `{}`)
	})
}

func TestASlowOrFailingLookUpDecidesNothingAndSaysToTryAgain(t *testing.T) {
	config := `defaults: {channel: C0APPROVALS, approvers: [S0TEAM]}`
	stack.OverBothTransports(t, stack.Options{Config: config}, func(t *testing.T, s *stack.Stack) {
		s.Sim.SetGroup(slacksim.Group{ID: "S0TEAM", Members: []string{s.Ana.ID}})
		r := s.Ask("refund", `{"amount":80}`)
		answer := make(chan struct{})
		for i, fault := range []slacksim.Fault{{Error: "internal_error"}, {Until: answer}} {
			fault.Method = "usergroups.users.list"
			remove := s.Sim.Inject(fault)
			s.Click(s.Ana, r.ID, []string{"Approve", "Edit"}[i])
			s.Eventually("the answer", func() bool { return len(s.Ana.Ephemerals(slacksim.Says("Try again"))) > i })
			remove()
		}
		close(answer)
		mustNotRun(t, s, r.ID, "pending")
		equal(t, "refusals", len(s.Events(r.ID, "refused")), 0)

		s.Sim.Inject(slacksim.Fault{Method: "views.open", Error: "expired_trigger_id", Times: 1})
		s.Click(s.Ana, r.ID, "Edit")
		s.Told(s.Ana, "click again")
		s.Edit(s.Ana, r.ID, "amount", "45")
		mustRun(t, s, r.ID, `{"amount":45}`)
	})
}
