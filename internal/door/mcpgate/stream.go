package mcpgate

import (
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gatepost-bot/gatepost/internal/base/admit"
	"github.com/gatepost-bot/gatepost/internal/tools/rpc"
)

const (
	// keepAliveEvery is well inside the time for which proxies keep a silent connection open.
	keepAliveEvery = 15 * time.Second
	// firstKeepAlive sends the headers of a slow answer, for clients that wait for them only briefly.
	firstKeepAlive = 50 * time.Millisecond
)

// stream is the body of one HTTP answer: events or, for a client that takes none, one response.
type stream struct {
	w       http.ResponseWriter
	request *http.Request
	events  bool
	// modern is set for a client that expects some errors to have an HTTP status of their own.
	modern bool

	mu              sync.Mutex
	started, closed bool
	keepAlive       *time.Timer
}

var statusOf = map[int64]int{
	rpc.MethodNotFound: http.StatusNotFound, headerMismatch: http.StatusBadRequest,
	missingCapability: http.StatusBadRequest, unsupportedVersion: http.StatusBadRequest,
}

func takesEvents(r *http.Request) bool {
	return strings.Contains(strings.Join(r.Header.Values("Accept"), ","), "text/event-stream")
}

// openStream starts an answer, which must be closed before its handler returns.
func openStream(w http.ResponseWriter, r *http.Request, modern bool) *stream {
	s := &stream{w: w, request: r, events: takesEvents(r), modern: modern}
	w.Header().Set("Cache-Control", "no-store")
	if s.events {
		w.Header().Set("Content-Type", "text/event-stream")
		w.Header().Set("X-Accel-Buffering", "no")
		s.mu.Lock()
		defer s.mu.Unlock()
		s.keepAlive = time.AfterFunc(firstKeepAlive, s.comment)
	}
	return s
}

func (s *stream) send(m rpc.Message) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	isResponse := m.Method == ""
	if s.closed || s.request.Context().Err() != nil || !s.events && !isResponse {
		return errors.New("the stream takes no such message")
	}
	s.closed = isResponse
	if status := statusOf[m.ErrorCode()]; s.modern && status != 0 && !s.started {
		return writeJSON(s.w, status, m)
	}
	if s.started = true; !s.events {
		return writeJSON(s.w, http.StatusOK, m)
	}
	return write(s.w, slices.Concat([]byte("event: message\ndata: "), m.Bytes(), []byte("\n\n")))
}

func (s *stream) comment() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closed && write(s.w, []byte(": waiting\n\n")) == nil {
		s.started = true
		s.keepAlive.Reset(keepAliveEvery)
	}
}

func (s *stream) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed = true; s.keepAlive != nil {
		s.keepAlive.Stop()
	}
}

func writeJSON(w http.ResponseWriter, status int, m rpc.Message) error {
	body := append(m.Bytes(), '\n')
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body))) // so that a flush sends the whole answer
	w.WriteHeader(status)
	return write(w, body)
}

// write flushes, so that its error says whether the data went out to the client.
func write(w http.ResponseWriter, data []byte) error {
	control := http.NewResponseController(w)
	_ = control.SetWriteDeadline(time.Now().Add(admit.TransferTime))
	if _, err := w.Write(data); err != nil {
		return err
	}
	return control.Flush()
}
