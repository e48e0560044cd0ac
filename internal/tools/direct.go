package tools

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/schema"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/tools/rpc"
)

// Direct is a server that speaks no MCP: HTTP endpoints, or Go functions.
// Gatepost makes its calls itself.
type Direct struct {
	tools  []Tool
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
	return &Direct{tools: tools, server: server}
}

// Call makes a call once, with key as its idempotency key.
func (d *Direct) Call(ctx context.Context, tool string, args json.RawMessage, key string) Result {
	i := slices.IndexFunc(d.tools, func(t Tool) bool { return t.Name == tool })
	if i < 0 {
		return Result{NotRun, "The server has no such tool."}
	}
	args, problem := checkArgs(args, d.tools[i].Schema)
	if problem != "" {
		return Result{Failed, problem + "\nThe tool never ran."}
	}
	if ctx.Err() != nil {
		return Result{NotRun, "Gatepost was interrupted before the call was sent."}
	}
	ctx, cancel := withTimeout(ctx, d.server.Timeout)
	defer cancel()
	if i < len(d.server.Endpoints) {
		return callEndpoint(ctx, d.server, d.server.Endpoints[i], args, key)
	}
	return callFunction(ctx, d.server.Functions[i-len(d.server.Endpoints)], args, key)
}

// checkArgs does the checking that an MCP server would do for itself. Not every call
// has been checked against this schema: it may be older, or come from a rule or the gateway.
func checkArgs(args, toolSchema json.RawMessage) (clean json.RawMessage, problem string) {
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

// directTransport answers MCP requests for a Direct server, so that callers need not tell it from any other.
type directTransport struct {
	server *Server
	direct *Direct
}

func (directTransport) close() (status int, stderr string) { return 0, "" }

func (t directTransport) send(ctx context.Context, m rpc.Message) *Failure {
	if !m.IsRequest() {
		return nil
	}
	response, failure := t.direct.answer(ctx, m.Method, rpc.Members(m.Params))
	if failure == nil {
		t.server.receive(response.WithID(m.ID), nil)
	}
	return failure
}

func (d *Direct) answer(ctx context.Context, method string, params rpc.Object) (rpc.Message, *Failure) {
	var result rpc.Object
	switch method {
	case "ping":
	case "initialize":
		// Plain tools are the same in every version of the protocol that has this method.
		result = result.With("protocolVersion", params.Get("protocolVersion")).
			With("capabilities", json.RawMessage(`{"tools":{}}`)).With("serverInfo", json.RawMessage(Identity))
	case "tools/list":
		var listed []json.RawMessage
		for _, tool := range d.tools {
			item := rpc.Object{}.WithText("name", tool.Name).WithText("description", tool.Description)
			listed = append(listed, item.With("inputSchema", tool.Schema).JSON())
		}
		result = result.With("tools", rpc.Array(listed))
	case "tools/call":
		ended := d.Call(ctx, params.Text("name"), params.Get("arguments"), params.Object("_meta").Text(KeyMeta))
		if ended.Outcome == Unknown || ended.Outcome == NotRun {
			return rpc.Message{}, &Failure{Unsent: ended.Outcome == NotRun, Text: ended.Text}
		}
		text := rpc.Object{}.WithText("type", "text").WithText("text", ended.Text)
		result = result.With("content", rpc.Array([]json.RawMessage{text.JSON()})).
			With("isError", strconv.AppendBool(nil, ended.Outcome == Failed))
	default:
		return rpc.Errorf(rpc.MethodNotFound, "This server has only tools."), nil
	}
	return rpc.Message{Result: result.JSON()}, nil
}
