package mcpgate

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/internal/base/admit"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/door/httpapi"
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
