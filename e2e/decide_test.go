package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

// This is the one pass through the real binary that -short makes.
func TestAnApprovedCallRunsOnceWithTheArgumentsShown(t *testing.T) {
	stack.OverBothTransports(t, stack.Options{EvenIfShort: true}, func(t *testing.T, s *stack.Stack) {
		const args = `{"order":9007199254740993,"note":"<!channel> & co"}`
		r := s.Ask("refund", args, `"reason": "It arrived broken."`, `"requester": "cy@example.com"`)
		card := s.Card(r.ID)
		s.Contains(card.Text(), "billing", "refund", "9007199254740993", "<!channel> & co", "It arrived broken.")
		s.Contains(card.Fallback, "billing", "refund")
		equal(t, "mentions", fmt.Sprint(slices.Sorted(slices.Values(card.Mentions()))), "[U0ANA U0BEN U0CY]")
		equal(t, "unfurling", card.Unfurls, false)
		mustNotRun(t, s, r.ID, "pending")

		woken := make(chan stack.Reply)
		go func() { woken <- s.Send(http.MethodGet, "/v1/requests/"+r.ID+"?wait=60s", "") }()
		s.Click(s.Ana, r.ID, "Approve")
		s.Contains((<-woken).Body, `"status":"approved"`, `"by":["U0ANA"]`)
		mustRun(t, s, r.ID, args)
		mustNotRun(t, s, r.ID, "succeeded")
		s.Card(r.ID, stack.Closed, slacksim.Says("Ana Example"))
		equal(t, "the decided row", s.Events(r.ID, "decided")[0],
			stack.Event{Type: "decided", Actor: "U0ANA", Name: "Ana Example", Email: "ana@example.com", Rule: "defaults"})
		s.Lacks(s.Replicas[0].Log(), "9007199254740993", "broken", stack.BillingKey, s.Sim.BotToken())
	})
}

func TestARejectionOrAResponseReachesTheAgentAndNothingRuns(t *testing.T) {
	config := stack.Defaults + `rules: [{tools: refund, decisions: [approve, reject, respond]}]`
	stack.OverBothTransports(t, stack.Options{Config: config}, func(t *testing.T, s *stack.Stack) {
		for _, c := range []struct{ tool, button, status string }{
			{"refund", "Reject", "rejected"}, {"refund", "Respond", "responded"}, {"ask_human", "Respond", "responded"},
		} {
			r := s.Ask(c.tool, `{"question": "Which order?"}`)
			s.Answer(s.Ben, r.ID, c.button, "Ask the customer.")
			mustNotRun(t, s, r.ID, c.status)
			equal(t, "the message", s.Get(r.ID).Decision.Message, "Ask the customer.")
			s.Card(r.ID, stack.Closed, slacksim.Says("Ask the customer."))
		}
	})
}

func TestAnEditIsCheckedThenRunsAndLeavesTheRestAlone(t *testing.T) {
	stack.OverBothTransports(t, stack.Options{}, func(t *testing.T, s *stack.Stack) {
		r := s.Ask("refund", `{"id":9007199254740993,"amount":80,"rate":1.0,"note":" a\r\nb ","tags":["x"],"token":"xoxb-1234567890-abcdefghijkl"}`,
			`"schema": {"type": "object", "properties": {"amount": {"type": "number", "multipleOf": 5}}}`)
		before := s.Card(r.ID)
		s.Lacks(before.Text()+string(s.Open(s.Ana, r.ID, "Edit").Blocks), "abcdefghijkl")
		s.Contains(s.Submit(s.Ana, "amount", "41")["amount"], "multiple of 5")
		s.Contains(s.Submit(s.Ana, "amount", "45", "tags", "⟦secret⟧")["tags"], "in its own field")
		mustNotRun(t, s, r.ID, "pending")
		equal(t, "errors", len(s.Submit(s.Ana, "tags", "x")), 0)

		equal(t, "the decision", s.Get(r.ID).Decision.Type, "edit")
		mustRun(t, s, r.ID, `{"id":9007199254740993,"amount":45,"rate":1.0,"note":" a\r\nb ","tags":["x"],"token":"xoxb-1234567890-abcdefghijkl"}`)
		s.Contains(string(s.Get(r.ID).Args), `"amount":80`)
		s.Contains(s.Card(r.ID, stack.Closed).Text(), "80", "45")
	})
}

