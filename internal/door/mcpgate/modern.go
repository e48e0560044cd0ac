package mcpgate

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/tools"
	"github.com/gatepost-bot/gatepost/internal/tools/rpc"
)

// The error codes that MCP adds to those of JSON-RPC.
const (
	olderResourceNotFound = -32002
	headerMismatch        = -32020
	missingCapability     = -32021
	unsupportedVersion    = -32022
)

var supportedVersions = rpc.Array(lists.Map([]string{tools.Modern, tools.LastWithSessions, "2025-06-18", "2025-03-26", "2024-11-05"}, jsonarg.String))

func metaOf(m rpc.Message) rpc.Object { return rpc.Members(m.Params).Object("_meta") }

// isModern reports whether a request is of a revision that has no sessions.
func isModern(m rpc.Message) bool {
	return m.Method != "initialize" && metaOf(m).Text(tools.VersionMeta) > tools.LastWithSessions
}

// refuseVersion returns the error for a modern request of a revision that the gateway does not speak.
func refuseVersion(m rpc.Message) (response rpc.Message, refused bool) {
	meta := metaOf(m)
	if meta.Text(tools.VersionMeta) == tools.Modern {
		return response, false
	}
	response = rpc.Errorf(unsupportedVersion, "Gatepost speaks MCP up to %s. Ask for that revision.", tools.Modern)
	data := rpc.Object{}.With("supported", supportedVersions).With("requested", meta.Get(tools.VersionMeta))
	response.Error = rpc.Members(response.Error).With("data", data.JSON()).JSON()
	return response, true
}

// helloFor is the initialize that a modern client would have sent.
func helloFor(m rpc.Message) rpc.Object {
	meta := metaOf(m)
	return ownHello.With("capabilities", tools.WithoutTasks(meta.Object(tools.CapabilitiesMeta)).JSON()).
		With("clientInfo", firstGiven(meta.Get(tools.ClientMeta), ownHello.Get("clientInfo")))
}

var ownHello = rpc.Object{}.WithText("protocolVersion", tools.LastWithSessions).With("capabilities", json.RawMessage("{}")).
	With("clientInfo", json.RawMessage(tools.Identity))

func firstGiven(value, fallback json.RawMessage) json.RawMessage {
	if value == nil {
		return fallback
	}
	return value
}

// answerModern answers a modern request as the older one that it stands for.
func (s *session) answerModern(ctx context.Context, m rpc.Message, wait time.Duration, reply rpc.Sink) (response rpc.Message, confirm func(sent bool)) {
	if refusal, refused := refuseVersion(m); refused {
		return refusal, nil
	}
	hello := helloFor(m)
	if m.Method == "server/discover" && !s.hideRoots && hello.Object("capabilities").Get("roots") != nil {
		// Servers ask for roots as they start, which only a session allows. Clients then fall back to one.
		return rpc.Errorf(rpc.MethodNotFound, "Gatepost passes roots on only in a session. Start with initialize."), nil
	}
	s.modern.Store(true)
	info, failure := s.greet(hello)
	if info == nil {
		return failure, nil
	}

	params, meta := rpc.Members(m.Params), metaOf(m)
	if params.Unambiguous("_meta", "requestState", "inputResponses") != nil {
		return rpc.Errorf(rpc.InvalidParams, "A key of params is repeated or written in another case. Send each once, just so."), nil
	}
	older := m
	older.Params = params.Without("requestState", "inputResponses").
		With("_meta", meta.Without(tools.VersionMeta, tools.CapabilitiesMeta, tools.ClientMeta, tools.LogLevelMeta).JSON()).JSON()
	reply = s.withLogLevel(ctx, meta.Text(tools.LogLevelMeta), reply)
	switch {
	case m.Method == "server/discover":
		response.Result = rpc.Object{}.With("supportedVersions", supportedVersions).
			With("capabilities", info.Get("capabilities")).With("instructions", info.Get("instructions")).JSON()
	case m.Method == tools.Listen:
		response = s.subscribe(ctx, m, info.Object("capabilities"), reply)
	case tools.NameIn(m) == "":
		response, confirm = s.answer(ctx, older, wait, func(said rpc.Message) error {
			if said.IsRequest() {
				return errNotListening
			}
			return reply(said)
		})
	case params.Text("requestState") == "":
		response, confirm = s.firstRound(ctx, older, wait, reply)
	default:
		response = s.nextRound(ctx, older, params)
	}
	return asModern(m.Method, response, info), confirm
}

// argumentHeaders are the headers in which a call's tool wants some of its arguments repeated.
func (s *session) argumentHeaders(ctx context.Context, m rpc.Message) map[string]string {
	s.modern.Store(true)
	if info, _ := s.greet(helloFor(m)); info == nil {
		return nil
	}
	tool, _ := s.find(ctx, tools.Tools, tools.NameIn(m)) // the call itself reports what fails here
	return tools.ArgumentHeaders(tool.item, rpc.Members(m.Params))
}

