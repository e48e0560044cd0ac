//go:build linux

package faults

import (
	"sync"
	"time"
)

const (
	narrowest = 5
	// brisk is how long an errand may take and still widen the window.
	brisk = 1500 * time.Millisecond
)

// window fits the number of errands under way to the machine. With too many on a
// slow one, every click misses Slack's three seconds, and the repeats make it worse.
type window struct {
	mu              sync.Mutex
	extra, underWay int
}

func (w *window) hasRoom() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.underWay < narrowest+w.extra
}

func (w *window) enter() (leave func()) {
	began := time.Now()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.underWay++
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if time.Since(began) > brisk {
			w.extra = max(w.extra-2, 0)
		} else if w.underWay >= narrowest+w.extra-1 {
			w.extra = min(w.extra+1, desks-narrowest)
		}
		w.underWay--
	}
}
