// Package tracing exports OpenTelemetry spans that join the caller's trace.
//
// A request remembers the span under which it was asked. Each of its later
// events is a child of that span, on whichever replica and however much later
// it happens. Spans hold ids and names, and never an argument or a message.
package tracing

import (
	"context"
	"log/slog"
	"net/http"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/internal/base/traceparent"
	"github.com/gatepost-bot/gatepost/internal/base/version"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
)

// flushTime is how long the last spans may hold up a shutdown.
const flushTime = 3 * time.Second

// Tracer makes spans, and sends them in the background.
type Tracer struct {
	provider *sdk.TracerProvider
	tracer   trace.Tracer
}

// New returns the tracer that the OTEL_ variables describe, or nil if they name
// no collector. It must be closed.
func New(lookup func(string) (string, bool), log *slog.Logger) (*Tracer, error) {
	env := environment(lookup)
	client, err := newCollector(env, log)
	if client == nil {
		return nil, err
	}
	names := []resource.Option{
		resource.WithAttributes(attribute.String("service.name", "gatepost"), attribute.String("service.version", version.String())),
		resource.WithTelemetrySDK(), resource.WithFromEnv(),
	}
	if name := env.get("OTEL_SERVICE_NAME"); name != "" {
		names = append(names, resource.WithAttributes(attribute.String("service.name", name)))
	}
	service, _ := resource.New(context.Background(), names...) // it keeps the attributes that it could read
	exporter, err := otlptrace.New(context.Background(), client)
	if err != nil {
		return nil, err
	}
	provider := sdk.NewTracerProvider(sdk.WithResource(service), sdk.WithBatcher(exporter))
	return &Tracer{provider: provider, tracer: provider.Tracer("gatepost")}, nil
}

// Close sends the spans that are left.
func (t *Tracer) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), flushTime)
	defer cancel()
	_ = t.provider.Shutdown(ctx) // a collector that is down is no reason to exit with an error
}

// Serving starts the span of an HTTP request. The route is known only at its end.
func (t *Tracer) Serving(r *http.Request) (traced *http.Request, end func(method, route string, code int)) {
	ctx, span := t.tracer.Start(traceparent.FromHeader(r.Context(), r.Header), "HTTP", trace.WithSpanKind(trace.SpanKindServer))
	return r.WithContext(ctx), func(method, route string, code int) {
		span.SetName(method + " " + route)
		span.SetAttributes(
			attribute.String("http.request.method", method), attribute.String("http.route", route), attribute.Int("http.response.status_code", code))
		if code >= http.StatusInternalServerError {
			span.SetStatus(codes.Error, "")
		}
		span.End()
	}
}

// Observe makes a span of an audit row, and returns the id of its trace.
func (t *Tracer) Observe(ctx context.Context, r *approvals.Request, row audit.Row) (traceID string) {
	// A span's times are this machine's, and only its length is by Redis's clock.
	end := time.Now()
	options := []trace.SpanStartOption{trace.WithTimestamp(end.Add(-length(r, row))), trace.WithAttributes(attributes(r, row)...)}
	asked, cause := traceparent.Join(ctx, r.Trace), trace.SpanContextFromContext(ctx)
	if cause.IsValid() && cause.SpanID() != trace.SpanContextFromContext(asked).SpanID() {
		options = append(options, trace.WithLinks(trace.Link{SpanContext: cause}))
	}
	_, span := t.tracer.Start(asked, "gatepost."+row.Type, options...)
	if status := approvals.Status(row.Status); row.Type != "refused" && (status == approvals.Failed || status == approvals.Unknown) {
		span.SetStatus(codes.Error, row.Status)
	}
	span.End(trace.WithTimestamp(end))
	return span.SpanContext().TraceID().String()
}

// length is how long the wait or the run lasted that a row ends.
func length(r *approvals.Request, row audit.Row) time.Duration {
	switch {
	case row.Type == "decided":
		return row.At.Sub(r.CreatedAt)
	case row.Type == "finished" && r.Claim != nil:
		return row.At.Sub(r.Claim.At)
	default:
		return 0
	}
}

func attributes(r *approvals.Request, row audit.Row) []attribute.KeyValue {
	all := []attribute.KeyValue{
		attribute.String("gatepost.request.id", r.ID), attribute.String("gatepost.status", row.Status),
		attribute.String("gatepost.rule", row.Rule), attribute.String("gatepost.actor", row.ID),
		attribute.String("gen_ai.agent.name", r.Agent), attribute.String("gen_ai.tool.name", r.Tool),
	}
	if row.Decision != "" {
		all = append(all, attribute.String("gatepost.decision", row.Decision))
	}
	return all
}
