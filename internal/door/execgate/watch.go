package execgate

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// outageLimit is how long a wait outlasts the service: enough for a restart, but not for ever.
const outageLimit = 5 * time.Minute

// contact is an HTTP transport that notes when the service last answered, and
// tells of the refusals that the client waits out in silence.
type contact struct {
	limit time.Duration
	tell  *progress
	last  atomic.Pointer[time.Time]
	// waited is set once the wait is over, and the terminal is the command's.
	waited atomic.Bool
}

// holdUps are what is awaited after a refusal with a Retry-After, by its status.
var holdUps = map[int]string{
	http.StatusConflict:        "an admin to unfreeze this agent",
	http.StatusTooManyRequests: "room, as this agent has too many requests",
}

func newContact(limit time.Duration, tell *progress) *contact {
	c := &contact{limit: limit, tell: tell}
	c.last.Store(new(time.Now()))
	return c
}

func (c *contact) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := http.DefaultTransport.RoundTrip(request)
	if err == nil && response.StatusCode < http.StatusInternalServerError {
		c.last.Store(new(time.Now()))
		if what := holdUps[response.StatusCode]; what != "" && response.Header.Get("Retry-After") != "" && !c.waited.Load() {
			c.tell.waitFor(what)
		}
	}
	return response, err
}

func (c *contact) lost() bool { return time.Since(*c.last.Load()) > c.limit }

// watch keeps the progress line moving, and stops the wait on a signal or a long
// outage. Once end has returned, it takes no more signals.
func watch(stop context.CancelCauseFunc, signals *signals, contact *contact, tell *progress) (end func()) {
	ending := make(chan struct{})
	var watching sync.WaitGroup
	watching.Go(func() {
		ticker := time.NewTicker(time.Second)
		defer ticker.Stop()
		for {
			select {
			case <-ending:
				return
			case arrived := <-signals.arrived:
				number, _ := arrived.(syscall.Signal)
				stop(interruption(number))
			case <-ticker.C:
				if tell.tick(); contact.lost() {
					stop(fmt.Errorf("the service has been unreachable for %v, and the command did not run here", contact.limit))
				}
			}
		}
	})
	return sync.OnceFunc(func() {
		contact.waited.Store(true)
		close(ending)
		watching.Wait()
		tell.waitFor("")
	})
}
