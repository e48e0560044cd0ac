package admit

import (
	"container/list"
	"io"
	"net/http"
	"os"
	"sync"
	"time"
)

// smallBody is about what a connection costs anyway, so no memory is reserved for it.
const smallBody = 16 << 10

// ReadBody reads a body of up to limit bytes, for which it may wait for memory.
// A longer one is an *http.MaxBytesError, and one that got no memory is ErrBusy.
func (p *Slot) ReadBody(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, error) {
	if r.ContentLength > limit {
		return nil, tooLarge(r, limit)
	}
	if r.ContentLength < 0 {
		return p.readChunks(w, r, limit)
	}
	if r.ContentLength > smallBody {
		if err := p.reserveForBody(w, r, r.ContentLength); err != nil {
			return nil, err
		}
	}
	body := make([]byte, r.ContentLength)
	_, err := io.ReadFull(r.Body, body)
	return body, err
}

func (p *Slot) readChunks(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, error) {
	chunks := http.MaxBytesReader(w, r.Body, limit)
	start, err := io.ReadAll(io.LimitReader(chunks, smallBody))
	if err != nil || len(start) < smallBody {
		return start, err
	}
	if err := p.reserveForBody(w, r, limit); err != nil {
		return nil, err
	}
	rest, err := io.ReadAll(chunks)
	if err != nil {
		return nil, err
	}
	// The body may have ended before reserveForBody, whose deadline would then end a long wait.
	_ = http.NewResponseController(w).SetReadDeadline(time.Time{})
	p.shrinkTo(int64(len(start) + len(rest)))
	return append(start, rest...), nil
}

// reserveForBody restarts the read deadline, since the wait for memory is not the sender's fault.
func (p *Slot) reserveForBody(w http.ResponseWriter, r *http.Request, bytes int64) error {
	err := p.reserve(r.Context(), bytes)
	setReadTimeout(w, TransferTime)
	return err
}

// setReadTimeout sets a deadline that the server lifts at the body's end.
func setReadTimeout(w http.ResponseWriter, limit time.Duration) {
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(limit))
}

// tooLarge refuses a body by its stated length. One that is only somewhat too
// long is skipped first, since many clients read no answer until they have sent all.
func tooLarge(r *http.Request, limit int64) error {
	if r.ContentLength <= 4*limit && r.Header.Get("Expect") == "" {
		_, _ = io.Copy(io.Discard, r.Body)
	}
	return &http.MaxBytesError{Limit: limit}
}

const (
	unauthenticatedBytes = 32 << 20
	unauthenticatedTime  = 10 * time.Second
)

// UnauthenticatedBodies reads bodies that are authenticated only by a signature over all of them.
// None waits for memory, or a stranger could keep Slack out. Instead, when memory is
// used up, the body that has been arriving longest is dropped. The zero value is ready for use.
type UnauthenticatedBodies struct {
	mu       sync.Mutex
	arriving list.List // of *arrival, oldest first
	bytes    int
}

// arrival is a body that is being read. It counts the bytes that have come, whatever length the sender states.
type arrival struct {
	all     *UnauthenticatedBodies
	w       http.ResponseWriter
	body    io.Reader
	element *list.Element // nil once it is complete or dropped
	bytes   int
}

// ReadBody reads a body of up to limit bytes. A longer one is an
// *http.MaxBytesError, and one that was late or dropped is os.ErrDeadlineExceeded.
func (l *UnauthenticatedBodies) ReadBody(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, error) {
	setReadTimeout(w, unauthenticatedTime)
	if r.ContentLength > limit {
		return nil, tooLarge(r, limit)
	}
	a := &arrival{all: l, w: w, body: http.MaxBytesReader(w, r.Body, limit)}
	l.mu.Lock()
	a.element = l.arriving.PushBack(a)
	l.mu.Unlock()
	defer func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.remove(a)
	}()
	return io.ReadAll(a)
}

func (a *arrival) Read(into []byte) (int, error) {
	n, err := a.body.Read(into)
	if !a.all.charge(a, n) {
		a.w.Header().Set("Connection", "close")
		return 0, os.ErrDeadlineExceeded
	}
	return n, err
}

// charge counts more bytes of a body, and reports whether it may go on.
func (l *UnauthenticatedBodies) charge(a *arrival, bytes int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if a.element != nil {
		a.bytes, l.bytes = a.bytes+bytes, l.bytes+bytes
	}
	for l.bytes > unauthenticatedBytes {
		oldest := l.arriving.Front().Value.(*arrival)
		l.remove(oldest)
		setReadTimeout(oldest.w, 0)
	}
	return a.element != nil
}

func (l *UnauthenticatedBodies) remove(a *arrival) {
	if a.element != nil {
		l.arriving.Remove(a.element)
		a.element, l.bytes = nil, l.bytes-a.bytes
	}
}
