package tools

import (
	"context"
	"encoding/base64"
	"errors"
	"maps"
	"regexp"
	"strings"

	"github.com/gatepost-bot/gatepost/internal/tools/rpc"
)

// The headers of MCP over HTTP.
const (
	SessionHeader = "Mcp-Session-Id"
	VersionHeader = "Mcp-Protocol-Version"
	MethodHeader  = "Mcp-Method"
	NameHeader    = "Mcp-Name"
)

// headersOf returns the headers that go with a message. They are built from the
// message as it is sent, so they hold an approver's edit too.
func (s *Server) headersOf(ctx context.Context, m rpc.Message) (map[string]string, *Failure) {
	params, headers := rpc.Members(m.Params), map[string]string{"Content-Type": "application/json"}
	meta, isCall := params.Object("_meta"), m.Method == "tools/call"
	if opens(m) {
		headers[SessionHeader], headers[VersionHeader] = "", ""
	}
	if isCall {
		headers["Idempotency-Key"] = meta.Text(KeyMeta)
	}
	if meta.Text(VersionMeta) != Modern {
		return headers, nil
	}
	maps.Copy(headers, ModernHeaders(m))
	if !isCall {
		return headers, nil
	}
	listed, err := s.Items(ctx, Tools, false)
	if failure, ok := errors.AsType[*Failure](err); ok {
		failure.Unsent = true // only the listing was sent
		return nil, failure
	}
	for _, tool := range listed {
		if tool.Text("name") == params.Text("name") {
			maps.Copy(headers, ArgumentHeaders(tool, params))
		}
	}
	return headers, nil
}

// ModernHeaders are those in which every Modern request repeats parts of its body.
func ModernHeaders(m rpc.Message) map[string]string {
	headers := map[string]string{VersionHeader: rpc.Members(m.Params).Object("_meta").Text(VersionMeta), MethodHeader: m.Method}
	if name := NameIn(m); name != "" {
		headers[NameHeader] = headerValue(name)
	}
	return headers
}

// ArgumentHeaders are those in which a listed tool wants some of a call's arguments repeated.
func ArgumentHeaders(tool, params rpc.Object) map[string]string {
	headers := map[string]string{}
	mirrorArguments(tool.Object("inputSchema"), params.Object("arguments"), headers)
	return headers
}

// NameIn returns the tool, prompt or resource that a request names in its Mcp-Name header, or "".
func NameIn(m rpc.Message) string {
	switch m.Method {
	case "tools/call", "prompts/get":
		return rpc.Members(m.Params).Text("name")
	case "resources/read":
		return rpc.Members(m.Params).Text("uri")
	default:
		return ""
	}
}

var headerName = regexp.MustCompile("^[\\w!#$%&'*+.^`|~-]+$")

func mirrorArguments(schema, args rpc.Object, headers map[string]string) {
	for _, property := range schema.Object("properties") {
		value, own := args.Get(property.Name), rpc.Members(property.Value)
		if value == nil {
			continue
		}
		text, isPlain := plainText(value)
		if !isPlain {
			mirrorArguments(own, rpc.Members(value), headers)
		} else if name := own.Text("x-mcp-header"); headerName.MatchString(name) {
			headers["Mcp-Param-"+name] = headerValue(text)
		}
	}
}

const encodedStart, encodedEnd = "=?base64?", "?="

var plainInHeader = regexp.MustCompile(`^[!-~]([ -~]*[!-~])?$`)

// headerValue is a text as MCP writes it in a header.
func headerValue(text string) string {
	if plainInHeader.MatchString(text) && !strings.HasPrefix(text, encodedStart) {
		return text
	}
	return encodedStart + base64.StdEncoding.EncodeToString([]byte(text)) + encodedEnd
}

// HeaderText is the text that a header stands for.
func HeaderText(value string) string {
	if encoded, ok := strings.CutPrefix(value, encodedStart); ok {
		if text, err := base64.StdEncoding.DecodeString(strings.TrimSuffix(encoded, encodedEnd)); err == nil {
			return string(text)
		}
	}
	return value
}
