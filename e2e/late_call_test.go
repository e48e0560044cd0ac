package e2e

import (
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/record/jobs"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
	"github.com/gatepost-bot/gatepost/internal/testkit/storetest"
)

// holdCall has Slack sit on the call that cause leads to. The function that it returns
// lets that call land, after giving any rival the time to get in front of it.
func holdCall(s *stack.Stack, fault slacksim.Fault, cause func()) (land func(rivalNeeds time.Duration)) {
	var arrived atomic.Bool
	release, began := make(chan struct{}), time.Now()
	fault.Times, fault.Until, fault.OnArrival = 1, release, func() { arrived.Store(true) }
	s.Sim.Inject(fault)
	cause()
	s.Eventually("the call to reach Slack", arrived.Load)
	return func(rivalNeeds time.Duration) {
		time.Sleep(rivalNeeds)
		before := len(s.Sim.Calls(fault.Method))
		close(release)
		s.Eventually("the held call to land", func() bool { return len(s.Sim.Calls(fault.Method)) > before })
		if time.Since(began) > 9*time.Second {
			s.T.Skip("this machine is so busy that Gatepost may have stopped waiting for Slack")
		}
	}
}

// lossNoticed is when a renewal has found that its lease is gone.
const lossNoticed = 3500 * time.Millisecond

func dropLeases(s *stack.Stack, kind string) {
	redis := storetest.Client(s.T, s.RedisURL)
	for _, key := range redis.Keys(s.Context(), "*leases:"+kind).Val() {
		s.Check(redis.Del(s.Context(), key).Err())
	}
}

func TestRecordingASharedCardAgainLeavesNoOldDrawingOnIt(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{})
	gate := gateOf(s, storetest.Open(t, s.RedisURL))
	last := askBatch(s, `{"tool": "refund", "args": {"n":1}}, {"tool": "refund", "args": {"n":2}}`)[1].ID
	card := s.Card(last)
	s.Eventually("the card to be recorded", knowsCard(s, last))

	land := holdCall(s, slacksim.Fault{Method: "chat.update", LoseReply: true}, func() {
		s.Check(gate.CardLost(t.Context(), last, addressOf(card)))
	})
	s.Check(s.Ana.Click(card, "Approve all"))
	land(time.Second)
	s.Card(last, stack.Closed)
}

func TestAnUpdateThatOutlivesItsLeaseIsNotTheLast(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{})
	id := askBatch(s, `{"tool": "refund", "args": {"n":1}}`)[0].ID
	s.Eventually("the card to be recorded", knowsCard(s, id))

	land := holdCall(s, slacksim.Fault{Method: "chat.update"}, func() { s.Click(s.Ana, id, "Approve") })
	dropLeases(s, jobs.Update)
	mustRun(t, s, id, `{"n":1}`)
	land(lossNoticed)
	s.Card(id, slacksim.Says("Succeeded"))
}

func TestAPostThatOutlivesItsLeaseIsStillRecorded(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{})
	var id string
	land := holdCall(s, slacksim.Fault{Method: "chat.postMessage"}, func() { id = s.Ask("refund", `{"n":1}`).ID })
	dropLeases(s, jobs.Post)
	land(lossNoticed)
	s.Click(s.Ana, id, "Approve")
	s.Eventually("every card to close", func() bool {
		return !slices.ContainsFunc(s.Sim.Messages("C0APPROVALS"), slacksim.HasButton("Approve"))
	})
}

func TestABatchWhoseRuleMovesWhileItsCardIsOnTheWayGetsNewCards(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{})
	var batch []stack.Request
	land := holdCall(s, slacksim.Fault{Method: "chat.postMessage"}, func() {
		batch = askBatch(s, `{"tool": "refund", "args": {"n":1}}, {"tool": "refund", "args": {"n":2}}`)
	})
	s.Reload(strings.Replace(stack.Defaults, "C0APPROVALS", "C0FINANCE", 1))
	land(time.Second)
	for _, r := range batch {
		s.Message("C0FINANCE", slacksim.Says(r.ID), slacksim.HasButton("Approve"))
	}
	s.Message("C0APPROVALS", stack.Closed)
}
