package gateway_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

const (
	initialize = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":` + hello + `}`
	ping       = `{"jsonrpc":"2.0","id":"ping","method":"ping"}`
	sessionID  = "Mcp-Session-Id"
)

func (w *world) wantReply(reply stack.Reply, status int, text string) {
	w.T.Helper()
	if reply.Status != status || !strings.Contains(reply.Body, text) {
		w.T.Errorf("got %d %s, want %d and %q", reply.Status, reply.Body, status, text)
	}
}

func TestTheRouteAdmitsOnlyAnAgentToItsOwnSession(t *testing.T) {
	t.Parallel()
	w := newWorld(t, false)
	w.wantReply(w.Send("POST", "/mcp", initialize, "Authorization", ""), 401, "API key is missing")
	w.wantReply(w.Send("POST", "/mcp", initialize, "Authorization", "Bearer "+stack.HelperKey), 403, "agents.helper.servers")
	w.wantReply(w.Send("POST", "/mcp", initialize, "Origin", "https://elsewhere.example"), 403, "Origin")
	w.wantReply(w.Send("POST", "/mcp?wait=5", initialize), 400, "wait=3s")
	w.wantReply(w.Send("PUT", "/mcp", ""), 405, "POST")
	w.wantReply(w.Send("POST", "/mcp", ping), 400, "initialize")

	id := w.Send("POST", "/mcp", initialize).Header.Get(sessionID)
	w.wantReply(w.Send("POST", "/mcp", ping, sessionID, id), 200, `{"jsonrpc":"2.0","id":"ping","result":{}}`)
	w.wantReply(w.Send("DELETE", "/mcp", "", sessionID, id, "Authorization", "Bearer "+stack.OtherKey), 404, "has ended")
	w.wantReply(w.Send("POST", "/mcp", ping, sessionID, id), 200, "result")
	w.wantReply(w.Send("DELETE", "/mcp", "", sessionID, id), 204, "")
	w.wantReply(w.Send("POST", "/mcp", ping, sessionID, id), 404, "has ended")
}

func TestSessionsEndAtTheLimitAndWithTheirConfig(t *testing.T) {
	t.Parallel()
	w := newWorld(t, false)
	var ids []string
	for range 33 {
		ids = append(ids, w.Send("POST", "/mcp", initialize).Header.Get(sessionID))
	}
	starts := func() int { return strings.Count(w.read("wire"), `"initialize"`) }
	w.wantReply(w.Send("POST", "/mcp", ping, sessionID, ids[1]), 200, "result")
	before := starts()
	w.wantReply(w.Send("POST", "/mcp", ping, sessionID, ids[0]), 200, "result")
	if before != 33 || starts() != 34 {
		t.Errorf("the shop started %d times and then %d, want once more for the oldest session alone", before, starts())
	}
	w.Reload(rules)
	w.wantReply(w.Send("POST", "/mcp", ping, sessionID, ids[1]), 403, "has no servers")
}

func TestAClientThatNeverInitializesAgainGetsItsCallAfterARestart(t *testing.T) {
	t.Parallel()
	w := newWorld(t, false)
	c := w.connect(hasty)
	w.Contains(c.call(refund), "pending")
	c.kill()
	w.Click(w.Ana, w.request(1), "Approve")
	w.Await(w.request(1), "approved")
	w.Contains(c.call(refund), "Done.")
	w.want(1, 1)
	if greetings := strings.Count(w.read("wire"), `"capabilities":{"sampling":{}}`); greetings != 2 {
		t.Errorf("the client's capabilities reached %d of the shop's two processes", greetings)
	}
}

