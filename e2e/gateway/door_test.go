package gateway_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gatepost-bot/gatepost/internal/testkit/doortest"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

func TestRefundOverStdio(t *testing.T) {
	doortest.Run(t, doortest.Door{
		Command: func(s *stack.Stack) *exec.Cmd { return exec.Command(self(), "agent", stack.Binary(s.T)) },
	})
}

func TestRefundOverHTTP(t *testing.T) {
	doortest.Run(t, doortest.Door{
		Command: func(*stack.Stack) *exec.Cmd { return exec.Command(self(), "agent") },
		Config: func(ledger string) string {
			return fmt.Sprintf("servers: {shop: {command: [%q, shop, %q]}}\nagents: {billing: {servers: [shop]}}\n", self(), filepath.Dir(ledger))
		},
	})
}

// runAgent refunds through the official Go client, and calls again while it is
// told to. Given the gatepost command it wraps the shop; otherwise it uses /mcp.
func runAgent(gatepost []string) {
	var transport mcp.Transport = &mcp.StreamableClientTransport{
		Endpoint: os.Getenv("GATEPOST_URL") + "/mcp", HTTPClient: &http.Client{Transport: bearer(os.Getenv("GATEPOST_API_KEY"))},
	}
	if len(gatepost) > 0 {
		transport = &mcp.CommandTransport{Command: exec.Command(gatepost[0], "mcp", "--", self(), "shop", filepath.Dir(os.Getenv("LEDGER")))}
	}
	ctx := context.Background()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "agent", Version: "1"}, nil).Connect(ctx, transport, nil)
	if err != nil {
		fmt.Println("cannot reach the gateway:", err)
		return
	}
	defer session.Close()
	for told := "pending"; strings.Contains(told, "pending"); fmt.Println(told) {
		result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: "refund", Arguments: map[string]any{"order": "A-1042", "amount": 80}})
		if err != nil {
			fmt.Println(err)
			return
		}
		told = result.Content[0].(*mcp.TextContent).Text
	}
}

// bearer adds an API key to each request.
type bearer string

func (key bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(key))
	return http.DefaultTransport.RoundTrip(r)
}
