package agent_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gatepost-bot/gatepost/agent"
	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/demo/modelsim"
	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
	"github.com/gatepost-bot/gatepost/internal/tools"
	"github.com/gatepost-bot/gatepost/scheduler"
)

const baseConfig = `
admins: [UAPPROVER]
defaults: {channel: CAPPROVALS, approvers: [UAPPROVER], lease: 30s}
rules:
  - {name: lookups, tools: [lookup], risk: read_only}
  - {name: later, tools: [orders.cancel], checkpoint: queued, lease: 30s}
  - {name: never, tools: [wipe], action: deny}
  - {name: refunds, tools: [refund], timeout: 1h, valid_for: 1h, lease: 30s, decisions: [approve, edit, reject, respond]}
servers:
  shop: {url: "SHOP_URL"}
agents:
  clerk:
    model: {provider: openai, name: first-model, base_url: "MODEL_URL", api_key: sk-FAKE}
    instructions: Be brief.
    servers: [shop]
    users: [UASKER]
    max_steps: 25
    max_time: 10m
  other:
    model: {provider: openai, name: first-model, base_url: "MODEL_URL"}
  deputy: {model: {name: deputy-model, base_url: "MODEL_URL"}, servers: [shop]}
  remote: {servers: [shop]}
`

var (
	approver = request.Person{ID: "UAPPROVER"}
	thread   = request.Message{Channel: "CTEAM", TS: "1.000"}
)

type everyone struct{}

func (everyone) Person(_ context.Context, id string) (request.Person, error) {
	return request.Person{ID: id}, nil
}
func (everyone) GroupMembers(context.Context, string) ([]string, error) { return nil, nil }

// replica is one Gatepost.
type replica struct {
	store *store.Store
	gate  *approvals.Service
	pool  *tools.Pool
	host  *agent.Host
}

func openReplica(redis string, today func() *config.File, log *slog.Logger) (*replica, error) {
	s, err := store.Open(context.Background(), store.Options{URL: redis, Keys: [][]byte{bytes.Repeat([]byte{7}, 32)}})
	if err != nil {
		return nil, err
	}
	gate := approvals.NewService(s, everyone{}, func() approvals.Settings {
		return approvals.Settings{Policy: today().Policy, Admins: today().Admins, PendingPerAgent: today().PendingPerAgent}
	})
	pool := tools.NewPool(func() map[string]config.Server { return today().Servers }, log)
	return &replica{s, gate, pool, agent.NewHost(s, gate, pool, func() map[string]config.Agent { return today().Agents }, log)}, nil
}

// world is a replica with its Redis, a model, and a shop that is an MCP server.
type world struct {
	*replica
	t     *testing.T
	model *modelsim.Sim
	redis string
	yaml  string
	today atomic.Pointer[config.File]
	// shopClosed makes the shop answer nothing but 503.
	shopClosed atomic.Bool

	mu     sync.Mutex
	log    bytes.Buffer
	ran    []string // each as "tool args"
	keys   []string
	during func() // what the shop does before it answers
}

// newWorld runs a scheduler. changes are pairs of old and new text in baseConfig.
func newWorld(t *testing.T, script modelsim.Script, changes ...string) *world {
	w := newIdleWorld(t, script, changes...)
	w.schedule(w.replica)
	return w
}

func newIdleWorld(t *testing.T, script modelsim.Script, changes ...string) *world {
	t.Parallel()
	w := &world{t: t, model: modelsim.New(script), redis: testenv.Redis(t)}
	w.yaml = strings.NewReplacer("SHOP_URL", w.serve(w.shop()), "MODEL_URL", w.serve(w.model)).Replace(strings.NewReplacer(changes...).Replace(baseConfig))
	w.reload()
	w.replica = w.addReplica()
	return w
}

func (w *world) serve(handler http.Handler) string {
	server := httptest.NewServer(handler)
	w.t.Cleanup(server.Close)
	return server.URL
}

func (w *world) shop() http.Handler {
	server := mcp.NewServer(&mcp.Implementation{Name: "shop"}, nil)
	for _, name := range []string{"lookup", "refund", "wipe", "orders.cancel"} {
		tool := &mcp.Tool{
			Name: name, Annotations: &mcp.ToolAnnotations{Title: name},
			InputSchema: json.RawMessage(`{"type":"object","properties":{"id":{"type":"integer"}},"required":["id"]}`),
		}
		server.AddTool(tool, func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			call := name + " " + string(r.Params.Arguments)
			w.mu.Lock()
			w.ran, w.keys = append(w.ran, call), append(w.keys, fmt.Sprint(r.Params.Meta[tools.KeyMeta]))
			during := w.during
			w.during = nil
			w.mu.Unlock()
			if during != nil {
				during()
			}
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "did " + call}}, IsError: strings.Contains(call, "404")}, nil
		})
	}
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil)
	return http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if w.shopClosed.Load() {
			rw.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		handler.ServeHTTP(rw, r)
	})
}

// stallNextCall keeps the shop from answering its next call until release.
func (w *world) stallNextCall() (release func()) {
	released := make(chan struct{})
	release = sync.OnceFunc(func() { close(released) })
	w.t.Cleanup(release)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.during = func() { <-released }
	return release
}