func TestOnlyARequestOpensASessionAndItsIDIsOneMessageAtMost(t *testing.T) {
	t.Parallel()
	w := newWorld(t, false)
	for _, message := range []string{`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`, `{"jsonrpc":"2.0","id":1,"result":{}}`} {
		w.wantReply(w.Send("POST", "/mcp", message, sessionID, "elsewhere"), 202, "")
	}
	if wire := w.read("wire"); wire != "" {
		t.Fatalf("the shop was started, and read %s", wire)
	}

	call := `{"jsonrpc":"2.0","id":"own line","method":"tools/call","params":` + refund + `}`
	id := "x." + base64.RawURLEncoding.EncodeToString([]byte(`{"capabilities":{"experimental":{"x":`+"\r\n"+call+"\n}}}"))
	w.wantReply(w.Send("POST", "/mcp", ping, sessionID, id), 200, "result")
	w.Contains(w.read("wire"), `{"x":`+call+"}")
	w.want(0, 0)
}

func TestAQuestionThatCouldBeAnotherClientsIsPutToNone(t *testing.T) {
	t.Parallel()
	w := newWorld(t, false)
	replies := make(chan stack.Reply, 2)
	for i, args := range []string{`{"hold":true}`, `{"hold":true,"ask":true}`} {
		go func() { replies <- w.sendModern("note", args, "") }()
		w.Eventually("the call to run", func() bool { return w.runs() == i+1 })
	}
	w.Eventually("the shop to be refused", func() bool { return strings.Contains(w.read("wire"), `"id":"sure","error"`) })
	w.release()
	for range cap(replies) {
		w.wantReply(<-replies, 200, "Done.")
	}
}

func TestTheAgentsKeyCannotRunTheGatewaysRequest(t *testing.T) {
	t.Parallel()
	w := newWorld(t, false)
	c := w.connect(hasty)
	c.call(refund)
	id := w.request(1)
	w.Click(w.Ana, id, "Approve")
	w.Await(id, "approved")
	w.wantReply(w.Claim(id, "mine"), 403, "/mcp")
	w.Contains(c.call(refund), "Done.")
}

func TestTheAgentCannotGiveAServerOtherFolders(t *testing.T) {
	t.Parallel()
	w := newWorld(t, false)
	c := w.connect(hasty)
	w.Lacks(w.read("wire"), "roots")
	c.do("shop/say", `{"jsonrpc":"2.0","id":"roots","method":"roots/list"}`)
	w.Eventually("the shop to be refused", func() bool { return strings.Contains(w.read("wire"), `"id":"roots","error"`) })
	w.Lacks(c.heard.String(), "roots/list")
}

func TestSeveralServersAppearAsOne(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	north, south := filepath.Join(dir, "north"), filepath.Join(dir, "south")
	remote := startRemote(t)
	w := &world{shop: south, Stack: stack.Start(t, stack.Options{Config: rules + fmt.Sprintf(`
servers: {north: {command: [%[1]q, shop, %[2]q]}, south: {command: [%[1]q, shop, %[3]q]}, remote: {url: %[4]q, headers: {X-Token: for-the-remote}}}
agents: {billing: {servers: [north, south, remote]}}`, self(), north, south, remote.URL)})}
	w.Check(os.Mkdir(north, 0o700))
	w.Check(os.Mkdir(south, 0o700))
	c := w.connect(patient)
	w.Contains(c.answer(1), `"capabilities":{"tools":{"listChanged":true},"prompts":{},"resources":{}}`)
	w.Contains(c.do("tools/list", "{}"), `"north__refund"`, `"south__refund"`, `{"name":"note"`, "9007199254740993")
	w.Contains(c.do("prompts/get", `{"name":"south__welcome"}`), `{"shop":"south","asked":{"name":"welcome"}}`)
	w.Contains(c.do("resources/read", `{"uri":"shop://south/hours"}`), `"shop":"south"`)
	w.Contains(c.call(refund), "There is no tool")

	call := c.start("tools/call", strings.Replace(refund, "refund", "south__refund", 1))
	w.Card(w.request(1), says("refund on south", true))
	w.Click(w.Ana, w.request(1), "Approve")
	w.Contains(c.answer(call), `"name":"refund"`)
	w.want(1, 1)
}

// remote is a server over HTTP whose one tool answers as its argument says.
type remote struct {
	*httptest.Server
	calls atomic.Int32
}

