package tools

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/gatepost-bot/gatepost/internal/base/pause"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/tools/rpc"
)

const lostAnswer = "The server's answer was lost or unreadable."

// roundTrip sends a request once, with the server's headers and then those in
// more. An empty value removes a header. It follows no redirect, which would
// repeat a call and take the headers wherever it points.
func roundTrip(connections *http.Transport, request *http.Request, server config.Server, more ...map[string]string) (*http.Response, *Failure) {
	var connected atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}
	request = request.WithContext(httptrace.WithClientTrace(request.Context(), trace))
	// net/http resends a request with an Idempotency-Key after a lost reply, if it can rewind the body.
	request.GetBody = nil
	if user := request.URL.User; user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	for _, headers := range slices.Insert(more, 0, server.Headers) {
		for name, value := range headers {
			if request.Header.Set(name, strings.TrimSpace(value)); value == "" {
				request.Header.Del(name)
			}
		}
	}
	response, err := connections.RoundTrip(request)
	if err == nil {
		return response, nil
	}
	failure := &Failure{Text: lostAnswer, cause: scrub(request.URL.Host+": "+err.Error(), server)}
	if !connected.Load() {
		failure.Unsent, failure.Text = true, "The server could not be reached. Check its url, its certificate and its headers."
	} else if request.Context().Err() != nil {
		failure = cutShort(request.Context())
	}
	return nil, failure
}

// statusFailure says what an HTTP status other than 2xx means for a request.
func statusFailure(status int) *Failure {
	switch status {
	case http.StatusTemporaryRedirect, http.StatusPermanentRedirect, http.StatusBadRequest, http.StatusUnauthorized,
		http.StatusForbidden, http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusRequestEntityTooLarge,
		http.StatusTooManyRequests:
		return &Failure{Unsent: true, Text: fmt.Sprintf("The server turned the call away with HTTP %d.", status)}
	default:
		return &Failure{Text: fmt.Sprintf("The server answered HTTP %d, which does not say whether the call ran.", status)}
	}
}

// isClientError reports whether a status comes with a body that says what to
// correct in the request. The body of other refusals may quote a credential.
func isClientError(status int) bool {
	const clientClosed = 499 // how some proxies report a request that was given up on
	switch status {
	case http.StatusBadRequest, http.StatusNotFound:
		return true
	case http.StatusRequestTimeout, clientClosed:
		return false
	default:
		return status/100 == 4 && !statusFailure(status).Unsent
	}
}

// readBody never fails: the status has already said how the call ended.
func readBody(response *http.Response) string {
	body, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxAnswer))
	switch {
	case err != nil:
		return "[The answer broke off or was too large, and is left out]"
	case utf8.Valid(body):
		return string(body)
	case strings.HasPrefix(response.Header.Get("Content-Type"), "text/"):
		return strings.ToValidUTF8(string(body), string(utf8.RuneError))
	default:
		return notText
	}
}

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