// asModern adds what the modern revision requires of a response.
func asModern(method string, response rpc.Message, info rpc.Object) rpc.Message {
	if response.Error != nil {
		if method == "resources/read" && response.ErrorCode() == olderResourceNotFound {
			response.Error = rpc.Members(response.Error).With("code", rpc.Number(rpc.InvalidParams)).JSON()
		}
		return response
	}
	result := rpc.Members(response.Result)
	result = result.With("_meta", result.Object("_meta").With(tools.ServerMeta, info.Get("serverInfo")).JSON())
	if result.Text("resultType") != tools.InputRequired {
		result = result.WithText("resultType", "complete")
		if slices.Contains(cacheable, method) {
			// What an agent is offered depends on its key, so no shared cache may keep it.
			result = result.With("ttlMs", firstGiven(result.Get("ttlMs"), rpc.Number(0))).WithText("cacheScope", "private")
		}
	}
	return rpc.Message{Result: result.JSON()}
}

var cacheable = []string{"server/discover", "resources/read", tools.Tools.Method, tools.Prompts.Method, tools.Resources.Method, tools.Templates.Method}

// asOlder leaves out structured output that is no object, which modern servers
// may give and for which older clients refuse the whole response. The text stays.
func asOlder(method string, response rpc.Message) rpc.Message {
	if response.Error != nil {
		return response
	}
	switch result := rpc.Members(response.Result); method {
	case "tools/call":
		if structured := result.Get("structuredContent"); structured != nil && structured[0] != '{' {
			response.Result = result.Without("structuredContent").JSON()
		}
	case tools.Tools.Method:
		if listed := result.Array("tools"); listed != nil {
			response.Result = result.With("tools", rpc.Array(lists.Map(listed, func(item json.RawMessage) json.RawMessage {
				if tool := rpc.Members(item); tool.Object("outputSchema") != nil && tool.Object("outputSchema").Text("type") != "object" {
					return tool.Without("outputSchema").JSON()
				}
				return item
			}))).JSON()
		}
	}
	return response
}

var logLevels = []string{"debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"}

// withLogLevel returns a sink that passes on only the log lines which a request has asked for.
func (s *session) withLogLevel(ctx context.Context, level string, reply rpc.Sink) rpc.Sink {
	least := slices.Index(logLevels, level)
	if least >= 0 {
		// Requests share the session, so its servers say all, and each request takes its part.
		s.logging.Do(func() {
			s.answer(ctx, rpc.Message{Method: "logging/setLevel", Params: rpc.Object{}.WithText("level", logLevels[0]).JSON()}, 0, nil)
		})
	}
	return func(m rpc.Message) error {
		if m.Method == "notifications/message" && (least < 0 || slices.Index(logLevels, rpc.Members(m.Params).Text("level")) < least) {
			return nil
		}
		return reply(m)
	}
}

// subscriber is a modern client's open subscriptions/listen.
type subscriber struct {
	methods, uris []string
	backlog       chan rpc.Message
}

// subscribe streams the notifications that a request asks for, until it or the session ends.
func (s *session) subscribe(ctx context.Context, m rpc.Message, offered rpc.Object, reply rpc.Sink) rpc.Message {
	wanted, tag := rpc.Members(m.Params).Object("notifications"), rpc.Object{}.With(tools.SubscriptionMeta, m.ID).JSON()
	sub := &subscriber{backlog: make(chan rpc.Message, backlogLength)}
	var granted rpc.Object
	for _, kind := range []string{"tools", "prompts", "resources"} {
		if name := kind + "ListChanged"; string(wanted.Get(name)) == "true" && string(offered.Object(kind).Get("listChanged")) == "true" {
			granted, sub.methods = granted.With(name, wanted.Get(name)), append(sub.methods, "notifications/"+kind+"/list_changed")
		}
	}
	for _, uri := range wanted.Array("resourceSubscriptions") {
		params := rpc.Object{}.With("uri", uri)
		if response, _ := s.answer(ctx, rpc.Message{Method: "resources/subscribe", Params: params.JSON()}, 0, nil); response.Error == nil {
			sub.uris = append(sub.uris, params.Text("uri"))
			granted = granted.With("resourceSubscriptions", rpc.Array(lists.Map(sub.uris, jsonarg.String)))
		}
	}
	s.subscribers.Store(sub, true)
	defer s.subscribers.Delete(sub)

	for next := (rpc.Message{Method: tools.Acknowledged, Params: rpc.Object{}.With("notifications", granted.JSON()).JSON()}); ; {
		next.Params = rpc.Members(next.Params).With("_meta", tag).JSON()
		if reply(next) == nil {
			select {
			case next = <-sub.backlog:
				continue
			case <-ctx.Done():
			case <-s.life.Done():
			}
		}
		return rpc.Message{Result: rpc.Object{}.With("_meta", tag).JSON()}
	}
}

// publish gives a notification to the subscribers that want it. One that has fallen behind misses it.
func (s *session) publish(m rpc.Message) {
	for key := range s.subscribers.Range {
		sub, _ := key.(*subscriber)
		watched := m.Method == "notifications/resources/updated" && slices.Contains(sub.uris, rpc.Members(m.Params).Text("uri"))
		if watched || slices.Contains(sub.methods, m.Method) {
			select {
			case sub.backlog <- m:
			default:
			}
		}
	}
}