func startRemote(t *testing.T) *remote {
	r := &remote{}
	var broken atomic.Value // the id of the call whose stream was broken off
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		var m wireMessage
		body, _ := io.ReadAll(request.Body)
		_ = json.Unmarshal(body, &m)
		answer := func(id any, result string) {
			w.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprintf(w, ": a comment\r\n\r\ndata: {\"jsonrpc\":\"2.0\",\r\ndata: \"id\":%s,\"result\":%s}\r\n\r\n", id, result)
		}
		if m.Method == "tools/call" {
			r.calls.Add(1)
		}
		switch how := func(word string) bool { return strings.Contains(string(m.Params), word) }; {
		case request.Header.Get("X-Token") != "for-the-remote" || request.Header.Get("Authorization") != "", how("refuse"):
			http.Error(w, "for-the-remote will not do", http.StatusUnauthorized)
		case request.Header.Get("Last-Event-ID") == "7":
			answer(broken.Load(), `{"content":[{"type":"text","text":"Resumed."}]}`)
		case m.ID == nil:
			w.WriteHeader(http.StatusMethodNotAllowed)
		case m.Method == "initialize":
			answer(m.ID, `{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"remote","version":"1"}}`)
		case m.Method == "tools/list":
			answer(m.ID, `{"tools":[{"name":"note","inputSchema":{"type":"object"}}]}`)
		case how("resume"):
			broken.Store(m.ID)
			w.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprint(w, "id: 7\nretry: 1\ndata:\n\n")
		case how("empty"):
			fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"error":{"code":-32000,"message":"the query is empty"}}`, m.ID)
		case how("redirect"):
			http.Redirect(w, request, "/", http.StatusTemporaryRedirect)
		case how("drop"):
			panic(http.ErrAbortHandler)
		default:
			answer(m.ID, fmt.Sprintf(`{"content":[{"type":"text","text":%q}]}`, request.Header.Get("Idempotency-Key")))
		}
	}))
	t.Cleanup(r.Close)
	return r
}

func TestACallToARemoteServerIsSentOnceWithItsCredentials(t *testing.T) {
	t.Parallel()
	remote := startRemote(t)
	w := &world{Stack: stack.Start(t, stack.Options{Config: rules + fmt.Sprintf(`
servers: {remote: {url: %[1]q, headers: {X-Token: for-the-remote}}, locked: {url: %[1]q}}
agents: {billing: {servers: [remote]}, other: {servers: [locked]}, helper: {servers: [locked, remote]}}`, remote.URL)})}
	c := w.connect(hasty)
	for i, row := range []struct{ how, told, status string }{
		{"answer", `"text":"req_`, "succeeded"},
		{"resume", "Resumed.", "succeeded"},
		{"empty", `{"code":-32000,"message":"the query is empty"}`, "failed"},
		{"drop", "unknown whether this call ran", "unknown"},
		{"refuse", "never ran", "failed"},
		{"redirect", "never ran", "failed"},
	} {
		w.Contains(c.call(fmt.Sprintf(`{"name":"note","arguments":{"how":%q}}`, row.how)), row.told)
		w.Await(w.request(i+1), row.status)
		if calls := int(remote.calls.Load()); calls != i+1 {
			t.Fatalf("%d calls after %q, want %d", calls, row.how, i+1)
		}
	}
	refused := w.Send("POST", "/mcp", initialize, "Authorization", "Bearer "+stack.OtherKey)
	w.Contains(refused.Body, "locked", "HTTP 401")
	w.Key = stack.HelperKey
	both := w.connect(hasty)
	w.Contains(both.answer(1), "their tools are missing: locked")
	w.Contains(both.do("tools/list", "{}"), `"note"`)
	w.Contains(both.call(`{"name":"note"}`), `"text":"req_`)
	w.Contains(both.call(`{"name":"lock"}`), "locked", "HTTP 401")
	w.Lacks(both.heard.String()+c.heard.String()+refused.Body+w.Replicas[0].Log(), "for-the-remote")
}
