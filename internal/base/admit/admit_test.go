package admit

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
)

// crowd makes calls at one limiter, each of which keeps its permit until the test ends.
type crowd struct {
	t   *testing.T
	ctx context.Context
}

func newCrowd(t *testing.T, capacity int) crowd {
	return crowd{t, context.WithValue(t.Context(), connectionKey{}, &connection{limiter: newLimiter(capacity)})}
}

// send returns how many of the calls have had a permit.
func (c crowd) send(agent string, calls int, heavy bool, then func(context.Context, *Permit)) *atomic.Int64 {
	var served atomic.Int64
	for range calls {
		pass, err := TakeSlot(c.ctx, agent)
		if err != nil {
			c.t.Fatal(err)
		}
		pass.Heavy = heavy
		go func() {
			defer pass.Release()
			ctx, permit, err := pass.Permit(c.ctx)
			defer permit.Release()
			if err == nil {
				served.Add(1)
				then(ctx, permit)
				<-ctx.Done()
			}
		}()
	}
	synctest.Wait()
	return &served
}

func TestPermitsAreShared(t *testing.T) {
	work := func(context.Context, *Permit) {}
	synctest.Test(t, func(t *testing.T) {
		c := newCrowd(t, 10_000)
		for _, step := range []struct {
			agent string
			heavy bool
			then  func(context.Context, *Permit)
			want  int64
		}{
			{"waiters", false, func(ctx context.Context, _ *Permit) { Yield(ctx) }, 100},
			{"slow readers", false, func(_ context.Context, permit *Permit) { permit.ReleaseShared() }, permitsPerAgent},
			{"large bodies", true, work, heavyPerAgent},
			{"a flood", false, work, permitsPerAgent},
			{"a second flood", false, work, MaxPermits - permitsPerAgent - heavyPerAgent},
		} {
			if got := c.send(step.agent, 100, step.heavy, step.then).Load(); got != step.want {
				t.Errorf("%s got %d permits, want %d", step.agent, got, step.want)
			}
		}
	})
}

func TestFloodsLeaveRoomForTheNextAgentAndGiveItBack(t *testing.T) {
	c := newCrowd(t, 1000)
	flood := func(agent string) (passes []*Slot) {
		for {
			pass, err := TakeSlot(c.ctx, agent)
			if errors.Is(err, ErrBusy) {
				return passes
			}
			passes = append(passes, pass)
		}
	}
	first, second := flood("first"), flood("second")
	for _, pass := range append(first, second...) {
		pass.Release()
	}
	if again := flood("first"); len(first) != 720 || len(second) != 144 || len(again) != len(first) {
		t.Errorf("the floods got %d and %d calls, and then %d", len(first), len(second), len(again))
	}
}