func (w *world) reload(changes ...string) {
	w.t.Helper()
	w.yaml = strings.NewReplacer(changes...).Replace(w.yaml)
	w.today.Store(must(config.Parse("gatepost.yaml", []byte(w.yaml), nil)))
}

func (w *world) addReplica() *replica {
	r := must(openReplica(w.redis, w.today.Load, slog.New(slog.NewTextHandler(w, nil))))
	w.t.Cleanup(func() {
		r.pool.Close()
		_ = r.store.Close()
	})
	return r
}

func (w *world) schedule(r *replica) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		scheduler.New(r.store, slog.New(slog.NewTextHandler(w, nil)), append(r.gate.Jobs(), r.host.Jobs()...)...).Run(ctx)
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	w.t.Cleanup(stop)
	return stop
}

// Write takes the log.
func (w *world) Write(line []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.log.Write(line)
}

func (w *world) logged() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.log.String()
}

func (w *world) calls() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.ran)
}

// wantCalls takes the calls in any order, since those of one turn run side by side.
func (w *world) wantCalls(want ...string) {
	w.t.Helper()
	if got := w.calls(); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		w.t.Errorf("the shop ran %.200q, want %q", got, want)
	}
}

// say sends a message to the clerk in thread, and returns the run's id.
func (w *world) say(ts, text string) string {
	return must(w.host.Hear(w.t.Context(), agent.Heard{Agent: "clerk", Thread: thread, TS: ts, From: "UASKER", Text: text})).ID
}

func (w *world) await(id string, status agent.Status) (run *agent.Run) {
	w.t.Helper()
	testenv.Eventually(w.t, "the run to be "+string(status), func() bool {
		run = must(w.host.Get(w.t.Context(), id))
		return run.Status == status
	})
	return run
}

func (r *replica) requests(id string, status request.Status) []*request.Request {
	requests, _, err := r.gate.List(context.Background(), approvals.Filter{Agent: "clerk", RunID: id, Status: status, Limit: 100})
	return must(requests, err)
}

// everyRequest is requests for every run, the deputy's too.
func (r *replica) everyRequest(status request.Status) []*request.Request {
	deputys, _, err := r.gate.List(context.Background(), approvals.Filter{Agent: "deputy", Status: status, Limit: 100})
	return append(r.requests("", status), must(deputys, err)...)
}

// awaitRequest looks in every run if id is empty.
func (w *world) awaitRequest(id string, status request.Status) *request.Request {
	w.t.Helper()
	var found []*request.Request
	testenv.Eventually(w.t, "a request to be "+string(status), func() bool {
		if found = w.requests(id, status); id == "" {
			found = w.everyRequest(status)
		}
		return len(found) > 0
	})
	return found[0]
}

func (w *world) approve(id string) {
	must(w.gate.Approve(w.t.Context(), click(w.awaitRequest(id, request.Pending), "")))
}

func click(r *request.Request, text string) request.Click {
	return request.Click{By: approver, RequestID: r.ID, Revision: r.Revision, Attempt: r.Attempts, Text: text}
}

// calling is a model that makes calls when it is spoken to, and then repeats their results.
func calling(calls ...modelsim.Call) modelsim.Script {
	return func(r modelsim.Request) modelsim.Turn {
		var results []string
		for i := len(r.Messages) - 1; r.Messages[i].Role == "tool"; i-- {
			results = slices.Insert(results, 0, r.Messages[i].Content)
		}
		if results != nil {
			return modelsim.Turn{Text: strings.Join(results, " | ")}
		}
		return modelsim.Turn{Text: "On it.", Calls: calls}
	}
}

// playing is a model that takes these turns in order, and then repeats what it
// was last told. The deputy refunds order 7.
func playing(turns ...modelsim.Turn) modelsim.Script {
	return func(r modelsim.Request) modelsim.Turn {
		if r.Model == "deputy-model" {
			return calling(call("refund", 7))(r)
		}
		taken := len(slices.DeleteFunc(slices.Clone(r.Messages), func(m modelsim.Message) bool { return m.Role != "assistant" }))
		if taken < len(turns) {
			return turns[taken]
		}
		return modelsim.Turn{Text: r.Last().Content}
	}
}

func calls(calls ...modelsim.Call) modelsim.Turn { return modelsim.Turn{Calls: calls} }

// with gives the clerk more keys, as changes to baseConfig.
func with(keys ...string) []string {
	return []string{"max_steps: 25", strings.Join(append(keys, "max_steps: 25"), "\n    ")}
}

// told is all that the model was sent the last time, but for its own turns.
func (w *world) told() (text string) {
	requests := w.model.Requests()
	for _, message := range requests[len(requests)-1].Messages {
		if message.Role != "assistant" {
			text += message.Content + "\n"
		}
	}
	return text
}

func call(name string, id any) modelsim.Call {
	return modelsim.Call{Name: name, Args: fmt.Sprintf(`{"id":%v}`, id)}
}

func wantIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in %.1000q", part, text)
		}
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// started is must for a run that may have been started before.
func started(run *agent.Run, _ bool, err error) *agent.Run { return must(run, err) }
