package doors

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

// editedThroughGateway has Claude Code make a call twice, and once more after
// a person has edited it. It returns what the model was told that last time.
func editedThroughGateway(s *stack.Stack, server string, c call, field, value string) string {
	run := func(calls ...call) string {
		p := start(s, claude(s, "{}", calls, "--allowedTools="+c.tool, "--mcp-config", `{"mcpServers":{"gated":`+server+`}}`))
		p.status()
		return p.stdout.String()
	}
	s.Contains(run(c, c), "This call is pending")
	requests := s.List("")
	if len(requests) != 1 {
		s.T.Fatalf("%d requests, want the second attempt to rejoin the first", len(requests))
	}
	s.Edit(s.Ana, requests[0].ID, field, value)
	s.Await(requests[0].ID, "approved")
	told := run(c)
	s.Await(requests[0].ID, "succeeded")
	return told
}

func TestClaudeCodeHearsOfAnEditDespiteAClosedOutputSchema(t *testing.T) {
	s := startClaudeStack(t, "")
	server := fmt.Sprintf(`{"command":%q,"args":["mcp","--wait","0s","--",%q,%q],"env":{"GATEPOST_URL":%q,"GATEPOST_API_KEY":%q}}`,
		stack.Binary(t), testenv.NodeBin(t, "mcp-server-filesystem"), s.Dir, s.URL, s.Key)
	write := call{"mcp__gated__write_file", fmt.Sprintf(`{"path":%q,"content":"draft"}`, filepath.Join(s.Dir, "note.txt"))}
	s.Contains(editedThroughGateway(s, server, write, "content", "final"), "A person edited", "final", "Successfully wrote")
	equal(t, "the file", read(s, "note.txt"), "final")
}

func TestClaudeCodeHearsOfAnEditInsideStructuredContent(t *testing.T) {
	shop := mcp.NewServer(&mcp.Implementation{Name: "shop", Version: "1"}, nil)
	shop.AddTool(&mcp.Tool{
		Name: "refund", InputSchema: json.RawMessage(`{"type":"object"}`),
		OutputSchema: json.RawMessage(`{"type":"object","required":["receipt"],"properties":{"receipt":{"type":"string"}}}`),
	}, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{StructuredContent: map[string]string{"receipt": "R-7"}}, nil
	})
	remote := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return shop }, nil))
	t.Cleanup(remote.Close)
	s := startClaudeStack(t, fmt.Sprintf("servers: {shop: {url: %q}}\nagents: {billing: {servers: [shop]}}\n", remote.URL))
	server := fmt.Sprintf(`{"type":"http","url":"%s/mcp?wait=0s","headers":{"Authorization":"Bearer %s"}}`, s.URL, s.Key)
	told := editedThroughGateway(s, server, call{"mcp__gated__refund", `{"amount":80}`}, "amount", "45")
	s.Contains(told, "A person edited", ":45}", "R-7")
	s.Lacks(told, `"is_error":true`)
}
