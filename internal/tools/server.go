// Package tools calls tools: those of MCP servers, over stdio and streamable
// HTTP, and those that are plain HTTP endpoints or Go functions.
//
// [Server] is the one MCP client. The gateway opens one for each of its own
// sessions, and everything else shares those of a [Pool]. It is not the MCP
// SDK's client, which rounds large numbers and drops members that it does not know.
//
// A Server always looks like a session that opens with initialize. Where the
// other side speaks [Modern], which has no sessions, modern.go translates.
//
// A call reaches its tool at most once. So that a caller knows what happened,
// connecting is a step of its own, which runs no tool and may be repeated freely.
// No error or log line of this package holds an argument, a result or a secret.
package tools

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/tools/rpc"
)

const (
	// startTimeout leaves time for a launcher such as npx to download the server.
	startTimeout = 2 * time.Minute
	// sendTimeout is how long a server has to take a message that it does not answer.
	sendTimeout = 10 * time.Second
	// maxAnswer bounds the memory that one message of a server can take.
	maxAnswer = 32 << 20
)

// Identity is how Gatepost introduces itself, as an MCP client or server.
const Identity = `{"name":"gatepost","version":"1"}`

// transport takes messages to a server. What comes back goes to Server.receive.
type transport interface {
	// send returns nil once the message is on its way.
	send(ctx context.Context, m rpc.Message) *Failure
	// close returns the exit status and the start of the stderr of a server that is a process.
	close() (status int, stderr string)
}

// Listener takes a server's requests and notifications. via leads to the caller
// of the request that the message belongs to, or is nil.
type Listener func(from *Server, m rpc.Message, via rpc.Sink)

// Tokens gives the access tokens of servers that use OAuth.
type Tokens interface {
	// Token returns a token other than refused, or a *Failure.
	Token(ctx context.Context, name string, settings config.Server, refused string) (string, error)
}

// Options are what a Server may need besides its settings.
type Options struct {
	// Stderr takes what the server's process writes there.
	Stderr io.Writer
	// Without a Listener, the server's notifications are dropped, and its requests other than ping are refused.
	Listener Listener
	Tokens   Tokens
	// Shared is set if the requests come from several clients. A message that could be about more than one then goes to none.
	Shared bool
}

// Server is one session with a server. It is safe for concurrent use.
type Server struct {
	// Name and Config are as configured. The name may be empty.
	Name   string
	Config config.Server

	transport transport
	listener  Listener
	tokens    Tokens
	shared    bool
	life      context.Context
	end       context.CancelFunc
	close     func() (status int, stderr string)

	// opening is a lock that is held while a lost session is replaced.
	opening chan struct{}

	mu        sync.Mutex
	lastID    int64
	open      []*openRequest // oldest first
	catalog   map[List]*listing
	lastToken string
	state     sessionState
}

// openRequest is a request that the server has yet to answer.
type openRequest struct {
	id, progressToken json.RawMessage
	via               rpc.Sink
	response          chan rpc.Message
}

// Open starts a server's process, or prepares to reach its URL.
func Open(name string, settings config.Server, o Options) (*Server, error) {
	s := &Server{
		Name: name, Config: settings, listener: o.Listener, tokens: o.Tokens, shared: o.Shared,
		opening: make(chan struct{}, 1), catalog: map[List]*listing{},
	}
	s.life, s.end = context.WithCancel(context.Background())
	s.close = sync.OnceValues(func() (int, string) {
		s.end()
		return s.transport.close()
	})
	var err error
	if direct := AsDirect(settings); direct != nil {
		s.transport = directTransport{s, direct}
	} else if len(settings.Command) == 0 {
		s.transport = newStreamable(s)
	} else if s.transport, err = startProcess(s, o.Stderr); err != nil {
		return nil, errors.New(scrub(err.Error(), settings))
	}
	return s, nil
}

// Life ends when the server has gone, or is closed.
func (s *Server) Life() context.Context { return s.life }

// Close ends the session and waits for the server's process, if it has one. It
// returns the exit status, which is -1 after a signal.
func (s *Server) Close() int {
	status, _ := s.close()
	return status
}

// Info is the server's result for Initialize, or nil.
func (s *Server) Info() rpc.Object { return s.current().info }

// Offers reports whether the server declared a capability, such as "tools".
func (s *Server) Offers(capability string) bool {
	return s.Info().Object("capabilities").Get(capability) != nil
}

// Request makes a request once, and returns its response or a *Failure. If ctx
// or the server's timeout ends first, the server is told to cancel it. via, which
// may be nil, is passed to the Listener with the messages that belong to the request.
func (s *Server) Request(ctx context.Context, method string, params json.RawMessage, via rpc.Sink) (rpc.Message, error) {
	response, err := s.request(ctx, s.Config.Timeout, method, params, via)
	if err == nil && response.Error == nil {
		s.remember(ctx, method, rpc.Members(params))
	}
	return response, err
}

