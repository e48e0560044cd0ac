package tracing

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"

	"github.com/hashicorp/go-retryablehttp"
	otlp "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
)

// collector posts spans as OTLP/HTTP. It stands in for otlptracehttp, which
// would bring all of gRPC into every build.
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
	timeout, timeoutErr := env.timeout()
	if err := errors.Join(headerErr, timeoutErr); err != nil {
		return nil, err
	}
	header.Set("Content-Type", "application/x-protobuf")

	client := retryablehttp.NewClient()
	// Its own log and errors quote the address, and a redirect would take the headers elsewhere.
	client.Logger, client.ErrorHandler, client.RetryMax = nil, retryablehttp.PassthroughErrorHandler, 2
	client.HTTPClient.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	client.HTTPClient.Timeout = timeout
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
