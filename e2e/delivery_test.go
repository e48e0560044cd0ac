package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
	"github.com/gatepost-bot/gatepost/internal/testkit/storetest"
)

func awaitDeliveryError(s *stack.Stack, id, text string) {
	s.Eventually("the delivery error "+text, func() bool {
		problem := s.Get(id).DeliveryError
		return strings.Contains(problem, text) && (problem == "") == (text == "")
	})
}

func TestACardThatSlackWillNotTakeShowsOnTheRequestAndIsRetried(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Config: strings.Replace(stack.Defaults, "C0APPROVALS", "C0TYPO", 1)})
	r := s.Ask("refund", `{}`)
	awaitDeliveryError(s, r.ID, "channel_not_found")
	s.Eventually("the operator's warning", func() bool { return strings.Contains(s.Replicas[0].Log(), "C0TYPO") })
	s.Reload(stack.Defaults)
	card := s.Card(r.ID)
	awaitDeliveryError(s, r.ID, "")

	restore := s.Sim.RevokeToken()
	s.Check(s.Ana.Click(card, "Approve"))
	second := s.Ask("refund", `{}`)
	awaitDeliveryError(s, r.ID, "GATEPOST_SLACK_BOT_TOKEN")
	awaitDeliveryError(s, second.ID, "token_revoked")
	restore()
	s.Card(r.ID, stack.Closed)
	s.Card(second.ID)
	awaitDeliveryError(s, r.ID, "")
}

func TestARefusedCardGivesWayToAPlainOneAndADeletedOneIsReplaced(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Config: stack.Defaults + `rules: [{tools: refund, quorum: 2}]`})
	s.Sim.Inject(slacksim.Fault{Method: "chat.postMessage", Error: "msg_blocks_too_long", Times: 1})
	r := s.Ask("refund", `{"amount":80}`)
	first := s.Card(r.ID)
	s.Contains(s.Open(s.Ana, r.ID, "Review").Text(), "80")
	s.Check(s.Sim.Delete(first))
	s.Submit(s.Ana)
	second := s.Message("#approvals", slacksim.HasButton("Approve"), func(m slacksim.Message) bool { return m.TS != first.TS })
	s.Check(s.Ben.Click(second, "Approve"))
	mustRun(t, s, r.ID, `{"amount":80}`)
}

func TestACardPostedTwiceIsHarmlessAndBothArePutRight(t *testing.T) {
	stack.OverBothTransports(t, stack.Options{}, func(t *testing.T, s *stack.Stack) {
		s.Sim.Inject(slacksim.Fault{Method: "chat.postMessage", LoseReply: true, Times: 1})
		r := s.Ask("refund", `{}`)
		s.Card(r.ID)
		s.Check(s.Ana.Click(s.Sim.Messages("#approvals")[0], "Approve"))
		mustRun(t, s, r.ID, `{}`)
		s.Eventually("every card to close", func() bool { return len(s.Sim.Messages("#approvals", slacksim.HasButton("Approve"))) == 0 })
	})
}

func TestAStuckOrLimitedChannelDelaysNoOther(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Config: stack.Defaults + `rules: [{tools: pay, channel: C0FINANCE}, {tools: chat, channel: C0GENERAL}]`})
	unstick := make(chan struct{})
	s.Sim.Inject(slacksim.Fault{Method: "chat.postMessage", Channel: "C0FINANCE", Until: unstick})
	s.Sim.Inject(slacksim.Fault{Method: "chat.postMessage", Channel: "C0GENERAL", RetryAfter: time.Hour})
	s.Sim.Inject(slacksim.Fault{Method: "chat.update", RetryAfter: time.Hour})
	for range 80 {
		s.Ask("pay", `{}`)
		s.Ask("chat", `{}`)
	}
	for range 3 {
		s.Click(s.Ana, s.Ask("refund", `{}`).ID, "Approve")
	}
	refused := 0
	for _, call := range s.Sim.Calls("chat.postMessage") {
		if call.Args["channel"] == "C0GENERAL" {
			refused++
		}
	}
	if refused > 4 {
		t.Errorf("%d posts ignored Retry-After", refused)
	}
	close(unstick)
	s.Eventually("the stuck cards", func() bool { return len(s.Sim.Messages("#finance")) >= 80 })
}

