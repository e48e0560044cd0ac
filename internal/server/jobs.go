package server

import (
	"context"
	"errors"
	"slices"

	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/jobs"
	"github.com/gatepost-bot/gatepost/internal/record/retention"
	"github.com/gatepost-bot/gatepost/internal/report/summary"
)

// jobs are the handlers of every kind of job.
func (s *Service) jobs() []jobs.Handler {
	return s.metrics.Measure(slices.Concat(
		s.gate.Jobs(), s.host.Jobs(), s.bot.Jobs(),
		[]jobs.Handler{audit.Folder(s.store), s.webhooks.Job(), s.sweeper().Job(), s.summary().Job()},
	))
}

// applyConfig schedules what follows from today's config.
func (s *Service) applyConfig(ctx context.Context) error {
	s.warn(s.config.Load().Warnings)
	return errors.Join(
		s.gate.AnnouncePolicy(ctx), s.bot.ScheduleDigest(ctx), s.host.ApplySchedules(ctx), s.summary().Schedule(ctx), s.sweeper().Schedule(ctx),
	)
}

func (s *Service) summary() summary.Poster {
	return summary.Poster{Store: s.store, Config: s.config.Load, Post: s.bot.Announce}
}

func (s *Service) sweeper() *retention.Sweeper {
	return &retention.Sweeper{
		Store: s.store, Runs: s.host.Retention, Others: s.gate.Retention, Log: s.log,
		Windows: func() config.Retention { return s.config.Load().Retention },
	}
}
