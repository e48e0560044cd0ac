package mcpgate

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/lazy"
	"github.com/gatepost-bot/gatepost/internal/base/schema"
	"github.com/gatepost-bot/gatepost/internal/base/traceparent"
	"github.com/gatepost-bot/gatepost/internal/door/mcpgate/internal/gate"
	"github.com/gatepost-bot/gatepost/internal/tools"
	"github.com/gatepost-bot/gatepost/internal/tools/rpc"
)

// initialize opens the session with every server. It fails only if none answers.
func (s *session) initialize(ctx context.Context, hello rpc.Object) rpc.Message {
	if info := s.info.Load(); info != nil {
		return rpc.Message{Result: info.JSON()} // the client probed as a modern one first
	}
	if s.hideRoots && hello.Get("capabilities") != nil {
		hello = hello.With("capabilities", hello.Object("capabilities").Without("roots").JSON())
	}
	responses := make([]rpc.Message, len(s.servers))
	var starting sync.WaitGroup
	for i, server := range s.servers {
		starting.Go(func() {
			var err error
			if responses[i], err = server.Initialize(ctx, hello.JSON()); err != nil {
				responses[i] = serverFailure(server, err)
				s.log.Error("a tool server did not start", "server", server.Name, "error", tools.Detail(err))
			}
		})
	}
	starting.Wait()
	if !slices.ContainsFunc(responses, func(response rpc.Message) bool { return response.Error == nil }) {
		return responses[0]
	}
	info := s.servers[0].Info()
	if info = info.With("capabilities", tools.WithoutTasks(info.Object("capabilities")).JSON()); s.several {
		info = s.combinedInfo()
	}
	s.info.Store(&info)
	return rpc.Message{Result: info.JSON()}
}

// greet opens the session for a client that sends no initialize, unless it is open.
// It returns what the session offers, or nil and the error to answer with.
func (s *session) greet(hello rpc.Object) (info rpc.Object, failure rpc.Message) {
	s.greeting.Lock()
	defer s.greeting.Unlock()
	if s.info.Load() == nil {
		if response := s.initialize(s.life, hello); response.Error != nil {
			return nil, response
		}
		s.tellServers(rpc.Message{Method: "notifications/initialized"})
	}
	return *s.info.Load(), failure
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
	case s.modern.Load() && m.IsRequest() && m.Method == "ping":
		go server.Send(rpc.Message{ID: m.ID, Result: json.RawMessage("{}")})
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
	if (via == nil || via(m) != nil) && s.tellClient(m) != nil && m.IsRequest() {
		go s.answerServer(rpc.Errorf(rpc.InternalError, "The client is not listening.").WithID(m.ID))
	}
}

var errNotListening = errors.New("the client is not listening")

