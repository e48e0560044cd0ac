package tools

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/gatepost-bot/gatepost/internal/base/pause"
	"github.com/gatepost-bot/gatepost/internal/tools/rpc"
)

// Modern is the revision of MCP that has no sessions. Each request says in its
// _meta who asks, and a server that needs input has the request made again.
const Modern = "2026-07-28"

// The members of _meta that stand in for a session.
const (
	VersionMeta      = "io.modelcontextprotocol/protocolVersion"
	CapabilitiesMeta = "io.modelcontextprotocol/clientCapabilities"
	ClientMeta       = "io.modelcontextprotocol/clientInfo"
	ServerMeta       = "io.modelcontextprotocol/serverInfo"
	LogLevelMeta     = "io.modelcontextprotocol/logLevel"
	SubscriptionMeta = "io.modelcontextprotocol/subscriptionId"
)

const (
	// InputRequired is the resultType of a round that is not the last.
	InputRequired = "input_required"
	// maxRounds is where the official clients give up too.
	maxRounds = 10
	// emptyRoundDelay paces a server that only asks to be called again.
	emptyRoundDelay = 250 * time.Millisecond

	noInput = "The tool stopped to ask its client for more input, and did not get it."
)

// withEnvelope returns params with the _meta that every Modern request needs.
func (state sessionState) withEnvelope(params rpc.Object) json.RawMessage {
	client := state.hello.Get("clientInfo")
	if client == nil {
		client = json.RawMessage(Identity)
	}
	meta := params.Object("_meta").WithText(VersionMeta, Modern).With(ClientMeta, client).With(LogLevelMeta, state.level).
		With(CapabilitiesMeta, WithoutTasks(state.hello.Object("capabilities")).JSON())
	return params.With("_meta", meta.JSON()).JSON()
}

// WithoutTasks returns capabilities that do not offer tasks. A task's tool would run after its claim has ended.
func WithoutTasks(capabilities rpc.Object) rpc.Object {
	if capabilities.Get("extensions") != nil {
		capabilities = capabilities.With("extensions", capabilities.Object("extensions").Without("io.modelcontextprotocol/tasks").JSON())
	}
	return capabilities.Without("tasks")
}

// discover reports whether the server speaks Modern. If so, it opens the session as initialize would have.
func (s *Server) discover(ctx context.Context, timeout time.Duration) bool {
	state := s.current()
	response, _ := s.exchange(ctx, timeout, "server/discover", state.withEnvelope(nil), nil)
	found := rpc.Members(response.Result)
	if !slices.ContainsFunc(found.Array("supportedVersions"), func(version json.RawMessage) bool { return string(version) == `"`+Modern+`"` }) {
		return false
	}
	version, name := state.hello.Text("protocolVersion"), found.Object("_meta").Get(ServerMeta)
	if version == "" || version > LastWithSessions {
		version = LastWithSessions
	}
	if name == nil {
		name = json.RawMessage(`{"name":"unnamed","version":"0"}`)
	}
	info := rpc.Object{}.WithText("protocolVersion", version).With("capabilities", found.Object("capabilities").JSON()).
		With("serverInfo", name).With("instructions", found.Get("instructions"))
	s.change(func(state *sessionState) { state.info, state.modern = info, true })
	return true
}

// requestModern makes a request in as many rounds as the server asks for. Every
// round has the same params, and adds only the answers to the server's questions.
func (s *Server) requestModern(ctx context.Context, timeout time.Duration, method string, raw json.RawMessage, via rpc.Sink) (rpc.Message, error) {
	switch method {
	case "ping", "logging/setLevel", "resources/subscribe", "resources/unsubscribe":
		return rpc.Message{Result: json.RawMessage("{}")}, nil // the revision has none of these, and remember does their work
	}
	ctx, cancel := withTimeout(ctx, timeout)
	defer cancel()
	params := rpc.Members(raw).Without("inputResponses", "requestState")
	for round := 1; ; round++ {
		response, err := s.exchange(ctx, 0, method, s.current().withEnvelope(params), via)
		if failure, ok := errors.AsType[*Failure](err); ok && failure.Unsent && round > 1 {
			// An earlier round reached the tool, so nobody may be told that it never ran.
			return rpc.Errorf(rpc.InternalError, "%s %s", noInput, failure.Text), nil
		}
		result := rpc.Members(response.Result)
		if result.Text("resultType") != InputRequired {
			return response, err
		}
		if round == maxRounds {
			return rpc.Errorf(rpc.InternalError, noInput), nil
		}
		answers, ok := s.askClient(ctx, result.Object("inputRequests"), via)
		if !ok {
			return rpc.Errorf(rpc.InternalError, noInput), nil
		}
		params = params.With("inputResponses", answers).With("requestState", result.Get("requestState"))
	}
}

// askClient puts a server's questions to the Listener, as the requests that an older server would make.
func (s *Server) askClient(ctx context.Context, questions rpc.Object, via rpc.Sink) (answers json.RawMessage, ok bool) {
	if len(questions) == 0 {
		return nil, pause.For(ctx, emptyRoundDelay)
	}
	var given rpc.Object
	for _, question := range questions {
		answer := s.askOne(ctx, rpc.Members(question.Value), via)
		if answer == nil {
			return nil, false
		}
		given = given.With(question.Name, answer)
	}
	return given.JSON(), true
}

// askOne returns the client's result, or nil.
func (s *Server) askOne(ctx context.Context, question rpc.Object, via rpc.Sink) json.RawMessage {
	if s.listener == nil || question.Text("method") == "" {
		return nil
	}
	params := question.Object("params")
	if params.Text("mode") == "url" {
		params = params.WithText("elicitationId", rand.Text()) // older clients insist on one
	}
	r, forget := s.expect(nil, nil)
	defer forget()
	s.listener(s, rpc.Message{ID: r.id, Method: question.Text("method"), Params: params.JSON()}, via)
	select {
	case response := <-r.response:
		return response.Result
	case <-ctx.Done():
	case <-s.life.Done():
	}
	s.listener(s, rpc.Message{Method: "notifications/cancelled", Params: rpc.Object{}.With("requestId", r.id).JSON()}, via)
	return nil
}
