package execgate

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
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
