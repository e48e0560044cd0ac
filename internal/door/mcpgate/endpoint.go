package mcpgate

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/internal/base/admit"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/door/httpapi"
	"github.com/gatepost-bot/gatepost/internal/door/mcpgate/internal/gate"
	"github.com/gatepost-bot/gatepost/internal/tools"
	"github.com/gatepost-bot/gatepost/internal/tools/rpc"
)

const sessionHeader = "Mcp-Session-Id"

// Endpoint serves each agent its configured servers, over streamable HTTP. A
// session lives in one replica, but its requests outlive it.
type Endpoint struct {
	approvals *approvals.Service
	config    func() *config.File
	log       *slog.Logger

	// serving ends at Drain. grace ends when Close stops waiting for the calls that still run.
	serving, grace  context.Context
	drain, endGrace context.CancelFunc
	running         sync.WaitGroup

	mu       sync.Mutex
	sessions map[string]*webSession
}

// NewEndpoint returns an endpoint that calls settings whenever it needs the current config.
func NewEndpoint(service *approvals.Service, settings func() *config.File, log *slog.Logger) *Endpoint {
	e := &Endpoint{approvals: service, config: settings, log: log, sessions: map[string]*webSession{}}
	e.serving, e.drain = context.WithCancel(context.Background())
	e.grace, e.endGrace = context.WithCancel(context.Background())
	return e
}

// Drain ends every session. Calls that wait are answered as pending, and those that run go on.
func (e *Endpoint) Drain() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.drain()
}

// Close lets running calls finish until ctx ends, and then waits for the servers to exit.
func (e *Endpoint) Close(ctx context.Context) {
	e.Drain()
	waitFor(ctx, e.running.Wait)
	e.endGrace()
	e.running.Wait()
}

// Serve answers an HTTP request of an agent that has been authenticated.
func (e *Endpoint) Serve(w http.ResponseWriter, r *http.Request, caller httpapi.Caller) {
	slot, err := admit.TakeSlot(r.Context(), caller.Agent)
	if err != nil {
		refuseBusy(w)
		return
	}
	defer slot.Release()
	switch {
	case !fromThisMachine(r.Header.Get("Origin")):
		refuse(w, http.StatusForbidden, "Web pages may not call /mcp. Send no Origin header.")
	case r.Method == http.MethodPost:
		e.post(w, r, caller, slot)
	case r.Method == http.MethodGet:
		if s := e.resume(w, r, caller); s != nil {
			defer e.release(s)
			s.listen(w, r)
		}
	case r.Method == http.MethodDelete:
		if s := e.resume(w, r, caller); s != nil {
			defer e.release(s)
			s.hangUp()
			w.WriteHeader(http.StatusNoContent)
		}
	default:
		w.Header().Set("Allow", "DELETE, GET, POST")
		refuse(w, http.StatusMethodNotAllowed, "This route speaks MCP's streamable HTTP. Use POST, GET or DELETE.")
	}
}

// fromThisMachine stops a web page from using a local proxy that adds the key.
func fromThisMachine(origin string) bool {
	page, err := url.Parse(origin)
	return origin == "" || err == nil && (page.Hostname() == "localhost" || net.ParseIP(page.Hostname()).IsLoopback())
}

func (e *Endpoint) post(w http.ResponseWriter, r *http.Request, caller httpapi.Caller, slot *admit.Slot) {
	wait, ok := waitOf(r.URL)
	if !ok {
		refuse(w, http.StatusBadRequest, "The only parameter is wait, a duration with a unit, as in /mcp?wait=3s.")
		return
	}
	m, ok := readMessage(w, r, slot)
	if !ok {
		return
	}
	join := e.resume
	if m.IsRequest() && m.Method == "initialize" {
		join = e.start
	}
	s := join(w, r, caller)
	if s == nil {
		return
	}
	defer e.release(s)
	if !m.IsRequest() {
		s.receive(m)
		w.WriteHeader(http.StatusAccepted)
		return
	}

	stream := openStream(w, r)
	defer stream.close()
	s.begin(slot.Context(r.Context()), m, wait, stream.send)()
	if m.Method == "initialize" && !s.initialized() {
		s.end()
	}
}

func waitOf(address *url.URL) (wait time.Duration, ok bool) {
	if address.RawQuery == "" {
		return DefaultWait, true
	}
	query := address.Query()
	wait, err := time.ParseDuration(query.Get("wait"))
	return wait, err == nil && wait >= 0 && len(query) == 1
}

