package admit

import (
	"sync"
	"time"
)

// Workers keeps a quarter of a job's workers from any one agent, so that its
// backlog of slow jobs is not in front of another's. The zero value is ready for use.
type Workers struct {
	mu     sync.Mutex
	agents map[string]*backlog
}

type backlog struct {
	working int
	// end is the last time that was given to a job which had to wait.
	end time.Time
}

// Take gives an agent one of so many workers, or says how long its job should
// stay away. Each gets a later time, so that a backlog does not come back all at once.
func (w *Workers) Take(agent string, workers int) (release func(), later time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.agents == nil {
		w.agents = map[string]*backlog{}
	}
	b := w.agents[agent]
	if b == nil {
		b = &backlog{}
		w.agents[agent] = b
	}
	if b.working >= workers-workers/4 {
		later = max(time.Until(b.end), 100*time.Millisecond) + 10*time.Millisecond
		b.end = time.Now().Add(later)
		return nil, later
	}
	b.working++
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		b.working--
	}, 0
}
