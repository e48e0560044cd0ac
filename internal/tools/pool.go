package tools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"sync"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/tools/rpc"
)

// KeyMeta is the member of a call's _meta that holds its idempotency key.
const KeyMeta = "gatepost/idempotency-key"

// initializeParams declares no capabilities. With roots, a client would replace
// the folders that a server was configured with.
const initializeParams = `{"protocolVersion":"` + LastWithSessions + `","capabilities":{},"clientInfo":` + Identity + `}`

// Pool keeps one session with each server that is in use. It is safe for
// concurrent use.
type Pool struct {
	// Tokens is needed for servers that use OAuth. Set it before the first call.
	Tokens Tokens

	servers func() map[string]config.Server
	log     *slog.Logger

	life    context.Context
	end     context.CancelFunc
	running sync.WaitGroup

	mu       sync.Mutex
	sessions map[string]*session
}

// session is a pool's Server, from before it has started until it is retired.
type session struct {
	settings config.Server
	// usable ends when the session takes no new calls. Those under way may finish.
	usable context.Context
	retire context.CancelFunc
	// calls is locked for reading by each call that is under way.
	calls sync.RWMutex

	started chan struct{} // closed once server or failure is set
	server  *Server
	failure error
}

// NewPool returns a pool that calls servers whenever it needs the current config.
// It connects to a server only when that is first needed.
func NewPool(servers func() map[string]config.Server, log *slog.Logger) *Pool {
	p := &Pool{servers: servers, log: log, sessions: map[string]*session{}}
	p.life, p.end = context.WithCancel(context.Background())
	return p
}

// Close ends every session, and waits for the servers' processes to exit.
func (p *Pool) Close() {
	p.mu.Lock()
	p.end()
	p.mu.Unlock()
	p.running.Wait()
}

// Conn is a server that has just listed its tools.
type Conn struct {
	Tools   []Tool
	session *session
}

// Connect returns a connection for use at once. It needs no closing.
func (p *Pool) Connect(ctx context.Context, server string) (*Conn, error) {
	for attempt := 0; ; attempt++ {
		s, err := p.session(server)
		if err == nil {
			select {
			case <-s.started:
				err = s.failure
			case <-ctx.Done():
				err = fmt.Errorf("has not started yet: %w", ctx.Err())
			}
		}
		if err != nil {
			return nil, fmt.Errorf("the server %q %w", server, err)
		}
		// Listing is the one probe that every version of the protocol has.
		listed, err := s.server.Items(ctx, Tools, true)
		if err == nil {
			return &Conn{Tools: toolsOf(listed), session: s}, nil
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		// The server may have restarted and forgotten the session, so try a new one.
		s.retire()
		if attempt > 0 {
			return nil, fmt.Errorf("the server %q did not list its tools: %w", server, detailed{err})
		}
	}
}

// Call sends a call once, with key as its idempotency key.
func (c *Conn) Call(ctx context.Context, tool string, args json.RawMessage, key string) Result {
	s := c.session
	if s.usable.Err() != nil || !s.calls.TryRLock() {
		return notConnected().result()
	}
	defer s.calls.RUnlock()
	// Over stdio, a line break in the arguments would split the message.
	compact, err := jsonarg.Marshal(args)
	if err != nil {
		return Result{NotRun, "The arguments are not valid JSON."}
	}
	meta := rpc.Object{}.WithText(KeyMeta, key)
	params := rpc.Object{}.WithText("name", tool).With("arguments", compact).With("_meta", meta.JSON())
	response, err := s.server.Request(ctx, "tools/call", params.JSON(), nil)
	if failure, ok := errors.AsType[*Failure](err); ok {
		return failure.result()
	}
	return resultOf(response)
}

// session returns the server's session, which may still be starting. It first
// retires those that the current config no longer describes.
func (p *Pool) session(name string) (*session, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.life.Err() != nil {
		return nil, errors.New("is out of reach, as Gatepost is shutting down")
	}
	current := p.servers()
	for name, s := range p.sessions {
		if s.usable.Err() != nil || !reflect.DeepEqual(s.settings, current[name]) {
			s.retire()
			delete(p.sessions, name)
		}
	}
	settings, ok := current[name]
	if !ok {
		return nil, errors.New("is not in the config")
	}
	if p.sessions[name] == nil {
		s := &session{settings: settings, started: make(chan struct{})}
		s.usable, s.retire = context.WithCancel(p.life)
		p.sessions[name] = s
		p.running.Go(func() { p.run(name, s) })
	}
	return p.sessions[name], nil
}

// run starts a session, and returns when its server is closed.
func (p *Pool) run(name string, s *session) {
	var err error
	if s.server, err = Open(name, s.settings, Options{Tokens: p.Tokens}); err == nil {
		defer s.server.Close()
		defer context.AfterFunc(p.life, s.server.end)() // which interrupts the calls
		err = s.initialize()
	}
	if err != nil {
		s.failure = fmt.Errorf("did not start: %w", detailed{err})
		s.retire()
		close(s.started)
		return
	}
	close(s.started)
	select {
	case <-s.usable.Done():
	case <-s.server.life.Done():
	}
	if s.usable.Err() == nil {
		p.log.Warn("lost a tool server, and will connect again when it is needed", "server", name)
	}
	s.retire()
	s.calls.Lock() // waits for the calls under way, and is never unlocked
}

func (s *session) initialize() error {
	response, err := s.server.Initialize(s.usable, json.RawMessage(initializeParams))
	if err != nil {
		return err
	}
	if response.Error != nil {
		return s.server.refusal("initialize", response)
	}
	s.server.Send(rpc.Message{Method: "notifications/initialized"})
	return nil
}
