package tools

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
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
}

func newStreamable(s *Server) *streamable {
	t := &streamable{server: s, connections: &http.Transport{Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, MaxIdleConnsPerHost: 32}}
	t.sessionID.Store("")
	return t
}

// do makes an HTTP request in the session. If the server refuses an access token, it is tried once more with a new one.
func (t *streamable) do(ctx context.Context, method string, body []byte, headers map[string]string) (*http.Response, *Failure) {
	for refused := ""; ; {
		request, err := http.NewRequestWithContext(ctx, method, t.server.Config.URL, bytes.NewReader(body))
		if err != nil {
			return nil, &Failure{Unsent: true, Text: "The server's URL is not usable."}
		}
		token, failure := t.server.accessToken(ctx, refused)
		if failure != nil {
			return nil, failure
		}
		own := map[string]string{
			"Accept":      "application/json, text/event-stream",
			VersionHeader: t.server.Info().Text("protocolVersion"),
			SessionHeader: t.sessionID.Load().(string),
		}
		if token != "" {
			own["Authorization"] = "Bearer " + token
		}
		response, failure := roundTrip(t.connections, request, t.server.Config, own, headers)
		if failure != nil || response.StatusCode != http.StatusUnauthorized || token == "" || refused != "" {
			return response, failure
		}
		drain(response.Body)
		refused = token
	}
}

// accessToken is "" for a server that uses no OAuth.
func (s *Server) accessToken(ctx context.Context, refused string) (string, *Failure) {
	switch {
	case s.Config.OAuth == nil:
		return "", nil
	case s.tokens == nil:
		return "", &Failure{Unsent: true, Text: "The server needs its OAuth login, which only the service and doctor can read."}
	}
	token, err := s.tokens.Token(ctx, s.Name, s.Config, refused)
	if failure, ok := errors.AsType[*Failure](err); ok {
		return "", failure
	} else if err != nil {
		return "", &Failure{Unsent: true, Text: "Gatepost could not get an access token for the server.", cause: scrub(err.Error(), s.Config)}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastToken = token
	return token, nil
}

func (t *streamable) send(ctx context.Context, m rpc.Message) *Failure {
	headers, failure := t.server.headersOf(ctx, m)
	if failure != nil {
		return failure
	}
	response, failure := t.do(ctx, http.MethodPost, m.Bytes(), headers) //nolint:bodyclose // drain closes it
	if failure != nil {
		return failure
	}
	defer drain(response.Body)
	switch {
	case response.StatusCode >= http.StatusMultipleChoices:
		return t.refused(ctx, response, m)
	case opens(m):
		t.sessionID.Store("")
		if m.Method == "initialize" {
			t.sessionID.Store(response.Header.Get(SessionHeader))
		}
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
func (t *streamable) refused(ctx context.Context, response *http.Response, m rpc.Message) *Failure {
	if m.IsRequest() && !opens(m) && turnsAway(response.StatusCode) && t.sessionIsLost(ctx) {
		return &Failure{Unsent: true, sessionLost: true, Text: "The server has forgotten the session."}
	}
	if m.IsRequest() && isClientError(response.StatusCode) {
		answer, err := rpc.Parse([]byte(readBody(response)))
		if err == nil && bytes.Equal(answer.ID, m.ID) && answer.Error != nil {
			t.server.receive(rpc.Message{ID: m.ID, Error: answer.Error}, nil)
			return nil
		}
	}
	return statusFailure(response.StatusCode)
}

// turnsAway reports whether a status is one with which servers refuse a session that they do not know.
func turnsAway(status int) bool {
	return status == http.StatusUnauthorized || status == http.StatusForbidden || isClientError(status)
}

// sessionIsLost asks with a ping. A refusal alone does not tell a forgotten
// session from a tool's own error, after which a call must not be sent again.
func (t *streamable) sessionIsLost(ctx context.Context) bool {
	if t.sessionID.Load() == "" {
		return false
	}
	ping := rpc.Message{ID: json.RawMessage(`"session"`), Method: "ping"}
	response, failure := t.do(ctx, http.MethodPost, ping.Bytes(), map[string]string{"Content-Type": "application/json"}) //nolint:bodyclose // drain closes it
	if failure != nil {
		return false
	}
	defer drain(response.Body)
	if !turnsAway(response.StatusCode) {
		return false
	}
	answer, _ := rpc.Parse([]byte(readBody(response)))
	return answer.ErrorCode() != rpc.MethodNotFound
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
func (t *streamable) listen(ctx context.Context) {
	stream := events{retry: firstRetry}
	for delay := stream.retry; ; delay = min(2*delay, maxRetry) {
		switch _, status := t.resume(ctx, &stream, nil); {
		case status == http.StatusOK:
			delay = max(stream.retry, firstRetry)
		case status/100 == 4 && status != http.StatusConflict && status != http.StatusTooManyRequests:
			return
		}
		if !pause.For(ctx, delay) {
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
