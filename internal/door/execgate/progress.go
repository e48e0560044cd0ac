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
	"github.com/gatepost-bot/gatepost/internal/base/terminal"
	gatepost "github.com/gatepost-bot/gatepost/sdk/go"
)

const (
	prefix = "gatepost: "
	// logEvery is how often a log is told that the wait goes on. Some CI systems end a job that is silent.
	logEvery = time.Minute
)

// progressLine tells whoever started the command what it waits for. On a terminal
// that is one line, redrawn in place.
type progressLine struct {
	out      io.Writer
	terminal bool
	began    time.Time

	mu      sync.Mutex
	awaited string
	logged  time.Time
}

func newProgressLine(out io.Writer) *progressLine {
	return &progressLine{out: out, terminal: terminal.CanRedraw(out), began: time.Now()}
}

// say prints a line that stays. It is masked, as it may hold the command or a reviewer's words.
func (p *progressLine) say(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.erase()
	fmt.Fprintln(p.out, prefix+mask.Line(strings.TrimPrefix(text, prefix)))
}

func (p *progressLine) erase() {
	if p.terminal && p.awaited != "" {
		fmt.Fprint(p.out, terminal.EraseLine)
	}
}

// waitFor sets what the progress line says, or removes it.
func (p *progressLine) waitFor(what string) {
	p.mu.Lock()
	if what != p.awaited {
		p.erase()
		p.awaited, p.logged = what, time.Time{}
	}
	p.mu.Unlock()
	p.tick()
}

func (p *progressLine) tick() {
	p.mu.Lock()
	defer p.mu.Unlock()
	text := fmt.Sprintf("%swaiting for %s (%v)", prefix, p.awaited, time.Since(p.began).Round(time.Second))
	switch {
	case p.awaited == "":
	case p.terminal:
		fmt.Fprint(p.out, terminal.EraseLine+text)
	case time.Since(p.logged) >= logEvery:
		p.logged = time.Now()
		fmt.Fprintln(p.out, text)
	}
}

// onChange follows a request. It says nothing of one that policy allows at once.
func (p *progressLine) onChange(proposed arguments) func(*gatepost.Request) {
	var last gatepost.Request
	return func(r *gatepost.Request) {
		switch {
		case r.Status == gatepost.Pending:
			if last.ID == "" {
				p.say(r.ID + " needs approval: " + proposed.String())
			}
			if r.Permalink != "" && r.Permalink != last.Permalink {
				p.say("its card is " + r.Permalink)
			}
			if r.DeliveryError != "" && r.DeliveryError != last.DeliveryError {
				p.say("Slack has not taken its card: " + r.DeliveryError)
			}
			for _, comment := range r.Comments[min(len(last.Comments), len(r.Comments)):] {
				if comment.Unanswered() {
					p.say(comment.By + " asks under the card: " + comment.Text)
					p.say("it is still pending; to answer, run: gatepost reply " + r.ID + " 'YOUR ANSWER'")
				}
			}
			p.waitFor("a decision in Slack")
		case r.Status == gatepost.Approved && r.Decision != nil && last.Status == gatepost.Pending:
			p.waitFor("")
			p.say("approved by " + strings.Join(r.Decision.By, ", "))
		}
		last = *r
	}
}

// outageLimit is how long a wait outlasts the service: enough for a restart, but not for ever.
const outageLimit = 5 * time.Minute

// monitor is an HTTP transport that notes when the service last answered. It also
// shows why the command waits after a refusal, which the client retries in silence.
type monitor struct {
	limit    time.Duration
	progress *progressLine
	last     atomic.Pointer[time.Time]
	// waited is set once the wait is over, and the command has the terminal.
	waited atomic.Bool
}

// waitReasons are what is awaited after a refusal with a Retry-After, by its status.
var waitReasons = map[int]string{
	http.StatusConflict:        "an admin to unfreeze this agent",
	http.StatusTooManyRequests: "room, as this agent has too many requests",
}

func newMonitor(limit time.Duration, progress *progressLine) *monitor {
	m := &monitor{limit: limit, progress: progress}
	m.last.Store(new(time.Now()))
	return m
}

func (m *monitor) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := http.DefaultTransport.RoundTrip(request)
	if err == nil && response.StatusCode < http.StatusInternalServerError {
		m.last.Store(new(time.Now()))
		if what := waitReasons[response.StatusCode]; what != "" && response.Header.Get("Retry-After") != "" && !m.waited.Load() {
			m.progress.waitFor(what)
		}
	}
	return response, err
}

// watch keeps the progress line moving, and stops the wait on a signal or a long
// outage. Once end has returned, it takes no more signals.
func watch(stop context.CancelCauseFunc, signals chan os.Signal, monitor *monitor, progress *progressLine) (end func()) {
	ending := make(chan struct{})
	var watching sync.WaitGroup
	watching.Go(func() {
		ticker := time.NewTicker(time.Second)
		defer ticker.Stop()
		for {
			select {
			case <-ending:
				return
			case arrived := <-signals:
				number, _ := arrived.(syscall.Signal)
				stop(exitError{signalled + int(number), fmt.Errorf("the wait ended on a signal (%v), and the command did not run here", number)})
			case <-ticker.C:
				if progress.tick(); time.Since(*monitor.last.Load()) > monitor.limit {
					stop(fmt.Errorf("the service has been unreachable for %v, and the command did not run here", monitor.limit))
				}
			}
		}
	})
	return sync.OnceFunc(func() {
		monitor.waited.Store(true)
		close(ending)
		watching.Wait()
		progress.waitFor("")
	})
}
