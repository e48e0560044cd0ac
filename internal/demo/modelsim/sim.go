// Package modelsim is a scripted stand-in for a language model. It speaks
// OpenAI's chat-completions and Responses protocols and Anthropic's Messages, and
// refuses the malformed transcripts that they document as errors. It is stricter
// than Anthropic in one way: every earlier turn must keep its thinking.
package modelsim

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/lazy"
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

// Sim serves any path that ends in /chat/completions, /responses or /v1/messages.
type Sim struct {
	script Script

	mu       sync.Mutex
	requests []Request
	failures []int
	held     chan struct{}
	window   int
	textOnly bool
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

// SetWindow gives the model a context of this many tokens, at four bytes of a request each.
func (s *Sim) SetWindow(tokens int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.window = tokens
}

// RefuseImages makes the model one that reads only text.
func (s *Sim) RefuseImages() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.textOnly = true
}

// checkFit refuses a request that is well formed, but not for this model.
func (s *Sim) checkFit(request Request) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.textOnly && slices.ContainsFunc(request.Messages, func(m Message) bool { return m.Images != nil }):
		return errors.New("this model takes no images")
	case s.window == 0 || request.Tokens <= s.window:
		return nil
	case request.Provider == "anthropic":
		return fmt.Errorf("prompt is too long: %d tokens > %d maximum", request.Tokens, s.window)
	default:
		return fault{code: "context_length_exceeded", message: "The input does not fit this model."}
	}
}

// fault is an error with OpenAI's code, and the parameter that it is about.
type fault struct{ code, param, message string }

func (f fault) Error() string { return f.message }

const bytesPerToken = 4

func (t Turn) tokens() int { return 1 + len(t.Text)/bytesPerToken + len(t.Calls) }

// protocol is a provider's wire format.
type protocol interface {
	// read checks a request, and returns it with the way to answer it.
	read(header http.Header, body []byte) (request Request, answer func(Turn) object, err error)
	refusal(status int, why fault) object
}

func (s *Sim) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var format protocol = openAI{}
	refuse := func(status int, code, message string) {
		respond(w, status, format.refusal(status, fault{code: code, message: message}))
	}
	switch post := r.Method == http.MethodPost; {
	case post && strings.HasSuffix(r.URL.Path, "/v1/messages"):
		format = messages{}
	case post && strings.HasSuffix(r.URL.Path, "/responses"):
		format = responses{}
	case !post || !strings.HasSuffix(r.URL.Path, "/chat/completions"):
		refuse(http.StatusNotFound, "unknown_url", "Only POST /chat/completions, /responses and /v1/messages are served.")
		return
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if err != nil {
		refuse(http.StatusBadRequest, "invalid_request", err.Error())
		return
	}
	request, answer, err := format.read(r.Header, body)
	if err == nil {
		err = s.checkFit(request)
	}
	if why, coded := errors.AsType[fault](err); coded {
		respond(w, http.StatusBadRequest, format.refusal(http.StatusBadRequest, why))
		return
	} else if err != nil {
		refuse(http.StatusBadRequest, "invalid_request", err.Error())
		return
	}
	request.APIKey, request.Body = strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), body
	request.Header = r.Header
	if status := s.record(r.Context(), request); status != http.StatusOK {
		w.Header().Set("Retry-After", "0")
		refuse(status, "scripted_failure", "A scripted failure for the key "+request.APIKey)
		return
	}
	respond(w, http.StatusOK, answer(s.script(request)))
}

// record records a request, holds it if need be, and returns the HTTP status to answer with.
func (s *Sim) record(ctx context.Context, request Request) int {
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
	_, _ = w.Write(encoded)             // it fails only if the caller has gone
}

var toolName = lazy.Regexp(`^[A-Za-z0-9_-]{1,64}$`)

// Request is what the model was sent. A conversation reads the same in every protocol.
type Request struct {
	Provider string // as in a config
	APIKey   string
	Model    string
	Messages []Message // never empty
	Tools    []Tool
	Header   http.Header
	// Tokens is what the request is billed as.
	Tokens int
	// Body is the request as it was on the wire.
	Body json.RawMessage
}

// Last returns the newest message.
func (r Request) Last() Message { return r.Messages[len(r.Messages)-1] }

// Message is one message of a transcript. Each result, and each text on the
// user's side, is a message of its own.
type Message struct {
	Role    string // system, developer, user, assistant or tool
	Content string
	Calls   []Call   // of an assistant
	CallID  string   // of a tool
	Images  []string // the media types of a user's
}

// Tool is a tool that the model was offered.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Schema      json.RawMessage `json:"parameters"`
}

func (r *Request) addTool(tool Tool) error {
	if !toolName.MatchString(tool.Name) || slices.ContainsFunc(r.Tools, func(t Tool) bool { return t.Name == tool.Name }) {
		return fmt.Errorf("tools[%d] must have a name of its own, of up to 64 letters, digits, _ and -", len(r.Tools))
	}
	r.Tools = append(r.Tools, tool)
	return nil
}

// checkOrder requires one result for each call, before anything else is said.
func checkOrder(messages []Message) error {
	var open []string
	for _, message := range messages {
		if message.Role == "tool" {
			at := slices.Index(open, message.CallID)
			if at < 0 {
				return fmt.Errorf("the result for %q answers no open tool call", message.CallID)
			}
			open = slices.Delete(open, at, at+1)
			continue
		}
		if len(open) > 0 {
			break
		}
		for _, call := range message.Calls {
			open = append(open, call.ID)
		}
	}
	if len(open) > 0 {
		return fmt.Errorf("the tool calls %q are not followed by their results", open)
	}
	return nil
}
