package tools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"path"
	"runtime"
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
	params := rpc.Members(m.Params)
	var result rpc.Object
	switch m.Method {
	case "ping":
	case "initialize":
		// Plain tools are the same in every version of the protocol that has this method.
		result = result.With("protocolVersion", params.Get("protocolVersion")).
			With("capabilities", json.RawMessage(`{"tools":{}}`)).With("serverInfo", json.RawMessage(Identity))
	case "tools/list":
		var listed []json.RawMessage
		for _, tool := range t.direct.tools {
			item := rpc.Object{}.WithText("name", tool.Name).WithText("description", tool.Description)
			listed = append(listed, item.With("inputSchema", tool.Schema).JSON())
		}
		result = result.With("tools", rpc.Array(listed))
	case "tools/call":
		ended := t.direct.Call(ctx, params.Text("name"), params.Get("arguments"), params.Object("_meta").Text(KeyMeta))
		if ended.Outcome == Unknown || ended.Outcome == NotRun {
			return &Failure{Unsent: ended.Outcome == NotRun, Text: ended.Text}
		}
		text := rpc.Object{}.WithText("type", "text").WithText("text", ended.Text)
		result = result.With("content", rpc.Array([]json.RawMessage{text.JSON()})).
			With("isError", strconv.AppendBool(nil, ended.Outcome == Failed))
	default:
		t.server.receive(rpc.Errorf(rpc.MethodNotFound, "This server has only tools.").WithID(m.ID), nil)
		return nil
	}
	t.server.receive(rpc.Message{ID: m.ID, Result: result.JSON()}, nil)
	return nil
}

// ErrUnknown is how a function says that it cannot tell whether it took effect.
var ErrUnknown = errors.New("the call may or may not have taken effect")

type idempotencyKey struct{}

// IdempotencyKey returns the key of the call that a function was given ctx for.
func IdempotencyKey(ctx context.Context) string {
	key, _ := ctx.Value(idempotencyKey{}).(string)
	return key
}

// callFunction returns when ctx ends, even if the function ignores it.
func callFunction(ctx context.Context, function *config.Function, args json.RawMessage, key string) Result {
	ended := make(chan Result, 1)
	go func() {
		result := Result{Unknown, "The function ended without returning."}
		defer func() {
			// The panic's value and its stack can both hold arguments.
			if recover() != nil {
				result.Text = "The function panicked at " + panicSite() + "."
			}
			ended <- result
		}()
		result = returned(function.Run(context.WithValue(ctx, idempotencyKey{}, key), args))
	}()
	select {
	case result := <-ended:
		if result.Outcome == Failed && ctx.Err() != nil {
			return cutShort(ctx).result() // the error may only say that ctx ended
		}
		return result
	case <-ctx.Done():
		return cutShort(ctx).result()
	}
}

func returned(text string, err error) Result {
	switch {
	case err == nil:
		return Result{Succeeded, text}
	case errors.Is(err, ErrUnknown):
		return Result{Unknown, "The function cannot tell whether it took effect."}
	case answerLost(err):
		return Result{Unknown, "The function timed out or lost a connection, which does not say whether it took effect."}
	default:
		return Result{Failed, err.Error()}
	}
}

// answerLost reports whether an error is of a kind that leaves open what the other side did.
func answerLost(err error) bool {
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		return failure.Op != "dial"
	}
	if failure, ok := errors.AsType[net.Error](err); ok && failure.Timeout() {
		return true
	}
	return errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) ||
		errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

// panicSite is the file and line of the panic that its caller is recovering from.
func panicSite() string {
	callers := make([]uintptr, 16)
	const ownFrames = 3 // Callers, this function, and the deferred one
	frames := runtime.CallersFrames(callers[:runtime.Callers(ownFrames, callers)])
	for {
		frame, more := frames.Next()
		if !more || !strings.HasPrefix(strings.TrimPrefix(frame.Function, "internal/"), "runtime") {
			return fmt.Sprintf("%s:%d", path.Base(frame.File), frame.Line)
		}
	}
}
