package tools

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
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

// singleUse never repeats a request. net/http does, silently, when a connection
// that it has used before fails, or an HTTP/2 stream is reset; and a GET has no
// body whose GetBody could be withheld to stop it. So each call has an HTTP/1
// connection of its own.
var singleUse = func() *http.Transport {
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	return &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, Protocols: &protocols}
}()

// callEndpoint calls a tool that is a plain HTTP endpoint of a server.
func callEndpoint(ctx context.Context, server config.Server, endpoint config.Endpoint, args json.RawMessage, key string) Result {
	request, err := newRequest(ctx, endpoint, args)
	if err != nil {
		return Result{Failed, fmt.Sprintf("The tool never ran: %v.", err)}
	}
	response, failure := roundTrip(singleUse, request, server, endpoint.Headers, map[string]string{"Idempotency-Key": key})
	if failure != nil {
		return failure.result()
	}
	defer response.Body.Close()
	switch status := response.StatusCode; {
	case status/100 == 2:
		return Result{Succeeded, readBody(response)}
	case isClientError(status):
		secrets := slices.AppendSeq(slices.Collect(maps.Values(server.Headers)), maps.Values(endpoint.Headers))
		return Result{Failed, strings.TrimSpace(fmt.Sprintf("HTTP %d\n%s", status, hide(readBody(response), append(secrets, endpoint.URL))))}
	default:
		return statusFailure(status).result()
	}
}

// newRequest puts each argument in the path if the URL names it, and otherwise
// in the query of a GET or a DELETE, or the JSON body of any other method.
func newRequest(ctx context.Context, endpoint config.Endpoint, args json.RawMessage) (*http.Request, error) {
	address, rest, err := fillPath(endpoint.URL, jsonarg.Fields(args))
	if err != nil {
		return nil, err
	}
	hasBody := endpoint.Method != http.MethodGet && endpoint.Method != http.MethodDelete
	var body []byte
	if hasBody {
		body = jsonarg.Object(rest)
	}
	request, err := http.NewRequestWithContext(ctx, endpoint.Method, address, bytes.NewReader(body))
	if err != nil {
		return nil, errors.New("its url is not a web address")
	}
	request.Header.Set("User-Agent", "gatepost")
	if !hasBody {
		return request, extendQuery(request.URL, rest)
	}
	request.Header.Set("Content-Type", "application/json")
	return request, nil
}

// fillPath replaces a URL's placeholders, and returns the arguments that are left.
func fillPath(template string, args []jsonarg.Field) (address string, rest []jsonarg.Field, err error) {
	rest = slices.Clone(args)
	address = config.Placeholder.ReplaceAllStringFunc(template, func(placeholder string) string {
		name := strings.Trim(placeholder, "{}")
		named := func(field jsonarg.Field) bool { return field.Name == name }
		rest = slices.DeleteFunc(rest, named)
		var text string
		if i := slices.IndexFunc(args, named); i >= 0 {
			text, _ = plainText(args[i].Value)
		}
		// Escaping is not enough, since proxies decode a path before they resolve it.
		if strings.Trim(text, ". ") == "" || strings.ContainsAny(text, `/\`) {
			err = fmt.Errorf("%q is part of a path, so it must be a number, or text that has no slash and is more than dots", name)
		}
		return url.PathEscape(text)
	})
	return address, rest, err
}

// extendQuery leaves out a null, and repeats the name for each item of a list.
func extendQuery(address *url.URL, args []jsonarg.Field) error {
	fixed, added := address.Query(), url.Values{}
	for _, arg := range args {
		for name := range fixed {
			if strings.EqualFold(name, arg.Name) {
				return fmt.Errorf("%q is already set in its url", arg.Name)
			}
		}
		var items []json.RawMessage
		if json.Unmarshal(arg.Value, &items) != nil {
			items = []json.RawMessage{arg.Value}
		}
		for _, item := range items {
			text, ok := plainText(item)
			if !ok {
				return fmt.Errorf("%q is part of a query, so it must be text, a number, true, false or a list of those", arg.Name)
			}
			added.Add(arg.Name, text)
		}
	}
	address.RawQuery = strings.Trim(address.RawQuery+"&"+added.Encode(), "&")
	return nil
}

// plainText spells a string, a boolean, or a number with its digits.
func plainText(value json.RawMessage) (text string, ok bool) {
	switch value[0] {
	case '{', '[', 'n':
		return "", false
	case '"':
		err := json.Unmarshal(value, &text)
		return text, err == nil
	default:
		return string(value), true
	}
}
