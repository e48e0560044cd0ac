package limits

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gatepost-bot/gatepost/internal/demo/modelsim"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

// canary is in every secret, argument, output, reason and transcript of a world.
const canary = "canary"

var webhookSecret = base64.StdEncoding.EncodeToString([]byte("a webhook's key of thirty-two by"))

// world is all that a replica calls besides Slack and Redis: a model, an MCP
// server, an HTTP tool and a webhook's receiver.
type world struct {
	*httptest.Server
	// failing holds the start of the paths that fail, and quote all that they were sent.
	failing  atomic.Value
	failures atomic.Int64
	// endless makes those paths send an answer that never ends instead.
	endless  atomic.Bool
	webhooks atomic.Int64
	// gate, while set, keeps calls of the MCP server's tools waiting. holding counts those.
	gate    atomic.Pointer[chan struct{}]
	holding atomic.Int64
}

func (w *world) hold() (release func()) {
	gate := make(chan struct{})
	w.gate.Store(&gate)
	return func() { close(gate) }
}

func (w *world) waitAtGate(ctx context.Context) {
	if gate := w.gate.Load(); gate != nil {
		w.holding.Add(1)
		defer w.holding.Add(-1)
		select {
		case <-*gate:
		case <-ctx.Done():
		}
	}
}

// fail makes a path fail until do has ended, and the path has been called.
func (w *world) fail(s *stack.Stack, path string, do func()) {
	s.T.Helper()
	before := w.failures.Load()
	w.failing.Store(path)
	do()
	s.Eventually("a failure of "+path, func() bool { return w.failures.Load() > before })
	w.failing.Store("")
}

// newWorld's model does as it is told by "call TOOL ARGS", and repeats whatever else it hears.
func newWorld(t *testing.T) *world {
	w, mux := &world{}, http.NewServeMux()
	shop := mcp.NewServer(&mcp.Implementation{Name: "shop"}, nil)
	for _, name := range []string{"get_order", "refund", "get_trouble"} {
		shop.AddTool(&mcp.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object"}`)},
			func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				if w.waitAtGate(t.Context()); name == "get_trouble" {
					return nil, fmt.Errorf("cannot take %s", r.Params.Arguments)
				}
				return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "canary-output"}}}, nil
			})
	}
	mux.Handle("/shop/", mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return shop }, &mcp.StreamableHTTPOptions{Stateless: true}))
	mux.Handle("/model/", modelsim.New(func(r modelsim.Request) modelsim.Turn {
		if _, call, ok := strings.Cut(r.Last().Content, "call "); ok && r.Last().Role == "user" {
			tool, args, _ := strings.Cut(call, " ")
			return modelsim.Turn{Text: "canary-thought", Calls: []modelsim.Call{{Name: tool, Args: args}}}
		}
		return modelsim.Turn{Text: "canary-answer: " + r.Last().Content}
	}))
	mux.HandleFunc("/hook/", func(http.ResponseWriter, *http.Request) { w.webhooks.Add(1) })
	mux.HandleFunc("/rest/", func(out http.ResponseWriter, _ *http.Request) { fmt.Fprint(out, "canary-output") })
	w.Server = httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if prefix, _ := w.failing.Load().(string); prefix == "" || !strings.HasPrefix(r.URL.Path, prefix) {
			mux.ServeHTTP(out, r)
			return
		}
		sent, _ := httputil.DumpRequest(r, true)
		out.Header().Set("Content-Type", "application/json")
		if w.endless.Load() {
			_, err := fmt.Fprint(out, `{"result": "`)
			for more := []byte(strings.Repeat("x", mib)); err == nil; {
				_, err = out.Write(more)
			}
			w.failures.Add(1)
			return
		}
		out.WriteHeader(http.StatusBadRequest)
		_ = json.NewEncoder(out).Encode(map[string]any{"jsonrpc": "2.0", "id": 1, "error": map[string]any{"code": -32602, "message": string(sent)}})
		w.failures.Add(1)
	}))
	t.Cleanup(w.Close)
	return w
}

