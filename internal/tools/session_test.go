package tools_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gatepost-bot/gatepost/internal/base/pause"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/tools"
	"github.com/gatepost-bot/gatepost/internal/tools/rpc"
)

func TestACallRunsOnceInANewSessionHoweverTheLossIsReported(t *testing.T) {
	for name, refusal := range map[string]struct {
		status int
		body   string
	}{
		"404":                    {404, "session not found"},
		"400 without an id":      {400, `{"jsonrpc":"2.0","id":null,"error":{"code":-32000,"message":"Server not initialized"}}`},
		"400 with another id":    {400, `{"jsonrpc":"2.0","id":"server-error","error":{"code":-32600,"message":"No valid session ID"}}`},
		"400 with the call's id": {400, `{"jsonrpc":"2.0","id":#,"error":{"code":-32000,"message":"No valid session ID"}}`},
		"401":                    {401, "Session not found"},
	} {
		t.Run(name, func(t *testing.T) {
			var runs, levels atomic.Int32
			var forgotten, latest atomic.Value
			sound := overHTTP(mirror(func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				runs.Add(1)
				return reflectArgs(ctx, r)
			}), nil)
			server := openSession(t, config.Server{URL: serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				m := peek(r)
				if id := r.Header.Get(tools.SessionHeader); id == forgotten.Load() {
					w.WriteHeader(refusal.status)
					_, _ = io.WriteString(w, strings.ReplaceAll(refusal.body, "#", string(m.ID)))
					return
				} else if m.Method == "logging/setLevel" {
					levels.Add(1)
					latest.Store(id)
				}
				sound.ServeHTTP(w, r)
			}))}, nil)
			if _, err := server.Request(t.Context(), "logging/setLevel", json.RawMessage(`{"level":"info"}`), nil); err != nil {
				t.Fatal(err)
			}
			forgotten.Store(latest.Load())
			response, err := server.Request(t.Context(), "tools/call", json.RawMessage(`{"name":"mirror","arguments":{}}`), nil)
			if err != nil || response.Error != nil || runs.Load() != 1 || levels.Load() != 2 {
				t.Errorf("got %v %s after %d runs, with the log level set %d times", err, response.Error, runs.Load(), levels.Load())
			}
		})
	}
}

func TestAToolsOwnErrorIsNoLostSessionThoughPingsFailToo(t *testing.T) {
	const refusal = `{"jsonrpc":"2.0","id":#,"error":{"code":-32000,"message":%q}}`
	for name, refusePing := range map[string]http.HandlerFunc{
		"the session ends after the call": handMade("ping", 404, "session not found"),
		"the server takes no pings":       handMade("ping", 400, fmt.Sprintf(refusal, "unsupported")),
	} {
		var runs atomic.Int32
		refuseCall := handMade("tools/call", 400, fmt.Sprintf(refusal, "charged, but not booked"))
		url := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if peek(r).Method == "tools/call" {
				runs.Add(1)
				refuseCall(w, r)
			} else {
				refusePing(w, r)
			}
		}))
		if got := relay(t, config.Server{URL: url}, "t"); got.Outcome != tools.Failed || !strings.Contains(got.Text, "not booked") || runs.Load() != 1 {
			t.Errorf("if %s, got %+v after %d runs", name, got, runs.Load())
		}
	}
}

// peek reads a request's message, and leaves it to be read again.
func peek(r *http.Request) rpc.Message {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	m, _ := rpc.Parse(body)
	return m
}

func TestACallThatIsRefusedAfterAnotherHasOpenedANewSessionGoesThere(t *testing.T) {
	var forgotten atomic.Value
	arrived, replaced := make(chan struct{}), make(chan struct{})
	sound := overHTTP(mirror(reflectArgs), nil)
	server := openSession(t, config.Server{URL: serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		id := r.Header.Get(tools.SessionHeader)
		if peek(r).Method == "tools/call" && forgotten.CompareAndSwap(nil, id) {
			close(arrived)
			<-replaced
		}
		if id == forgotten.Load() {
			http.NotFound(w, r)
		} else {
			sound.ServeHTTP(w, r)
		}
	}))}, nil)
	go func() {
		defer close(replaced)
		<-arrived
		_, _ = server.Items(t.Context(), tools.Tools, true)
	}()
	if response, err := server.Request(t.Context(), "tools/call", json.RawMessage(`{"name":"mirror","arguments":{}}`), nil); err != nil || response.Error != nil {
		t.Errorf("got %v %s", err, response.Error)
	}
}

func TestAQuestionOnAServersOwnStreamGoesToTheOpenCall(t *testing.T) {
	url := serve(t, overHTTP(mirror(func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		// The test's context ties the ping to no call, so it fails until that stream is open.
		for r.Session.Ping(t.Context(), nil) != nil && pause.For(ctx, 10*time.Millisecond) {
			continue
		}
		return reflectArgs(ctx, r)
	}), nil))
	var asked atomic.Bool
	server := openSession(t, config.Server{URL: url}, func(from *tools.Server, m rpc.Message, via rpc.Sink) {
		asked.Store(via != nil)
		go from.Send(rpc.Message{ID: m.ID, Result: json.RawMessage("{}")})
	})
	_, err := server.Request(t.Context(), "tools/call", json.RawMessage(`{"name":"mirror","arguments":{}}`), func(rpc.Message) error { return nil })
	if err != nil || !asked.Load() {
		t.Errorf("got %v, and the question reached the call: %t", err, asked.Load())
	}
}