func TestABurstKeepsToSlacksRate(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Slack: slacksim.Config{RateLimits: true}})
	const burst = 10
	for i := range burst {
		s.Ask("refund", fmt.Sprintf(`{"n":%d}`, i))
	}
	s.Eventually("every card", func() bool { return len(s.Sim.Messages("#approvals")) == burst })
	if refused := len(s.Sim.Calls("chat.postMessage")) - burst; refused > 6 {
		t.Errorf("Slack refused %d posts", refused)
	}
}

func TestSocketModeLeavesNoGapWhenSlackEndsAConnection(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Socket: true})
	for _, end := range []func(){func() { s.Sim.Disconnect(slacksim.Warning) }, s.Sim.DropConnections} {
		r := s.Ask("refund", `{}`)
		card := s.Card(r.ID)
		opened := len(s.Sim.Calls("apps.connections.open"))
		end()
		if s.Sim.Connections() > 0 { // the old connections must serve until the new ones do
			s.Check(s.Ana.Click(card, "Approve"))
			mustRun(t, s, r.ID, `{}`)
		}
		s.Eventually("new connections", func() bool { return len(s.Sim.Calls("apps.connections.open")) >= opened+2 && s.Sim.Connections() >= 2 })
	}
	s.Contains(s.Slash(s.Ana, "/gatepost help").Text(), "pending")
	equal(t, "an HTTP endpoint without a signing secret", s.Send(http.MethodPost, "/slack/events", "{}").Status, http.StatusNotFound)
}

func TestAClickThatIsNotStoredShowsNoSuccess(t *testing.T) {
	stack.OverBothTransports(t, stack.Options{}, func(t *testing.T, s *stack.Stack) {
		r := s.Ask("refund", `{"amount":80}`)
		card := s.Card(r.ID)
		s.Open(s.Ben, r.ID, "Edit")
		server := storetest.Client(t, s.RedisURL)
		s.Check(server.ConfigSet(t.Context(), "maxmemory", "1").Err())
		s.Check(s.Ana.Click(card, "Approve"))
		s.Told(s.Ana, "may not have been saved")
		equal(t, "errors in the form, which stays open", len(s.Submit(s.Ben, "amount", "45")), 1)
		s.Check(server.ConfigSet(t.Context(), "maxmemory", "0").Err())

		mustNotRun(t, s, r.ID, "pending")
		s.Card(r.ID, slacksim.HasButton("Approve"))
		s.Submit(s.Ben)
		mustRun(t, s, r.ID, `{"amount":45}`)
	})
}

func TestEveryApproverIsReachedThoughLookUpsAreSlowOrFail(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Config: `
defaults: {channel: C0APPROVALS, approvers: [ana@example.com, ben@example.com, cy@example.com, dot@example.com]}
rules: [{tools: climb, approvers: S0TEAM, remind: [1s, 2s], timeout: 4s, on_timeout: escalate, escalate: [{approvers: U0CY, timeout: 1h}]}]`})
	s.Sim.Inject(slacksim.Fault{Method: "users.lookupByEmail", Delay: time.Second})
	s.Sim.Inject(slacksim.Fault{Method: "usergroups.users.list", Error: "missing_scope"})
	climb := s.Ask("climb", `{}`)
	equal(t, "mentions", mentioned(s.Card(s.Ask("refund", `{}`).ID)), "U0ANA U0BEN U0CY U0DOT")
	s.Message("#approvals", slacksim.InThread(s.Card(climb.ID)), slacksim.Says("Escalated"))
	s.Message(s.Cy.ID, slacksim.Says("decision is needed"))
}

func TestNewCardsGoBeforeRemindersInALimitedChannel(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Config: `
defaults: {channel: "#approvals", approvers: U0ANA}
rules: [{tools: slow, remind: [3s]}]`})
	s.Card(s.Ask("slow", `{}`).ID)
	s.Sim.Inject(slacksim.Fault{Method: "chat.postMessage", RetryAfter: 6 * time.Second, Times: 1})
	s.Ask("first", `{}`)
	s.Ask("second", `{}`)
	reminder := s.Message("#approvals", slacksim.Says("Reminder"))
	equal(t, "cards before the reminder", len(s.Sim.Messages("#approvals", slacksim.TopLevel, func(m slacksim.Message) bool { return m.TS < reminder.TS })), 3)
}
