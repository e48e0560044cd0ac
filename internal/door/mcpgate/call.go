package mcpgate

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/schema"
	"github.com/gatepost-bot/gatepost/internal/base/traceparent"
	"github.com/gatepost-bot/gatepost/internal/door/mcpgate/internal/gate"
	"github.com/gatepost-bot/gatepost/internal/tools"
	"github.com/gatepost-bot/gatepost/internal/tools/rpc"
)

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
	case tool.server == nil && len(s.servers) > 1:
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
	reservedMeta = regexp.MustCompile(`(?i)modelcontextprotocol|^` + tools.KeyMeta + `$`)
	// attemptMeta differs each time a client makes the same call: its tracing, and ids
	// such as Claude Code's claudecode/toolUseId, Codex's callId and VS Code's vscode.requestId.
	attemptMeta = regexp.MustCompile(`(?i)^(progressToken|traceparent|tracestate|baggage|sentry-trace|timestamp|` + codexTurn + `)$|` +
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