func readMessage(w http.ResponseWriter, r *http.Request, slot *admit.Slot) (m rpc.Message, ok bool) {
	body, err := slot.ReadBody(w, r, maxMessage)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		refuse(w, http.StatusRequestEntityTooLarge, "The message is larger than %d MiB. Send less.", maxMessage>>20)
	} else if errors.Is(err, admit.ErrBusy) {
		refuseBusy(w)
	} else if err != nil {
		refuse(w, http.StatusRequestTimeout, "The message did not arrive whole. Send it again.")
	} else if m, err = rpc.Parse(body); err != nil {
		_ = writeJSON(w, http.StatusBadRequest, parseError(m, err))
	}
	return m, err == nil
}

func refuseBusy(w http.ResponseWriter) {
	w.Header().Set("Retry-After", "1")
	refuse(w, http.StatusTooManyRequests, "This agent has too many calls under way on this replica. Send fewer at once.")
}

func refuse(w http.ResponseWriter, status int, format string, args ...any) {
	_ = writeJSON(w, status, rpc.Errorf(rpc.InvalidRequest, format, args...)) // a client that has gone will ask again
}

// Sessions are limited because each holds processes, and few clients close theirs.
const (
	sessionsPerAgent = 32
	idleLimit        = 30 * time.Minute
	// backlogLength is how many messages are kept for a client that has no stream open.
	backlogLength = 256
)

// webSession is a session at /mcp. It lasts across many HTTP requests of its client.
type webSession struct {
	*session
	id, agent string
	backlog   chan rpc.Message

	// These are guarded by the endpoint's lock.
	users     int // the HTTP requests under way
	idleSince time.Time
	idle      *time.Timer
}

// start opens a session, which must be released. If it cannot, it answers the request and returns nil.
func (e *Endpoint) start(w http.ResponseWriter, _ *http.Request, caller httpapi.Caller) *webSession {
	file, agent := e.config(), caller.Agent
	names := file.Agents[agent].Servers
	if len(names) == 0 {
		refuse(w, http.StatusForbidden, "The agent %q has no servers. List them under agents.%s.servers in gatepost.yaml.", agent, agent)
		return nil
	}
	if slices.ContainsFunc(names, func(name string) bool { _, ok := file.Servers[name]; return !ok }) {
		refuse(w, http.StatusServiceUnavailable, "This replica lacks a setting of one of the agent's servers. Connect again; Gatepost's log says which.")
		return nil
	}
	s := &webSession{id: rand.Text(), agent: agent, backlog: make(chan rpc.Message, backlogLength), users: 1}
	s.session = newSession(e.serving, gate.Local{Approvals: e.approvals, Agent: agent}, s.enqueue, e.log.With("agent", agent))
	s.hideRoots = true
	if !e.register(w, s) {
		s.end()
		return nil
	}
	defer func() { go e.cleanUp(s, caller) }()
	for _, name := range names {
		if err := s.connect(name, file.Servers[name], nil); err != nil {
			s.log.Error("a tool server did not start", "server", name, "error", err)
			refuse(w, http.StatusBadGateway, "The server %q did not start. Gatepost's log says why.", name)
			s.end()
			return nil
		}
	}
	w.Header().Set(sessionHeader, s.id)
	return s
}

// register adds a session. An agent at its limit loses the one that has been idle longest.
func (e *Endpoint) register(w http.ResponseWriter, s *webSession) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	var longestIdle *webSession
	count := 0
	for _, other := range e.sessions {
		if other.agent == s.agent && other.life.Err() == nil {
			count++
			if other.users == 0 && (longestIdle == nil || other.idleSince.Before(longestIdle.idleSince)) {
				longestIdle = other
			}
		}
	}
	switch {
	case e.serving.Err() != nil:
		refuse(w, http.StatusServiceUnavailable, "Gatepost is shutting down. Connect again.")
		return false
	case count >= sessionsPerAgent && longestIdle == nil:
		refuse(w, http.StatusTooManyRequests, "This agent has %d sessions in use. Close one first.", count)
		return false
	case count >= sessionsPerAgent:
		longestIdle.end()
	}
	e.sessions[s.id] = s
	e.running.Add(1)
	return true
}

// cleanUp waits for a registered session to end, as it does when the key that
// started it is revoked, and then closes and forgets it.
func (e *Endpoint) cleanUp(s *webSession, caller httpapi.Caller) {
	defer e.running.Done()
	defer context.AfterFunc(caller.Valid, s.end)()
	<-s.life.Done()
	s.close(e.grace)
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.sessions, s.id)
	if s.idle != nil {
		s.idle.Stop()
	}
}

// resume is start for the existing session that a request names.
func (e *Endpoint) resume(w http.ResponseWriter, r *http.Request, caller httpapi.Caller) *webSession {
	id := r.Header.Get(sessionHeader)
	if id == "" {
		refuse(w, http.StatusBadRequest, "The %s header is missing. Start with an initialize request, whose answer has it.", sessionHeader)
		return nil
	}
	s := e.acquire(id, caller.Agent)
	if s == nil {
		refuse(w, http.StatusNotFound, "The session has ended, or lives on another replica. Initialize a new one; pending calls can be made again there.")
	}
	return s
}

