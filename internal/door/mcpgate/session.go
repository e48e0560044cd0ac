package mcpgate

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/door/mcpgate/internal/gate"
	"github.com/gatepost-bot/gatepost/internal/tools"
	"github.com/gatepost-bot/gatepost/internal/tools/rpc"
)

// DefaultWait leaves a tool some time before the 60 seconds at which the TypeScript client gives up.
const DefaultWait = 45 * time.Second

// maxMessage leaves room for a client's answer that holds an image.
const maxMessage = 16 << 20

// session joins one client to its servers.
type session struct {
	servers []*tools.Server
	gate    *gate.Gate
	log     *slog.Logger
	// aside takes the messages to the client that belong to none of its requests.
	aside rpc.Sink
	// hideRoots keeps the client from replacing the folders that a server was configured with.
	hideRoots bool

	// life ends when the session takes no more requests. Those under way are still answered.
	life context.Context
	end  context.CancelFunc
	work sync.WaitGroup

	mu sync.Mutex
	// open holds the client's requests, and asked the servers', by the id that the client knows.
	open   map[string]openRequest
	asked  map[string]serverRequest
	lastID int64
}

type openRequest struct {
	method string
	cancel context.CancelFunc
}

func newSession(parent context.Context, service gate.Service, aside rpc.Sink, log *slog.Logger) *session {
	s := &session{aside: aside, log: log, open: map[string]openRequest{}, asked: map[string]serverRequest{}}
	s.life, s.end = context.WithCancel(parent)
	s.gate = &gate.Gate{Service: service, Log: log, Ending: s.life}
	return s
}

// connect adds a server, before the first message. The session ends when the server does.
func (s *session) connect(name string, settings config.Server, stderr io.Writer) error {
	server, err := tools.Open(name, settings, stderr, s.fromServer)
	if err == nil {
		s.servers = append(s.servers, server)
		context.AfterFunc(server.Life(), s.end)
	}
	return err
}

// begin takes a request of the client, whose ctx ends if the client goes. It
// returns the work of answering, which must be called, and may take long.
// flush sends what reply may have buffered.
func (s *session) begin(ctx context.Context, m rpc.Message, wait time.Duration, reply rpc.Sink, flush func() error) (answer func()) {
	refuse := func(why string) func() {
		return func() { _ = reply(rpc.Errorf(rpc.InvalidRequest, "%s", why).WithID(m.ID)) }
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, taken := s.open[string(m.ID)]; taken {
		return refuse("A request with this id is still open. Give each request its own.")
	}
	if s.life.Err() != nil {
		return refuse("The session has ended. Connect again.")
	}
	ctx, cancel := context.WithCancel(ctx)
	s.open[string(m.ID)] = openRequest{m.Method, cancel}
	s.work.Add(1)
	return func() {
		defer s.work.Done()
		defer cancel()
		response, confirm := s.answer(ctx, m, wait, reply)
		s.mu.Lock()
		delete(s.open, string(m.ID))
		s.mu.Unlock()
		sent := ctx.Err() == nil && reply(response.WithID(m.ID)) == nil
		if confirm != nil {
			confirm(sent && flush() == nil)
		}
	}
}

func (s *session) answer(ctx context.Context, m rpc.Message, wait time.Duration, reply rpc.Sink) (response rpc.Message, confirm func(sent bool)) {
	switch {
	case m.Method == "tools/call":
		return s.call(ctx, m, time.Now().Add(wait), reply)
	case resemblesCall(m.Method), m.Method == "server/discover":
		return unknownMethod(m), nil
	case m.Method == "initialize":
		return s.initialize(ctx, m), nil
	case len(s.servers) == 1:
		return relay(ctx, s.servers[0], m, reply), nil
	default:
		return s.route(ctx, m, reply), nil
	}
}

// take takes a notification or a response of the client.
func (s *session) take(m rpc.Message) {
	switch {
	case m.Method == "":
		s.toAsker(m)
	case m.Method == "notifications/cancelled":
		s.cancel(rpc.Members(m.Params).Get("requestId"))
	case resemblesCall(m.Method):
		s.log.Warn("dropped a tools/call that has no id")
	case s.hideRoots && m.Method == "notifications/roots/list_changed":
	default:
		for _, server := range s.servers {
			server.Send(m)
		}
	}
}

// resemblesCall reports whether a lenient server might take a method for tools/call.
func resemblesCall(method string) bool {
	letters := strings.Map(func(r rune) rune {
		if r < 'A' || r > 'Z' {
			return -1
		}
		return r
	}, strings.ToUpper(method))
	return strings.HasPrefix(letters, "TOOLSCALL")
}

func unknownMethod(m rpc.Message) rpc.Message {
	return rpc.Errorf(rpc.MethodNotFound, "Gatepost does not pass on the method %.60q.", m.Method)
}

func (s *session) cancel(id json.RawMessage) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if request, ok := s.open[string(id)]; ok {
		request.cancel()
	}
}

// hangUp ends the session for a client that has gone.
func (s *session) hangUp() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, request := range s.open {
		if request.method == "tools/call" {
			request.cancel()
		}
	}
	s.end()
}

// close ends the session, lets what is under way finish until force ends, and stops the servers.
func (s *session) close(force context.Context) {
	s.mu.Lock()
	s.end()
	s.mu.Unlock()
	within(force, s.work.Wait)
	var stopping sync.WaitGroup
	for _, server := range s.servers {
		stopping.Go(func() { server.Close() })
	}
	stopping.Wait()
	s.work.Wait()
	within(force, s.gate.Settled)
}

// within waits for a function to return, or for ctx to end.
func within(ctx context.Context, wait func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		wait()
	}()
	select {
	case <-done:
	case <-ctx.Done():
	}
}
