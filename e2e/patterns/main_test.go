// Package patterns takes each way in which people work with a hosted agent
// through kill -9, on the real binary and with both model providers.
package patterns

import (
	"fmt"
	"sync"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

func TestMain(m *testing.M) { stack.Main(m) }

// A moment is a point at which a run depends on the world: a call of the model
// or of a tool that is under way, or a person who is about to act. Each pattern
// is played once to count its moments, and then once for each of them. All those
// plays wait at their moments for one kill, since a killed replica's jobs stay
// leased for ten seconds, and then finish on another replica.
func TestEveryPatternSurvivesAKillAtEachOfItsMoments(t *testing.T) {
	for _, provider := range []string{"openai", "anthropic"} {
		t.Run(provider, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, provider)
			var rehearsals, plays []*play
			for _, pattern := range patterns {
				rehearsals = append(rehearsals, w.newPlay(pattern, 0))
			}
			if w.perform(rehearsals).Wait(); t.Failed() {
				return
			}
			for _, rehearsal := range rehearsals {
				for moment := range rehearsal.moments.Load() {
					plays = append(plays, w.newPlay(rehearsal.pattern, moment+1))
				}
			}
			performing := w.perform(plays)
			defer performing.Wait()
			for _, p := range plays {
				<-p.ready
			}
			w.failOver()
			t.Logf("killed %d runs, each at a moment of its own", len(plays))
		})
	}
}

// perform starts all the plays at once, which t.Parallel would not.
func (w *world) perform(plays []*play) *sync.WaitGroup {
	var performing sync.WaitGroup
	for _, p := range plays {
		performing.Go(func() {
			defer p.arrive()
			w.t.Run(fmt.Sprint(p.name, "/", p.killAt), p.run)
		})
	}
	return &performing
}
