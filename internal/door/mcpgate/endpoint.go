package mcpgate

import (
	"context"
	"crypto/rand"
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
	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/tools"
	"github.com/gatepost-bot/gatepost/internal/tools/rpc"
)

// Options are what an Endpoint needs.
type Options struct {
	Approvals *approvals.Service
	// Config returns the config in force.
	Config   func() *config.File
	Tokens   tools.Tokens
	Handover Handover
	Log      *slog.Logger
}

// Endpoint serves each agent its configured servers, over streamable HTTP. Any
// replica takes any request: it opens the session that it lacks.
type Endpoint struct {
	Options

	// serving ends at Drain. grace ends when Close stops waiting for the calls that still run.
	serving, grace  context.Context
	drain, endGrace context.CancelFunc
	running         sync.WaitGroup

	mu       sync.Mutex
	sessions map[sessionKey]*webSession
	// closed holds the sessions that their clients have lately ended.
	closed map[sessionKey]bool
}

// NewEndpoint returns an endpoint, which must be closed.
func NewEndpoint(o Options) *Endpoint {
	e := &Endpoint{Options: o, sessions: map[sessionKey]*webSession{}, closed: map[sessionKey]bool{}}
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
	switch id := r.Header.Get(tools.SessionHeader); {
	case !fromThisMachine(r.Header.Get("Origin")):
		refuse(w, http.StatusForbidden, "Web pages may not call /mcp. Send no Origin header.")
	case r.Method == http.MethodPost:
		e.post(w, r, caller, slot)
	case id != "" && r.Method == http.MethodGet:
		if s := e.join(w, caller, id); s != nil {
			defer e.release(s)
			if s.resume(w, nil) {
				s.listen(w, r)
			}
		}
	case id != "" && r.Method == http.MethodDelete && e.closeSession(keyOf(caller, id)):
		w.WriteHeader(http.StatusNoContent)
	case id != "" && r.Method == http.MethodDelete:
		refuse(w, http.StatusNotFound, "The session has ended, or is not open on this replica.")
	default:
		w.Header().Set("Allow", "DELETE, GET, POST")
		refuse(w, http.StatusMethodNotAllowed, "This route speaks MCP's streamable HTTP. Use POST or, with a session, GET or DELETE.")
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
	id, opens := r.Header.Get(tools.SessionHeader), m.IsRequest() && m.Method == "initialize"
	switch modern := isModern(m) || r.Header.Get(tools.VersionHeader) >= tools.Modern && id == ""; {
	case opens:
		id = newSessionID(rpc.Members(m.Params))
	case modern:
		e.postModern(slot.Context(r.Context()), w, r, caller, m, wait)
		return
	case id == "":
		refuse(w, http.StatusBadRequest, "The %s header is missing. Start with an initialize request, whose answer has it.", tools.SessionHeader)
		return
	case !m.IsRequest():
		e.deliver(w, keyOf(caller, id), m)
		return
	}
	s := e.join(w, caller, id)
	if s == nil {
		return
	}
	defer e.release(s)
	if opens {
		w.Header().Set(tools.SessionHeader, id)
	} else if !s.resume(w, m.ID) {
		return
	}

	stream := openStream(w, r, false)
	defer stream.close()
	s.begin(slot.Context(r.Context()), m, wait, stream.send)()
	if s.info.Load() == nil {
		s.end()
	}
}

// postModern answers a request that has no session. A caller's clients that are capable of the same share one.
func (e *Endpoint) postModern(ctx context.Context, w http.ResponseWriter, r *http.Request, caller httpapi.Caller, m rpc.Message, wait time.Duration) {
	if !m.IsRequest() {
		w.WriteHeader(http.StatusAccepted) // the revision gives a notification no meaning here
		return
	}
	if !headersFit(w, r, m, tools.ModernHeaders(m)) {
		return
	}
	if refusal, refused := refuseVersion(m); refused {
		_ = writeJSON(w, http.StatusBadRequest, refusal.WithID(m.ID))
		return
	}
	s := e.join(w, caller, sharedID+store.Name(string(helloFor(m).Get("capabilities"))))
	if s == nil {
		return
	}
	defer e.release(s)
	if m.Method == "tools/call" && !headersFit(w, r, m, s.argumentHeaders(ctx, m)) {
		return
	}
	stream := openStream(w, r, true)
	defer stream.close()
	s.beginAs(ctx, rand.Text(), m, wait, stream.send)() // the clients' own ids would clash
	if s.info.Load() == nil {
		s.end()
	}
}

// headersFit refuses a request whose headers say something else than its body, since a proxy may have gone by them.
func headersFit(w http.ResponseWriter, r *http.Request, m rpc.Message, want map[string]string) bool {
	for name, value := range want {
		if tools.HeaderText(r.Header.Get(name)) != tools.HeaderText(value) {
			_ = writeJSON(w, http.StatusBadRequest, rpc.Errorf(headerMismatch, "The %s header is missing, or differs from the body.", name).WithID(m.ID))
			return false
		}
	}
	return true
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
