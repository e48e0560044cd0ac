package mcpgate

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/traceparent"
	"github.com/gatepost-bot/gatepost/internal/tools"
	"github.com/gatepost-bot/gatepost/internal/tools/rpc"
)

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

// sentMeta is the _meta that a server gets. Of the present attempt's, it has only
// the two ids by which progress and spans find their way back.
func sentMeta(stored json.RawMessage, attempt rpc.Object, idempotencyKey string) json.RawMessage {
	meta := rpc.Members(stored)
	if token := attempt.Get("progressToken"); len(token) > 0 && token[0] != '{' && token[0] != '[' {
		meta = meta.With("progressToken", token)
	}
	if parent := traceparent.Of(traceparent.Join(context.Background(), attempt.Text(traceparent.Name))); parent != "" {
		meta = meta.With(traceparent.Name, jsonarg.String(parent))
	}
	return meta.With(tools.KeyMeta, jsonarg.String(idempotencyKey)).JSON()
}
