package tools

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gatepost-bot/gatepost/internal/base/pause"
	"github.com/gatepost-bot/gatepost/internal/tools/rpc"
)

const (
	firstRetry   = 500 * time.Millisecond
	maxRetry     = 30 * time.Second
	drainTimeout = 50 * time.Millisecond
	closeTimeout = 2 * time.Second
)

// streamable is the transport to a server over streamable HTTP.
type streamable struct {
	server      *Server
	connections *http.Transport
	sessionID   atomic.Value // a string
	listening   sync.Once
}

func newStreamable(s *Server) *streamable {
	t := &streamable{server: s, connections: &http.Transport{Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, MaxIdleConnsPerHost: 32}}
	t.sessionID.Store("")
	return t
}

func (t *streamable) do(ctx context.Context, method string, body []byte, headers map[string]string) (*http.Response, *Failure) {
	request, err := http.NewRequestWithContext(ctx, method, t.server.Config.URL, bytes.NewReader(body))
	if err != nil {
		return nil, &Failure{Unsent: true, Text: "The server's URL is not usable."}
	}
	return roundTrip(t.connections, request, t.server.Config, map[string]string{
		"Accept":               "application/json, text/event-stream",
		"Mcp-Protocol-Version": t.server.Info().Text("protocolVersion"),
		"Mcp-Session-Id":       t.sessionID.Load().(string),
	}, headers)
}

func (t *streamable) send(ctx context.Context, m rpc.Message) *Failure {
	headers := map[string]string{"Content-Type": "application/json"}
	if m.Method == "tools/call" {
		headers["Idempotency-Key"] = rpc.Members(m.Params).Object("_meta").Text(KeyMeta)
	}
	response, failure := t.do(ctx, http.MethodPost, m.Bytes(), headers) //nolint:bodyclose // drain closes it
	if failure != nil {
		return failure
	}
	defer drain(response.Body)
	switch status := response.StatusCode; {
	case status == http.StatusNotFound && t.sessionID.Load() != "":
		t.server.end()
		return &Failure{Unsent: true, Text: "The server has forgotten the session."}
	case status >= http.StatusMultipleChoices:
		return t.refused(response, m)
	case m.Method == "initialize":
		t.sessionID.Store(response.Header.Get("Mcp-Session-Id"))
	case m.Method == "notifications/initialized" && t.server.listener != nil:
		t.listening.Do(func() { go t.listen() })
	}
	if m.IsRequest() {
		return t.follow(ctx, response, m.ID)
	}
	return nil
}

// drain closes a body once it has ended, so that its connection can be used
// again. A stream normally ends just after its answer.
func drain(body io.ReadCloser) {
	defer body.Close()
	defer time.AfterFunc(drainTimeout, func() { _ = body.Close() }).Stop()
	_, _ = io.Copy(io.Discard, body)
}

// refused reads an HTTP error. Some servers send a request's own error response
// with one, and that is an answer like any other.
func (t *streamable) refused(response *http.Response, m rpc.Message) *Failure {
	if m.IsRequest() && isClientError(response.StatusCode) {
		answer, err := rpc.Parse([]byte(readBody(response)))
		if err == nil && bytes.Equal(answer.ID, m.ID) && answer.Error != nil && LostInTransit(answer) == nil {
			t.server.receive(rpc.Message{ID: m.ID, Error: answer.Error}, nil)
			return nil
		}
	}
	return statusFailure(response.StatusCode)
}

// follow reads a request's answer. A server may break off its stream, and have it resumed.
func (t *streamable) follow(ctx context.Context, response *http.Response, id json.RawMessage) *Failure {
	const resumptions = 3 // in a row that bring nothing
	stream := events{retry: firstRetry}
	answered := t.read(response, &stream, id)
	for fruitless := 0; !answered; fruitless++ {
		before := stream.lastID
		if before == "" || fruitless == resumptions || !pause.For(ctx, stream.retry) {
			return &Failure{Text: lostAnswer}
		}
		if answered, _ = t.resume(ctx, &stream, id); stream.lastID != before {
			fruitless = -1
		}
	}
	return nil
}

// listen takes what the server says outside of any request, if it has a stream for that.
func (t *streamable) listen() {
	stream := events{retry: firstRetry}
	for delay := stream.retry; ; delay = min(2*delay, maxRetry) {
		switch _, status := t.resume(t.server.life, &stream, nil); {
		case status == http.StatusOK:
			delay = max(stream.retry, firstRetry)
		case status/100 == 4 && status != http.StatusConflict && status != http.StatusTooManyRequests:
			return
		}
		if !pause.For(t.server.life, delay) {
			return
		}
	}
}

func (t *streamable) resume(ctx context.Context, stream *events, id json.RawMessage) (answered bool, status int) {
	response, failure := t.do(ctx, http.MethodGet, nil, map[string]string{"Accept": "text/event-stream", "Last-Event-ID": stream.lastID})
	if failure != nil {
		return false, 0
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK && t.read(response, stream, id), response.StatusCode
}

// read passes on the messages of a body, until the response to id has come.
func (t *streamable) read(response *http.Response, stream *events, id json.RawMessage) (answered bool) {
	take := func(data []byte) bool {
		m, err := rpc.Parse(data)
		if err == nil {
			t.server.receive(m, withID(id))
		}
		return err == nil && id != nil && m.Method == "" && bytes.Equal(m.ID, id)
	}
	if !strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		data, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
		return err == nil && take(data)
	}
	return stream.read(response.Body, take)
}

func (t *streamable) close() (status int, stderr string) {
	defer t.connections.CloseIdleConnections()
	if t.sessionID.Load() != "" {
		ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
		defer cancel()
		if response, failure := t.do(ctx, http.MethodDelete, nil, nil); failure == nil {
			_ = response.Body.Close()
		}
	}
	return 0, ""
}

// events is a stream of server-sent events, which may span several connections.
// The MCP SDK does not export its reader, and resuming needs the id and retry fields.
type events struct {
	lastID string
	retry  time.Duration
}

// read gives take the data of each whole event in one connection's body, until take says that it is done.
func (e *events) read(body io.Reader, take func([]byte) bool) (done bool) {
	var data []byte
	id := e.lastID
	for lines := rpc.Lines(body, maxAnswer); lines.Scan() && len(data) <= maxAnswer; {
		field, value, _ := bytes.Cut(lines.Bytes(), []byte(":"))
		value = bytes.TrimPrefix(value, []byte(" "))
		switch string(field) {
		case "data":
			data = append(append(data, value...), '\n')
		case "id":
			id = string(value)
		case "retry":
			if milliseconds, err := strconv.ParseUint(string(value), 10, 32); err == nil {
				e.retry = min(time.Duration(milliseconds)*time.Millisecond, maxRetry)
			}
		}
		if len(lines.Bytes()) > 0 {
			continue
		}
		if e.lastID = id; len(data) > 0 && take(data) {
			return true
		}
		data = nil
	}
	return false
}
