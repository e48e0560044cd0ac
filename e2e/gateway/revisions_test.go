package gateway_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

const (
	older, modern = "2025-11-25", "2026-07-28"
	tillArgs      = `{"order":"A-1","cents":9007199254740993}`
)

// newTill is a server of the Go SDK that speaks one revision. Its refund asks two questions, and then writes in dir/ledger.
func newTill(revision, dir string) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "shop"}, &mcp.ServerOptions{SupportedProtocolVersions: []string{revision}})
	schema := json.RawMessage(`{"type":"object","properties":{"order":{"type":"string","x-mcp-header":"Order"},"cents":{"type":"integer"}}}`)
	server.AddTool(&mcp.Tool{Name: "refund", InputSchema: schema}, func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		heard := r.Params.RequestState
		if answer, ok := r.Params.InputResponses["sure"].(*mcp.ElicitResult); ok {
			heard += answer.Action + " "
		}
		if strings.Count(heard, " ") < 2 {
			return &mcp.CallToolResult{RequestState: heard, InputRequests: mcp.InputRequestMap{"sure": &mcp.ElicitParams{
				Message: "Sure?", RequestedSchema: json.RawMessage(`{"type":"object","properties":{}}`),
			}}}, nil
		}
		appendTo(filepath.Join(dir, "ledger"), heard+string(r.Params.Arguments))
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "Refunded."}}}, nil
	})
	return server
}

func runTill(revision, dir string) {
	_ = newTill(revision, dir).Run(context.Background(), &mcp.StdioTransport{})
}

func tillOverHTTP(server *mcp.Server, revision string) http.Handler {
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: revision == modern})
}

func serveHTTP(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server.URL
}

// inTurn sends each request to the next replica, as a load balancer without affinity does.
type inTurn struct {
	*stack.Stack
	sent atomic.Int32
}

func (b *inTurn) RoundTrip(r *http.Request) (*http.Response, error) {
	replica, _ := url.Parse(b.Replicas[int(b.sent.Add(1))%len(b.Replicas)].URL)
	r = r.Clone(r.Context())
	r.URL.Host = replica.Host
	return bearer(b.Key).RoundTrip(r)
}

// dial connects the Go SDK's client, which accepts whatever it is asked.
func (w *world) dial(revision string, transport mcp.Transport, options mcp.ClientOptions) *mcp.ClientSession {
	w.T.Helper()
	options.Capabilities = &mcp.ClientCapabilities{}
	options.ElicitationHandler = func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
		return &mcp.ElicitResult{Action: "accept", Content: map[string]any{}}, nil
	}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, &options).Connect(w.T.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: revision})
	w.Check(err)
	w.T.Cleanup(func() { _ = session.Close() })
	if spoken := session.InitializeResult().ProtocolVersion; spoken != revision {
		w.T.Fatalf("the client asked for %s, and speaks %s", revision, spoken)
	}
	_, err = session.ListTools(w.T.Context(), nil)
	w.Check(err)
	return session
}

// atRoute leads to /mcp. Only a modern client goes without affinity.
func (w *world) atRoute(revision, wait string) mcp.Transport {
	client := &http.Client{Transport: bearer(w.Key)}
	if revision == modern {
		client.Transport = &inTurn{Stack: w.Stack}
	}
	return &mcp.StreamableClientTransport{Endpoint: w.URL + "/mcp?wait=" + wait, HTTPClient: client}
}

func callTill(ctx context.Context, session *mcp.ClientSession) string {
	result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: "refund", Arguments: json.RawMessage(tillArgs)})
	told, _ := json.Marshal(result)
	return fmt.Sprint(string(told), err)
}

// editNext waits for the nth request, and has Ana change its order.
func (w *world) editNext(n int) { w.Edit(w.Ana, w.request(n), "order", "Zürich-2") }

