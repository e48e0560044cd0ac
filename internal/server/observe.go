package server

import (
	"context"
	"log/slog"
	"maps"
	"slices"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/internal/base/traceparent"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/server/metrics"
)

// levels are those of the decisions and outcomes. Any other event is for debugging.
var levels = map[string]slog.Level{
	"decided": slog.LevelInfo, "finished": slog.LevelInfo, "settled": slog.LevelInfo, "lapsed": slog.LevelInfo, "cancelled": slog.LevelInfo,
	"refused": slog.LevelInfo, "unknown": slog.LevelWarn, "late_result": slog.LevelWarn,
}

// settings are today's, with this replica's observers.
func (s *Service) settings() approvals.Settings {
	settings := s.config.settings()
	if settings.Observe = s.observe; s.tracer != nil {
		settings.Trace = traceparent.Of
	}
	return settings
}

// observe counts, traces and logs an event of a request.
func (s *Service) observe(ctx context.Context, r *approvals.Request, row audit.Row) {
	s.metrics.Observe(r, row)
	var traceID string
	if s.tracer != nil {
		traceID = s.tracer.Observe(ctx, r, row)
	}
	level, notable := levels[row.Type]
	if !notable {
		level = slog.LevelDebug
	}
	if !s.log.Enabled(ctx, level) {
		return
	}
	// A row's message and changes stay out: they can quote an argument.
	s.log.LogAttrs(ctx, level, row.Type, slog.String("request", r.ID), slog.String("agent", r.Agent), slog.String("tool", r.Tool),
		slog.String("rule", row.Rule), slog.String("status", row.Status), slog.String("actor", row.ID),
		unlessEmpty("decision", row.Decision), unlessEmpty("trace_id", traceID))
}

func unlessEmpty(key, value string) slog.Attr {
	if value == "" {
		return slog.Attr{}
	}
	return slog.String(key, value)
}

// watchBacklog gives the metrics their gauges.
func (s *Service) watchBacklog() {
	backlog := metrics.Backlog{Store: s.store, Gate: s.gate, Agents: func() []string {
		agents := slices.AppendSeq(s.keys.Agents(), maps.Keys(s.config.Load().Agents))
		slices.Sort(agents)
		return slices.Compact(agents)
	}}
	for _, handler := range s.jobs() {
		backlog.Kinds = append(backlog.Kinds, handler.Kind)
	}
	s.metrics.Watch(backlog)
}
