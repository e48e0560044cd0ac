// Package progress shows on a terminal how far a long command has got. The
// libraries draw bars and spinners; one line of text takes no more code than their setup.
package progress

import (
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gatepost-bot/gatepost/internal/base/terminal"
)

// A command that ends before the first redraw shows nothing.
const redrawEvery = 250 * time.Millisecond

// Meter is one line that is redrawn in place. A nil Meter does nothing.
type Meter struct {
	done, total   atomic.Int64
	stop, stopped chan struct{}
	stopping      sync.Once
}

// Start shows a line like "Exporting 1200 of 5000 (24%)" until Stop. It returns
// nil unless out is a terminal, so that logs and pipes stay clean.
func Start(out io.Writer, label string) *Meter {
	if !terminal.CanRedraw(out) {
		return nil
	}
	return start(out, label)
}

func start(out io.Writer, label string) *Meter {
	m := &Meter{stop: make(chan struct{}), stopped: make(chan struct{})}
	go func() {
		defer close(m.stopped)
		for redraw := time.Tick(redrawEvery); ; {
			select {
			case <-redraw:
				fmt.Fprint(out, terminal.EraseLine, label, " ", m.count())
			case <-m.stop:
				fmt.Fprint(out, terminal.EraseLine)
				return
			}
		}
	}()
	return m
}

func (m *Meter) count() string {
	done, total := m.done.Load(), m.total.Load()
	if total == 0 || done > total {
		return fmt.Sprint(done)
	}
	return fmt.Sprintf("%d of %d (%d%%)", done, total, 100*done/total)
}

// Expect sets how much there is to do, where that is known.
func (m *Meter) Expect(total int) {
	if m != nil {
		m.total.Store(int64(total))
	}
}

// Add counts work that is done. It is safe for concurrent use.
func (m *Meter) Add(n int) {
	if m != nil {
		m.done.Add(int64(n))
	}
}

// Stop erases the line. Call it before the command prints its result.
func (m *Meter) Stop() {
	if m != nil {
		m.stopping.Do(func() { close(m.stop) })
		<-m.stopped
	}
}
