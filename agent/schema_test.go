package agent_test

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gatepost-bot/gatepost/agent"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/demo/modelsim"
)

func TestAnEditMeetsASchemaThatHasAnOldKeyword(t *testing.T) {
	server := mcp.NewServer(&mcp.Implementation{Name: "shop"}, nil)
	schema := `{"type":"object","properties":{"seconds":{"type":"integer","minimum":0,"exclusiveMinimum":true,"maximum":3600}}}`
	server.AddTool(&mcp.Tool{Name: "hold", InputSchema: json.RawMessage(schema)}, func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "held " + string(r.Params.Arguments)}}}, nil
	})
	shop := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	t.Cleanup(shop.Close)

	w := newWorld(t, calling(modelsim.Call{Name: "hold", Args: `{"seconds":60}`}), "SHOP_URL", shop.URL)
	id := w.say("1.000", "Hold it")
	r := w.awaitRequest(id, request.Pending)
	for _, args := range []string{`{"seconds":999999.5}`, `{"seconds":3601}`, `{"seconds":0}`} {
		if _, err := w.gate.Edit(t.Context(), click(r, ""), json.RawMessage(args), true); request.CodeOf(err) != request.Invalid {
			t.Fatalf("the edit %s got %v", args, err)
		}
	}
	must(w.gate.Edit(t.Context(), click(r, ""), json.RawMessage(`{"seconds":3600}`), true))
	wantIn(t, w.await(id, agent.Succeeded).Output, `held {"seconds":3600}`)
}
