// Package recovery tests the operator's commands, backups and old stored data through the real binary.
package recovery

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/redis/go-redis/v9"

	"github.com/gatepost-bot/gatepost/internal/demo/modelsim"
	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

func TestMain(m *testing.M) { stack.Main(m) }

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// hosted is the config of an agent that Cy may talk to, and of its tools.
const hosted = `
servers:
  shop: {url: "${SHOP_URL}"}
agents:
  helper:
    model: {provider: openai, name: scripted, base_url: "${MODEL_URL}"}
    instructions: Be brief.
    servers: [shop]
    users: [U0CY]
`

// world is a stack with the model and the shop that hosted names.
type world struct {
	*stack.Stack
	// ran counts the shop's calls.
	ran   *atomic.Int64
	redis *redis.Client
}

// prepare starts all but the service. Told "call TOOL ARGS", the model does, and it repeats whatever else it hears.
func prepare(t *testing.T, config string, env ...string) world {
	model := httptest.NewServer(modelsim.New(func(r modelsim.Request) modelsim.Turn {
		if call, ok := strings.CutPrefix(r.Last().Content, "call "); ok && r.Last().Role == "user" {
			tool, args, _ := strings.Cut(call, " ")
			return modelsim.Turn{Calls: []modelsim.Call{{Name: tool, Args: args}}}
		}
		return modelsim.Turn{Text: "Heard: " + r.Last().Content}
	}))
	t.Cleanup(model.Close)

	w, server := world{ran: &atomic.Int64{}}, mcp.NewServer(&mcp.Implementation{Name: "shop"}, nil)
	for _, name := range []string{"refund", "remove_label", "get_parcel"} {
		server.AddTool(&mcp.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object"}`)},
			func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				w.ran.Add(1)
				return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "done"}}}, nil
			})
	}
	shop := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true}))
	t.Cleanup(shop.Close)

	w.Stack = stack.Prepare(t, stack.Options{Config: config, Env: append(env, "MODEL_URL="+model.URL, "SHOP_URL="+shop.URL)})
	w.redis = redis.NewClient(&redis.Options{Addr: strings.TrimPrefix(w.RedisURL, "redis://"), MaxRetries: -1})
	t.Cleanup(func() { _ = w.redis.Close() })
	return w
}

func start(t *testing.T, config string) world {
	w := prepare(t, config)
	w.Use(w.AddReplica())
	return w
}

// as calls the API with another agent's key.
func (w world) as(key string) world {
	w.Stack = new(*w.Stack)
	w.Key = key
	return w
}

// operate runs a command that must succeed, and returns its output.
func (w world) operate(args ...string) string {
	w.T.Helper()
	stdout, stderr, status := w.Run(args...)
	if status != 0 {
		w.T.Fatalf("%v ended with %d:\n%s%s", args, status, stdout, stderr)
	}
	return stdout
}

// refused runs a command that must fail, and returns its error.
func (w world) refused(args ...string) string {
	w.T.Helper()
	stdout, stderr, status := w.Run(args...)
	if status == 0 {
		w.T.Fatalf("%v succeeded:\n%s%s", args, stdout, stderr)
	}
	return stderr
}

func (w world) approved(tool, args string) (id string) {
	w.T.Helper()
	id = w.Ask(tool, args).ID
	w.Click(w.Ana, id, "Approve")
	w.Await(id, "approved")
	return id
}

// finish claims an approved request and reports its result. It returns the claim's answer.
func (w world) finish(id, claimant string, ok bool) string {
	w.T.Helper()
	claim := w.Claim(id, claimant)
	equal(w.T, "the answer to the claim: "+claim.Body, claim.Status, http.StatusOK)
	equal(w.T, "the answer to the result", w.Report(id, claimant, ok).Status, http.StatusOK)
	return claim.Body
}

func (w world) release(id, claimant string) {
	w.T.Helper()
	w.Call(http.MethodPost, "/v1/requests/"+id+"/claim", fmt.Sprintf(`{"claimant": %q, "release": true}`, claimant), new(any))
}

func (w world) batch(n int) (ids []string) {
	w.T.Helper()
	var calls []string
	for i := range n {
		calls = append(calls, fmt.Sprintf(`{"tool": "refund", "args": {"order": %d}}`, i))
	}
	var made struct{ Requests []stack.Request }
	w.Call(http.MethodPost, "/v1/batches", `{"calls": [`+strings.Join(calls, ",")+`]}`, &made)
	for _, r := range made.Requests {
		ids = append(ids, r.ID)
	}
	return ids
}

// pressFor clicks the button that names a request, on a card that several share.
func (w world) pressFor(card slacksim.Message, id, label string) {
	w.T.Helper()
	for _, button := range card.Buttons() {
		if button.Label == label && strings.HasPrefix(button.Value, id) {
			w.Check(w.Ana.Press(card, button))
			return
		}
	}
	w.T.Fatalf("no %s for %s in:\n%s", label, id, card.Text())
}

type run struct{ ID, Status, Output, Error string }

// startRun starts the hosted agent in #general, and waits until the run has a status.
func (w world) startRun(input, status string) (r run) {
	w.T.Helper()
	w.as(stack.HelperKey).Call(http.MethodPost, "/v1/runs", fmt.Sprintf(`{"input": %q, "channel": "C0GENERAL"}`, input), &r)
	return w.awaitRun(r.ID, status)
}

func (w world) awaitRun(id, status string) (r run) {
	w.T.Helper()
	w.Eventually(id+" to be "+status, func() bool {
		w.as(stack.HelperKey).Call(http.MethodGet, "/v1/runs/"+id, "", &r)
		return r.Status == status
	})
	return r
}

// callOf returns the newest request of a run.
func (w world) callOf(runID string) string {
	w.T.Helper()
	return w.as(stack.HelperKey).List("run_id=" + runID)[0].ID
}

// statusOf waits for a run's status message to have a button.
func (w world) statusOf(runID, label string) slacksim.Message {
	w.T.Helper()
	return w.Message("C0GENERAL", slacksim.Says(runID), slacksim.HasButton(label))
}
