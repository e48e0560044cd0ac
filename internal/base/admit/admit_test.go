package admit

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
)

// crowd makes calls at one door, each of which keeps its turn until the test ends.
type crowd struct {
	t   *testing.T
	ctx context.Context
}

func newCrowd(t *testing.T, capacity int) crowd {
	return crowd{t, context.WithValue(t.Context(), connectionKey{}, &connection{door: newDoor(capacity)})}
}

// send returns how many of the calls have had a turn.
func (c crowd) send(agent string, calls int, heavy bool, then func(context.Context, *Turn)) *atomic.Int64 {
	var served atomic.Int64
	for range calls {
		pass, err := Enter(c.ctx, agent)
		if err != nil {
			c.t.Fatal(err)
		}
		pass.Heavy = heavy
		go func() {
			defer pass.Leave()
			ctx, turn, err := pass.Turn(c.ctx)
			defer turn.End()
			if err == nil {
				served.Add(1)
				then(ctx, turn)
				<-ctx.Done()
			}
		}()
	}
	synctest.Wait()
	return &served
}

func TestTurnsAreShared(t *testing.T) {
	work := func(context.Context, *Turn) {}
	synctest.Test(t, func(t *testing.T) {
		c := newCrowd(t, 10_000)
		for _, step := range []struct {
			agent string
			heavy bool
			then  func(context.Context, *Turn)
			want  int64
		}{
			{"waiters", false, func(ctx context.Context, _ *Turn) { StepAside(ctx) }, 100},
			{"slow readers", false, func(_ context.Context, turn *Turn) { turn.Answer() }, turnsPerAgent},
			{"large bodies", true, work, heavyPerAgent},
			{"a flood", false, work, turnsPerAgent},
			{"a second flood", false, work, Turns - turnsPerAgent - heavyPerAgent},
		} {
			if got := c.send(step.agent, 100, step.heavy, step.then).Load(); got != step.want {
				t.Errorf("%s got %d turns, want %d", step.agent, got, step.want)
			}
		}
	})
}

func TestFloodsLeaveRoomForTheNextAgentAndGiveItBack(t *testing.T) {
	c := newCrowd(t, 1000)
	flood := func(agent string) (passes []*Pass) {
		for {
			pass, err := Enter(c.ctx, agent)
			if errors.Is(err, ErrBusy) {
				return passes
			}
			passes = append(passes, pass)
		}
	}
	first, second := flood("first"), flood("second")
	for _, pass := range append(first, second...) {
		pass.Leave()
	}
	if again := flood("first"); len(first) != 720 || len(second) != 144 || len(again) != len(first) {
		t.Errorf("the floods got %d and %d calls, and then %d", len(first), len(second), len(again))
	}
}