func TestWhatDoesNotFitIsOfferedInReview(t *testing.T) {
	stack.OverBothTransports(t, stack.Options{}, func(t *testing.T, s *stack.Stack) {
		body := strings.Repeat("long text ", 6000) + "THE END"
		r := s.Ask("comment", `{"title":"old","body":"`+body+`"}`)
		if _, has := s.Card(r.ID).Button("Approve"); has {
			t.Error("Approve stands beside arguments that are not all shown")
		}
		s.Edit(s.Ana, r.ID, "title", "new")
		mustNotRun(t, s, r.ID, "pending") // the form could not show the body, so saving it was no vote

		for view := s.Modal(s.Ana); !strings.Contains(view.Text(), "THE END"); view = s.Modal(s.Ana) {
			s.Check(s.Ana.Click(view, "Next"))
			s.Eventually("the next page", func() bool { return s.Modal(s.Ana).Hash != view.Hash })
		}
		s.Submit(s.Ana)
		mustRun(t, s, r.ID, `{"title":"new","body":"`+body+`"}`)
		s.Card(r.ID, slacksim.Says("Ana Example"), func(m slacksim.Message) bool { return !slacksim.HasButton("Reject")(m) })
	})
}

func TestAButtonNamesOneRequest(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{})
	first, second := s.Ask("refund", `{"order":1}`), s.Ask("refund", `{"order":1}`)
	s.Click(s.Ana, second.ID, "Approve")
	mustNotRun(t, s, first.ID, "pending")
	mustRun(t, s, second.ID, `{"order":1}`)
}

func TestFiftyRacingClicksAndClaimsGiveOneRun(t *testing.T) {
	stack.OverBothTransports(t, stack.Options{}, func(t *testing.T, s *stack.Stack) {
		s.AddReplica()
		r := s.Ask("refund", `{}`)
		card := s.Card(r.ID)
		var runs atomic.Int32
		var racers sync.WaitGroup
		for i := range 50 {
			racers.Go(func() {
				if err := []*slacksim.Person{s.Ana, s.Ben}[i%2].Click(card, "Approve"); err != nil {
					t.Error(err)
				}
				if s.Send(http.MethodPost, s.Replicas[i%2].URL+"/v1/requests/"+r.ID+"/claim", fmt.Sprintf(`{"claimant":"c%d"}`, i)).Status == http.StatusOK {
					runs.Add(1)
				}
			})
		}
		racers.Wait()
		equal(t, "runs", runs.Load(), 1)
		equal(t, "claimed rows", len(s.Events(r.ID, "claimed")), 1)
		decided := s.Events(r.ID, "decided")
		equal(t, "decided rows", len(decided), 1)
		s.Told(s.Ana, "already approved by "+decided[0].Name)
		s.Told(s.Ben, "already approved by "+decided[0].Name)
	})
}

func TestWhoeverComesSecondIsToldWhoCameFirst(t *testing.T) {
	stack.OverBothTransports(t, stack.Options{}, func(t *testing.T, s *stack.Stack) {
		r := s.Ask("refund", `{}`)
		s.Open(s.Ben, r.ID, "Reject")
		s.Click(s.Ana, r.ID, "Approve")
		s.Submit(s.Ben)
		s.Modal(s.Ben, "already approved by Ana Example")
		mustRun(t, s, r.ID, `{}`)
	})
}

func TestALeaseThatRunsOutIsSettledByAPerson(t *testing.T) {
	config := stack.Defaults + `rules: [{tools: refund, lease: 1s}, {tools: lookup, risk: read_only, lease: 1s}]`
	stack.OverBothTransports(t, stack.Options{Config: config}, func(t *testing.T, s *stack.Stack) {
		lose := func(tool string) string {
			r := s.Ask(tool, `{}`)
			if r.Status == "pending" {
				s.Click(s.Ana, r.ID, "Approve")
			}
			equal(t, "the claim", s.Claim(r.ID, "lost").Status, http.StatusOK)
			return r.ID
		}
		ran, failed, again, late := lose("refund"), lose("lookup"), lose("refund"), lose("refund")
		s.Click(s.Ben, ran, "It ran")
		mustNotRun(t, s, ran, "succeeded")
		s.Click(s.Ben, failed, "It failed") // an allowed call gets a card only now
		mustNotRun(t, s, failed, "failed")

		old := s.Card(again, slacksim.HasButton("Run it again"))
		s.Message("#approvals", slacksim.InThread(old), slacksim.Says("Did it run?"))
		mustNotRun(t, s, again, "unknown")
		s.Click(s.Ben, again, "Run it again")
		equal(t, "the old claimant's heartbeat", s.Claim(again, "lost").Status, http.StatusConflict)
		equal(t, "the second claim", s.Claim(again, "second").Status, http.StatusOK)
		s.Await(again, "unknown")
		s.Check(s.Ana.Click(old, "Run it again"))
		s.Told(s.Ana, "has run again since")
		equal(t, "decided rows", len(s.Events(again, "decided")), 1)

		s.Await(late, "unknown")
		equal(t, "the late result", s.Report(late, "lost", true).Status, http.StatusOK)
		s.Card(late, stack.Closed)
	})
}
