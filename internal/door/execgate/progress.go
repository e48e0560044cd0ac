package execgate

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/gatepost-bot/gatepost/internal/base/mask"
	gatepost "github.com/gatepost-bot/gatepost/sdk/go"
)

const (
	prefix    = "gatepost: "
	eraseLine = "\r\x1b[K"
	// logEvery is how often a log hears that the wait goes on. Some CI systems end a job that is silent.
	logEvery = time.Minute
)

// progress tells whoever started the command what it waits for. On a terminal
// that is one line, redrawn in place.
type progress struct {
	out      io.Writer
	terminal bool
	began    time.Time

	mu      sync.Mutex
	awaited string
	logged  time.Time
}

func newProgress(out io.Writer) *progress {
	p := &progress{out: out, began: time.Now()}
	if file, ok := out.(*os.File); ok && os.Getenv("TERM") != "dumb" {
		info, err := file.Stat()
		p.terminal = err == nil && info.Mode()&os.ModeCharDevice != 0
	}
	return p
}

// line says something for good. It is masked, as it may hold the command or a reviewer's words.
func (p *progress) line(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.erase()
	fmt.Fprintln(p.out, prefix+mask.Line(strings.TrimPrefix(text, prefix)))
}

func (p *progress) erase() {
	if p.terminal && p.awaited != "" {
		fmt.Fprint(p.out, eraseLine)
	}
}

// waitFor sets what the progress line says, or removes it.
func (p *progress) waitFor(what string) {
	p.mu.Lock()
	if what != p.awaited {
		p.erase()
		p.awaited, p.logged = what, time.Time{}
	}
	p.mu.Unlock()
	p.tick()
}

func (p *progress) tick() {
	p.mu.Lock()
	defer p.mu.Unlock()
	text := fmt.Sprintf("%swaiting for %s (%v)", prefix, p.awaited, time.Since(p.began).Round(time.Second))
	switch {
	case p.awaited == "":
	case p.terminal:
		fmt.Fprint(p.out, eraseLine+text)
	case time.Since(p.logged) >= logEvery:
		p.logged = time.Now()
		fmt.Fprintln(p.out, text)
	}
}

func (a arguments) String() string { return a.Command + " (in " + a.Dir + ")" }

func (p *progress) edited(approved arguments) { p.line("edited to: " + approved.String()) }

// onChange follows a request. It says nothing of one that policy allows at once.
func (p *progress) onChange(proposed arguments) func(*gatepost.Request) {
	var last gatepost.Request
	return func(r *gatepost.Request) {
		switch {
		case r.Status == gatepost.Pending:
			if last.ID == "" {
				p.line(r.ID + " needs approval: " + proposed.String())
			}
			if r.Permalink != "" && r.Permalink != last.Permalink {
				p.line("its card is " + r.Permalink)
			}
			if r.DeliveryError != "" && r.DeliveryError != last.DeliveryError {
				p.line("Slack has not taken its card: " + r.DeliveryError)
			}
			p.waitFor("a decision in Slack")
		case r.Status == gatepost.Approved && r.Decision != nil && last.Status == gatepost.Pending:
			p.waitFor("")
			p.line("approved by " + strings.Join(r.Decision.By, ", "))
		}
		last = *r
	}
}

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
