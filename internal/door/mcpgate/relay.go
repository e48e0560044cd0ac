package mcpgate

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"sync"

	"github.com/gatepost-bot/gatepost/internal/tools"
	"github.com/gatepost-bot/gatepost/internal/tools/rpc"
)

// initialize passes the client's initialize on to every server. A session does not start
// with some of them missing, which would silently change what a name means.
func (s *session) initialize(ctx context.Context, m rpc.Message) rpc.Message {
	if params := rpc.Members(m.Params); s.hideRoots && params.Get("capabilities") != nil {
		m.Params = params.With("capabilities", params.Object("capabilities").With("roots", nil).JSON()).JSON()
	}
	responses := make([]rpc.Message, len(s.servers))
	var starting sync.WaitGroup
	for i, server := range s.servers {
		starting.Go(func() {
			var err error
			if responses[i], err = server.Initialize(ctx, m.Params); err != nil {
				responses[i] = serverFailure(server, err)
				s.log.Error("a tool server did not start", "server", server.Name, "error", tools.Detail(err))
			}
		})
	}
	starting.Wait()
	if i := slices.IndexFunc(responses, func(response rpc.Message) bool { return response.Error != nil }); i >= 0 {
		return responses[i]
	}
	if len(s.servers) > 1 {
		return rpc.Message{Result: s.combinedInfo().JSON()}
	}
	// A task's tool would run after its claim has ended, so calls are only ever plain ones.
	result := s.servers[0].Info()
	return rpc.Message{Result: result.With("capabilities", result.Object("capabilities").With("tasks", nil).JSON()).JSON()}
}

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
		m.ID = s.addAsked(serverRequest{server, m.ID})
	case m.Method == "notifications/cancelled":
		params := rpc.Members(m.Params)
		id := s.removeAsked(serverRequest{server, params.Get("requestId")})
		if id == nil {
			return
		}
		m.Params = params.With("requestId", id).JSON()
	}
	if (via == nil || via(m) != nil) && s.notify(m) != nil && m.IsRequest() {
		go s.answerServer(rpc.Errorf(rpc.InternalError, "The client is not listening.").WithID(m.ID))
	}
}

func (s *session) addAsked(r serverRequest) (id json.RawMessage) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastID++
	id = rpc.Number(s.lastID)
	s.asked[string(id)] = r
	return id
}

// removeAsked returns the id by which the client knew a request, or nil.
func (s *session) removeAsked(r serverRequest) json.RawMessage {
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

// answerServer passes the client's response to the server that waits for it.
func (s *session) answerServer(response rpc.Message) {
	s.mu.Lock()
	asked, ok := s.asked[string(response.ID)]
	delete(s.asked, string(response.ID))
	s.mu.Unlock()
	if ok {
		asked.server.Send(response.WithID(asked.id))
	}
}

// printableName matches up to 100 printable ASCII characters, with no space at either end.
var printableName = regexp.MustCompile(`^[!-~]([ -~]{0,98}[!-~])?$`)

// nameOf is a server's configured name or, failing that, the one that it gives itself.
// It is never empty, since a call with no server could be taken for a reserved tool.
func nameOf(server *tools.Server) string {
	if own := server.Info().Object("serverInfo").Text("name"); server.Name == "" && printableName.MatchString(own) {
		return own
	}
	return cmp.Or(server.Name, "unnamed")
}
