package tools_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/tools"
)

const exactSchema = `{"type":"object","properties":{"z":{"type":"integer","maximum":9007199254740993},"a":{"type":"string"}}}`

// mirror is a server with one tool, "mirror".
func mirror(handler mcp.ToolHandler) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "mirror"}, nil)
	server.AddTool(&mcp.Tool{Name: "mirror", InputSchema: json.RawMessage(exactSchema)}, handler)
	return server
}

func reflectArgs(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	return &mcp.CallToolResult{Content: []mcp.Content{}, StructuredContent: r.Params.Arguments}, nil
}

func overHTTP(server *mcp.Server, options *mcp.StreamableHTTPOptions) http.Handler {
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, options)
}

func serve(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// poolOf returns a pool whose one server is "it".
func poolOf(t *testing.T, server config.Server) *tools.Pool {
	pool := tools.NewPool(func() map[string]config.Server { return map[string]config.Server{"it": server} }, slog.New(slog.DiscardHandler))
	t.Cleanup(pool.Close)
	return pool
}

func connect(t *testing.T, pool *tools.Pool) *tools.Conn {
	t.Helper()
	conn, err := pool.Connect(t.Context(), "it")
	if err != nil {
		t.Fatal(err)
	}
	return conn
}

func call(t *testing.T, pool *tools.Pool, tool, args string) tools.Result {
	t.Helper()
	return connect(t, pool).Call(t.Context(), tool, json.RawMessage(args), "req_key")
}

func checkDigits(t *testing.T, pool *tools.Pool) {
	t.Helper()
	if schema := connect(t, pool).Tools[0].Schema; string(schema) != exactSchema {
		t.Errorf("the schema became %s", schema)
	}
	const args = `{"a":1.10,"z":9007199254740993}`
	if got := call(t, pool, "mirror", args); got != (tools.Result{Outcome: tools.Succeeded, Text: args}) {
		t.Errorf("got %+v", got)
	}
}

func TestNumbersKeepTheirDigitsOverHTTP(t *testing.T) {
	for name, options := range map[string]*mcp.StreamableHTTPOptions{
		"streamed": nil, "plain": {JSONResponse: true}, "stateless": {Stateless: true},
	} {
		t.Run(name, func(t *testing.T) {
			checkDigits(t, poolOf(t, config.Server{URL: serve(t, overHTTP(mirror(reflectArgs), options))}))
		})
	}
}

func TestACallCarriesItsKeyAndTheHeaders(t *testing.T) {
	url := serve(t, overHTTP(mirror(func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		seen := []any{r.Params.Meta[tools.KeyMeta], r.Extra.Header.Get("Idempotency-Key"), r.Extra.Header.Get("Authorization")}
		return &mcp.CallToolResult{Content: []mcp.Content{}, StructuredContent: map[string]any{"seen": seen}}, nil
	}), nil))
	got := call(t, poolOf(t, config.Server{URL: url, Headers: map[string]string{"Authorization": "Bearer t"}}), "mirror", `{}`)
	if want := `{"seen":["req_key","req_key","Bearer t"]}`; got.Text != want {
		t.Errorf("got %+v, want %s", got, want)
	}
}

func TestACallIsSentOnceAndItsOutcomeIsHonest(t *testing.T) {
	var strayed atomic.Int32
	elsewhere := serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { strayed.Add(1) }))
	status := func(code int, location string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", location)
			w.WriteHeader(code)
		}
	}
	for name, test := range map[string]struct {
		answer http.HandlerFunc
		want   tools.Outcome
	}{
		"reply lost": {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, tools.Unknown},
		"stream ends early": {func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream")
		}, tools.Unknown},
		"time-out":           {func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, tools.Unknown},
		"bad gateway":        {status(http.StatusBadGateway, ""), tools.Unknown},
		"see other":          {status(http.StatusSeeOther, elsewhere), tools.Unknown},
		"redirect elsewhere": {status(http.StatusTemporaryRedirect, elsewhere), tools.NotRun},
		"redirect here":      {status(http.StatusPermanentRedirect, "/again"), tools.NotRun},
		"unauthorized":       {status(http.StatusUnauthorized, ""), tools.NotRun},
	} {
		t.Run(name, func(t *testing.T) {
			var calls atomic.Int32
			sound := overHTTP(mirror(reflectArgs), &mcp.StreamableHTTPOptions{JSONResponse: true})
			url := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				if r.Body = io.NopCloser(bytes.NewReader(body)); !bytes.Contains(body, []byte("tools/call")) {
					sound.ServeHTTP(w, r)
					return
				}
				calls.Add(1)
				test.answer(w, r)
			}))
			server := config.Server{URL: url, Timeout: time.Minute}
			if name == "time-out" {
				if testing.Short() {
					t.Skip("waits for a time-out")
				}
				server.Timeout = 2 * time.Second
			}
			got := call(t, poolOf(t, server), "mirror", `{"a":"private"}`)
			if got.Outcome != test.want || strings.Contains(got.Text, "private") || calls.Load() != 1 || strayed.Load() != 0 {
				t.Errorf("got %+v after %d calls and %d strays, want outcome %d", got, calls.Load(), strayed.Load(), test.want)
			}
		})
	}
}

func TestAServersErrorIsItsAnswerWhateverTheCode(t *testing.T) {
	for _, code := range []int64{jsonrpc.CodeInvalidParams, jsonrpc.CodeInternalError, -32000, -32001, -32002} {
		url := serve(t, overHTTP(mirror(func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return nil, &jsonrpc.Error{Code: code, Message: "the query is empty"}
		}), nil))
		forBothUsers(t, config.Server{URL: url}, "mirror", tools.Failed, "the query is empty")
	}
}

func TestConnectReplacesASessionThatTheServerForgot(t *testing.T) {
	var handler atomic.Value
	handler.Store(overHTTP(mirror(reflectArgs), nil))
	pool := poolOf(t, config.Server{URL: serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handler.Load().(http.Handler).ServeHTTP(w, r)
	}))})
	checkDigits(t, pool)
	handler.Store(overHTTP(mirror(reflectArgs), nil))
	checkDigits(t, pool)
}

func TestAnUnreachableServersErrorHoldsNoCredential(t *testing.T) {
	url := serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	url = strings.Replace(url, "//", "//user-secret:word-secret@", 1) + "/path-secret?key=query-secret"
	_, err := poolOf(t, config.Server{URL: url}).Connect(t.Context(), "it")
	if err == nil || strings.Contains(err.Error(), "secret") || !strings.Contains(err.Error(), "127.0.0.1") {
		t.Errorf("got %v", err)
	}
}
