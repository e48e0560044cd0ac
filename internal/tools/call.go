package tools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
)

// KeyMeta is the member of a call's _meta that holds its idempotency key.
const KeyMeta = "gatepost/idempotency-key"

// Outcome is what is known of a call.
type Outcome int

// The outcomes of a call.
const (
	Unknown   Outcome = iota // it was sent, and no answer came
	NotRun                   // it certainly never reached the tool
	Failed                   // the server answered with an error
	Succeeded                // the server answered with a result
)

// Result is how a call ended.
type Result struct {
	Outcome Outcome
	// Text is the server's answer. For Unknown and NotRun it is a sentence of
	// this package's own, which holds nothing of the call.
	Text string
}

// Call sends a call once, with key as its idempotency key.
func (c *Conn) Call(ctx context.Context, tool string, args json.RawMessage, key string) Result {
	if c.direct != nil {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(c.lifetime, cancel)()
		return c.direct.Call(ctx, tool, args, key)
	}
	s := c.session
	if s.usable.Err() != nil || ctx.Err() != nil {
		return Result{NotRun, "The connection to the server ended before the call was sent."}
	}
	ctx, cancel := s.bound(ctx, s.server.Timeout)
	defer cancel()
	seen := &exchange{key: key}
	answer, err := s.client.CallTool(seen.attach(ctx), &mcp.CallToolParams{Name: tool, Arguments: args, Meta: mcp.Meta{KeyMeta: key}})
	if err == nil {
		return resultOf(answer)
	}

	status, unsent := seen.outcome()
	refusal, answered := errors.AsType[*jsonrpc.Error](err)
	switch {
	case unsent:
		return Result{NotRun, "The server could not be reached."}
	case answered && !ConcernsTransport(refusal.Code) && status < http.StatusInternalServerError:
		return Result{Failed, refusal.Message}
	case TurnedAway(status):
		return Result{NotRun, fmt.Sprintf("The server turned the call away with HTTP %d.", status)}
	case ctx.Err() != nil:
		return cutShort(ctx)
	case status >= http.StatusMultipleChoices:
		return Result{Unknown, fmt.Sprintf("The server answered HTTP %d, which does not say whether the call ran.", status)}
	default:
		return Result{Unknown, "The server's answer was lost or unreadable."}
	}
}

// ConcernsTransport reports whether a code is one with which the SDKs, and so
// proxies built on them, report a closed connection or a time-out.
func ConcernsTransport(code int64) bool { return -32005 <= code && code <= -32000 }

// TurnedAway reports whether an HTTP status says that the request was not acted on.
func TurnedAway(status int) bool {
	switch status {
	case http.StatusTemporaryRedirect, http.StatusPermanentRedirect, http.StatusBadRequest, http.StatusUnauthorized,
		http.StatusForbidden, http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusRequestEntityTooLarge,
		http.StatusTooManyRequests:
		return true
	default:
		return false
	}
}

func resultOf(answer *mcp.CallToolResult) Result {
	if answer.NeedsInput() {
		return Result{Failed, "The tool stopped to ask its client for more input, which Gatepost does not give."}
	}
	var parts []string
	hasText := false
	for _, content := range answer.Content {
		_, isText := content.(*mcp.TextContent)
		hasText = hasText || isText
		parts = append(parts, textOf(content))
	}
	// A server that sends both is meant to repeat the structure in the text.
	if answer.StructuredContent != nil && !hasText {
		structure, _ := jsonarg.Marshal(answer.StructuredContent) // it was decoded from JSON
		parts = append(parts, string(structure))
	}
	result := Result{Succeeded, strings.Join(parts, "\n")}
	if answer.IsError {
		result.Outcome = Failed
	}
	return result
}

func textOf(content mcp.Content) string {
	switch c := content.(type) {
	case *mcp.TextContent:
		return c.Text
	case *mcp.ResourceLink:
		return fmt.Sprintf("[A link to the resource %s]", c.URI)
	case *mcp.EmbeddedResource:
		if c.Resource != nil && c.Resource.Text != "" {
			return c.Resource.Text
		}
	case *mcp.ImageContent:
		return fmt.Sprintf("[An image (%s), left out]", c.MIMEType)
	}
	return "[Content that is not text, left out]"
}
