package agent_test

import (
	"sync"
	"testing"
	"time"

	"github.com/gatepost-bot/gatepost/agent"
	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

var calendar = store.DerivedID("cron", 0)

// servedUntil makes it look as if every replica had been down since a moment.
func (w *world) servedUntil(moment time.Time) {
	type head struct {
		Served map[string]time.Time `json:"served"`
	}
	check(store.Update(w.t.Context(), w.store, calendar, func(h *head) []store.Job {
		for key := range h.Served {
			h.Served[key] = moment
		}
		return nil
	}))
}

func (w *world) runs() []store.Entry {
	return must(w.store.List(w.t.Context(), store.Query{Indexes: []string{"runs"}, Limit: 100}))
}

func TestAScheduledRunStartsOnceAndOnlyWhileItsHourLasts(t *testing.T) {
	for name, test := range map[string]struct {
		down time.Duration
		runs int
	}{
		"not yet due":      {down: 3 * time.Hour},
		"due":              {down: 4*time.Hour + time.Minute, runs: 1},
		"due three times":  {down: 12*time.Hour + time.Minute, runs: 1},
		"due too long ago": {down: 6 * time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			w := newIdleWorld(t, recounting, with(`schedules: {cron: "@every 4h", input: Report}`)...)
			check(w.host.ApplySchedules(t.Context()))
			replicas, since := []*replica{w.replica, w.addReplica()}, w.store.Now().Add(-test.down)
			// The second round is a replica that died before it could record the first.
			for range 2 {
				w.servedUntil(since)
				var racing sync.WaitGroup
				for _, r := range replicas {
					racing.Go(func() { must(r.host.Jobs()[2].Do(t.Context(), calendar)) })
				}
				racing.Wait()
			}
			if got := len(w.runs()); got != test.runs {
				t.Errorf("%d runs started, want %d", got, test.runs)
			}
		})
	}
}

func TestASchedulesRunsFollowTheConfig(t *testing.T) {
	testenv.SkipIfShort(t, "a wait of a second or more")
	w := newWorld(t, recounting)
	w.reload(with(`schedules: {cron: "@every 1s", input: Report}`)...)
	check(w.host.ApplySchedules(t.Context()))
	testenv.Eventually(t, "two runs", func() bool { return len(w.runs()) >= 2 })
	if got := w.await(w.runs()[0].ID, agent.Succeeded).Output; got != "Report" {
		t.Errorf("the model heard %s", got)
	}
}
