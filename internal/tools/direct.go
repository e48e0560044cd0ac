package tools

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/schema"
	"github.com/gatepost-bot/gatepost/internal/config"
)

// Direct is a server that speaks no MCP: HTTP endpoints, or Go functions.
// Gatepost makes its calls itself, and keeps no session with it.
type Direct struct {
	// Tools are the tools that it offers.
	Tools  []Tool
	server config.Server
}

// AsDirect returns nil for an MCP server.
func AsDirect(server config.Server) *Direct {
	var tools []Tool
	for _, e := range server.Endpoints {
		tools = append(tools, Tool{Name: e.Name, Description: e.Description, Schema: e.Schema})
	}
	for _, f := range server.Functions {
		tools = append(tools, Tool{Name: f.Name, Description: f.Description, Schema: f.Schema})
	}
	if tools == nil {
		return nil
	}
	return &Direct{Tools: tools, server: server}
}

// Call makes a call once, with key as its idempotency key.
func (d *Direct) Call(ctx context.Context, tool string, args json.RawMessage, key string) Result {
	i := slices.IndexFunc(d.Tools, func(t Tool) bool { return t.Name == tool })
	if i < 0 {
		return Result{NotRun, "The server has no such tool."}
	}
	args, problem := vet(args, d.Tools[i].Schema)
	if problem != "" {
		return Result{Failed, problem + "\nThe tool never ran."}
	}
	if ctx.Err() != nil {
		return Result{NotRun, "Gatepost was interrupted before the call was sent."}
	}
	if d.server.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, d.server.Timeout)
		defer cancel()
	}
	if i < len(d.server.Endpoints) {
		return callEndpoint(ctx, d.server.Endpoints[i], d.server.Headers, args, key)
	}
	return callFunction(ctx, d.server.Functions[i-len(d.server.Endpoints)], args, key)
}

// vet does the checking that an MCP server would do for itself. Not every call
// has met today's schema: it may be older, or come from a rule or the gateway.
func vet(args, toolSchema json.RawMessage) (clean json.RawMessage, problem string) {
	clean, err := jsonarg.Clean(args)
	if err != nil {
		return nil, "The text of the arguments " + err.Error() + "."
	}
	compiled, err := schema.Compile(toolSchema)
	if err != nil {
		return nil, "The tool's schema " + err.Error() + "."
	}
	problems := compiled.Problems(clean)
	if len(problems) == 0 {
		return clean, ""
	}
	lines := []string{"The arguments do not fit the tool's schema."}
	for _, name := range slices.Sorted(maps.Keys(problems)) {
		lines = append(lines, strings.TrimPrefix(name+": "+problems[name], ": "))
	}
	return nil, strings.Join(lines, "\n")
}

// cutShort is the result of a call whose context ended while it was running.
func cutShort(ctx context.Context) Result {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return Result{Unknown, "The server did not answer in time."}
	}
	return Result{Unknown, "Gatepost was interrupted while the call was running."}
}
