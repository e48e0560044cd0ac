// Package summary posts the last week's report to Slack when the config's schedule says.
package summary

import (
	"context"

	"github.com/gatepost-bot/gatepost/blocks"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/record/jobs"
	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/report"
	"github.com/gatepost-bot/gatepost/internal/report/history"
	"github.com/gatepost-bot/gatepost/scheduler/recurring"
)

const (
	week = 7 * history.Day
	// grace is how late downtime may make a summary.
	grace = history.Day
)

// Poster keeps the summary's schedule.
type Poster struct {
	Store *store.Store
	// Config returns today's config.
	Config func() *config.File
	Post   func(ctx context.Context, channel string, message blocks.Message) error
}

// Job is the handler that posts.
func (p Poster) Job() jobs.Handler {
	return jobs.Handler{Kind: jobs.Summary, Workers: 1, Do: p.recurring().Serve}
}

// Schedule makes the summary follow today's config. Call it at the start and after a reload.
func (p Poster) Schedule(ctx context.Context) error { return p.recurring().Schedule(ctx) }

func (p Poster) recurring() recurring.Post {
	return recurring.Post{
		Store: p.Store, Kind: jobs.Summary, Grace: grace, Send: p.send,
		Setting: func() *config.Digest { return p.Config().Report },
	}
}

func (p Poster) send(ctx context.Context, o recurring.Occasion) (string, error) {
	r, err := report.Build(ctx, history.Source{Store: p.Store}, history.Period{Since: o.Due.Add(-week), Until: o.Due}, p.Config())
	if err != nil || r.Total.Asked+r.Damaged == 0 {
		return "", err
	}
	return "", p.Post(ctx, o.Channel, message(r))
}
