package service

import (
	"context"

	"github.com/gatepost-bot/gatepost/internal/jobs"
	"github.com/gatepost-bot/gatepost/internal/summary"
)

func (s *Service) summaryPoster() summary.Poster {
	return summary.Poster{Store: s.store, Config: s.config.Load, Post: s.bot.Announce}
}

func (s *Service) summaryJobs() []jobs.Handler { return []jobs.Handler{s.summaryPoster().Job()} }

func (s *Service) scheduleSummary(ctx context.Context) error { return s.summaryPoster().Schedule(ctx) }
