package admit

import (
	"sync"
	"time"
)

// Workers limits how many of a job's workers one agent may have, so that its backlog
// of slow jobs does not delay another agent's. The zero value is ready for use.
type Workers struct {
	mu     sync.Mutex
	agents map[string]*backlog
}

type backlog struct {
	working int
	// end is the latest time at which a job was told to try again.
	end time.Time
}

// Take is TakeUpTo with a limit of three quarters of all workers.
func (w *Workers) Take(agent string, workers int) (release func(), later time.Duration) {
	return w.TakeUpTo(agent, workers-workers/4)
}

// TakeUpTo gives an agent a worker if it has fewer than limit, and otherwise says when its
// job should try again. Each job gets a later time, so that a backlog does not return all at once.
func (w *Workers) TakeUpTo(agent string, limit int) (release func(), later time.Duration) {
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
	if b.working >= limit {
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
