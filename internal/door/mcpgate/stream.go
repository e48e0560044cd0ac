package mcpgate

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gatepost-bot/gatepost/internal/base/admit"
	"github.com/gatepost-bot/gatepost/internal/tools/rpc"
)

const (
	// keepAliveEvery is well inside the time for which proxies bear a silent connection.
	keepAliveEvery = 15 * time.Second
	// headersWithin lets a quick answer go out in one write with its headers.
	headersWithin = 50 * time.Millisecond
)

var errStreamClosed = errors.New("the stream takes no such message")

// stream is the body of one HTTP answer: events or, for a client that takes none, one response.
type stream struct {
	w       http.ResponseWriter
	request *http.Request
	events  bool

	mu        sync.Mutex
	closed    bool
	keepAlive *time.Timer
}

func takesEvents(r *http.Request) bool {
	return strings.Contains(strings.Join(r.Header.Values("Accept"), ","), "text/event-stream")
}

// openStream starts an answer, which must be closed before its handler returns.
func openStream(w http.ResponseWriter, r *http.Request) *stream {
	s := &stream{w: w, request: r, events: takesEvents(r)}
	w.Header().Set("Cache-Control", "no-store")
	if s.events {
		w.Header().Set("Content-Type", "text/event-stream")
		w.Header().Set("X-Accel-Buffering", "no")
		s.mu.Lock()
		defer s.mu.Unlock()
		s.keepAlive = time.AfterFunc(headersWithin, s.comment)
	}
	return s
}

func (s *stream) send(m rpc.Message) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	isResponse := m.Method == ""
	if s.closed || s.request.Context().Err() != nil || !s.events && !isResponse {
		return errStreamClosed
	}
	s.closed = isResponse
	if !s.events {
		writeJSON(s.w, http.StatusOK, m)
		return nil
	}
	return s.write(slices.Concat([]byte("event: message\ndata: "), m.Bytes(), []byte("\n\n")))
}

func (s *stream) comment() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closed && s.write([]byte(": waiting\n\n")) == nil {
		s.keepAlive.Reset(keepAliveEvery)
	}
}

func (s *stream) write(data []byte) error {
	control := http.NewResponseController(s.w)
	_ = control.SetWriteDeadline(time.Now().Add(admit.TransferTime))
	if _, err := s.w.Write(data); err != nil || s.closed {
		return err // the handler's return sends the last of it
	}
	return control.Flush()
}

func (s *stream) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed = true; s.keepAlive != nil {
		s.keepAlive.Stop()
	}
}
