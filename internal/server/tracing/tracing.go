// Package tracing exports OpenTelemetry spans that join the caller's trace.
//
// A request remembers the span under which it was asked. Each of its later
// events is a child of that span, on whichever replica and however much later
// it happens. Spans hold ids and names, and never an argument or a message.
package tracing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/hashicorp/go-retryablehttp"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	otlp "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/gatepost-bot/gatepost/approvals/request"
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
func (t *Tracer) Observe(ctx context.Context, r *request.Request, row audit.Row) (traceID string) {
	// A span's times are this machine's, and only its length is by Redis's clock.
	end := time.Now()
	options := []trace.SpanStartOption{trace.WithTimestamp(end.Add(-length(r, row))), trace.WithAttributes(attributes(r, row)...)}
	asked, cause := traceparent.Join(ctx, r.Trace), trace.SpanContextFromContext(ctx)
	if cause.IsValid() && cause.SpanID() != trace.SpanContextFromContext(asked).SpanID() {
		options = append(options, trace.WithLinks(trace.Link{SpanContext: cause}))
	}
	_, span := t.tracer.Start(asked, "gatepost."+row.Type, options...)
	if status := request.Status(row.Status); row.Type != "refused" && (status == request.Failed || status == request.Unknown) {
		span.SetStatus(codes.Error, row.Status)
	}
	span.End(trace.WithTimestamp(end))
	return span.SpanContext().TraceID().String()
}

// length is how long the wait or the run lasted that a row ends.
func length(r *request.Request, row audit.Row) time.Duration {
	switch {
	case row.Type == "decided":
		return row.At.Sub(r.CreatedAt)
	case row.Type == "finished" && r.Claim != nil:
		return row.At.Sub(r.Claim.At)
	default:
		return 0
	}
}

func attributes(r *request.Request, row audit.Row) []attribute.KeyValue {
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

// collector posts spans as OTLP/HTTP. OpenTelemetry's own otlptracehttp is not used,
// because it imports all of gRPC, which is slow to build and is kept out of the binary.
type collector struct {
	endpoint string
	header   http.Header
	client   *retryablehttp.Client
	log      *slog.Logger
}

// newCollector returns nil if tracing is off.
func newCollector(env environment, log *slog.Logger) (*collector, error) {
	endpoint, err := env.endpoint()
	if endpoint == "" {
		return nil, err
	}
	header, headerErr := env.headers()
	milliseconds, timeoutErr := strconv.ParseUint(cmp.Or(env.exporter("TIMEOUT"), "10000"), 10, 32)
	if timeoutErr != nil {
		timeoutErr = errors.New("OTEL_EXPORTER_OTLP_TIMEOUT is not a number of milliseconds; write it like 10000")
	}
	if err := errors.Join(headerErr, timeoutErr); err != nil {
		return nil, err
	}
	header.Set("Content-Type", "application/x-protobuf")

	client := retryablehttp.NewClient()
	// Its own log and errors quote the address, and a redirect would take the headers elsewhere.
	client.Logger, client.ErrorHandler, client.RetryMax = nil, retryablehttp.PassthroughErrorHandler, 2
	client.HTTPClient.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	client.HTTPClient.Timeout = time.Duration(milliseconds) * time.Millisecond
	return &collector{endpoint: endpoint, header: header, client: client, log: log}, nil
}

func (*collector) Start(context.Context) error { return nil }

func (c *collector) Stop(context.Context) error {
	c.client.HTTPClient.CloseIdleConnections()
	return nil
}

// UploadTraces logs a failure itself, since the SDK would hand it to a global handler.
func (c *collector) UploadTraces(ctx context.Context, spans []*otlp.ResourceSpans) error {
	err := c.post(ctx, spans)
	if quoting, ok := errors.AsType[*url.Error](err); ok {
		err = quoting.Err
	}
	if err != nil {
		c.log.Warn("dropped spans that the collector did not take; check OTEL_EXPORTER_OTLP_ENDPOINT", "error", err)
	}
	return nil
}

func (c *collector) post(ctx context.Context, spans []*otlp.ResourceSpans) error {
	// On the wire, TracesData is an ExportTraceServiceRequest.
	body, err := proto.Marshal(&otlp.TracesData{ResourceSpans: spans})
	if err != nil {
		return err
	}
	request, err := retryablehttp.NewRequestWithContext(ctx, http.MethodPost, c.endpoint, body)
	if err != nil {
		return err
	}
	request.Header = c.header.Clone()
	response, err := c.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("it answered %d", response.StatusCode)
	}
	return nil
}

// environment reads OpenTelemetry's standard variables. Its errors quote no
// value, since an address or a header may hold a token.
type environment func(string) (string, bool)

func (e environment) get(name string) string {
	value, _ := e(name)
	return strings.TrimSpace(value)
}

// exporter reads an option of the OTLP exporter, for traces or else for every signal.
func (e environment) exporter(option string) string {
	return cmp.Or(e.get("OTEL_EXPORTER_OTLP_TRACES_"+option), e.get("OTEL_EXPORTER_OTLP_"+option))
}

// endpoint is where spans are posted, or "" if tracing is off.
func (e environment) endpoint() (string, error) {
	exporters := strings.Split(strings.ToLower(strings.ReplaceAll(e.get("OTEL_TRACES_EXPORTER"), " ", "")), ",")
	wanted := slices.Contains(exporters, "otlp")
	if strings.EqualFold(e.get("OTEL_SDK_DISABLED"), "true") || exporters[0] == "none" {
		return "", nil
	}
	if exporters[0] != "" && !wanted {
		return "", errors.New("OTEL_TRACES_EXPORTER names an exporter that Gatepost lacks; use otlp or none")
	}
	if e.exporter("ENDPOINT") == "" && !wanted {
		return "", nil
	}
	if strings.EqualFold(e.exporter("PROTOCOL"), "grpc") {
		return "", errors.New("OTEL_EXPORTER_OTLP_PROTOCOL is grpc; set it to http/protobuf, and use the collector's HTTP port, usually 4318")
	}
	address, err := url.Parse(cmp.Or(e.exporter("ENDPOINT"), "http://localhost:4318"))
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return "", errors.New("OTEL_EXPORTER_OTLP_ENDPOINT is not a web address; write it like http://127.0.0.1:4318")
	}
	if e.get("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") == "" {
		address = address.JoinPath("v1/traces")
	}
	return address.String(), nil
}

var headerName = regexp.MustCompile(`^[\w.-]+$`)

func (e environment) headers() (http.Header, error) {
	header := http.Header{}
	for pair := range strings.SplitSeq(e.exporter("HEADERS"), ",") {
		if strings.TrimSpace(pair) == "" {
			continue
		}
		name, encoded, found := strings.Cut(pair, "=")
		name = strings.TrimSpace(name)
		value, err := url.PathUnescape(strings.TrimSpace(encoded))
		if !found || err != nil || !headerName.MatchString(name) || strings.ContainsFunc(value, unicode.IsControl) {
			return nil, errors.New("OTEL_EXPORTER_OTLP_HEADERS is not a list like name=value,name=value; percent-encode any comma or % in a value")
		}
		header.Set(name, value)
	}
	return header, nil
}
