package tools_test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/tools"
	"github.com/gatepost-bot/gatepost/internal/tools/rpc"
)

const (
	handMadeInfo = `{"protocolVersion":"2025-03-26","capabilities":{"tools":{}},"serverInfo":{"name":"it","version":"1"}}`
	hello        = `{"protocolVersion":"2025-11-25","capabilities":{"elicitation":{}},"clientInfo":{"name":"test","version":"1"}}`
	done         = `{"content":[{"type":"text","text":"Done."}]}`
)

// forBothUsers calls a tool as a pool does and as the gateway does, and checks what comes of each.
func forBothUsers(t *testing.T, settings config.Server, tool string, want tools.Outcome, text string) {
	t.Helper()
	for user, got := range map[string]tools.Result{"pool": call(t, poolOf(t, settings), tool, `{}`), "gateway": relay(t, settings, tool)} {
		if got.Outcome != want || !strings.Contains(got.Text, text) || strings.Contains(got.Text, "FAKE") {
			t.Errorf("the %s got %+v, want outcome %d and %q", user, got, want, text)
		}
	}
}

func relay(t *testing.T, settings config.Server, tool string) tools.Result {
	t.Helper()
	server, err := tools.Open("it", settings, tools.Options{Listener: func(*tools.Server, rpc.Message, rpc.Sink) {}})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	if _, err := server.Initialize(t.Context(), json.RawMessage(hello)); err != nil {
		t.Fatal(err)
	}
	server.Send(rpc.Message{Method: "notifications/initialized"})
	response, err := server.Request(t.Context(), "tools/call", rpc.Object{}.WithText("name", tool).JSON(), nil)
	switch failure, _ := errors.AsType[*tools.Failure](err); {
	case failure != nil && failure.Unsent:
		return tools.Result{Outcome: tools.NotRun, Text: failure.Text}
	case failure != nil:
		return tools.Result{Outcome: tools.Unknown, Text: failure.Text}
	case response.Error != nil:
		return tools.Result{Outcome: tools.Failed, Text: string(response.Error)}
	default:
		return tools.Result{Outcome: tools.Succeeded, Text: string(response.Result)}
	}
}

// serveNoisily logs to its standard output. Its tool "ask" answers with the client's answers to two requests.
func serveNoisily() {
	fmt.Println("Starting up")
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		m, _ := rpc.Parse(lines.Bytes())
		result := map[string]string{"initialize": handMadeInfo, "tools/list": `{"tools":[]}`, "tools/call": done}[m.Method]
		if rpc.Members(m.Params).Text("name") == "ask" {
			var answers []string
			for _, method := range []string{"ping", "roots/list"} {
				fmt.Printf(`{"jsonrpc":"2.0","id":%[1]q,"method":%[1]q}`+"\n", method)
				lines.Scan()
				answers = append(answers, lines.Text())
			}
			result = `{"structuredContent":[` + strings.Join(answers, ",") + `]}`
		}
		if m.IsRequest() {
			fmt.Printf("{\"level\":\"info\",\"id\":%[1]s}\n\nworking\n{\"jsonrpc\":\"2.0\",\"id\":%[1]s,\"result\":%s}\n", m.ID, result)
		}
	}
}

// handMade is a server over HTTP. In the body of its answer to one method, # stands for the request's id.
func handMade(method string, status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		data, _ := io.ReadAll(r.Body)
		m, _ := rpc.Parse(data)
		w.Header().Set("Mcp-Session-Id", "s")
		switch {
		case m.Method == method:
			w.WriteHeader(status)
			_, _ = io.WriteString(w, strings.ReplaceAll(body, "#", string(m.ID)))
		case m.IsRequest():
			fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":%s}`, m.ID, handMadeInfo)
		default:
			w.WriteHeader(http.StatusAccepted)
		}
	}
}

func TestBannersAndLogLinesAreSkipped(t *testing.T) {
	forBothUsers(t, self("noisy"), "t", tools.Succeeded, "Done.")
}

func TestAPoolAnswersAPingAndRefusesOtherRequests(t *testing.T) {
	got := call(t, poolOf(t, self("noisy")), "ask", "{\n}").Text
	if !strings.Contains(got, `"id":"ping","result":{}`) || !strings.Contains(got, `"id":"roots/list","error":{"code":-32601`) {
		t.Errorf("the server got %s", got)
	}
}

