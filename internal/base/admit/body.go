package admit

import (
	"bytes"
	"container/list"
	"errors"
	"io"
	"net/http"
	"os"
	"sync"
	"time"
)

// smallBody is about what a connection costs anyway, so it needs no room.
const smallBody = 16 << 10

// ReadBody reads a body of up to limit bytes, for which it may wait for room.
// A longer one is an *http.MaxBytesError, and one that got no room is ErrBusy.
func (p *Pass) ReadBody(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, error) {
	if r.ContentLength > limit {
		return nil, tooLarge(r, limit)
	}
	if r.ContentLength < 0 {
		return p.readChunks(w, r, limit)
	}
	if r.ContentLength > smallBody {
		if err := p.makeRoom(w, r, r.ContentLength); err != nil {
			return nil, err
		}
	}
	body := make([]byte, r.ContentLength)
	_, err := io.ReadFull(r.Body, body)
	return body, err
}

func (p *Pass) readChunks(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, error) {
	chunks := http.MaxBytesReader(w, r.Body, limit)
	start, err := io.ReadAll(io.LimitReader(chunks, smallBody))
	if err != nil || len(start) < smallBody {
		return start, err
	}
	if err := p.makeRoom(w, r, limit); err != nil {
		return nil, err
	}
	rest, err := io.ReadAll(chunks)
	if err != nil {
		return nil, err
	}
	// The body may have ended before makeRoom, whose deadline would then end a long wait.
	_ = http.NewResponseController(w).SetReadDeadline(time.Time{})
	p.keep(int64(len(start) + len(rest)))
	return append(start, rest...), nil
}

// makeRoom stops the body's clock while the wait is ours.
func (p *Pass) makeRoom(w http.ResponseWriter, r *http.Request, bytes int64) error {
	err := p.reserve(r.Context(), bytes)
	expectWithin(w, TransferTime)
	return err
}

// expectWithin sets a deadline that the server lifts at the body's end.
func expectWithin(w http.ResponseWriter, limit time.Duration) {
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(limit))
}

// tooLarge refuses a body by its stated length. One that is only somewhat too
// long is skipped first, since many clients hear no answer until they have sent all.
func tooLarge(r *http.Request, limit int64) error {
	if r.ContentLength <= 4*limit && r.Header.Get("Expect") == "" {
		_, _ = io.Copy(io.Discard, r.Body)
	}
	return &http.MaxBytesError{Limit: limit}
}

const (
	lobbyBytes = 32 << 20
	lobbyTime  = 10 * time.Second
)

// Lobby reads bodies whose sender is not known until their end. Nobody waits
// for room in it, or a stranger could keep Slack out. When it is full, the body
// that has been arriving longest is dropped. The zero value is ready for use.
type Lobby struct {
	mu       sync.Mutex
	arriving list.List // of *arrival, oldest first
	bytes    int
}

type arrival struct {
	w     http.ResponseWriter
	place *list.Element // nil once it has left
	bytes int
}

// ReadBody reads a body of up to limit bytes. A longer one is an
// *http.MaxBytesError, and one that was late or dropped is os.ErrDeadlineExceeded.
func (l *Lobby) ReadBody(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, error) {
	expectWithin(w, lobbyTime)
	if r.ContentLength > limit {
		return nil, tooLarge(r, limit)
	}
	a := &arrival{w: w}
	l.mu.Lock()
	a.place = l.arriving.PushBack(a)
	l.mu.Unlock()
	defer func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.remove(a)
	}()

	// Pieces cost only what has been sent, whatever length the sender states.
	var pieces [][]byte
	size := int64(smallBody)
	if r.ContentLength >= 0 {
		size = min(size, r.ContentLength+1) // one more, to meet the end
	}
	for body := http.MaxBytesReader(w, r.Body, limit); ; {
		piece := make([]byte, size)
		filled, err := io.ReadFull(body, piece)
		pieces = append(pieces, piece[:filled])
		switch {
		case err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF):
			return nil, err
		case !l.charge(a, filled):
			w.Header().Set("Connection", "close")
			return nil, os.ErrDeadlineExceeded
		case err != nil && len(pieces) == 1:
			return pieces[0], nil
		case err != nil: // the end; a body that was cut short fails its signature
			return bytes.Join(pieces, nil), nil
		}
	}
}

// charge counts more bytes of a body, and reports whether it may go on.
func (l *Lobby) charge(a *arrival, bytes int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if a.place != nil {
		a.bytes, l.bytes = a.bytes+bytes, l.bytes+bytes
	}
	for l.bytes > lobbyBytes {
		oldest := l.arriving.Front().Value.(*arrival)
		l.remove(oldest)
		expectWithin(oldest.w, 0)
	}
	return a.place != nil
}

func (l *Lobby) remove(a *arrival) {
	if a.place != nil {
		l.arriving.Remove(a.place)
		a.place, l.bytes = nil, l.bytes-a.bytes
	}
}