// config has the hosted agent "helper", and "billing" with a server and a webhook.
func (w *world) config() string {
	return strings.NewReplacer("WORLD", w.URL, "SECRET", webhookSecret).Replace(lookups + `
  - tools: [ship]
    precondition: {server: shop, tool: get_order, args: {id: "{{args.order}}"}, condition: "true"}
  - {tools: [wire], when: "args.order > 5", title: "Wire {{args.order}}"}
servers:
  shop: {url: "WORLD/shop/canary-path?key=canary-query", headers: {Authorization: Bearer canary-header}}
  rest:
    headers: {X-Key: canary-rest-header}
    endpoints: {get_parcel: {method: GET, url: "WORLD/rest/{order}?key=canary-rest-query"}}
agents:
  billing: {servers: [shop], webhook: {url: WORLD/hook/canary-hook, secret: whsec_SECRET}}
  helper:
    model: {name: scripted, base_url: WORLD/model/canary-base, api_key: canary-model-key}
    instructions: canary-instructions
    servers: [shop, rest]
    users: [U0CY]
`)
}

// runHosted has the hosted agent make a call, and returns the run as it ends.
func runHosted(s *stack.Stack, call string) (status, text string) {
	s.T.Helper()
	helper := as(s, stack.HelperKey)
	var run struct{ ID, Status, Error string }
	helper.Call(http.MethodPost, "/v1/runs", fmt.Sprintf(`{"input": %q}`, "canary-input, call "+call), &run)
	s.Eventually("the run to end", func() bool {
		helper.Call(http.MethodGet, "/v1/runs/"+run.ID, "", &run)
		return run.Status != "running"
	})
	return run.Status, run.Error
}

const initialize = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":
	{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}`

// throughGateway makes one call in a session of its own, and returns the answer.
func throughGateway(s *stack.Stack, tool, args string) stack.Reply {
	greeting := s.Send(http.MethodPost, "/mcp", initialize)
	session := []string{"Mcp-Session-Id", greeting.Header.Get("Mcp-Session-Id")}
	defer s.Send(http.MethodDelete, "/mcp", "", session...)
	s.Send(http.MethodPost, "/mcp", `{"jsonrpc":"2.0","method":"notifications/initialized"}`, session...)
	return s.Send(http.MethodPost, "/mcp",
		fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, tool, args), session...)
}

const (
	order  = `{"order": "canary-argument"}`
	claims = `"reason": "canary-reason", "context": {"note": "canary-context"}, "annotations": {"title": "canary-annotation"}`
)

// round uses each way in and out once, and makes four requests.
func round(s *stack.Stack) {
	s.T.Helper()
	var ignored any
	id := s.Ask("refund", order, claims).ID
	abandoned := dial(s, head(s, "GET /v1/requests/"+id+"?wait=55s"))
	poll := dial(s, head(s, "GET /v1/requests/"+id+"?wait=55s"))
	s.Card(id)
	_ = abandoned.Close()
	s.Edit(s.Ana, id, "order", "canary-edit", "Your reason", "canary-why")
	s.Contains(poll.reply().Body, `"status":"approved"`)
	_ = poll.Close()
	s.Call(http.MethodPost, "/v1/requests/"+id+"/claim", `{"claimant": "canary-claimant"}`, &ignored)
	s.Call(http.MethodPost, "/v1/requests/"+id+"/result", `{"claimant": "canary-claimant", "ok": true, "output": "canary-output"}`, &ignored)

	s.Answer(s.Ben, s.Ask("wire", order, claims).ID, "Reject", "canary-rejection")
	s.Contains(throughGateway(s, "get_order", order).Body, "canary-output")
	status, _ := runHosted(s, "get_order "+order)
	equal(s.T, "the run's status", status, "succeeded")
}