func TestBothUsersReadAnHTTPAnswerAlike(t *testing.T) {
	refusal := func(id string, code int, message string) string {
		return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"error":{"code":%d,"message":%q}}`, id, code, message)
	}
	for name, test := range map[string]struct {
		status int
		body   string
		want   tools.Outcome
		text   string
	}{
		"an error with a 400":        {400, refusal("#", -32602, "no such order"), tools.Failed, "no such order"},
		"an error with a 422":        {422, refusal("#", -32602, "no such order"), tools.Failed, "no such order"},
		"an error with a 401":        {401, refusal("#", -32600, "tok-FAKE has expired"), tools.NotRun, "HTTP 401"},
		"an error with a 500":        {500, refusal("#", -32603, "tok-FAKE"), tools.Unknown, "HTTP 500"},
		"a 400 for no request":       {400, refusal("null", -32000, "bad request"), tools.NotRun, "HTTP 400"},
		"a tool's own 404":           {404, refusal("#", -32000, "checkout session not found"), tools.Failed, "checkout session not found"},
		"content of an unknown kind": {200, `{"jsonrpc":"2.0","id":#,"result":{"content":[{"type":"scent"},{"type":"text","text":"Done."}]}}`, tools.Succeeded, "Done."},
		"no JSON":                    {200, "<html>", tools.Unknown, "unreadable"},
	} {
		t.Run(name, func(t *testing.T) {
			forBothUsers(t, config.Server{URL: serve(t, handMade("tools/call", test.status, test.body))}, "t", test.want, test.text)
		})
	}
}

func TestAUserNameInTheURLIsSentWithoutAPassword(t *testing.T) {
	sound := handMade("tools/call", 200, `{"jsonrpc":"2.0","id":#,"result":`+done+`}`)
	url := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, _, _ := r.BasicAuth(); user != token {
			t.Errorf("the user is %q", user)
		}
		sound(w, r)
	}))
	forBothUsers(t, config.Server{URL: strings.Replace(url, "//", "//"+token+"@", 1)}, "t", tools.Succeeded, "Done.")
}

func TestARequestThatFailsItsHandshakeWasNotSent(t *testing.T) {
	untrusted := httptest.NewUnstartedServer(http.NotFoundHandler())
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	server, err := tools.Open("it", config.Server{URL: untrusted.URL}, tools.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	_, err = server.Request(t.Context(), "tools/call", nil, nil)
	if failure, ok := errors.AsType[*tools.Failure](err); !ok || !failure.Unsent || !strings.Contains(tools.Detail(err), "x509") {
		t.Errorf("got %#v", err)
	}
}

func TestAPoolSaysWhyAServerRefusedItWithoutItsSecrets(t *testing.T) {
	for _, method := range []string{"initialize", "tools/list"} {
		url := serve(t, handMade(method, 200, `{"jsonrpc":"2.0","id":#,"error":{"code":-32603,"message":"`+token+` has expired"}}`))
		_, err := poolOf(t, config.Server{URL: url, Headers: map[string]string{"Authorization": "Bearer " + token}}).Connect(t.Context(), "it")
		if err == nil || !strings.Contains(err.Error(), "[hidden] has expired") {
			t.Errorf("%s: got %v", method, err)
		}
	}
}

func TestAFlawInOneToolCostsNoOther(t *testing.T) {
	url := serve(t, handMade("tools/list", 200, `{"jsonrpc":"2.0","id":#,"result":{"tools":[null,
		{"name":"a","description":7,"inputSchema":{"maximum":1,"maximum":9007199254740993},"annotations":{"novel":1,"idempotentHint":true}}]}}`))
	got, _ := json.Marshal(connect(t, poolOf(t, config.Server{URL: url})).Tools)
	if want := `[{"name":"a","schema":{"maximum":9007199254740993},"annotations":{"novel":1,"idempotentHint":true,"readOnlyHint":false}}]`; string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestACallOutlastsAChangeOfConfigButNotThePool(t *testing.T) {
	running, finish := make(chan struct{}), make(chan struct{})

	url := serve(t, overHTTP(mirror(func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		running <- struct{}{}
		select {
		case <-finish:
		case <-ctx.Done():
		}
		return reflectArgs(ctx, r)
	}), nil))
	servers := map[string]config.Server{"it": {URL: url}}
	pool := tools.NewPool(func() map[string]config.Server { return servers }, slog.New(slog.DiscardHandler))
	defer pool.Close()
	defer close(finish)
	results := make(chan tools.Result)
	start := func() {
		conn := connect(t, pool)
		go func() { results <- conn.Call(t.Context(), "mirror", json.RawMessage(`{}`), "k") }()
		<-running
	}

	start()
	servers = map[string]config.Server{"it": {URL: url + "/new"}}
	connect(t, pool)
	finish <- struct{}{}
	if got := <-results; got.Outcome != tools.Succeeded {
		t.Errorf("after a change of config, got %+v", got)
	}

	start()
	go pool.Close()
	if got := <-results; got.Outcome != tools.Unknown {
		t.Errorf("after Close, got %+v", got)
	}
}

func TestStreamedAnswersShareConnections(t *testing.T) {
	const calls = 20
	var clients sync.Map
	pool := poolOf(t, config.Server{URL: serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		clients.Store(r.RemoteAddr, true)
		data, _ := io.ReadAll(r.Body)
		m, _ := rpc.Parse(data)
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(w, "data: %s\n\n", rpc.Message{ID: m.ID, Result: json.RawMessage(done)}.Bytes())
		_ = http.NewResponseController(w).Flush()
		time.Sleep(time.Millisecond) // the stream ends after its answer has arrived
	}))})
	for range calls {
		call(t, pool, "t", `{}`)
	}
	connections := 0
	for range clients.Range {
		connections++
	}
	if connections >= calls {
		t.Errorf("%d calls took %d connections", calls, connections)
	}
}
