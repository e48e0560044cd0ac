package mcpgate

import (
	"context"
	"crypto/rand"
	"net/http"
	"reflect"
	"slices"
	"time"

	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/door/httpapi"
	"github.com/gatepost-bot/gatepost/internal/door/mcpgate/internal/gate"
	"github.com/gatepost-bot/gatepost/internal/tools"
	"github.com/gatepost-bot/gatepost/internal/tools/rpc"
)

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