// request speaks the server's revision. If the server turns the request away
// because it has forgotten the session, the request is made in a new one.
func (s *Server) request(ctx context.Context, timeout time.Duration, method string, params json.RawMessage, via rpc.Sink) (rpc.Message, error) {
	for renewed := false; ; renewed = true {
		state, err := s.settled(ctx)
		if err != nil {
			return rpc.Message{}, err
		}
		if state.modern {
			return s.requestModern(ctx, timeout, method, params, via)
		}
		response, err := s.exchange(ctx, timeout, method, params, via)
		if failure, ok := errors.AsType[*Failure](err); !ok || !failure.sessionLost || renewed {
			return response, err
		}
		if err := s.reopen(ctx, state.number); err != nil {
			return rpc.Message{}, err
		}
	}
}

// exchange sends one message, and waits for its response.
func (s *Server) exchange(ctx context.Context, timeout time.Duration, method string, params json.RawMessage, via rpc.Sink) (rpc.Message, error) {
	if ctx.Err() != nil || s.life.Err() != nil {
		return rpc.Message{}, notConnected()
	}
	r, forget := s.expect(params, via)
	defer forget()
	ctx, cancel := withTimeout(ctx, timeout)
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()

	failure := s.transport.send(ctx, rpc.Message{ID: r.id, Method: method, Params: params})
	if failure == nil {
		select {
		case response := <-r.response:
			return response, nil
		case <-ctx.Done():
		}
	}
	switch {
	case len(r.response) > 0:
		return <-r.response, nil
	case failure != nil && (failure.Unsent || ctx.Err() == nil):
		return rpc.Message{}, failure
	case s.life.Err() != nil:
		return rpc.Message{}, &Failure{Text: "The connection to the server ended before it answered."}
	default:
		go s.Send(rpc.Message{Method: "notifications/cancelled", Params: rpc.Object{}.With("requestId", r.id).JSON()})
		return rpc.Message{}, cutShort(ctx)
	}
}

// withTimeout is context.WithTimeout, but for a timeout of zero, which sets no limit.
func withTimeout(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	if timeout > 0 {
		return context.WithTimeout(ctx, timeout)
	}
	return context.WithCancel(ctx)
}

// Send passes on a notification or a response, for which nobody awaits an answer.
func (s *Server) Send(m rpc.Message) {
	if m.Method == "notifications/initialized" {
		defer s.startListening()
	}
	switch modern := s.current().modern; {
	case modern && m.Method == "":
		s.receive(m, nil) // it answers a question that askClient put
		return
	case modern && (m.Method != "notifications/cancelled" || s.Config.URL != ""):
		return // that revision has no other notification, and over HTTP it cancels by closing the stream
	}
	ctx, cancel := context.WithTimeout(s.life, sendTimeout)
	defer cancel()
	_ = s.transport.send(ctx, m) // the next request will find out what is wrong
}

// expect gives a new request its id, and keeps it open until forget is called.
func (s *Server) expect(params json.RawMessage, via rpc.Sink) (r *openRequest, forget func()) {
	r = &openRequest{via: via, progressToken: rpc.Members(params).Object("_meta").Get("progressToken"), response: make(chan rpc.Message, 1)}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastID++
	r.id, s.open = rpc.Number(s.lastID), append(s.open, r)
	return r, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.open = slices.DeleteFunc(s.open, func(other *openRequest) bool { return other == r })
	}
}

// find returns the newest open request that matches, or the zero request. In a shared session it must be the only one.
func (s *Server) find(matches func(*openRequest) bool) *openRequest {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, r := range slices.Backward(s.open) {
		if !matches(r) {
			continue
		}
		if s.shared && slices.ContainsFunc(s.open[:i], matches) {
			break
		}
		return r
	}
	return &openRequest{}
}

func withID(id json.RawMessage) func(*openRequest) bool {
	return func(r *openRequest) bool { return bytes.Equal(r.id, id) }
}

// guessRequest is for a message that does not say what request it is about, as none does over stdio.
func guessRequest(m rpc.Message) func(*openRequest) bool {
	switch {
	case m.Method == "notifications/progress":
		token := rpc.Members(m.Params).Get("progressToken")
		return func(r *openRequest) bool { return bytes.Equal(r.progressToken, token) }
	case strings.HasSuffix(m.Method, "/list_changed"), m.Method == "notifications/resources/updated":
		return withID(nil)
	default:
		return func(r *openRequest) bool { return r.via != nil }
	}
}

// receive takes a message of the server. belongsTo picks the request that it is about, if any.
func (s *Server) receive(m rpc.Message, belongsTo func(*openRequest) bool) {
	if strings.HasSuffix(m.Method, "/list_changed") {
		s.forgetLists(m.Method)
	}
	switch {
	case m.Method == "":
		select {
		case s.find(withID(m.ID)).response <- m:
		default: // nobody waits for it, or the server answered twice
		}
	case m.Method == Acknowledged:
		if listening := s.current().subscription; listening != nil {
			listening.confirm()
		}
	case s.listener != nil:
		s.listener(s, m, s.find(belongsTo).via)
	case m.IsRequest() && m.Method == "ping":
		go s.Send(rpc.Message{ID: m.ID, Result: json.RawMessage("{}")})
	case m.IsRequest():
		go s.Send(rpc.Errorf(rpc.MethodNotFound, "Gatepost offers no roots, sampling or elicitation.").WithID(m.ID))
	}
}
