// Package upstream is the gateway's side of a session with one MCP server. It
// sends a request once, and passes on what the server says as it was said.
package upstream

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/tools"
	"github.com/gatepost-bot/gatepost/internal/tools/rpc"
)

// noticeWithin is how long a server has to take a message that it does not answer.
const noticeWithin = 10 * time.Second

// Failure is why a request got no response. Its text holds nothing of the call or the config.
type Failure struct {
	// Unsent means that the request certainly never reached the server's tool.
	Unsent bool
	Text   string
}

func (f *Failure) Error() string { return f.Text }

// link is the way to a server. What comes back goes to Server.receive.
type link interface {
	send(ctx context.Context, m rpc.Message) error
	close() Exit
}

// Exit is how a server's process ended. It is zero for a server with a URL.
type Exit struct {
	Status    int
	LastWords string
}

// Listener takes a server's requests and notifications. via is the way to the
// caller of the request that the message belongs to, or nil.
type Listener func(from *Server, m rpc.Message, via rpc.Sink)

// Server is one session. It is safe for concurrent use.
type Server struct {
	// Name and Config are as configured. The name may be empty.
	Name   string
	Config config.Server

	link   link
	listen Listener
	life   context.Context
	end    context.CancelFunc
	close  func() Exit

	mu       sync.Mutex
	lastID   int64
	open     []*request // oldest first
	greeting rpc.Object
	catalog  map[List]*listing
}

type request struct {
	id, progressToken json.RawMessage
	via               rpc.Sink
	response          chan rpc.Message
}

// Open starts a server's process, or prepares to reach its URL. The process
// writes to stderr, if that is not nil.
func Open(name string, settings config.Server, stderr io.Writer, listen Listener) (*Server, error) {
	s := &Server{Name: name, Config: settings, listen: listen, catalog: map[List]*listing{}}
	s.life, s.end = context.WithCancel(context.Background())
	s.close = sync.OnceValue(func() Exit {
		s.end()
		return s.link.close()
	})
	if own := tools.AsDirect(settings); own != nil {
		s.link = direct{s, own}
		return s, nil
	}
	if len(settings.Command) == 0 {
		s.link = newEndpoint(s)
		return s, nil
	}
	p, err := newPipe(s, stderr)
	if err != nil {
		s.end()
		return nil, err
	}
	s.link = p
	go p.read()
	return s, nil
}

// Life ends when the server has gone, has forgotten the session, or is closed.
func (s *Server) Life() context.Context { return s.life }

// Close ends the session, and waits for the server's process to exit.
func (s *Server) Close() Exit { return s.close() }

// Initialize opens the session, and keeps what the server says of itself.
func (s *Server) Initialize(ctx context.Context, params json.RawMessage) (rpc.Message, error) {
	response, err := s.Request(ctx, "initialize", params, nil)
	if response.Result != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.greeting = rpc.Members(response.Result)
	}
	return response, err
}

// Greeting is the result of Initialize.
func (s *Server) Greeting() rpc.Object {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.greeting
}

// Offers reports whether the server declared a capability, such as "tools".
func (s *Server) Offers(capability string) bool {
	return s.Greeting().Object("capabilities").Get(capability) != nil
}

// Request sends a request and returns its response, or a *Failure. If ctx ends
// first, the server is told. via, which may be nil, is passed on to the Listener.
func (s *Server) Request(ctx context.Context, method string, params json.RawMessage, via rpc.Sink) (rpc.Message, error) {
	if ctx.Err() != nil || s.life.Err() != nil {
		return rpc.Message{}, &Failure{true, "The connection to the server ended before the request was sent."}
	}
	r, forget := s.expect(params, via)
	defer forget()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()

	err := s.link.send(ctx, rpc.Message{ID: r.id, Method: method, Params: params})
	if err == nil {
		select {
		case response := <-r.response:
			return response, nil
		case <-ctx.Done():
		}
	}
	switch failure, _ := errors.AsType[*Failure](err); {
	case len(r.response) > 0:
		return <-r.response, nil
	case failure != nil && (failure.Unsent || ctx.Err() == nil):
	case s.life.Err() != nil:
		err = &Failure{Text: "The connection to the server ended before it answered."}
	default:
		go s.Send(rpc.Message{Method: "notifications/cancelled", Params: rpc.Object{}.With("requestId", r.id).JSON()})
		err = &Failure{Text: "The server did not answer in time."}
	}
	return rpc.Message{}, err
}

// Send passes on a notification or a response, for which nobody awaits an answer.
func (s *Server) Send(m rpc.Message) {
	ctx, cancel := context.WithTimeout(s.life, noticeWithin)
	defer cancel()
	_ = s.link.send(ctx, m) // the next request will find out what is wrong
}

func (s *Server) expect(params json.RawMessage, via rpc.Sink) (r *request, forget func()) {
	r = &request{via: via, progressToken: rpc.Members(params).Object("_meta").Get("progressToken"), response: make(chan rpc.Message, 1)}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastID++
	r.id, s.open = rpc.Number(s.lastID), append(s.open, r)
	return r, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.open = slices.DeleteFunc(s.open, func(other *request) bool { return other == r })
	}
}

// find returns the newest open request that matches, or nil.
func (s *Server) find(matches func(*request) bool) *request {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range slices.Backward(s.open) {
		if matches(r) {
			return r
		}
	}
	return nil
}

func withID(id json.RawMessage) func(*request) bool {
	return func(r *request) bool { return bytes.Equal(r.id, id) }
}

// receive takes a message of the server. belongsTo picks the request that it is about, if any.
func (s *Server) receive(m rpc.Message, belongsTo func(*request) bool) {
	if m.Method == "" {
		if r := s.find(withID(m.ID)); r != nil {
			select {
			case r.response <- m:
			default: // the server answered twice
			}
		}
		return
	}
	s.noteChange(m.Method)
	var via rpc.Sink
	if r := s.find(belongsTo); r != nil {
		via = r.via
	}
	s.listen(s, m, via)
}
