package summary

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/gatepost-bot/gatepost/blocks"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/demo/slacksim/blockkit"
	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/report"
	"github.com/gatepost-bot/gatepost/internal/report/suggest"
	"github.com/gatepost-bot/gatepost/internal/testkit/gatetest"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

// moments is a schedule that comes only at these times.
type moments []time.Time

func (m moments) Next(after time.Time) time.Time {
	if i := slices.IndexFunc(m, after.Before); i >= 0 {
		return m[i]
	}
	return time.Time{}
}

func TestEachTimeOfTheScheduleIsServedOnce(t *testing.T) {
	t.Parallel()
	ctx, d := t.Context(), gatetest.Open(t, testenv.Redis(t), gatetest.Defaults)
	scheduleID := store.DerivedID("summary", 0)
	type head struct {
		Served time.Time `json:"served"`
	}
	var posts int
	var outage error
	poster := New(d.Store, func() *config.File { return d.Config }, func(context.Context, string, blocks.Message) error {
		if outage == nil {
			posts++
		}
		return outage
	})
	serve := func(what string, schedule cron.Schedule, want int) {
		t.Helper()
		if d.Config.Report = nil; schedule != nil {
			d.Config.Report = &config.Digest{Schedule: schedule}
		}
		err := poster.Schedule(ctx)
		again, served := poster.Serve(ctx, scheduleID)
		if err != nil || !errors.Is(served, outage) || posts != want || again.IsZero() {
			t.Errorf("%s: %d posts, want %d; again at %v; %v, %v", what, posts, want, again, err, served)
		}
	}
	downSince := func(served time.Time) {
		if err := store.Update(ctx, d.Store, scheduleID, func(h *head) []store.Job { h.Served = served; return nil }); err != nil {
			t.Fatal(err)
		}
	}
	due := d.Ask(gatetest.Call("pay", `{}`)).CreatedAt.Add(time.Millisecond)
	testenv.Eventually(t, "the time to pass", func() bool { return d.Store.Now().After(due.Add(10 * time.Millisecond)) })

	serve("a time before the schedule was made", moments{due}, 0)
	downSince(due.Add(-3 * time.Hour))
	serve("a replica that has no schedule yet", nil, 0)
	outage = errors.New("Slack is down")
	serve("an outage", moments{due}, 0)
	outage = nil
	serve("two missed times", moments{due.Add(-time.Hour), due}, 1)
	serve("a repeat", moments{due}, 1)
	downSince(due.Add(-3 * time.Hour))
	serve("a week in which nobody was asked", moments{due.Add(-time.Hour)}, 1)
}

func TestTheMessageFitsSlackAndKeepsNamesLiteral(t *testing.T) {
	t.Parallel()
	const trick = "<!channel> <@U0ANA> *x.com*"
	for _, filler := range []string{"a", "<", "😀"} {
		name := trick + strings.Repeat(filler, 255)
		row := report.Row{Name: name, Server: name, Calls: 1e9, Time: &report.Time{Median: 90}}
		row.Counts = report.Counts{Asked: 1e9, Approved: 5e8, Edited: 1, Rejected: 2e8, Expired: 2e8, TooQuick: 4e8}
		rows := slices.Repeat([]report.Row{row}, 100)
		r := &report.Report{Total: row, Rules: rows, Tools: rows, Approvers: rows}
		r.Suggestions = slices.Repeat([]suggest.Suggestion{{Tool: name, Agent: name, Approved: 212, Warning: strings.Repeat("word ", 30)}}, 100)
		r.Damaged = 1

		m := message(r)
		encoded, err := json.Marshal(m.Blocks)
		if err == nil {
			err = blockkit.CheckMessage(m.Text, encoded)
		}
		text, reach := blockkit.Text(encoded), append(blockkit.Mentions(m.Text, encoded), blockkit.Links(m.Text, encoded)...)
		if err != nil || len(reach) > 0 || !strings.Contains(text, trick) || !strings.Contains(text, "1 damaged") {
			t.Errorf("%v; it mentions or links %q:\n%s", err, reach, text)
		}
	}
}
