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
	// usesConfig are the jobs that act on the config before any transition checks it.
	usesConfig = []string{jobs.Run, jobs.Call, jobs.Cron, jobs.Purge}
	// usesSecrets are the jobs that reach a server, a model or a webhook.
	usesSecrets = []string{jobs.Run, jobs.Call, jobs.Undo, jobs.Webhook}
)

// jobs are the handlers of every kind of job.
func (s *Service) jobs() []jobs.Handler {
	handlers := slices.Concat(
		s.gate.Jobs(), s.host.Jobs(), s.bot.Jobs(),
		[]jobs.Handler{audit.Folder(s.store), s.webhooks.Job(), s.sweeper().Job(), s.summary().Job()},
	)
	for i, handler := range handlers {
		handlers[i].Do = func(ctx context.Context, subject string) (time.Time, error) {
			if slices.Contains(usesConfig, handler.Kind) {
				if err := s.gate.CheckConfig(ctx, subject); err != nil && !errors.Is(err, approvals.ErrNoConfig) {
					return time.Time{}, err
				}
			}
			if used := s.config.current.Load(); used.outdated || used.incomplete && slices.Contains(usesSecrets, handler.Kind) {
				return s.store.Now().Add(time.Second), nil // for a replica that can do it
			}
			return handler.Do(ctx, subject)
		}
	}
	return s.metrics.Measure(handlers)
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
