// Package modelsim is a scripted stand-in for a language model. It speaks
// OpenAI's chat-completions protocol and Anthropic's Messages protocol, and
// refuses the malformed transcripts that they document as errors. It is stricter
// than Anthropic in one way: every earlier turn must keep its thinking.
package modelsim

import (
	"context"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
)

const (
	maxBody = 32 << 20
	// maxRecorded keeps a long-running demo from growing without end.
	maxRecorded = 500
)

// StatusOverloaded is the HTTP status with which Anthropic says that it is busy.
const StatusOverloaded = 529

// Script gives the model's next turn. It may be called concurrently.
type Script func(Request) Turn

// Turn is what the model says next.
type Turn struct {
	Text  string
	Calls []Call
	// Truncated ends the turn as if it had run out of tokens.
	Truncated bool
	// Stop replaces the reason for stopping, in the protocol's own words.
	Stop string
}

// Call is a tool call. A turn's call with no ID is given one. In OpenAI's
// protocol these repeat across turns, as they do with some real servers.
type Call struct {
	ID   string
	Name string
	// Args is sent as it is, valid JSON or not. Anthropic's protocol can carry
	// only an object, so there anything else becomes {} in a truncated turn.
	Args string
}

// Sim serves any path that ends in /chat/completions or /v1/messages.
type Sim struct {
	script Script

	mu       sync.Mutex
	requests []Request
	failures []int
	held     chan struct{}
}

// New returns a model that follows script.
func New(script Script) *Sim { return &Sim{script: script} }

// Requests returns the latest well-formed requests, oldest first. One that is
// held or made to fail is among them from the moment it arrives.
func (s *Sim) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Fail answers the next requests with these HTTP statuses, one each. The
// answers quote the caller's key, so that a test can see whether it leaks.
func (s *Sim) Fail(statuses ...int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failures = append(s.failures, statuses...)
}

// Hold makes the requests that arrive from now on wait until release is called.
func (s *Sim) Hold() (release func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	held := make(chan struct{})
	s.held = held
	return sync.OnceFunc(func() { close(held) })
}

// protocol is a provider's wire format.
type protocol interface {
	// read checks a request, and returns it with the way to answer it.
	read(header http.Header, body []byte) (request Request, answer func(Turn) object, err error)
	refusal(status int, code, message string) object
}

func (s *Sim) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var speaks protocol = chat{}
	refuse := func(status int, code, message string) { respond(w, status, speaks.refusal(status, code, message)) }
	switch post := r.Method == http.MethodPost; {
	case post && strings.HasSuffix(r.URL.Path, "/v1/messages"):
		speaks = messages{}
	case !post || !strings.HasSuffix(r.URL.Path, "/chat/completions"):
		refuse(http.StatusNotFound, "unknown_url", "Only POST /chat/completions and /v1/messages are served.")
		return
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if err != nil {
		refuse(http.StatusBadRequest, "invalid_request", err.Error())
		return
	}
	request, answer, err := speaks.read(r.Header, body)
	if err != nil {
		refuse(http.StatusBadRequest, "invalid_request", err.Error())
		return
	}
	request.APIKey, request.Body = strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), body
	if status := s.admit(r.Context(), request); status != http.StatusOK {
		w.Header().Set("Retry-After", "0")
		refuse(status, "scripted_failure", "A scripted failure for the key "+request.APIKey)
		return
	}
	respond(w, http.StatusOK, answer(s.script(request)))
}

// admit records a request, holds it if need be, and returns the status that it is due.
func (s *Sim) admit(ctx context.Context, request Request) int {
	s.mu.Lock()
	s.requests = append(s.requests[max(0, len(s.requests)+1-maxRecorded):], request)
	status, held := http.StatusOK, s.held
	if len(s.failures) > 0 {
		status, s.failures = s.failures[0], s.failures[1:]
	}
	s.mu.Unlock()
	if held != nil {
		select {
		case <-held:
		case <-ctx.Done():
			return http.StatusRequestTimeout
		}
	}
	return status
}

type object = map[string]any

func respond(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	encoded, _ := jsonarg.Marshal(body) // its raw parts were checked
	_, _ = w.Write(encoded)             // the caller has gone
}
