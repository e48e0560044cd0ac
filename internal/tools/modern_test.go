package tools_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/tools"
	"github.com/gatepost-bot/gatepost/internal/tools/rpc"
)

// onlyModern serves one tool, "t", in no revision but the modern one.
func onlyModern(t *testing.T, schema string, handler mcp.ToolHandler) (*mcp.Server, config.Server) {
	server := mcp.NewServer(&mcp.Implementation{Name: "modern"}, &mcp.ServerOptions{SupportedProtocolVersions: []string{tools.Modern}})
	server.AddTool(&mcp.Tool{Name: "t", InputSchema: json.RawMessage(schema)}, handler)
	return server, config.Server{URL: serve(t, overHTTP(server, &mcp.StreamableHTTPOptions{Stateless: true}))}
}

func openSession(t *testing.T, settings config.Server, listener tools.Listener) *tools.Server {
	t.Helper()
	server, err := tools.Open("it", settings, tools.Options{Listener: listener})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { server.Close() })
	if response, err := server.Initialize(t.Context(), json.RawMessage(hello)); err != nil || response.Error != nil {
		t.Fatalf("%v %s", err, response.Error)
	}
	server.Send(rpc.Message{Method: "notifications/initialized"})
	return server
}

func TestAModernServerGetsTheHeadersThatItsSchemaAsksFor(t *testing.T) {
	const schema = `{"type":"object","properties":{"region":{"type":"string","x-mcp-header":"Region"},
		"job":{"type":"object","properties":{"size":{"type":"integer","x-mcp-header":"Size"},"dry":{"type":"boolean","x-mcp-header":"Dry"}}}}}`
	_, settings := onlyModern(t, schema, reflectArgs)
	pool := poolOf(t, settings)
	// The server refuses a call whose headers and arguments differ.
	for _, args := range []string{
		`{}`, `{"region":"eu"}`, `{"region":""}`, `{"region":null}`, `{"region":" Zürich\n"}`, `{"region":"=?base64?x?="}`,
		`{"job":{"size":-7,"dry":true},"other":9007199254740993}`,
	} {
		if got := call(t, pool, "t", args); got != (tools.Result{Outcome: tools.Succeeded, Text: args}) {
			t.Errorf("for %s, got %+v", args, got)
		}
	}
}

func TestEveryRoundOfACallHasTheSameArgumentsAndKey(t *testing.T) {
	var rounds []string
	_, settings := onlyModern(t, `{"type":"object"}`, func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		answers, _ := json.Marshal(r.Params.InputResponses)
		rounds = append(rounds, fmt.Sprintf("%s %s %s %s", r.Params.Arguments, r.Params.Meta[tools.KeyMeta], r.Params.RequestState, answers))
		switch r.Params.RequestState {
		case "":
			return &mcp.CallToolResult{RequestState: "busy"}, nil
		case "busy":
			return &mcp.CallToolResult{RequestState: "asked", InputRequests: mcp.InputRequestMap{"sure": &mcp.ElicitParams{Message: "Sure?"}}}, nil
		default:
			return reflectArgs(ctx, r)
		}
	})
	server := openSession(t, settings, func(from *tools.Server, m rpc.Message, _ rpc.Sink) {
		if m.Method == "elicitation/create" {
			from.Send(rpc.Message{ID: m.ID, Result: json.RawMessage(`{"action":"accept"}`)})
		}
	})
	params := `{"name":"t","arguments":{"n":1.10},"_meta":{"gatepost/idempotency-key":"k"},"requestState":"forged"}`
	response, err := server.Request(t.Context(), "tools/call", json.RawMessage(params), nil)
	want := `{"n":1.10} k  null|{"n":1.10} k busy null|{"n":1.10} k asked {"sure":{"action":"accept"}}`
	if got := strings.Join(rounds, "|"); err != nil || got != want || !bytes.Contains(response.Result, []byte(`{"n":1.10}`)) {
		t.Errorf("got %s%s, %v after the rounds\n%s, want\n%s", response.Result, response.Error, err, got, want)
	}

	if got := call(t, poolOf(t, settings), "t", `{}`); got.Outcome != tools.Failed || !strings.Contains(got.Text, "more input") {
		t.Errorf("a pool, which has nobody to ask, got %+v", got)
	}
}

func TestAModernServersChangesReachTheListener(t *testing.T) {
	source, settings := onlyModern(t, `{"type":"object"}`, reflectArgs)
	heard := make(chan string, 10)
	server := openSession(t, settings, func(_ *tools.Server, m rpc.Message, _ rpc.Sink) { heard <- m.Method })
	// This returns once the server has acknowledged the subscription.
	if _, err := server.Request(t.Context(), "resources/unsubscribe", json.RawMessage(`{"uri":"x:y"}`), nil); err != nil {
		t.Fatal(err)
	}
	source.AddTool(&mcp.Tool{Name: "new", InputSchema: json.RawMessage(`{"type":"object"}`)}, reflectArgs)
	if got := <-heard; got != "notifications/tools/list_changed" {
		t.Errorf("heard %s", got)
	}
}
