package mcpgate

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/door/httpapi"
	"github.com/gatepost-bot/gatepost/internal/door/mcpgate/internal/gate"
	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/tools"
	"github.com/gatepost-bot/gatepost/internal/tools/rpc"
)

// Sessions are limited because each holds processes, and few clients close theirs.
const (
	sessionsPerCaller = 32
	idleLimit         = 30 * time.Minute
	// backlogLength is how many messages are kept for a client that has no stream open.
	backlogLength = 256
	// maxHelloInID keeps a session's id well inside what proxies allow in a header.
	maxHelloInID = 1024
	// sharedID starts the id of a session that modern clients share. No client can name it, since a header holds no line break.
	sharedID = "modern\n"
	// sessionEnded is for a client that uses a session which it has closed.
	sessionEnded = "The session has ended. Initialize a new one; pending calls can be made again there."
)

// webSession is a session at /mcp. It lasts across many HTTP requests of its client.
type webSession struct {
	*session
	key     sessionKey
	agent   string
	backlog chan rpc.Message
	// names and settings are the agent's servers, as they were at its start.
	names    []string
	settings map[string]config.Server
	// start starts the servers, once. It reports whether any did.
	start func() bool

	// These are guarded by the endpoint's lock.
	users     int // the HTTP requests under way
	idleSince time.Time
	idle      *time.Timer
}

// sessionKey names a session. An id means nothing to any other caller.
type sessionKey struct{ owner, id string }

func keyOf(caller httpapi.Caller, id string) sessionKey {
	by := caller.Credential
	return sessionKey{store.Name(caller.Agent, caller.Requester, by.Key, by.Issuer, by.Subject, by.Name), id}
}

// newSessionID holds what a client has said of itself, so that any replica can open the session again.
func newSessionID(hello rpc.Object) string {
	kept := rpc.Object{}.With("protocolVersion", hello.Get("protocolVersion")).With("capabilities", hello.Get("capabilities")).JSON()
	if len(kept) > maxHelloInID {
		return rand.Text()
	}
	return rand.Text() + "." + base64.RawURLEncoding.EncodeToString(kept)
}

// helloIn is the initialize that opened a session, as far as its id tells.
func helloIn(id string) rpc.Object {
	_, encoded, _ := strings.Cut(id, ".")
	kept, _ := base64.RawURLEncoding.DecodeString(encoded)
	hello := ownHello
	for _, name := range []string{"protocolVersion", "capabilities"} {
		hello = hello.With(name, firstGiven(rpc.Members(kept).Get(name), hello.Get(name)))
	}
	return hello
}

// join returns a caller's session with this id, which it opens if need be, and which
// must be released. If it cannot, it answers the request and returns nil.
func (e *Endpoint) join(w http.ResponseWriter, caller httpapi.Caller, id string) *webSession {
	s, status, why := e.acquire(caller, id)
	if s == nil {
		refuse(w, status, "%s", why)
		return nil
	}
	if !s.start() {
		e.release(s)
		refuse(w, http.StatusBadGateway, "The server %q did not start. Gatepost's log says why.", s.names[0])
		return nil
	}
	return s
}

// deliver gives a notification or a response to its session. It opens none, since a new one would have no use for it.
func (e *Endpoint) deliver(w http.ResponseWriter, key sessionKey, m rpc.Message) {
	e.mu.Lock()
	s, closed := e.sessions[key], e.closed[key]
	e.mu.Unlock()
	if closed {
		refuse(w, http.StatusNotFound, sessionEnded)
		return
	}
	if s != nil && s.start() {
		s.receive(m)
	}
	w.WriteHeader(http.StatusAccepted)
}

func (e *Endpoint) acquire(caller httpapi.Caller, id string) (s *webSession, status int, why string) {
	file, key := e.Config(), keyOf(caller, id)
	names := file.Agents[caller.Agent].Servers
	e.mu.Lock()
	defer e.mu.Unlock()
	if s = e.sessions[key]; s != nil && !s.describedBy(file) {
		s.end()
	}
	switch {
	case s != nil && s.life.Err() == nil:
	case e.closed[key]:
		return nil, http.StatusNotFound, sessionEnded
	case len(names) == 0:
		return nil, http.StatusForbidden, fmt.Sprintf("The agent %[1]q has no servers. List them under agents.%[1]s.servers in gatepost.yaml.", caller.Agent)
	case caller.Credential.Key != "" && file.Agents[caller.Agent].Model != nil:
		return nil, http.StatusForbidden, fmt.Sprintf("The users of the hosted agent %q reach its servers only through its model. Log in as another agent.", caller.Agent)
	case slices.ContainsFunc(names, func(name string) bool { _, ok := file.Servers[name]; return !ok }):
		return nil, http.StatusServiceUnavailable, "This replica lacks a setting of one of the agent's servers. Connect again; Gatepost's log says which."
	case e.serving.Err() != nil:
		return nil, http.StatusServiceUnavailable, "Gatepost is shutting down. Connect again."
	case !e.makeRoom(key.owner):
		return nil, http.StatusTooManyRequests, fmt.Sprintf("This agent has %d sessions in use. Close one first.", sessionsPerCaller)
	default:
		s = e.newWebSession(caller, key, file)
		e.sessions[key] = s
		e.running.Add(1)
	}
	if s.users++; s.idle != nil {
		s.idle.Stop()
	}
	return s, 0, ""
}

