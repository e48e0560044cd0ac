package admit

import (
	"io"
	"net/http"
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
