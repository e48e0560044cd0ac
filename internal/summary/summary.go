// Package summary posts the last week's report to Slack when the config's
// schedule says. It is one job, which one replica at a time holds.
package summary

import (
	"context"
	"time"

	"github.com/gatepost-bot/gatepost/internal/blocks"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/history"
	"github.com/gatepost-bot/gatepost/internal/jobs"
	"github.com/gatepost-bot/gatepost/internal/report"
	"github.com/gatepost-bot/gatepost/internal/store"
)

const (
	week = 7 * history.Day
	// grace is how late downtime may make a summary.
	grace = history.Day
	// lookAgain is the longest that the job sleeps. During a rollout a replica with
	// the old config may take it, and must neither end it nor put it off for a week.
	lookAgain = time.Minute
)

var scheduleID = store.DerivedID("summary", 0)

// head says up to when the schedule has been served.
type head struct {
	Served time.Time `json:"served"`
}

// Poster keeps the summary's schedule.
type Poster struct {
	Store *store.Store
	// Config returns today's config.
	Config func() *config.File
	Post   func(ctx context.Context, channel string, message blocks.Message) error
}

// Job is the handler that posts.
func (p Poster) Job() jobs.Handler { return jobs.Handler{Kind: jobs.Summary, Workers: 1, Do: p.serve} }

// Schedule makes the summary follow today's config. Call it at the start and after a reload.
func (p Poster) Schedule(ctx context.Context) error {
	if p.Config().Report == nil {
		return nil
	}
	return store.Update(ctx, p.Store, scheduleID, func(h *head) []store.Job {
		if h.Served.IsZero() {
			h.Served = p.Store.Now()
		}
		return []store.Job{{Kind: jobs.Summary, Subject: scheduleID}}
	})
}

func (p Poster) serve(ctx context.Context, id string) (again time.Time, err error) {
	today, again := p.Config(), p.Store.Now().Add(lookAgain)
	if today.Report == nil {
		return again, nil
	}
	var h head
	record, err := p.Store.Load(ctx, id)
	if err == nil {
		err = record.Decode(&h)
	}
	if err != nil {
		return time.Time{}, err
	}
	if oldest := record.Now.Add(-grace); h.Served.Before(oldest) {
		h.Served = oldest
	}
	// Of several times that were missed, the last stands for all.
	var due time.Time
	next := today.Report.Schedule.Next(h.Served)
	for ; !next.IsZero() && !next.After(record.Now); next = today.Report.Schedule.Next(next) {
		due = next
	}
	if !next.IsZero() && next.Before(again) {
		again = next
	}
	if due.IsZero() {
		return again, nil
	}
	if err := p.post(ctx, today, history.Period{Since: due.Add(-week), Until: due}); err != nil {
		return again, err
	}
	return again, store.Update(ctx, p.Store, id, func(h *head) []store.Job {
		h.Served = record.Now
		return nil
	})
}

func (p Poster) post(ctx context.Context, today *config.File, period history.Period) error {
	r, err := report.Build(ctx, history.Source{Store: p.Store}, period, today)
	if err != nil || r.Total.Asked+r.Damaged == 0 {
		return err
	}
	return p.Post(ctx, today.Report.Channel, message(r))
}
