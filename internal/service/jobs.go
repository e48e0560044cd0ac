package service

import (
	"context"
	"errors"
	"slices"

	"github.com/gatepost-bot/gatepost/internal/audit"
	"github.com/gatepost-bot/gatepost/internal/jobs"
)

// jobs are the handlers of every kind of job.
func (s *Service) jobs() []jobs.Handler {
	return slices.Concat(s.gate.Jobs(), s.host.Jobs(), s.bot.Jobs(), s.summaryJobs(), []jobs.Handler{audit.Folder(s.store), s.webhooks.Job()})
}

// applyConfig schedules what follows from today's config.
func (s *Service) applyConfig(ctx context.Context) error {
	s.warn(s.config.Load().Warnings)
	return errors.Join(s.gate.AnnouncePolicy(ctx), s.bot.ScheduleDigest(ctx), s.host.ApplySchedules(ctx), s.scheduleSummary(ctx))
}
