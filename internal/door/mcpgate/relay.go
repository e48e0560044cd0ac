package mcpgate

import (
	"bytes"
	"context"
	"encoding/json"

	"github.com/gatepost-bot/gatepost/internal/tools"
	"github.com/gatepost-bot/gatepost/internal/tools/rpc"
)

// relay passes a request on to a server, and returns its response.
func relay(ctx context.Context, server *tools.Server, m rpc.Message, reply rpc.Sink) rpc.Message {
	response, err := server.Request(ctx, m.Method, m.Params, reply)
	if err != nil {
		return serverFailure(server, err)
	}
	return response
}

func serverFailure(server *tools.Server, err error) rpc.Message {
	return rpc.Errorf(rpc.InternalError, "Gatepost got no answer from the server %q. %v", nameOf(server), err)
}

// serverRequest is a request of a server that the client has yet to answer.
type serverRequest struct {
	server *tools.Server
	id     json.RawMessage
}

// fromServer passes on a server's request or notification. A request gets a new
// id, since each server counts its own.
func (s *session) fromServer(server *tools.Server, m rpc.Message, via rpc.Sink) {
	switch {
	case s.hideRoots && m.Method == "roots/list":
		go server.Send(unknownMethod(m).WithID(m.ID))
		return
	case m.IsRequest():
		m.ID = s.noteAsked(serverRequest{server, m.ID})
	case m.Method == "notifications/cancelled":
		params := rpc.Members(m.Params)
		id := s.forgetAsked(serverRequest{server, params.Get("requestId")})
		if id == nil {
			return
		}
		m.Params = params.With("requestId", id).JSON()
	}
	if (via == nil || via(m) != nil) && s.aside(m) != nil && m.IsRequest() {
		go s.toAsker(rpc.Errorf(rpc.InternalError, "The client is not listening.").WithID(m.ID))
	}
}

func (s *session) noteAsked(r serverRequest) (id json.RawMessage) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastID++
	id = rpc.Number(s.lastID)
	s.asked[string(id)] = r
	return id
}

// forgetAsked returns the id by which the client knew a request, or nil.
func (s *session) forgetAsked(r serverRequest) json.RawMessage {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, asked := range s.asked {
		if asked.server == r.server && bytes.Equal(asked.id, r.id) {
			delete(s.asked, id)
			return json.RawMessage(id)
		}
	}
	return nil
}

// toAsker passes the client's response to the server that waits for it.
func (s *session) toAsker(response rpc.Message) {
	s.mu.Lock()
	asked, ok := s.asked[string(response.ID)]
	delete(s.asked, string(response.ID))
	s.mu.Unlock()
	if ok {
		asked.server.Send(response.WithID(asked.id))
	}
}
