package slacksim

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/gatepost-bot/gatepost/internal/base/pause"
)

// ResponseURL stands for a post to a response URL, as the method of a [Fault] or [Call].
const ResponseURL = "response_url"

// A Fault delays or fails the Web API calls that it matches.
type Fault struct {
	Method  string // empty matches every method
	Channel string // empty matches every channel
	Times   int    // zero means until it is removed

	OnArrival func()          // is called before the call is held
	Delay     time.Duration   // before the call is handled, even if the caller gives up
	Until     <-chan struct{} // holds the call until this closes

	Error      string        // refuse with this code, such as "internal_error"
	Status     int           // answer with this HTTP status, such as 503
	RetryAfter time.Duration // answer 429, rounded up to whole seconds
	LoseReply  bool          // handle the call, then drop the connection
}

// A Call is one Web API call that the app made.
type Call struct {
	Method string
	Args   map[string]string // without the token; nested JSON is text
	Error  string            // empty if it succeeded; starts with Slack's code
	At     time.Time
}

// Inject adds a fault, and returns a function that removes it. Of several that
// match a call, the oldest applies.
func (s *Sim) Inject(fault Fault) (remove func()) {
	s.change(func() { s.faults = append(s.faults, &fault) })
	return func() { s.change(func() { s.removeFault(&fault) }) }
}

// RevokeToken makes the bot token fail, and returns a function that restores it.
func (s *Sim) RevokeToken() (restore func()) {
	s.change(func() { s.revoked = true })
	return func() { s.change(func() { s.revoked = false }) }
}

// Calls returns the finished calls of the given methods, or of all, oldest first.
func (s *Sim) Calls(methods ...string) []Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	var calls []Call
	for _, call := range s.calls {
		if len(methods) == 0 || slices.Contains(methods, call.Method) {
			call.Args = maps.Clone(call.Args)
			calls = append(calls, call)
		}
	}
	return calls
}

func (s *Sim) removeFault(fault *Fault) {
	s.faults = slices.DeleteFunc(s.faults, func(f *Fault) bool { return f == fault })
}

func (s *Sim) takeFault(method, channel string) Fault {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range s.faults {
		if f.Method != "" && f.Method != method || f.Channel != "" && s.channelID(f.Channel) != s.channelID(channel) {
			continue
		}
		if f.Times > 0 {
			if f.Times--; f.Times == 0 {
				s.removeFault(f)
			}
		}
		return *f
	}
	return Fault{}
}

func (s *Sim) channelID(name string) string {
	if c := s.conversation(name); c != nil {
		return c.ID
	}
	return name
}

// delay waits as the fault asks, and reports whether the Sim is still open.
func (s *Sim) delay(f Fault) bool {
	if f.OnArrival != nil {
		f.OnArrival()
	}
	if f.Until != nil {
		select {
		case <-f.Until:
		case <-s.ctx.Done():
			return false
		}
	}
	return f.Delay == 0 || pause.For(s.ctx, f.Delay)
}

func (f Fault) err() error {
	switch {
	case f.RetryAfter > 0:
		return rateLimited(f.RetryAfter)
	case f.Status != 0:
		return httpFailure(f.Status, cmp.Or(f.Error, "service_unavailable"))
	case f.Error != "":
		return refusal(f.Error)
	}
	return nil
}
