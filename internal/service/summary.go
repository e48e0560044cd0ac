package service

import (
	"context"

	"github.com/gatepost-bot/gatepost/internal/jobs"
)

func (s *Service) summaryJobs() []jobs.Handler { return nil }

func (s *Service) scheduleSummary(context.Context) error { return nil }
