// Package tools calls tools: those of MCP servers, over stdio and streamable
// HTTP, and those that are plain HTTP endpoints or Go functions.
//
// [Server] is the one MCP client. The gateway opens one for each of its own
// sessions, and everything else shares those of a [Pool]. It is not the MCP
// SDK's client, which rounds large numbers and drops members that it does not know.
//
// A call is sent at most once. So that a caller knows what happened, connecting
// is a step of its own, which runs no tool and may be repeated freely. No error
// or log line of this package holds an argument, a result or a configured secret.
package tools

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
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

// Server is one session with a server. It is safe for concurrent use.
type Server struct {
	// Name and Config are as configured. The name may be empty.
	Name   string
	Config config.Server

	transport transport
	listener  Listener
	life      context.Context
	end       context.CancelFunc
	close     func() (status int, stderr string)

	mu      sync.Mutex
	lastID  int64
	open    []*openRequest // oldest first
	info    rpc.Object
	catalog map[List]*listing
}

// openRequest is a request that the server has yet to answer.
type openRequest struct {
	id, progressToken json.RawMessage
	via               rpc.Sink
	response          chan rpc.Message
}

// Open starts a server's process, or prepares to reach its URL. The process
// writes to stderr, if that is not nil. Without a listener, the server's
// notifications are dropped, and its requests other than ping are refused.
func Open(name string, settings config.Server, stderr io.Writer, listener Listener) (*Server, error) {
	s := &Server{Name: name, Config: settings, listener: listener, catalog: map[List]*listing{}}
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
	} else if s.transport, err = startProcess(s, stderr); err != nil {
		return nil, errors.New(scrub(err.Error(), settings))
	}
	return s, nil
}

// Life ends when the server has gone, has forgotten the session, or is closed.
func (s *Server) Life() context.Context { return s.life }

// Close ends the session and waits for the server's process, if it has one. It
// returns the exit status, which is -1 after a signal.
func (s *Server) Close() int {
	status, _ := s.close()
	return status
}

// Initialize opens the session. If the server does not answer, it is closed.
func (s *Server) Initialize(ctx context.Context, params json.RawMessage) (rpc.Message, error) {
	response, err := s.request(ctx, startTimeout, "initialize", params, nil)
	if failure, ok := errors.AsType[*Failure](err); ok {
		// The server has seen no argument yet, so its stderr can go in a log.
		if _, stderr := s.close(); stderr != "" {
			failure.cause = fmt.Sprintf("It said %q.", scrub(stderr, s.Config))
		}
	}
	if response.Result != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.info = rpc.Members(response.Result)
	}
	return response, err
}

// Info is the server's result for Initialize, or nil.
func (s *Server) Info() rpc.Object {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.info
}

// Offers reports whether the server declared a capability, such as "tools".
func (s *Server) Offers(capability string) bool {
	return s.Info().Object("capabilities").Get(capability) != nil
}

// Request sends a request once, and returns its response or a *Failure. If ctx
// or the server's timeout ends first, the server is told to cancel it. via, which
// may be nil, is passed to the Listener with the messages that belong to the request.
func (s *Server) Request(ctx context.Context, method string, params json.RawMessage, via rpc.Sink) (rpc.Message, error) {
	return s.request(ctx, s.Config.Timeout, method, params, via)
}

func (s *Server) request(ctx context.Context, timeout time.Duration, method string, params json.RawMessage, via rpc.Sink) (rpc.Message, error) {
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

// find returns the newest open request that matches. If none does, it returns the zero request.
func (s *Server) find(matches func(*openRequest) bool) *openRequest {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range slices.Backward(s.open) {
		if matches(r) {
			return r
		}
	}
	return &openRequest{}
}

func withID(id json.RawMessage) func(*openRequest) bool {
	return func(r *openRequest) bool { return bytes.Equal(r.id, id) }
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
	case s.listener != nil:
		s.listener(s, m, s.find(belongsTo).via)
	case m.IsRequest() && m.Method == "ping":
		go s.Send(rpc.Message{ID: m.ID, Result: json.RawMessage("{}")})
	case m.IsRequest():
		go s.Send(rpc.Errorf(rpc.MethodNotFound, "Gatepost offers no roots, sampling or elicitation.").WithID(m.ID))
	}
}

