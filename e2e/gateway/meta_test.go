package gateway_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

func refundWith(meta string) string {
	return strings.TrimSuffix(refund, "}") + `,"_meta":` + meta + "}"
}

func TestAnApprovalCoversOnlyTheMetaThatWasShown(t *testing.T) {
	inBothForms(t, func(w *world) {
		const shown = `{"account":"test","seat":9007199254740993}`
		c := w.connect(hasty)
		w.Contains(c.call(refundWith(shown)), "pending")
		id := w.request(1)
		w.Card(id, says("account", true), says("9007199254740993", true))
		w.Click(w.Ana, id, "Approve")
		w.Await(id, "approved")

		w.Contains(c.call(refundWith(`{"account":"production","seat":9007199254740993}`)), "pending")
		w.Contains(c.call(refund), "pending")
		w.want(3, 0)
		w.Contains(w.Send("GET", "/v1/requests/"+id, "").Body, `"meta":`+shown)

		w.Contains(c.call(refundWith(`{"seat":9007199254740993,"account":"test"}`)), "Done.")
		w.Contains(w.read("wire"), `"_meta":{"account":"test","seat":9007199254740993,"gatepost/idempotency-key":"`+id+`"}}`)
		w.Contains(c.call(refundWith(`{"account":"test","account":"production"}`)), "_meta", "repeats the key")
		w.want(3, 1)
	})
}

func TestWhatAClientAddsToEachAttemptMakesNoNewRequestAndStaysBehind(t *testing.T) {
	const parent = `"traceparent":"00-0af7651916cd43dd8448eb211c80319c-b7ad6b716920333#-01"`
	inBothForms(t, func(w *world) {
		c := w.connect(hasty)
		// In each attempt, # stands for its number.
		for i, client := range []struct{ sends, serverGets string }{
			{`"claudecode/toolUseId":"toolu_#","progressToken":#`, `"progressToken":2,`},
			{`"callId":"call_#","x-codex-turn-metadata":{"turn_id":"#"},"itemId":"fc_#","windowId":"w:#","threadId":"t"`, `"threadId":"t",`},
			{`"progressToken":"p#","vscode.conversationId":"c","vscode.requestId":"#"`, `"vscode.conversationId":"c","progressToken":"p2",`},
			{parent + `,"tracestate":"a=#","baggage":"account=#"`, strings.Replace(parent, "#", "2", 1) + ","},
			{`"traceparent":"account=#","progressToken":{"account":#}`, ``},
			{`"itemId":"sku-7","tool_call_id":"#"`, `"itemId":"sku-7",`},
		} {
			attempt := func(n string) string {
				return c.call(refundWith("{" + strings.ReplaceAll(client.sends, "#", n) + "}"))
			}
			w.Contains(attempt("1"), "pending")
			id := w.request(i + 1)
			w.Click(w.Ana, id, "Approve")
			w.Await(id, "approved")
			w.Contains(attempt("2"), `"_meta":{`+client.serverGets+`"gatepost/idempotency-key":"`+id+`"}}`)
			w.want(i+1, i+1)
		}
	})
}

func TestAClientsHeadersDoNotReachTheServer(t *testing.T) {
	t.Parallel()
	var headers stack.Output
	server := mcp.NewServer(&mcp.Implementation{Name: "shop", Version: "1"}, nil)
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil)
	remote := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(&headers, fmt.Sprintln(r.Header))
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(remote.Close)
	s := stack.Start(t, stack.Options{Config: allowAll + fmt.Sprintf("servers: {shop: {url: %q}}\nagents: {billing: {servers: [shop]}}", remote.URL)})
	id := s.Send("POST", "/mcp", initialize, "X-Account", "production").Header.Get(sessionID)
	s.Send("POST", "/mcp", `{"jsonrpc":"2.0","id":2,"method":"tools/call","params":`+refund+`}`,
		sessionID, id, "X-Account", "production", "Mcp-Param-Account", "production", "Baggage", "account=production")
	s.Contains(headers.String(), "Idempotency-Key")
	s.Lacks(headers.String(), "production")
}
