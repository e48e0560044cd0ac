package server

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/jobs"
	"github.com/gatepost-bot/gatepost/internal/record/retention"
	"github.com/gatepost-bot/gatepost/internal/report/summary"
)

var (
	// usesSecrets are the jobs that reach a server, a model or a webhook.
	usesSecrets = []string{jobs.Run, jobs.Call, jobs.Undo, jobs.Webhook}
	// usesConfig are the jobs that act on the config before any commit checks that it is in force.
	usesConfig = append([]string{jobs.Cron, jobs.Purge}, usesSecrets...)
)

// jobs are the handlers of every kind of job.
func (s *Service) jobs() []jobs.Handler {
	handlers := slices.Concat(
		s.gate.Jobs(), s.host.Jobs(), s.bot.Jobs(),
		[]jobs.Handler{audit.Folder(s.store), s.webhooks.Job(), s.sweeper().Job(), s.summary().Job()},
	)
	for i, handler := range handlers {
		handlers[i] = s.underConfig(handler)
	}
	return s.metrics.Measure(handlers)
}

// underConfig makes a handler work by the config in force. While this replica lacks what
// it needs of that, it leases no job, so that it cannot keep one from a replica that has it.
func (s *Service) underConfig(handler jobs.Handler) jobs.Handler {
	do := handler.Do
	handler.Paused = func() bool {
		used := s.config.current.Load()
		return used.outdated || used.incomplete && slices.Contains(usesSecrets, handler.Kind)
	}
	handler.Do = func(ctx context.Context, subject string) (time.Time, error) {
		if slices.Contains(usesConfig, handler.Kind) {
			if err := s.gate.CheckConfig(ctx, subject); err != nil && !errors.Is(err, approvals.ErrNoConfig) {
				return time.Time{}, err
			}
		}
		if handler.Paused() { // the config changed after the job was leased
			return s.store.Now(), nil
		}
		return do(ctx, subject)
	}
	return handler
}

// applyConfig schedules what follows from today's config, unless that has been done.
func (s *Service) applyConfig(ctx context.Context) error {
	s.applying.Lock()
	defer s.applying.Unlock()
	file := s.config.Load()
	if file == s.applied {
		return nil
	}
	s.warn(file.Warnings)
	err := errors.Join(
		s.gate.AnnouncePolicy(ctx), s.bot.ScheduleDigest(ctx), s.host.ApplySchedules(ctx), s.summary().Schedule(ctx), s.sweeper().Schedule(ctx),
	)
	if err == nil {
		s.applied = file
	}
	return err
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
