package scheduler

import (
	"sync"
	"time"
)

// lingerFor is how long a goroutine waits for another job.
const lingerFor = time.Second

// crew runs jobs on goroutines that have just finished one, whose stacks have
// already grown, and starts another only when none is free.
type crew struct {
	next    chan func()
	working sync.WaitGroup
}

func newCrew() *crew { return &crew{next: make(chan func())} }

func (c *crew) run(job func()) {
	select {
	case c.next <- job:
	default:
		c.working.Go(func() { c.work(job) })
	}
}

func (c *crew) work(job func()) {
	idle := time.NewTimer(lingerFor)
	for job != nil {
		job()
		idle.Reset(lingerFor)
		select {
		case job = <-c.next:
		case <-idle.C:
			return
		}
	}
}

// dismiss waits for the jobs that are running. No other may follow.
func (c *crew) dismiss() {
	close(c.next)
	c.working.Wait()
}
