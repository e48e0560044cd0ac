package approvals

import (
	"sync"
	"time"
)

// turnWithin bounds the wait for a transition that is held up, by Slack for one.
const turnWithin = 100 * time.Millisecond

// turns has this replica's transitions of one request go one after another, so
// that they do not undo each other's work. Only the commit's version check makes them safe.
type turns struct {
	mu   sync.Mutex
	last map[string]chan struct{} // closed when the latest in line has finished
}

func (t *turns) take(id string) (done func()) {
	own := make(chan struct{})
	t.mu.Lock()
	if t.last == nil {
		t.last = map[string]chan struct{}{}
	}
	before := t.last[id]
	t.last[id] = own
	t.mu.Unlock()
	if before != nil {
		select {
		case <-before:
		case <-time.After(turnWithin):
		}
	}
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if close(own); t.last[id] == own {
			delete(t.last, id)
		}
	}
}
