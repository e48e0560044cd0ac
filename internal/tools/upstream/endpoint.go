package upstream

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gatepost-bot/gatepost/internal/base/pause"
	"github.com/gatepost-bot/gatepost/internal/tools"
	"github.com/gatepost-bot/gatepost/internal/tools/rpc"
)

const (
	firstRetry     = 500 * time.Millisecond
	maxRetry       = 30 * time.Second
	farewellWithin = 2 * time.Second
)

// endpoint is the link to a server over streamable HTTP. It follows no
// redirect, which would repeat a call and take the headers wherever it points.
type endpoint struct {
	server    *Server
	transport *http.Transport
	sessionID atomic.Pointer[string]
	listening sync.Once
}

func newEndpoint(s *Server) *endpoint {
	return &endpoint{server: s, transport: &http.Transport{Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, MaxIdleConnsPerHost: 32}}
}

func (e *endpoint) do(ctx context.Context, method string, body []byte, headers map[string]string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, e.server.Config.URL, bytes.NewReader(body))
	if err != nil {
		return nil, &Failure{true, "The server's URL is not usable."}
	}
	// net/http resends a request with an Idempotency-Key after a lost reply, if it can rewind the body.
	request.GetBody = nil
	if password, ok := request.URL.User.Password(); ok {
		request.SetBasicAuth(request.URL.User.Username(), password)
	}
	if id := e.sessionID.Load(); id != nil {
		request.Header.Set("Mcp-Session-Id", *id)
	}
	own := map[string]string{"Accept": "application/json, text/event-stream", "Mcp-Protocol-Version": e.server.Greeting().Text("protocolVersion")}
	for _, set := range []map[string]string{e.server.Config.Headers, own, headers} {
		for name, value := range set {
			if value != "" {
				request.Header.Set(name, value)
			}
		}
	}
	response, err := e.transport.RoundTrip(request)
	if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Op == "dial" {
		return nil, &Failure{true, "The server could not be reached."}
	} else if err != nil {
		return nil, &Failure{Text: "The connection to the server failed."}
	}
	return response, nil
}

func (e *endpoint) send(ctx context.Context, m rpc.Message) error {
	headers := map[string]string{"Content-Type": "application/json"}
	if m.Method == "tools/call" {
		headers["Idempotency-Key"] = rpc.Members(m.Params).Object("_meta").Text(tools.KeyMeta)
	}
	response, err := e.do(ctx, http.MethodPost, m.Bytes(), headers)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if id := response.Header.Get("Mcp-Session-Id"); id != "" && m.Method == "initialize" {
		e.sessionID.Store(&id)
	}
	switch status := response.StatusCode; {
	case status == http.StatusNotFound && e.sessionID.Load() != nil:
		e.server.end()
		return &Failure{true, "The server has forgotten the session."}
	case tools.TurnedAway(status):
		return &Failure{true, fmt.Sprintf("The server turned the request away with HTTP %d.", status)}
	case status >= http.StatusMultipleChoices:
		return &Failure{Text: fmt.Sprintf("The server answered HTTP %d.", status)}
	case m.IsRequest():
		return e.follow(ctx, response, m.ID)
	case m.Method == "notifications/initialized":
		e.listening.Do(func() { go e.listen() })
	}
	return nil
}

// follow reads a request's answer. A server may break off its stream, and have it resumed.
func (e *endpoint) follow(ctx context.Context, response *http.Response, id json.RawMessage) error {
	const resumptions = 3 // in a row that bring nothing
	stream := events{retry: firstRetry}
	answered := e.read(response, &stream, id)
	for fruitless := 0; !answered; fruitless++ {
		before := stream.lastID
		if before == "" || fruitless == resumptions || !pause.For(ctx, stream.retry) {
			return &Failure{Text: "The server's answer was lost or unreadable."}
		}
		if answered, _ = e.resume(ctx, &stream, id); stream.lastID != before {
			fruitless = -1
		}
	}
	return nil
}

// listen takes what the server says outside of any request, if it has a stream for that.
func (e *endpoint) listen() {
	stream := events{retry: firstRetry}
	for delay := stream.retry; ; delay = min(2*delay, maxRetry) {
		switch _, status := e.resume(e.server.life, &stream, nil); {
		case status == http.StatusOK:
			delay = max(stream.retry, firstRetry)
		case status/100 == 4 && status != http.StatusConflict && status != http.StatusTooManyRequests:
			return
		}
		if !pause.For(e.server.life, delay) {
			return
		}
	}
}

func (e *endpoint) resume(ctx context.Context, stream *events, id json.RawMessage) (answered bool, status int) {
	response, err := e.do(ctx, http.MethodGet, nil, map[string]string{"Accept": "text/event-stream", "Last-Event-ID": stream.lastID})
	if err != nil {
		return false, 0
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK && e.read(response, stream, id), response.StatusCode
}

// read passes on the messages of a body, until the response to id has come.
func (e *endpoint) read(response *http.Response, stream *events, id json.RawMessage) (answered bool) {
	take := func(data []byte) bool {
		m, err := rpc.Parse(data)
		if err == nil {
			e.server.receive(m, withID(id))
		}
		return err == nil && id != nil && m.Method == "" && bytes.Equal(m.ID, id)
	}
	if !strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		data, err := io.ReadAll(io.LimitReader(response.Body, tools.MaxMessage))
		return err == nil && take(data)
	}
	for data := range stream.in(response.Body) {
		if take(data) {
			return true
		}
	}
	return false
}

func (e *endpoint) close() Exit {
	defer e.transport.CloseIdleConnections()
	if e.sessionID.Load() != nil {
		ctx, cancel := context.WithTimeout(context.Background(), farewellWithin)
		defer cancel()
		if response, err := e.do(ctx, http.MethodDelete, nil, nil); err == nil {
			_ = response.Body.Close()
		}
	}
	return Exit{}
}