// makeRoom reports whether a caller may open a session. One at its limit loses the session that has been idle longest.
func (e *Endpoint) makeRoom(owner string) bool {
	var longestIdle *webSession
	count := 0
	for key, other := range e.sessions {
		if key.owner == owner && other.life.Err() == nil {
			count++
			if other.users == 0 && (longestIdle == nil || other.idleSince.Before(longestIdle.idleSince)) {
				longestIdle = other
			}
		}
	}
	if count >= sessionsPerCaller && longestIdle != nil {
		longestIdle.end()
		count--
	}
	return count < sessionsPerCaller
}

func (e *Endpoint) newWebSession(caller httpapi.Caller, key sessionKey, file *config.File) *webSession {
	s := &webSession{key: key, agent: caller.Agent, backlog: make(chan rpc.Message, backlogLength)}
	s.names, s.settings = file.Agents[caller.Agent].Servers, file.Servers
	s.session = newSession(e.serving, gate.Local{Approvals: e.Approvals, Principal: caller.Principal}, s.enqueue, e.Log.With("agent", caller.Agent))
	s.hideRoots, s.several, s.owner, s.handover = true, len(s.names) > 1, key.owner, e.Handover
	s.start = sync.OnceValue(func() bool {
		defer func() { go e.cleanUp(s, caller) }()
		options := tools.Options{Tokens: e.Tokens, Shared: strings.HasPrefix(key.id, sharedID)}
		for _, name := range s.names {
			if err := s.connect(name, s.settings[name], options); err != nil {
				s.log.Error("a tool server did not start", "server", name, "error", err)
				s.neverStarted = append(s.neverStarted, name)
			}
		}
		if len(s.servers) == 0 {
			s.end()
		}
		return len(s.servers) > 0
	})
	return s
}

// cleanUp waits for a session to end, as it does when the key that
// started it is revoked, and then closes and forgets it.
func (e *Endpoint) cleanUp(s *webSession, caller httpapi.Caller) {
	defer e.running.Done()
	defer caller.OnRevoked(s.end)()
	<-s.life.Done()
	s.close(e.grace)
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.sessions[s.key] == s {
		delete(e.sessions, s.key)
	}
	if s.idle != nil {
		s.idle.Stop()
	}
}

func (e *Endpoint) release(s *webSession) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if s.users--; s.users == 0 && s.life.Err() == nil {
		s.idleSince, s.idle = time.Now(), time.AfterFunc(idleLimit, s.end)
	}
}

// closeSession ends a session at its client's word, and reports whether there was one. It is not opened again.
func (e *Endpoint) closeSession(key sessionKey) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	s := e.sessions[key]
	if s == nil || e.closed[key] {
		return false
	}
	s.hangUp()
	e.closed[key] = true
	time.AfterFunc(idleLimit, func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		delete(e.closed, key)
	})
	return true
}

// describedBy reports whether a config still gives the agent just these servers.
func (s *webSession) describedBy(file *config.File) bool {
	return slices.EqualFunc(s.names, file.Agents[s.agent].Servers, func(own, name string) bool {
		return own == name && reflect.DeepEqual(s.settings[name], file.Servers[name])
	})
}

// resume opens a session again that this replica did not have, since some clients never
// initialize twice. It reports whether the session is open, and otherwise answers the request.
func (s *webSession) resume(w http.ResponseWriter, id json.RawMessage) bool {
	if s.info.Load() != nil {
		return true
	}
	info, failure := s.greet(helloIn(s.key.id))
	if info == nil {
		s.end()
		_ = writeJSON(w, http.StatusBadGateway, failure.WithID(id))
		return false
	}
	for _, kind := range []string{"tools", "prompts", "resources"} {
		if string(info.Object("capabilities").Object(kind).Get("listChanged")) == "true" {
			_ = s.enqueue(rpc.Message{Method: "notifications/" + kind + "/list_changed"}) // the servers may be other ones now
		}
	}
	return true
}

// enqueue keeps a message until the client has a stream open with a GET.
func (s *webSession) enqueue(m rpc.Message) error {
	select {
	case s.backlog <- m:
		return nil
	default:
		return errNotListening
	}
}

// listen streams the messages that belong to no request, until the client or the session goes.
func (s *webSession) listen(w http.ResponseWriter, r *http.Request) {
	if !takesEvents(r) {
		refuse(w, http.StatusNotAcceptable, `A GET opens a stream. Send "Accept: text/event-stream".`)
		return
	}
	stream := openStream(w, r, false)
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
