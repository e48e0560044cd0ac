package observe

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	otlp "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
	gatepost "github.com/gatepost-bot/gatepost/sdk/go"
)

const callersSpan = "00f067aa0ba902b7"

func traceID(n int) string     { return fmt.Sprintf("%032x", n) }
func traceparent(n int) string { return "00-" + traceID(n) + "-" + callersSpan + "-01" }

// receiver is a collector that speaks OTLP/HTTP.
type receiver struct {
	env []string

	mu    sync.Mutex
	spans []*otlp.Span
	raw   strings.Builder
}

func newReceiver(t *testing.T) *receiver {
	rc := &receiver{}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var data otlp.TracesData
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return // the replica was killed
		}
		if proto.Unmarshal(body, &data) != nil || r.URL.Path != "/v1/traces" ||
			r.Header.Get("Content-Type") != "application/x-protobuf" || r.Header.Get("Authorization") != "Bearer collector" {
			t.Errorf("not an export: %s %v", r.URL, r.Header)
		}
		rc.mu.Lock()
		defer rc.mu.Unlock()
		rc.raw.Write(body)
		for _, resource := range data.ResourceSpans {
			for _, scope := range resource.ScopeSpans {
				rc.spans = append(rc.spans, scope.Spans...)
			}
		}
	}))
	t.Cleanup(server.Close)
	rc.env = []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + server.URL, "OTEL_EXPORTER_OTLP_HEADERS=Authorization=Bearer%20collector", "OTEL_BSP_SCHEDULE_DELAY=20"}
	return rc
}

// find returns the span with a name in the nth trace.
func (rc *receiver) find(n int, name string) *otlp.Span {
	rc.mu.Lock()
	defer rc.mu.Unlock()
	for _, span := range rc.spans {
		if span.Name == name && hex.EncodeToString(span.TraceId) == traceID(n) {
			return span
		}
	}
	return nil
}

func (rc *receiver) await(s *stack.Stack, n int, name string) *otlp.Span {
	s.T.Helper()
	s.Eventually(fmt.Sprintf("the span %q in trace %d", name, n), func() bool { return rc.find(n, name) != nil })
	return rc.find(n, name)
}

func (rc *receiver) text() string {
	rc.mu.Lock()
	defer rc.mu.Unlock()
	return rc.raw.String()
}

// propagating does what an instrumented HTTP client does.
type propagating string

func (p propagating) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("traceparent", string(p))
	return http.DefaultTransport.RoundTrip(r)
}

func TestADecisionOnAnotherReplicaJoinsTheCallersTrace(t *testing.T) {
	t.Parallel()
	rc := newReceiver(t)
	s := stack.Start(t, stack.Options{Config: rules, Env: rc.env})
	ask := func(traceparent string) string {
		client, err := gatepost.New(gatepost.Options{URL: s.URL, APIKey: s.Key, HTTPClient: &http.Client{Transport: propagating(traceparent)}})
		s.Check(err)
		r, err := client.Ask(s.Context(), gatepost.Call{Tool: "refund", Reason: canary}, json.RawMessage(args))
		s.Check(err)
		return r.ID
	}
	id, unsampled := ask(traceparent(1)), ask(strings.TrimSuffix(traceparent(2), "1")+"0")
	ask("not valid " + canary)
	s.Card(id)
	s.Card(unsampled)
	s.Replicas[0].Stop()
	s.Use(s.AddReplica())
	s.Click(s.Ana, unsampled, "Approve")
	s.Click(s.Ana, id, "Approve")
	s.Claim(id, "worker")
	s.Report(id, "worker", false)
	s.Replicas[1].Stop() // which sends the last spans

	asking, decided, finished := rc.await(s, 1, "POST /v1/requests"), rc.await(s, 1, "gatepost.decided"), rc.await(s, 1, "gatepost.finished")
	if hex.EncodeToString(asking.ParentSpanId) != callersSpan || asking.Kind != otlp.Span_SPAN_KIND_SERVER {
		t.Errorf("the asking span is %v", asking)
	}
	if !slices.Equal(decided.ParentSpanId, asking.SpanId) || decided.EndTimeUnixNano <= decided.StartTimeUnixNano {
		t.Errorf("the decision's span is %v", decided)
	}
	if finished.Status.GetCode() != otlp.Status_STATUS_CODE_ERROR || len(finished.Links) != 1 {
		t.Errorf("the failed run's span is %v", finished)
	}
	s.Contains(decided.String(), id, "U0ANA", "approve")
	s.Contains(s.Replicas[1].Log(), "trace_id="+traceID(1))
	s.Lacks(rc.text(), canary, stack.BillingKey, unsampled)
}

func TestAnMCPCallJoinsTheTraceOfItsHeaderOrItsMeta(t *testing.T) {
	t.Parallel()
	shop := mcp.NewServer(&mcp.Implementation{Name: "shop"}, nil)
	mcp.AddTool(shop, &mcp.Tool{Name: "get_order"}, func(context.Context, *mcp.CallToolRequest, map[string]any) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: canary}}}, nil, nil
	})
	web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return shop }, nil))
	t.Cleanup(web.Close)
	rc := newReceiver(t)
	s := stack.Start(t, stack.Options{Env: rc.env, Config: rules + fmt.Sprintf("servers: {shop: {url: %q}}\nagents: {billing: {servers: [shop]}}", web.URL)})

	session := s.Send(http.MethodPost, "/mcp", `{"jsonrpc": "2.0", "id": 0, "method": "initialize",
		"params": {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}}`).Header.Get("Mcp-Session-Id")
	s.Send(http.MethodPost, "/mcp", `{"jsonrpc": "2.0", "method": "notifications/initialized"}`, "Mcp-Session-Id", session)
	for n, meta := range map[int]string{1: `{}`, 2: fmt.Sprintf(`{"traceparent": %q}`, traceparent(2))} {
		call := fmt.Sprintf(`{"jsonrpc": "2.0", "id": %d, "method": "tools/call", "params": {"name": "get_order", "arguments": {"n": %[1]d}, "_meta": %s}}`, n, meta)
		s.Contains(s.Send(http.MethodPost, "/mcp", call, "Mcp-Session-Id", session, "traceparent", traceparent(1)).Body, canary)
		rc.await(s, n, "gatepost.finished")
	}
	rc.await(s, 1, "POST /mcp")
	s.Lacks(rc.text(), canary)
}

func TestTheStdioGatewayPassesOnTheTraceOfACall(t *testing.T) {
	t.Parallel()
	files := testenv.NodeBin(t, "mcp-server-filesystem")
	rc := newReceiver(t)
	s := stack.Start(t, stack.Options{Config: rules, Env: rc.env})
	gateway := s.Command("mcp", "--", files, t.TempDir())
	gateway.Env = append(gateway.Env, "GATEPOST_URL="+s.URL, "GATEPOST_API_KEY="+s.Key)
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(s.Context(), &mcp.CommandTransport{Command: gateway}, nil)
	s.Check(err)
	defer session.Close()
	_, err = session.CallTool(s.Context(), &mcp.CallToolParams{Name: "list_allowed_directories", Meta: mcp.Meta{"traceparent": traceparent(1)}})
	s.Check(err)
	rc.await(s, 1, "gatepost.finished")
}