// tellClient sends a message that belongs to none of the client's requests. A modern client cannot be asked anything so.
func (s *session) tellClient(m rpc.Message) error {
	switch {
	case !s.modern.Load():
		return s.notify(m)
	case m.IsRequest():
		return errNotListening
	default:
		s.publish(m)
		return nil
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
var printableName = lazy.Regexp(`^[!-~]([ -~]{0,98}[!-~])?$`)

// nameOf is a server's configured name or, failing that, the one that it gives itself.
// It is never empty, since a call with no server could be taken for a reserved tool.
func nameOf(server *tools.Server) string {
	if own := server.Info().Object("serverInfo").Text("name"); server.Name == "" && printableName.MatchString(own) {
		return own
	}
	return cmp.Or(server.Name, "unnamed")
}

// call answers a tools/call, as gate.Pass does. It is the only way to a server's tools.
func (s *session) call(ctx context.Context, m rpc.Message, deadline time.Time, reply rpc.Sink) (response rpc.Message, confirm func(sent bool)) {
	params := rpc.Members(m.Params)
	meta := params.Object("_meta")
	args, badArgs := argumentsOf(params)
	stored, badMeta := storedMeta(meta)
	if err := cmp.Or(badArgs, badMeta); err != nil {
		return rpc.Errorf(rpc.InvalidParams, "The call did not run: %v.", err), nil
	}
	tool, err := s.find(ctx, tools.Tools, params.Text("name"))
	switch {
	case err != nil:
		// Without its annotations, the call could meet another rule than it should.
		return gate.NotRun("Gatepost could not list the tools. " + err.Error()), nil
	case tool.server == nil && s.several:
		return rpc.Errorf(rpc.InvalidParams, "There is no tool %.130q. List the tools again.", params.Text("name")), nil
	case tool.server == nil:
		tool = offer{server: s.servers[0], key: params.Text("name")}
	}

	call := gate.Call{Server: nameOf(tool.server), Tool: tool.key, Args: args, Meta: stored, Schema: schema.Usable(tool.item.Get("inputSchema"))}
	if output := tool.item.Get("outputSchema"); string(output) != "null" {
		call.OutputSchema = output
	}
	if annotations := tool.item.Object("annotations"); annotations != nil {
		call.Annotations = annotations.JSON()
	}
	if tool.server.Config.URL != "" {
		call.Reach = tool.server.Reach
	}
	ctx = traceparent.Join(ctx, meta.Text(traceparent.Name))
	return s.gate.Pass(ctx, call, deadline, func(ctx context.Context, approvedArgs, approvedMeta json.RawMessage, key string) (rpc.Message, error) {
		sent := rpc.Object{}.WithText("name", call.Tool).With("arguments", approvedArgs).With("_meta", sentMeta(approvedMeta, meta, key))
		return tool.server.Request(ctx, m.Method, sent.JSON(), reply)
	})
}

// argumentsOf checks a call's params, and returns its arguments.
func argumentsOf(params rpc.Object) (json.RawMessage, error) {
	if err := params.Unambiguous("name", "arguments", "_meta"); err != nil {
		return nil, err
	}
	if params.Text("name") == "" {
		return nil, errors.New(`params need the tool's "name", as a string`)
	}
	raw := params.Get("arguments")
	if raw == nil || string(raw) == "null" {
		return json.RawMessage("{}"), nil
	}
	args, err := jsonarg.Clean(raw)
	if err != nil {
		return nil, fmt.Errorf(`"arguments" %w`, err)
	}
	return args, nil
}

var (
	// reservedMeta could make a task of a call, change its protocol, or pose as its idempotency key.
	reservedMeta = lazy.Regexp(`(?i)modelcontextprotocol|^` + tools.KeyMeta + `$`)
	// attemptMeta differs each time a client makes the same call: its tracing, and ids
	// such as Claude Code's claudecode/toolUseId, Codex's callId and VS Code's vscode.requestId.
	attemptMeta = lazy.Regexp(`(?i)^(progressToken|traceparent|tracestate|baggage|sentry-trace|timestamp|` + codexTurn + `)$|` +
		`(^|[/._-])(tool[_-]?use|(tool[_-]?)?call|request|turn|invocation|correlation|trace|span)[_-]?id$`)
)

const codexTurn = "x-codex-turn-metadata"

// storedMeta returns the members of a call's _meta that are stored and shown with
// it, or nil. Those of one attempt are left out, or each retry would be a new request.
func storedMeta(meta rpc.Object) (json.RawMessage, error) {
	if meta.Get(codexTurn) != nil {
		meta = meta.With("itemId", nil).With("windowId", nil) // from another client, these may name what the call acts on
	}
	meta = slices.DeleteFunc(slices.Clone(meta), func(member jsonarg.Field) bool {
		return reservedMeta.MatchString(member.Name) || attemptMeta.MatchString(member.Name)
	})
	if len(meta) == 0 {
		return nil, nil
	}
	stored, err := jsonarg.Clean(meta.JSON())
	if err != nil {
		return nil, fmt.Errorf(`"_meta" %w`, err)
	}
	return stored, nil
}

// sentMeta is the _meta that a server gets: what was stored and, from the attempt
// that runs, only the progress token and the trace's parent.
func sentMeta(stored json.RawMessage, attempt rpc.Object, idempotencyKey string) json.RawMessage {
	meta := rpc.Members(stored)
	if token := attempt.Get("progressToken"); len(token) > 0 && token[0] != '{' && token[0] != '[' {
		meta = meta.With("progressToken", token)
	}
	if parent := traceparent.Of(traceparent.Join(context.Background(), attempt.Text(traceparent.Name))); parent != "" {
		meta = meta.WithText(traceparent.Name, parent)
	}
	return meta.WithText(tools.KeyMeta, idempotencyKey).JSON()
}
