package limits

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gatepost-bot/gatepost/internal/demo/modelsim"
	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

// poll opens long polls on a request. Their answers arrive on the channel.
func poll(s *stack.Stack, id string, count int) <-chan stack.Reply {
	replies := make(chan stack.Reply, count)
	for range count {
		w := dial(s, head(s, "GET /v1/requests/"+id+"?wait=55s"))
		go func() { replies <- w.reply() }()
	}
	return replies
}

// A replica with 400 files takes 200 connections, of which one agent may hold 144.
func TestSlowClientsAndWaitersLeaveRoomForOthers(t *testing.T) {
	t.Parallel()
	r := serve(t, "-n 400", stack.Options{})
	waiting := r.Ask("refund", "{}").ID
	card := r.Card(waiting)
	const polls, admitted = 160, 144
	replies := poll(r.Stack, waiting, polls)
	for range polls - admitted {
		refusal := <-replies
		equal(t, "a poll beyond the agent's share", refusal.Status, http.StatusTooManyRequests)
		equal(t, "Retry-After", refusal.Header.Get("Retry-After"), "1")
	}

	stranger, other := as(r.Stack, "unknown"), as(r.Stack, stack.OtherKey)
	for _, start := range []string{
		"", "GET /healthz HTTP/1.1\r\nHost: ga",
		head(stranger, "POST /v1/requests", length(99)) + "{", head(stranger, "POST /slack/events", length(99)) + "{",
		head(r.Stack, "POST /mcp", length(99)) + "{",
	} {
		for range 400 {
			dial(r.Stack, start)
		}
		cycle(other)
	}

	r.Check(r.Ana.Click(card, "Approve"))
	for range admitted {
		if reply := <-replies; reply.Status != http.StatusOK { // none lost its connection
			t.Fatalf("a poll got %d %s", reply.Status, reply.Body)
		}
	}
}

func TestTenThousandLongPollsAreAllowed(t *testing.T) {
	t.Parallel()
	r := serve(t, "", stack.Options{})
	const polls = 10_000
	if files := r.metric("process_max_fds"); files < 16_384 {
		t.Skipf("this needs 16,384 open files, and the system allows %d", files)
	}
	id := r.Ask("refund", "{}").ID
	card, idle := r.Card(id), r.metric("process_open_fds")
	replies := poll(r.Stack, id, polls)
	r.Eventually("the polls to be accepted", func() bool {
		time.Sleep(100 * time.Millisecond) // counting files is costly
		return r.metric("process_open_fds")+len(replies) >= idle+polls-10
	})
	cycle(r.Stack)
	r.Check(r.Ana.Click(card, "Approve"))
	for range polls {
		if reply := <-replies; reply.Status != http.StatusOK {
			t.Fatalf("a poll got %d %s", reply.Status, reply.Body)
		}
	}
	r.peakBelow(800*mib, "10,000 long polls")
}

func TestAClickAndAnotherAgentOvertakeAFlood(t *testing.T) {
	t.Parallel()
	r := serve(t, "", stack.Options{Config: lookups})
	other := as(r.Stack, stack.OtherKey)
	cycle(other) // so that Ana is known
	id := other.Ask("refund", "{}").ID
	card := other.Card(id)

	// Each call needs many trips to Redis, and all of them start with their last byte.
	const calls = 600
	body := `{"calls":` + list(`{"tool": "get_order", "args": {}}`, 50) + "}"
	var flood []wire
	for range calls {
		flood = append(flood, dial(r.Stack, head(r.Stack, "POST /v1/batches", length(len(body)))+body[:len(body)-1]))
	}
	replies := make(chan stack.Reply, calls)
	for _, w := range flood {
		_, _ = w.Write([]byte("}"))
		go func() { replies <- w.reply() }()
	}
	equal(t, "the flood's first answer", (<-replies).Status, http.StatusCreated)
	r.Check(r.Ana.Click(card, "Approve"))
	equal(t, "the other agent's claim", other.Claim(id, "worker").Status, http.StatusOK)
	begun, err := connectRedis(r.Stack, r.RedisURL).Keys(r.Context(), "*:r:batch_*").Result()
	r.Check(err)
	if t.Logf("%d of the flood's %d calls had reached Redis", len(begun), calls); len(begun) == 0 || len(begun) > calls/2 {
		t.Error("the click and the claim did not go ahead of the flood")
	}
}

func TestCallsThatWaitForAnotherServiceHoldNoTurns(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	s := stack.Start(t, stack.Options{Config: w.config()})
	id := s.Ask("ship", order).ID
	s.Click(s.Ana, id, "Approve")

	// More claims than an agent has turns all reach the precondition's server, which answers none.
	const claims = 40
	release := w.hold()
	var claiming sync.WaitGroup
	var answered atomic.Int64
	for range claims {
		claiming.Go(func() {
			s.Claim(id, "worker")
			answered.Add(1)
		})
	}
	s.Eventually("the claims to wait at the server", func() bool { return w.holding.Load() == claims })
	equal(t, "the status meanwhile", s.Get(id).Status, "approved")
	equal(t, "the claims that had to end first", answered.Load(), 0)
	release()
	claiming.Wait()
}

func TestAFloodOfCardsIsNotInFrontOfAnotherAgents(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Slack: slacksim.Config{RateLimits: true}})
	for range 150 {
		s.Ask("flood", "{}")
	}
	s.Eventually("Slack to refuse a card", func() bool {
		return slices.ContainsFunc(s.Sim.Calls("chat.postMessage"), func(call slacksim.Call) bool { return strings.HasPrefix(call.Error, "ratelimited") })
	})
	other := as(s, stack.OtherKey)
	card := other.Card(other.Ask("refund", "{}").ID)
	if place := slices.IndexFunc(s.Sim.Messages(card.Channel), slacksim.Is(card)); place > 75 {
		t.Errorf("the card came after %d of the flood's", place)
	}
}

func TestAFloodOfRunsLeavesWorkersForAnotherAgent(t *testing.T) {
	t.Parallel()
	stuck := modelsim.New(func(modelsim.Request) modelsim.Turn { return modelsim.Turn{Text: "Done."} })
	model := httptest.NewServer(stuck)
	t.Cleanup(model.Close)
	release := stuck.Hold()
	s := stack.Start(t, stack.Options{Config: newWorld(t).config() + fmt.Sprintf("  other: {model: {name: stuck, base_url: %q}}", model.URL)})
	const runs = 70 // a replica has 64 workers
	for range runs {
		equal(t, "a run's start", post(as(s, stack.OtherKey), "/v1/runs", `{"input": "Go."}`).Status, http.StatusCreated)
	}
	s.Eventually("the flood to reach its model", func() bool { return len(stuck.Requests()) >= 48 })
	status, _ := runHosted(s, "get_order {}")
	equal(t, "the other agent's run", status, "succeeded")
	release()
	s.Eventually("the rest of the flood", func() bool { return len(stuck.Requests()) >= runs })
}
