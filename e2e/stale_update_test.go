package e2e

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/gatepost-bot/gatepost/internal/slacksim"
	"github.com/gatepost-bot/gatepost/internal/stack"
	"github.com/gatepost-bot/gatepost/internal/store/storetest"
)

// holdUpdate has Slack sit on the chat.update that cause leads to. The function that it
// returns lets that update land, after giving any rival the time to get in front of it.
func holdUpdate(s *stack.Stack, fault slacksim.Fault, cause func()) (land func(rivalNeeds time.Duration)) {
	var arrived atomic.Bool
	release, began := make(chan struct{}), time.Now()
	fault.Method, fault.Times, fault.Until, fault.OnArrival = "chat.update", 1, release, func() { arrived.Store(true) }
	s.Sim.Inject(fault)
	cause()
	s.Eventually("the update to reach Slack", arrived.Load)
	return func(rivalNeeds time.Duration) {
		time.Sleep(rivalNeeds)
		before := len(s.Sim.Calls("chat.update"))
		close(release)
		s.Eventually("the held update to land", func() bool { return len(s.Sim.Calls("chat.update")) > before })
		if time.Since(began) > 9*time.Second {
			s.T.Skip("this machine is so busy that Gatepost may have stopped waiting for Slack")
		}
	}
}

func TestRecordingASharedCardAgainLeavesNoOldDrawingOnIt(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{})
	gate := gateOf(s, storetest.Open(t, s.RedisURL))
	last := askBatch(s, `{"tool": "refund", "args": {"n":1}}, {"tool": "refund", "args": {"n":2}}`)[1].ID
	card := s.Card(last)
	s.Eventually("the card to be recorded", knowsCard(s, last))

	land := holdUpdate(s, slacksim.Fault{LoseReply: true}, func() { s.Check(gate.CardLost(t.Context(), last, addressOf(card))) })
	s.Check(s.Ana.Click(card, "Approve all"))
	land(time.Second)
	s.Card(last, stack.Closed)
}

func TestAnUpdateThatOutlivesItsLeaseIsNotTheLast(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{})
	id := askBatch(s, `{"tool": "refund", "args": {"n":1}}`)[0].ID
	s.Eventually("the card to be recorded", knowsCard(s, id))

	land := holdUpdate(s, slacksim.Fault{}, func() { s.Click(s.Ana, id, "Approve") })
	redis := storetest.Client(t, s.RedisURL)
	s.Check(redis.Del(t.Context(), redis.Keys(t.Context(), "*leases:update").Val()...).Err())
	mustRun(t, s, id, `{"n":1}`)
	land(3500 * time.Millisecond) // by then a renewal has found the lease gone
	s.Card(id, slacksim.Says("Succeeded"))
}
