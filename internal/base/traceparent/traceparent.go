// Package traceparent moves W3C trace context in and out of a context.Context.
// OpenTelemetry's propagator does all of the parsing and writing.
package traceparent

import (
	"context"
	"net/http"

	"go.opentelemetry.io/otel/propagation"
)

// Name is the name of the HTTP header, and of the member of an MCP request's _meta.
const Name = "traceparent"

var w3c propagation.TraceContext

// Of returns the traceparent of the span in ctx, or "".
func Of(ctx context.Context) string {
	carrier := propagation.MapCarrier{}
	w3c.Inject(ctx, carrier)
	return carrier[Name]
}

// Join puts the span that a traceparent names into ctx. One that is not valid changes nothing.
func Join(ctx context.Context, traceparent string) context.Context {
	return w3c.Extract(ctx, propagation.MapCarrier{Name: traceparent})
}

// FromHeader is Join for an HTTP request, whose tracestate it also keeps.
func FromHeader(ctx context.Context, header http.Header) context.Context {
	return w3c.Extract(ctx, propagation.HeaderCarrier(header))
}

// ToHeader passes on the span in ctx, if there is one.
func ToHeader(ctx context.Context, header http.Header) {
	w3c.Inject(ctx, propagation.HeaderCarrier(header))
}
