package agent_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gatepost-bot/gatepost/agent"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/demo/modelsim"
	"github.com/gatepost-bot/gatepost/internal/record/tokens"
)

func inEveryProtocol(t *testing.T, test func(t *testing.T, changes ...string)) {
	for _, provider := range []string{"openai-responses", "openai", "anthropic"} {
		t.Run(provider, func(t *testing.T) { test(t, "provider: openai", "provider: "+provider) })
	}
}

// serving is an MCP server with these tools, which answer with as many bytes as their argument size says.
func serving(t *testing.T, tools ...*mcp.Tool) string {
	server := mcp.NewServer(&mcp.Implementation{Name: "shop"}, nil)
	for _, tool := range tools {
		server.AddTool(tool, func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			var args struct{ Size int }
			err := json.Unmarshal(r.Params.Arguments, &args)
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: strings.Repeat("x", args.Size) + "END"}}}, err
		})
	}
	shop := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	t.Cleanup(shop.Close)
	return shop.URL
}

func toolWith(name, properties string) *mcp.Tool {
	return &mcp.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object","properties":` + properties + `}`)}
}

func (w *world) offered() []string {
	return slices.Sorted(slices.Values(lists.Map(w.model.Requests()[0].Tools, func(t modelsim.Tool) string { return t.Name })))
}

func TestReasoningAndTokensOutlastAPauseAndARestart(t *testing.T) {
	inEveryProtocol(t, func(t *testing.T, changes ...string) {
		w := newIdleWorld(t, calling(call("refund", 1)), append(changes, "api_key: sk-FAKE", "effort: high, headers: {api-key: hunter2}")...)
		stop := w.schedule(w.replica)
		id := w.say("1.000", "Go")
		w.await(id, agent.Waiting)
		must(w.host.Explain(t.Context(), w.awaitRequest(id, request.Pending)))
		stop()
		w.replica = w.addReplica()
		w.schedule(w.replica)
		w.approve(id)
		run := w.await(id, agent.Succeeded)

		sent, read := w.model.Requests(), 0
		for _, r := range sent {
			read += r.Tokens
			wantIn(t, r.Header.Get("Api-Key")+string(r.Body), "hunter2", `effort":"high"`)
		}
		today := must(tokens.Between(t.Context(), w.store, run.CreatedAt, w.store.Now()))["clerk"]
		if len(sent) != 3 || run.Tokens.Input != read || run.Tokens != today || (run.Tokens.Cached > 0) != (sent[0].Provider == "anthropic") {
			t.Errorf("%d requests of %d tokens: the run has %+v, and the day %+v", len(sent), read, run.Tokens, today)
		}
		steps := must(w.host.Steps(t.Context(), id, agent.Commander{Agent: "clerk"}))
		if steps[0].Tokens.Input != sent[0].Tokens || steps[1].Tokens.Input != sent[2].Tokens || run.StepTokens != steps[1].Tokens.Total() {
			t.Errorf("the steps are %+v, and the run's latest used %d", steps, run.StepTokens)
		}
		kept := w.logged()
		for _, part := range must(w.store.Load(t.Context(), id, must(w.store.Outlines(t.Context(), id))[0].PartNames...)).Parts {
			kept += string(part)
		}
		if strings.Contains(kept, "hunter2") || !strings.Contains(kept, "Be brief.") {
			t.Errorf("the log and the run hold %s", kept)
		}
	})
}

func TestARunGoesOnInItsOwnProtocolAfterTheSwitchToResponses(t *testing.T) {
	w := newWorld(t, calling(call("refund", 1)))
	id := w.say("1.000", "Go")
	w.await(id, agent.Waiting)
	w.reload("provider: openai", "provider: openai-responses")
	w.approve(id)
	wantIn(t, w.await(id, agent.Succeeded).Output, "did refund")
}

