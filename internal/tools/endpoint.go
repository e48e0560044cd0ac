package tools

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gatepost-bot/gatepost/internal/config"
)

// maxAnswer bounds the memory that one answer can take.
const maxAnswer = 32 << 20

// endpoint is the link to a server over streamable HTTP.
type endpoint struct {
	server config.Server
	base   *http.Transport
}

func newEndpoint(server config.Server) *endpoint {
	return &endpoint{server: server, base: &http.Transport{Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, MaxIdleConnsPerHost: 32}}
}

func (e *endpoint) Connect(ctx context.Context) (mcp.Connection, error) {
	// A redirect would repeat the call, and take the headers wherever it points.
	client := &http.Client{Transport: e, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return (&mcp.StreamableClientTransport{Endpoint: e.server.URL, HTTPClient: client, DisableStandaloneSSE: true}).Connect(ctx)
}

func (e *endpoint) release()          { e.base.CloseIdleConnections() }
func (e *endpoint) lastWords() string { return "" }

// RoundTrip adds the configured headers, and tells the exchange what happened.
func (e *endpoint) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	for name, value := range e.server.Headers {
		request.Header.Set(name, value)
	}
	seen, _ := request.Context().Value(exchangeKey{}).(*exchange)
	if seen != nil && seen.key != "" && request.Method == http.MethodPost {
		request.Header.Set("Idempotency-Key", seen.key)
		// net/http resends a request with that header after a lost reply, if it can rewind the body.
		request.GetBody = nil
	}
	response, err := e.base.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxAnswer)
	}
	if seen != nil {
		seen.observe(response, err)
	}
	return response, err
}

// exchange carries a call's key down to HTTP, and brings back what the SDK's
// errors and types leave out. Over stdio it stays empty.
type exchange struct {
	key    string
	record bool // keep the answers' bodies

	mu       sync.Mutex
	observed bool
	status   int
	unsent   bool
	bodies   bytes.Buffer
}

type exchangeKey struct{}

func (x *exchange) attach(ctx context.Context) context.Context {
	return context.WithValue(ctx, exchangeKey{}, x)
}

func (x *exchange) observe(response *http.Response, err error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if err == nil && x.record {
		x.bodies.WriteByte('\n')
		response.Body = struct {
			io.Reader
			io.Closer
		}{io.TeeReader(response.Body, x), response.Body}
	}
	// Later requests resume the stream or cancel the call, and say nothing of whether it ran.
	if x.observed {
		return
	}
	x.observed = true
	if err == nil {
		x.status = response.StatusCode
	} else if failure, ok := errors.AsType[*net.OpError](err); ok {
		x.unsent = failure.Op == "dial"
	}
}

func (x *exchange) Write(data []byte) (int, error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.bodies.Write(data)
}

func (x *exchange) outcome() (status int, unsent bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.status, x.unsent
}

// results finds the JSON-RPC results in the recorded bodies, plain or streamed.
func (x *exchange) results() (results []json.RawMessage) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, text := range append(bytes.Split(x.bodies.Bytes(), []byte("\n")), x.bodies.Bytes()) {
		var message struct{ Result json.RawMessage }
		if json.Unmarshal(bytes.TrimPrefix(text, []byte("data:")), &message) == nil {
			results = append(results, message.Result)
		}
	}
	return results
}
