package pace_test

import (
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gatepost-bot/gatepost/bot/internal/pace"
)

func TestAfterARefusalALimitKeepsItsRateWithUrgentCallsFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var pacer pace.Pacer
		start := time.Now()
		urgent, other := pace.Call{Limit: "a", Every: time.Second, Urgent: true}, pace.Call{Limit: "a", Every: time.Second}
		err := pacer.Do(t.Context(), other, func() (time.Duration, error) { return 10 * time.Second, errors.New("429") })
		if later, _ := errors.AsType[pace.LaterError](err); later.After != 10*time.Second {
			t.Fatalf("a refusal gives %v", err)
		}

		var mu sync.Mutex
		var order []bool
		var times []time.Duration
		send := func(call pace.Call) {
			for {
				later, wait := errors.AsType[pace.LaterError](pacer.Do(t.Context(), call, func() (time.Duration, error) {
					mu.Lock()
					defer mu.Unlock()
					order, times = append(order, call.Urgent), append(times, time.Since(start))
					return 0, nil
				}))
				if !wait {
					return
				}
				time.Sleep(later.After)
			}
		}
		var backlog sync.WaitGroup
		for _, call := range []pace.Call{other, other, other, urgent, urgent, urgent} {
			backlog.Go(func() { send(call) })
			synctest.Wait()
		}
		send(pace.Call{Limit: "b", Every: time.Second})
		backlog.Wait()
		if want := []bool{false, true, true, true, false, false, false}; !slices.Equal(order, want) || times[0] != 0 || times[1] < 10*time.Second {
			t.Errorf("sent %v at %v", order, times)
		}
		for i := 2; i < len(times); i++ {
			if times[i]-times[i-1] < time.Second {
				t.Errorf("sent at %v, faster than the limit's rate", times)
			}
		}

		time.Sleep(2 * time.Minute)
		calm := time.Now()
		send(other)
		send(other)
		if time.Since(calm) != 0 {
			t.Error("the limit is still paced long after its backlog")
		}
	})
}

func TestOneAgentsBacklogIsNotInFrontOfAnothersCard(t *testing.T) {
	for name, c := range map[string]struct {
		refusal time.Duration
		urgent  bool
	}{"slow posts": {0, true}, "refused posts": {time.Second, true}, "slow updates": {0, false}, "refused updates": {time.Second, false}} {
		synctest.Test(t, func(t *testing.T) {
			var pacer pace.Pacer
			var mu sync.Mutex
			var order []string
			var cards sync.WaitGroup
			post := func(agent string) {
				call := pace.Call{Limit: "a", Every: time.Second, Urgent: c.urgent, Agent: agent}
				for {
					later, wait := errors.AsType[pace.LaterError](pacer.Do(t.Context(), call, func() (time.Duration, error) {
						time.Sleep(time.Second)
						mu.Lock()
						defer mu.Unlock()
						if order = append(order, agent); len(order) == 1 {
							return c.refusal, nil
						}
						return 0, nil
					}))
					if !wait {
						return
					}
					time.Sleep(later.After)
				}
			}
			before := 0
			for i := range 200 { // the flood goes on around the one card
				cards.Go(func() { post("flood") })
				if time.Sleep(50 * time.Millisecond); i == 100 {
					mu.Lock()
					before = len(order)
					mu.Unlock()
					cards.Go(func() { post("quiet") })
				}
			}
			cards.Wait()
			if ahead := slices.Index(order, "quiet") - before; ahead < 0 || ahead > 5 {
				t.Errorf("%s: %d of the flood's cards went first", name, ahead)
			}
		})
	}
}