func TestOneApprovalCoversTheRoundsOfACallInEveryPairing(t *testing.T) {
	t.Parallel()
	w := &world{shop: t.TempDir(), Stack: stack.Start(t, stack.Options{Config: rules})}
	w.AddReplica()
	calls := 0
	try := func(pairing, revision string, transport mcp.Transport) {
		session, told := w.dial(revision, transport, mcp.ClientOptions{}), make(chan string, 1)
		go func() { told <- callTill(t.Context(), session) }()
		calls++
		w.editNext(calls)
		if got := <-told; !strings.Contains(got, "Refunded.") || !strings.Contains(got, "A person edited") {
			t.Fatalf("%s, a client of %s got %s", pairing, revision, got)
		}
		w.Await(w.request(calls), "succeeded")
		w.want(calls, calls)
	}
	for _, spoken := range []string{older, modern} {
		for _, server := range []string{
			fmt.Sprintf("{url: %q}", serveHTTP(t, tillOverHTTP(newTill(spoken, w.shop), spoken))),
			fmt.Sprintf("{command: [%q, till, %q, %q]}", self(), spoken, w.shop),
		} {
			w.Reload(rules + "servers: {shop: " + server + "}\nagents: {billing: {servers: [shop]}}")
			for _, revision := range []string{older, modern} {
				try("through /mcp to "+server, revision, w.atRoute(revision, patient))
			}
		}
		for _, revision := range []string{older, modern} {
			gateway := w.Command("mcp", "--wait", patient, "--", self(), "till", spoken, w.shop)
			gateway.Env = append(gateway.Env, "GATEPOST_URL="+w.URL, "GATEPOST_API_KEY="+w.Key, "LAUNCH="+revision)
			try("over stdio to "+spoken, revision, &mcp.CommandTransport{Command: gateway})
		}
	}
	if want := strings.Repeat("accept accept "+strings.Replace(tillArgs, "A-1", "Zürich-2", 1)+"\n", 12); w.read("ledger") != want {
		t.Errorf("the ledger has\n%s", w.read("ledger"))
	}
}

func TestTheTypeScriptSDKsSpeakThroughTheGatewayAcrossRevisions(t *testing.T) {
	t.Parallel()
	testenv.NodeBin(t, "mcp-server-everything") // they are installed together
	w := &world{shop: t.TempDir()}
	till := []string{"node", filepath.Join(testenv.Root(), "e2e/gateway/testdata/till.mjs"), filepath.Join(testenv.Root(), "internal/testkit/testenv/package.json")}
	w.Stack = stack.Start(t, stack.Options{Config: rules + fmt.Sprintf(
		"servers: {shop: {command: [%q, %q, %q, server, %q]}}\nagents: {billing: {servers: [shop]}}", till[0], till[1], till[2], w.shop)})
	for i, client := range [][]string{
		{"modern", w.URL + "/mcp"},
		{"older", w.URL + "/mcp"},
		{"modern", stack.Binary(t), "mcp", "--", self(), "till", older, w.shop},
	} {
		agent := w.Command()
		agent.Path, agent.Args = "/usr/bin/env", append(append([]string{"env"}, till...), client...)
		agent.Env = append(agent.Env, "PATH="+os.Getenv("PATH"), "GATEPOST_URL="+w.URL, "GATEPOST_API_KEY="+w.Key)
		finish := w.Spawn(agent)
		w.editNext(i + 1)
		w.Contains(finish(), "Refunded.", "A person edited")
		w.want(i+1, i+1)
	}
	if edited := strings.Count(w.read("ledger"), "Zürich-2"); edited != 3 {
		t.Errorf("the ledger has\n%s", w.read("ledger"))
	}
}

