package metrics

import (
	"context"
	"errors"
	"time"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/internal/record/jobs"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// destinations say where the kinds of job that deliver something send it.
var destinations = map[string]string{
	jobs.Post: "slack", jobs.Update: "slack", jobs.Notify: "slack", jobs.Nudge: "slack",
	jobs.Digest: "slack", jobs.Summary: "slack", jobs.Reply: "slack", jobs.Status: "slack",
	jobs.Webhook: "webhook",
}

// Measure returns the handlers, with their lag and their failures recorded.
func (m *Metrics) Measure(handlers []jobs.Handler) []jobs.Handler {
	measured := make([]jobs.Handler, len(handlers))
	for i, handler := range handlers {
		measured[i] = m.measure(handler)
	}
	return measured
}

func (m *Metrics) measure(handler jobs.Handler) jobs.Handler {
	lag, failures := m.jobLag.WithLabelValues(handler.Kind), m.jobFailures.WithLabelValues(handler.Kind)
	undelivered := func() {}
	if to, delivers := destinations[handler.Kind]; delivers {
		undelivered = m.deliveryFailures.WithLabelValues(to).Inc
	}
	do := handler.Do
	handler.Started = func(late time.Duration) { lag.Observe(late.Seconds()) }
	handler.Do = func(ctx context.Context, subject string) (time.Time, error) {
		again, err := do(ctx, subject)
		if err != nil && ctx.Err() == nil {
			if failures.Inc(); !ours(err) {
				undelivered()
			}
		}
		return again, err
	}
	return handler
}

// ours reports whether a job failed on Gatepost's side, before it could deliver anything.
func ours(err error) bool {
	return errors.Is(err, store.ErrUnavailable) || errors.Is(err, store.ErrUnreadable) || approvals.CodeOf(err) == approvals.Unavailable
}