func TestTheDailyCeilingStopsARunawayOnEveryReplica(t *testing.T) {
	w := newIdleWorld(t, saying(calls(call("lookup", 1))), with("max_tokens_per_day: 1000")...)
	stop := w.schedule(w.replica)
	run := w.await(w.say("1.000", "Go"), agent.Failed)
	wantIn(t, run.Replies[len(run.Replies)-1].Text, "limit of 1,000 tokens a day (max_tokens_per_day)")
	asked := w.model.Requests()
	if total := run.Tokens.Total(); total < 1000 || total-asked[len(asked)-1].Tokens-2 >= 1000 {
		t.Errorf("stopped after %d tokens", total)
	}
	stop()

	w.replica = w.addReplica()
	w.schedule(w.replica)
	other := started(w.host.Start(t.Context(), agent.Start{Agent: "clerk", Key: "k", Input: "Go"}))
	wantIn(t, w.await(other.ID, agent.Failed).Error, "max_tokens_per_day")
	tomorrow := w.store.Now().Add(24 * time.Hour)
	if next := must(tokens.Between(t.Context(), w.store, tomorrow, tomorrow)); len(w.model.Requests()) != len(asked) || len(next) > 0 {
		t.Errorf("the model was asked again, or tomorrow starts at %v", next)
	}
	w.reload("max_tokens_per_day: 1000", "max_tokens_per_day: 100000", "max_steps: 25", "max_steps: 1")
	wantIn(t, w.await(w.say("2.000", "Go on"), agent.Failed).Error, "max_steps")
}

func TestOnlyPickedToolsThatCouldRunAreOffered(t *testing.T) {
	w := newWorld(t, calling(call("wipe", 1), call("refund", 1)), append(with("tools: [look*, wipe, orders.*, lokup]"),
		"  - {name: later,", "  - {name: some, tools: [orders.cancel], when: args.id > 9, action: deny}\n  - {name: later,")...)
	wantIn(t, w.await(w.say("1.000", "Go"), agent.Succeeded).Output, "Policy forbids it", `no tool named "refund"`)
	wantIn(t, w.logged(), "matches no tool", "entry=lokup")
	if got := w.offered(); !slices.Equal(got, []string{"lookup", "shop__orders_cancel"}) {
		t.Errorf("offered %q", got)
	}
}

func TestTheLimitOnToolsIsNamed(t *testing.T) {
	var tools []*mcp.Tool
	for i := range 141 {
		tools = append(tools, toolWith(fmt.Sprint("t", i), "{}"))
	}
	w := newWorld(t, nil, "SHOP_URL", serving(t, tools...))
	wantIn(t, w.await(w.say("1.000", "Go"), agent.Failed).Error, "has 141 tools", "limit is 128", "`tools`")
}

func TestAMendedToolsCallsMeetItsOwnSchema(t *testing.T) {
	inEveryProtocol(t, func(t *testing.T, changes ...string) {
		shop := serving(t, toolWith("lookup", `{"ids[]":{"type":"array"},"name":{"pattern":"^\\p{L}+$"},"n":{"minimum":0,"exclusiveMinimum":true}}`))
		w := newWorld(t, calling(
			modelsim.Call{Name: "lookup", Args: `{"ids[]":[1],"name":"é","n":1}`}, modelsim.Call{Name: "lookup", Args: `{"name":"1","n":0}`},
		), append(changes, "SHOP_URL", shop)...)
		wantIn(t, w.await(w.say("1.000", "Go"), agent.Succeeded).Output, "END | ", "\nn: ", "\nname: ")
	})
}

func TestRealServersToolsAreTaken(t *testing.T) {
	files, _ := filepath.Glob("../../shared/corpus/tool-schemas/*.json")
	if len(files) == 0 || testing.Short() {
		t.Skip("needs the corpus of tool schemas, and a few seconds")
	}
	var all []*mcp.Tool
	for _, file := range files {
		var listed []struct{ InputSchema map[string]any }
		check(json.Unmarshal(must(os.ReadFile(file)), &listed))
		for _, tool := range listed {
			schema := map[string]any{}
			for keyword, value := range tool.InputSchema {
				schema[keyword] = value
			}
			schema["type"] = "object" // the server's SDK insists
			all = append(all, &mcp.Tool{Name: fmt.Sprint("t", len(all)), InputSchema: schema})
		}
	}
	for tools := range slices.Chunk(all, 128) {
		inEveryProtocol(t, func(t *testing.T, changes ...string) {
			w := newWorld(t, saying(modelsim.Turn{Text: "Hello."}), append(changes, "SHOP_URL", serving(t, tools...))...)
			if w.await(w.say("1.000", "Hi"), agent.Succeeded); len(w.offered()) != len(tools) {
				t.Errorf("offered %d of %d tools", len(w.offered()), len(tools))
			}
		})
	}
}