// sendModern sends a call as a modern client would, with more members in its params.
func (w *world) sendModern(tool, args, more string, headers ...string) stack.Reply {
	body := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":%s,%s"_meta":{
		"io.modelcontextprotocol/protocolVersion":%q,"io.modelcontextprotocol/clientCapabilities":{"elicitation":{}}}}}`, tool, args, more, modern)
	own := []string{"Mcp-Protocol-Version", modern, "Mcp-Method", "tools/call", "Mcp-Name", tool}
	return w.Send("POST", "/mcp?wait=0s", body, append(own, headers...)...)
}

// modernCall is sendModern for the till's refund.
func (w *world) modernCall(order, more string, headers ...string) stack.Reply {
	return w.sendModern("refund", fmt.Sprintf(`{"order":%q}`, order), more, append([]string{"Mcp-Param-Order", order}, headers...)...)
}

func TestALaterRoundBringsNothingButItsAnswer(t *testing.T) {
	t.Parallel()
	w := &world{shop: t.TempDir()}
	w.Stack = stack.Start(t, stack.Options{Config: rules + fmt.Sprintf("servers: {shop: {url: %q}}\nagents: {billing: {servers: [shop]}, other: {servers: [shop]}}",
		serveHTTP(t, tillOverHTTP(newTill(modern, w.shop), modern)))})
	answering := func(question stack.Reply) string {
		var m struct{ Result struct{ RequestState string } }
		w.Check(json.Unmarshal([]byte(question.Body), &m))
		return fmt.Sprintf(`"requestState":%q,"inputResponses":{"question":{"action":"accept"}},`, cmp.Or(m.Result.RequestState, "none in "+question.Body))
	}
	w.wantReply(w.modernCall("A-1", "", "Mcp-Name", "get_order"), 400, "-32020")
	w.wantReply(w.modernCall("A-1", "", "Mcp-Param-Order", "A-2"), 400, "-32020")
	w.wantReply(w.modernCall("A-1", `"inputResponses":{"sure":{"action":"accept"}},`), 200, "pending")
	w.Click(w.Ana, w.request(1), "Approve")
	w.Await(w.request(1), "approved")

	first := answering(w.modernCall("A-1", ""))
	refusals := make(chan stack.Reply, 3)
	go func() { refusals <- w.modernCall("A-2", first) }()
	go func() { refusals <- w.modernCall("A-1", first, "Authorization", "Bearer "+stack.OtherKey) }()
	go func() { refusals <- w.modernCall("A-1", `"requestState":"accept accept ",`) }()
	for range cap(refusals) {
		w.wantReply(<-refusals, 200, "Nothing awaits this requestState")
	}
	second := answering(w.modernCall("A-1", first))
	w.wantReply(w.modernCall("A-1", first), 200, "Nothing awaits this requestState")
	w.want(1, 0)
	w.wantReply(w.modernCall("A-1", second), 200, `"resultType":"complete"`)
	if w.want(1, 1); w.read("ledger") != `accept accept {"order":"A-1"}`+"\n" {
		t.Errorf("the ledger has %s", w.read("ledger"))
	}
}

func TestAClientHearsOfNewToolsAcrossRevisions(t *testing.T) {
	t.Parallel()
	w := &world{Stack: stack.Start(t, stack.Options{Config: rules})}
	for spoken, revision := range map[string]string{older: modern, modern: older} {
		till := newTill(spoken, t.TempDir())
		w.Reload(rules + fmt.Sprintf("servers: {shop: {url: %q}}\nagents: {billing: {servers: [shop]}}", serveHTTP(t, tillOverHTTP(till, spoken))))
		var heard atomic.Bool
		w.dial(revision, w.atRoute(revision, hasty), mcp.ClientOptions{ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { heard.Store(true) }})
		w.Eventually("a client of "+revision+" to hear", func() bool {
			till.AddTool(&mcp.Tool{Name: "new", InputSchema: json.RawMessage(`{"type":"object"}`)}, nil)
			return heard.Load()
		})
	}
}

func TestAnApprovalOutlastsItsServersSession(t *testing.T) {
	t.Parallel()
	w := &world{shop: t.TempDir()}
	var current atomic.Pointer[http.Handler]
	become := func(handler http.Handler) { current.Store(&handler) }
	become(tillOverHTTP(newTill(older, w.shop), older))
	address := serveHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { (*current.Load()).ServeHTTP(w, r) }))
	w.Stack = stack.Start(t, stack.Options{Config: rules + fmt.Sprintf("servers: {shop: {url: %q}}\nagents: {billing: {servers: [shop]}}", address)})
	session := w.dial(older, w.atRoute(older, hasty), mcp.ClientOptions{})
	w.Contains(callTill(t.Context(), session), "pending")
	w.Click(w.Ana, w.request(1), "Approve")
	w.Await(w.request(1), "approved")

	become(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }))
	w.Contains(callTill(t.Context(), session), "has not run", "out of reach")
	w.Await(w.request(1), "approved")
	become(tillOverHTTP(newTill(older, w.shop), older))
	w.Contains(callTill(t.Context(), session), "Refunded.")
	w.want(1, 1)
}
