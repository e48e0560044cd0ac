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
		return "", &Failure{Unsent: true, Text: "The server's OAuth login is in Gatepost's store, which could not be opened."}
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
	if !m.IsRequest() || !turnsAway(response.StatusCode) {
		return statusFailure(response.StatusCode)
	}
	answer := errorFor(m, response)
	switch {
	case t.sessionIsLost(ctx, response, answer):
		return &Failure{Unsent: true, sessionLost: true, Text: "The server has forgotten the session."}
	case answer.Error != nil && isClientError(response.StatusCode):
		t.server.receive(answer, nil)
		return nil
	default:
		return statusFailure(response.StatusCode)
	}
}

// errorFor returns the error response to a request that a refusal holds, or the zero message.
func errorFor(request rpc.Message, refusal *http.Response) rpc.Message {
	answer, err := rpc.Parse([]byte(readBody(refusal)))
	if err != nil || !bytes.Equal(answer.ID, request.ID) || answer.Error == nil {
		return rpc.Message{}
	}
	return rpc.Message{ID: request.ID, Error: answer.Error}
}

// turnsAway reports whether a status is one with which servers refuse a session that they do not know.
func turnsAway(status int) bool {
	return status == http.StatusUnauthorized || status == http.StatusForbidden || isClientError(status)
}

// sessionIsLost reports whether a ping in a refused request's session is refused in the same way. A refusal
// alone does not tell a forgotten session from a tool's own error, after which a call must not be sent again.
func (t *streamable) sessionIsLost(ctx context.Context, refusal *http.Response, answer rpc.Message) bool {
	session := refusal.Request.Header.Get(SessionHeader) // another request may have opened a new one since
	if session == "" {
		return false
	}
	ping := rpc.Message{ID: json.RawMessage(`"session"`), Method: "ping"}
	headers := map[string]string{"Content-Type": "application/json", SessionHeader: session}
	response, failure := t.do(ctx, http.MethodPost, ping.Bytes(), headers) //nolint:bodyclose // drain closes it
	if failure != nil {
		return false
	}
	defer drain(response.Body)
	if response.StatusCode != refusal.StatusCode {
		return false
	}
	pong := errorFor(ping, response)
	return pong.ErrorCode() != rpc.MethodNotFound && rpc.Members(pong.Error).Text("message") == rpc.Members(answer.Error).Text("message")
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
		if err == nil && id == nil && m.IsRequest() {
			t.server.receive(m, guessRequest(m)) // some servers put a call's questions on their own stream
		} else if err == nil {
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