func (e *Endpoint) acquire(id, agent string) *webSession {
	e.mu.Lock()
	defer e.mu.Unlock()
	s := e.sessions[id]
	if s == nil || s.agent != agent {
		return nil
	}
	if !s.describedBy(e.config()) {
		s.end()
	}
	if s.life.Err() != nil {
		return nil
	}
	if s.users++; s.idle != nil {
		s.idle.Stop()
	}
	return s
}

func (e *Endpoint) release(s *webSession) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if s.users--; s.users == 0 && s.life.Err() == nil {
		s.idleSince, s.idle = time.Now(), time.AfterFunc(idleLimit, s.end)
	}
}

// describedBy reports whether a config still gives the agent just these servers.
func (s *webSession) describedBy(file *config.File) bool {
	return slices.EqualFunc(s.servers, file.Agents[s.agent].Servers, func(server *tools.Server, name string) bool {
		return server.Name == name && reflect.DeepEqual(server.Config, file.Servers[name])
	})
}

func (s *webSession) initialized() bool {
	return !slices.ContainsFunc(s.servers, func(server *tools.Server) bool { return server.Info() == nil })
}

const (
	// keepAliveEvery is well inside the time for which proxies keep a silent connection open.
	keepAliveEvery = 15 * time.Second
	// firstKeepAlive sends the headers of a slow answer, for clients that wait for them only briefly.
	firstKeepAlive = 50 * time.Millisecond
)

// stream is the body of one HTTP answer: events or, for a client that takes none, one response.
type stream struct {
	w       http.ResponseWriter
	request *http.Request
	events  bool

	mu        sync.Mutex
	closed    bool
	keepAlive *time.Timer
}

func takesEvents(r *http.Request) bool {
	return strings.Contains(strings.Join(r.Header.Values("Accept"), ","), "text/event-stream")
}

// openStream starts an answer, which must be closed before its handler returns.
func openStream(w http.ResponseWriter, r *http.Request) *stream {
	s := &stream{w: w, request: r, events: takesEvents(r)}
	w.Header().Set("Cache-Control", "no-store")
	if s.events {
		w.Header().Set("Content-Type", "text/event-stream")
		w.Header().Set("X-Accel-Buffering", "no")
		s.mu.Lock()
		defer s.mu.Unlock()
		s.keepAlive = time.AfterFunc(firstKeepAlive, s.comment)
	}
	return s
}

func (s *stream) send(m rpc.Message) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	isResponse := m.Method == ""
	if s.closed || s.request.Context().Err() != nil || !s.events && !isResponse {
		return errors.New("the stream takes no such message")
	}
	s.closed = isResponse
	if !s.events {
		return writeJSON(s.w, http.StatusOK, m)
	}
	return write(s.w, slices.Concat([]byte("event: message\ndata: "), m.Bytes(), []byte("\n\n")))
}

func (s *stream) comment() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closed && write(s.w, []byte(": waiting\n\n")) == nil {
		s.keepAlive.Reset(keepAliveEvery)
	}
}

func (s *stream) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed = true; s.keepAlive != nil {
		s.keepAlive.Stop()
	}
}

func writeJSON(w http.ResponseWriter, status int, m rpc.Message) error {
	body := append(m.Bytes(), '\n')
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body))) // so that a flush sends the whole answer
	w.WriteHeader(status)
	return write(w, body)
}

// write flushes, so that its error says whether the data went out to the client.
func write(w http.ResponseWriter, data []byte) error {
	control := http.NewResponseController(w)
	_ = control.SetWriteDeadline(time.Now().Add(admit.TransferTime))
	if _, err := w.Write(data); err != nil {
		return err
	}
	return control.Flush()
}

// enqueue keeps a message until the client has a stream open with a GET.
func (s *webSession) enqueue(m rpc.Message) error {
	select {
	case s.backlog <- m:
		return nil
	default:
		return errors.New("the client is not listening")
	}
}

// listen streams the messages that belong to no request, until the client or the session goes.
func (s *webSession) listen(w http.ResponseWriter, r *http.Request) {
	if !takesEvents(r) {
		refuse(w, http.StatusNotAcceptable, `A GET opens a stream. Send "Accept: text/event-stream".`)
		return
	}
	stream := openStream(w, r)
	defer stream.close()
	for {
		select {
		case m := <-s.backlog:
			if stream.send(m) != nil {
				_ = s.enqueue(m) // for the next stream
				return
			}
		case <-r.Context().Done():
			return
		case <-s.life.Done():
			return
		}
	}
}