const (
	listTimeout = 30 * time.Second
	// listMaxAge is how long a list is trusted, since not every server announces changes.
	listMaxAge = time.Minute
)

// List is one of the kinds of thing that a server lists.
type List struct {
	Capability, Method string
	// Member holds the items in the result, and Key tells one item from another.
	Member, Key string
}

// The lists of the protocol.
var (
	Tools     = List{"tools", "tools/list", "tools", "name"}
	Prompts   = List{"prompts", "prompts/list", "prompts", "name"}
	Resources = List{"resources", "resources/list", "resources", "uri"}
	Templates = List{"resources", "resources/templates/list", "resourceTemplates", "uriTemplate"}
)

type listing struct {
	items []rpc.Object
	until time.Time
}

// Items returns every page of a list. Unless fresh is set, a recent copy will do.
func (s *Server) Items(ctx context.Context, list List, fresh bool) ([]rpc.Object, error) {
	s.mu.Lock()
	if s.catalog[list] == nil {
		s.catalog[list] = &listing{}
	}
	// If the server announces a change during the fetch, this entry leaves the
	// catalog, so the outdated items that are then put in it are never used again.
	entry := s.catalog[list]
	known := *entry
	s.mu.Unlock()
	if !fresh && time.Now().Before(known.until) {
		return known.items, nil
	}

	items, err := s.fetch(ctx, list)
	if err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		*entry = listing{items, time.Now().Add(listMaxAge)}
	}
	return items, err
}

func (s *Server) fetch(ctx context.Context, list List) (items []rpc.Object, err error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	for params := (rpc.Object{}); ; {
		response, err := s.request(ctx, 0, list.Method, params.JSON(), nil)
		switch {
		case err != nil:
			return nil, err
		case errorCode(response) == rpc.MethodNotFound:
			return nil, nil
		case response.Error != nil:
			return nil, s.refusal(list.Method, response)
		}
		page := rpc.Members(response.Result)
		for _, item := range page.Array(list.Member) {
			items = append(items, rpc.Members(item))
		}
		if page.Text("nextCursor") == "" {
			return items, nil
		}
		params = params.With("cursor", page.Get("nextCursor"))
	}
}

// refusal is the failure for an error response to a request that holds no arguments of a call.
func (s *Server) refusal(method string, response rpc.Message) *Failure {
	return &Failure{Text: "The server answered " + method + " with an error.", cause: scrub(rpc.Members(response.Error).Text("message"), s.Config)}
}

// forgetLists drops the lists that a notification outdates.
func (s *Server) forgetLists(method string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for list := range s.catalog {
		if method == "notifications/"+list.Capability+"/list_changed" {
			delete(s.catalog, list)
		}
	}
}

// Tool is what a server says of one of its tools.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	Schema      json.RawMessage `json:"schema,omitempty"`
	Annotations json.RawMessage `json:"annotations,omitempty"`
}

func toolsOf(listed []rpc.Object) (tools []Tool) {
	for _, item := range listed {
		tool := Tool{Name: item.Text("name"), Description: item.Text("description"), Schema: objectIn(item, "inputSchema")}
		if annotations := objectIn(item, "annotations"); annotations != nil {
			// These hints are false unless the server says otherwise, and rules may count on finding them.
			hints := rpc.Members(annotations)
			for _, name := range []string{"idempotentHint", "readOnlyHint"} {
				hints = hints.With(name, strconv.AppendBool(nil, string(hints.Get(name)) == "true"))
			}
			tool.Annotations = hints.JSON()
		}
		if tool.Name != "" {
			tools = append(tools, tool)
		}
	}
	return tools
}

// objectIn returns a member that is an object, in a form that can be stored, or nil.
func objectIn(item rpc.Object, name string) json.RawMessage {
	raw := item.Get(name)
	if clean, err := jsonarg.Clean(raw); err == nil {
		return clean
	}
	// Decoding mends a repeated key or invalid UTF-8, at the cost of the members' order.
	var members map[string]any
	decoder := json.NewDecoder(bytes.NewReader(raw))
	if decoder.UseNumber(); decoder.Decode(&members) != nil || members == nil {
		return nil
	}
	mended, _ := jsonarg.Marshal(members) // it was decoded from JSON
	return mended
}
