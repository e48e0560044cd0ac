// Package mcpgate stands between an MCP client and its servers, and lets a
// tools/call through only once it is approved. [Stdio] wraps one server for a
// client that starts it; [Endpoint] serves an agent's configured servers over HTTP.
//
// Messages are relayed with their contents as raw JSON, so whatever the two
// sides know and the gateway does not still gets through. Only their ids change.
// A tools/call is never relayed: it is written afresh from what was approved, so
// that a server cannot read in it anything that the approvers did not.
//
// Inside, everything is a session that opens with initialize. modern.go and
// rounds.go serve the clients of the revision that has none.
package mcpgate

import (
	"context"
	"encoding/json"
	"log/slog"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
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
	// several is set if the servers appear as one, even while only one of them answers.
	several bool
	// neverStarted names those whose process could not be started.
	neverStarted []string
	gate         *gate.Gate
	log          *slog.Logger
	// notify sends the client a message that belongs to none of its requests.
	notify rpc.Sink
	// hideRoots keeps the client from replacing the folders that a server was configured with.
	hideRoots bool

	// greeting is held while the session opens itself. info is what it has said of its servers, once it is open.
	greeting sync.Mutex
	info     atomic.Pointer[rpc.Object]

	// modern is set once a client of the modern revision has come. owner tells its rounds from any other caller's.
	modern      atomic.Bool
	owner       string
	handover    Handover
	subscribers sync.Map // of *subscriber
	logging     sync.Once

	// life ends when the session takes no more requests. Those under way are still answered.
	life context.Context
	end  context.CancelFunc
	work sync.WaitGroup

	mu sync.Mutex
	// open holds the client's unanswered requests, and asked those that servers
	// have made of the client. The key of both is the id that the client knows.
	open   map[string]openRequest
	asked  map[string]serverRequest
	lastID int64
}

type openRequest struct {
	method string
	cancel context.CancelFunc
}

func newSession(parent context.Context, service gate.Service, notify rpc.Sink, log *slog.Logger) *session {
	s := &session{notify: notify, log: log, open: map[string]openRequest{}, asked: map[string]serverRequest{}}
	s.life, s.end = context.WithCancel(parent)
	s.gate = &gate.Gate{Service: service, Log: log, Ending: s.life}
	return s
}

// connect adds a server, before the first message. The session ends when the server does,
// but for one among several that never started.
func (s *session) connect(name string, settings config.Server, options tools.Options) error {
	options.Listener = s.fromServer
	server, err := tools.Open(name, settings, options)
	if err != nil {
		return err
	}
	s.servers = append(s.servers, server)
	context.AfterFunc(server.Life(), func() {
		if !s.several || server.Info() != nil {
			s.end()
		}
	})
	return nil
}

// begin registers a request of the client, so that a cancellation which follows finds
// it. ctx ends if the client goes. The caller must run answer, which may take long.
func (s *session) begin(ctx context.Context, m rpc.Message, wait time.Duration, reply rpc.Sink) (answer func()) {
	return s.beginAs(ctx, string(m.ID), m, wait, reply)
}

// beginAs is begin for a request that is known by another key than its id.
func (s *session) beginAs(ctx context.Context, key string, m rpc.Message, wait time.Duration, reply rpc.Sink) (answer func()) {
	refuse := func(why string) func() {
		return func() { _ = reply(rpc.Errorf(rpc.InvalidRequest, "%s", why).WithID(m.ID)) }
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, taken := s.open[key]; taken {
		return refuse("A request with this id is still open. Give each request its own.")
	}
	if s.life.Err() != nil {
		return refuse("The session has ended. Connect again.")
	}
	ctx, cancel := context.WithCancel(ctx)
	s.open[key] = openRequest{m.Method, cancel}
	s.work.Add(1)
	return func() {
		defer s.work.Done()
		defer cancel()
		answer := s.answerOlder
		if isModern(m) {
			answer = s.answerModern
		}
		response, confirm := answer(ctx, m, wait, reply)
		s.mu.Lock()
		delete(s.open, key)
		s.mu.Unlock()
		sent := ctx.Err() == nil && reply(response.WithID(m.ID)) == nil
		if confirm != nil {
			confirm(sent)
		}
	}
}

func (s *session) answerOlder(ctx context.Context, m rpc.Message, wait time.Duration, reply rpc.Sink) (response rpc.Message, confirm func(sent bool)) {
	response, confirm = s.answer(ctx, m, wait, reply)
	return asOlder(m.Method, response), confirm
}

func (s *session) answer(ctx context.Context, m rpc.Message, wait time.Duration, reply rpc.Sink) (response rpc.Message, confirm func(sent bool)) {
	switch {
	case m.Method == "tools/call":
		return s.call(ctx, m, time.Now().Add(wait), reply)
	case resemblesCall(m.Method), m.Method == "server/discover", m.Method == tools.Listen:
		return unknownMethod(m), nil
	case m.Method == "initialize":
		s.modern.Store(false)
		return s.initialize(ctx, rpc.Members(m.Params)), nil
	case !s.several:
		return relay(ctx, s.servers[0], m, reply), nil
	default:
		return s.route(ctx, m, reply), nil
	}
}

// receive handles a notification or a response of the client.
func (s *session) receive(m rpc.Message) {
	switch {
	case m.Method == "":
		s.answerServer(m)
	case m.Method == "notifications/cancelled":
		s.cancel(rpc.Members(m.Params).Get("requestId"))
	case resemblesCall(m.Method):
		s.log.Warn("dropped a tools/call that has no id")
	case s.hideRoots && m.Method == "notifications/roots/list_changed":
	default:
		s.tellServers(m)
	}
}

func (s *session) tellServers(m rpc.Message) {
	for _, server := range s.servers {
		if !s.several || server.Info() != nil {
			server.Send(m)
		}
	}
}

var notLetter = regexp.MustCompile(`[^A-Z]`)

// resemblesCall reports whether a lenient server might take a method for tools/call.
func resemblesCall(method string) bool {
	return strings.HasPrefix(notLetter.ReplaceAllString(strings.ToUpper(method), ""), "TOOLSCALL")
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

// close ends the session, lets the requests under way finish until grace ends, and stops the servers.
func (s *session) close(grace context.Context) {
	s.mu.Lock()
	s.end()
	s.mu.Unlock()
	waitFor(grace, s.work.Wait)
	var stopping sync.WaitGroup
	for _, server := range s.servers {
		stopping.Go(func() { server.Close() })
	}
	stopping.Wait()
	s.work.Wait()
	waitFor(grace, s.gate.WaitForReports)
}

// waitFor waits for wait to return, or for ctx to end.
func waitFor(ctx context.Context, wait func()) {
	ctx, done := context.WithCancel(ctx)
	go func() {
		defer done()
		wait()
	}()
	<-ctx.Done()
}
