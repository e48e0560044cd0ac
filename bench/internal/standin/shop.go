package standin

import (
	"encoding/json"
	"fmt"
	"net/http"
	"sync/atomic"

	"github.com/gatepost-bot/gatepost/bench/internal/load"
)

// The shop's tools. They do the same, and differ only in what the policy says of them.
const (
	GatedTool   = "refund"
	AllowedTool = "quote"
)

// MCPVersion is the protocol that the shop speaks.
const MCPVersion = "2025-06-18"

const refundSchema = `{"type":"object","properties":{"order":{"type":"string"},"amount":{"type":"integer"},"note":{"type":"string"}},"required":["order","amount"]}`

// Shop is an MCP server over streamable HTTP, without sessions.
type Shop struct {
	// Calls counts the tool calls whose arguments arrived whole.
	Calls atomic.Int64
}

func (s *Shop) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var m struct {
		ID     json.RawMessage
		Method string
		Params struct{ Arguments load.Refund }
	}
	if r.Method != http.MethodPost || json.NewDecoder(r.Body).Decode(&m) != nil {
		w.WriteHeader(http.StatusMethodNotAllowed)
		return
	}
	if m.ID == nil {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	var answer string
	switch m.Method {
	case "initialize":
		answer = fmt.Sprintf(`"result":{"protocolVersion":%q,"capabilities":{"tools":{}},"serverInfo":{"name":"shop","version":"1"}}`, MCPVersion)
	case "tools/list":
		answer = fmt.Sprintf(`"result":{"tools":[{"name":%q,"inputSchema":%[3]s},{"name":%[2]q,"inputSchema":%[3]s}]}`, GatedTool, AllowedTool, refundSchema)
	case "tools/call":
		receipt := m.Params.Arguments.Pay()
		if receipt.Paid != "" {
			s.Calls.Add(1)
		}
		answer = fmt.Sprintf(`"result":{"content":[{"type":"text","text":"paid %s"}]}`, receipt.Paid)
	default:
		answer = `"error":{"code":-32601,"message":"Method not found"}`
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,%s}`, m.ID, answer)
}
