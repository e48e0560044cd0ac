package policycheck

import (
	"context"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gatepost-bot/gatepost/internal/config"
)

func TestOfferedListsToolsAndNamesAServerThatFails(t *testing.T) {
	bank := mcp.NewServer(&mcp.Implementation{Name: "bank", Version: "1"}, nil)
	mcp.AddTool(bank, &mcp.Tool{Name: "wire"}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
		t.Error("the tool was called")
		return nil, nil, nil
	})
	web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return bank }, nil))
	defer web.Close()

	offered, err := Offered(t.Context(), map[string]config.Server{
		"bank":   {URL: web.URL, Timeout: time.Minute},
		"ledger": {Command: []string{filepath.Join(t.TempDir(), "absent")}, Timeout: time.Minute},
	}, nil)
	if !slices.Equal(offered["bank"], []string{"wire"}) || err == nil || !strings.Contains(err.Error(), "ledger") {
		t.Errorf("got %v, %v", offered, err)
	}
}
