package record

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gatepost-bot/gatepost/internal/demo/modelsim"
	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

// hosting is an installation with a shop, a hosted agent "helper" that Cy may talk to, and its sub-agent "clerk".
type hosting struct {
	*installation
	config string

	mu  sync.Mutex
	ran []string
}

// followScript makes one turn of each step in a message such as "do refund:A note:B+note:C", and then repeats all that it was told.
// When it hears of a loss, it only repeats.
func followScript(r modelsim.Request) modelsim.Turn {
	var steps []string
	var told string
	var lost bool
	for _, message := range r.Messages {
		_, script, isScript := strings.Cut(message.Content, "do ")
		switch {
		case message.Role == "assistant":
			steps, lost = steps[min(1, len(steps)):], false
		case message.Role == "user" && isScript && !lost && !strings.HasPrefix(message.Content, "[Gatepost]"):
			steps, told = strings.Fields(script), ""
		case strings.Contains(message.Content, "was lost"):
			steps, lost = nil, true
			fallthrough
		default:
			told += message.Content + "\n"
		}
	}
	if len(steps) == 0 {
		return modelsim.Turn{Text: "Heard: " + told}
	}
	var turn modelsim.Turn
	for call := range strings.SplitSeq(steps[0], "+") {
		tool, order, _ := strings.Cut(call, ":")
		args := fmt.Sprintf(`{"order": %q}`, order)
		if tool == "clerk" {
			args = fmt.Sprintf(`{"task": "do %s"}`, strings.ReplaceAll(order, ",", " "))
		}
		turn.Calls = append(turn.Calls, modelsim.Call{Name: tool, Args: args})
	}
	return turn
}

func (h *hosting) shop() *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "shop"}, nil)
	for _, name := range []string{"look", "note", "refund", "label", "unlabel"} {
		tool := &mcp.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object","properties":{"order":{"type":"string"}}}`)}
		server.AddTool(tool, func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			var args struct{ Order string }
			err := json.Unmarshal(r.Params.Arguments, &args)
			h.mu.Lock()
			defer h.mu.Unlock()
			h.ran = append(h.ran, name+":"+args.Order)
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "receipt " + args.Order}}}, err
		})
	}
	return server
}

func hostOn(t *testing.T, url string) *hosting {
	h := &hosting{}
	server := h.shop()
	shop := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true}))
	model := httptest.NewServer(modelsim.New(followScript))
	t.Cleanup(shop.Close)
	t.Cleanup(model.Close)
	h.config = config + fmt.Sprintf(`
  - {tools: label, risk: soft_write, action: review, undo: {server: shop, tool: unlabel, args: {order: "{{args.order}}"}}}
  - {tools: tag, risk: soft_write, grant_for: 1h}
servers: {shop: {url: %q}}
x-agent: &agent {model: {provider: openai, name: scripted, base_url: %q}, servers: shop, users: U0CY}
agents:
  helper: {<<: *agent, subagents: clerk}
  clerk: {<<: *agent}
  billing: {servers: shop}
`, shop.URL, model.URL)
	h.installation = prepare(t, url, h.config)
	h.Use(h.AddReplica())
	return h
}

func hostOnSQLite(t *testing.T) *hosting {
	h := hostOn(t, "sqlite:"+filepath.Join(t.TempDir(), "record.db"))
	h.Key = stack.HelperKey
	return h
}

func (h *hosting) expectRan(calls ...string) {
	h.T.Helper()
	h.mu.Lock()
	defer h.mu.Unlock()
	if got := slices.Sorted(slices.Values(h.ran)); !slices.Equal(got, calls) {
		h.T.Fatalf("the shop ran %v, want %v", got, calls)
	}
}

func (h *hosting) tell(text string) slacksim.Message {
	h.T.Helper()
	root, err := h.Cy.Mention("#general", "helper: "+text)
	h.Check(err)
	return root
}

func (h *hosting) reply(root slacksim.Message, text string) {
	h.T.Helper()
	_, err := h.Cy.Reply(root, text)
	h.Check(err)
}

func (h *hosting) hears(root slacksim.Message, texts ...string) slacksim.Message {
	h.T.Helper()
	filters := []slacksim.Filter{slacksim.InThread(root), slacksim.FromApp}
	for _, text := range texts {
		filters = append(filters, slacksim.Says(text))
	}
	return h.Message("C0GENERAL", filters...)
}

func (h *hosting) press(root slacksim.Message, label string) {
	h.T.Helper()
	h.Check(h.Cy.Click(h.Message("C0GENERAL", slacksim.InThread(root), slacksim.HasButton(label)), label))
}

func (h *hosting) cardFor(order string) slacksim.Message {
	h.T.Helper()
	return h.Message("C0APPROVALS", slacksim.Says(order), slacksim.HasButton("Approve"))
}

func (h *hosting) approve(order string) {
	h.T.Helper()
	h.Check(h.Ana.Click(h.cardFor(order), "Approve"))
}

// awaitArchive waits until no record of a kind is left in Redis.
func (h *hosting) awaitArchive(kinds ...string) {
	h.T.Helper()
	for _, kind := range kinds {
		h.Eventually("every "+kind+" to move", func() bool { return !h.inRedis(kind + "_*") })
	}
}

func TestARunThatHasForgottenACallIsPausedAndToldWhatRan(t *testing.T) {
	t.Parallel()
	for name, forget := range map[string]func(*installation){"killed": (*installation).rollBack, "flushed": (*installation).flush} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := hostOnSQLite(t)
			continued := h.tell("hello")
			h.hears(continued, "Heard:")
			h.awaitArchive("run", "thread")
			h.reply(continued, "do refund:CON1 note:CON2 refund:CON3")
			plain, nested := h.tell("do refund:PLA1 note:PLA2 refund:PLA3"), h.tell("do clerk:refund:SUB1,note:SUB2,refund:SUB3")
			stopped, waiting := h.tell("do refund:STO1"), h.tell("do refund:WAI1")
			for _, order := range []string{"CON1", "PLA1", "SUB1", "STO1", "WAI1"} {
				h.cardFor(order)
			}
			h.press(waiting, "Pause")
			h.hears(waiting, "Paused by")
			h.snapshot()

			h.press(stopped, "Stop")
			h.hears(stopped, "Stopped by")
			h.approve("WAI1")
			for _, run := range []string{"CON", "PLA", "SUB"} {
				h.approve(run + "1")
				h.cardFor(run + "3")
			}
			h.Eventually("the finished calls to move", func() bool { return len(h.redis.Keys(t.Context(), "*:r:req_*").Val()) == 4 })
			forget(h.installation)

			h.Message(h.Cy.DMChannel(), slacksim.Says("Redis lost data"), slacksim.Says("3 runs"))
			for order, root := range map[string]slacksim.Message{"CON2": continued, "PLA2": plain, "SUB2": nested} {
				h.hears(root, "the run is paused", "note (req_")
				h.hears(root, "Paused by Gatepost")
				h.press(root, "Resume")
				h.hears(root, "Heard:", "have already been made", "receipt "+order)
			}
			h.press(waiting, "Resume")
			h.hears(waiting, "Heard:", "receipt WAI1")
			h.reply(stopped, "do note:STO2")
			h.Told(h.Cy, "was stopped")
			h.reply(plain, "do note:PLA4 note:PLA5")
			h.hears(plain, "Heard:", "receipt PLA5")

			h.expectRan("note:CON2", "note:PLA2", "note:PLA4", "note:PLA5", "note:SUB2", "refund:CON1", "refund:PLA1", "refund:SUB1", "refund:WAI1")
			expect(t, 0, len(h.Sim.Messages("C0GENERAL", slacksim.InThread(waiting), slacksim.Says("Redis lost"))))
			expect(t, 5, len(h.Sim.Messages("C0GENERAL", slacksim.Says("run_")))) // one status message each, and none for the sub-agent
			h.verifies()
		})
	}
}

func TestARunWhoseRequestIsLostIsToldSoAndItsKeyStartsNoSecondRun(t *testing.T) {
	t.Parallel()
	h := hostOnSQLite(t)
	var run, again struct{ ID, Status, Output string }
	start := func() stack.Reply {
		return h.Send(http.MethodPost, "/v1/runs", `{"input": "do refund:LOST"}`, "Idempotency-Key", "once")
	}
	h.Check(json.Unmarshal([]byte(start().Body), &run))
	h.cardFor("LOST")
	h.Call(http.MethodPost, "/v1/runs/"+run.ID+"/pause", "", &run)
	h.flush()

	h.Check(json.Unmarshal([]byte(h.answer(start).Body), &again))
	expect(t, run.ID, again.ID)
	h.Call(http.MethodPost, "/v1/runs/"+run.ID+"/resume", "", &run)
	h.Eventually("the run to end", func() bool {
		h.Call(http.MethodGet, "/v1/runs/"+run.ID, "", &run)
		return run.Status == "succeeded"
	})
	h.Contains(run.Output, "Gatepost lost this call")
	h.expectRan()
}

func TestAnArchivedRunIsContinuedRewoundAndPurged(t *testing.T) {
	t.Parallel()
	h := hostOn(t, testenv.StartPostgres(t).URL)
	h.Key = stack.HelperKey
	root := h.tell("do note:A+note:B clerk:note:C")
	status := h.hears(root, "Finished")
	everything := []string{"run", "thread", "req"}
	h.awaitArchive(everything...)
	h.reply(root, "do note:D")
	h.hears(root, "Heard:", "receipt D")
	h.awaitArchive(everything...)

	var fork struct{ ID, Status, Output string }
	rewind, _ := status.Button("Rewind")
	h.Call(http.MethodPost, "/v1/runs/"+rewind.Value+"/rewind", `{"step": 1, "input": "do note:E"}`, &fork)
	h.Message("C0GENERAL", slacksim.Says("Heard:"), slacksim.Says("receipt E"))
	h.hears(root, "was rewound")
	h.expectRan("note:A", "note:B", "note:C", "note:D", "note:E")
	h.awaitArchive(everything...)

	h.Reload(config + "retention: {transcripts: 1s}\n")
	for _, id := range []string{rewind.Value, fork.ID} {
		h.Eventually("the purge of a run", func() bool { return h.Send(http.MethodGet, "/v1/runs/"+id, "").Status == http.StatusNotFound })
	}
	h.awaitArchive(everything...)
	h.verifies()
}

func TestARejoinedCallFindsItsArchivedRequestUntilItIsAcknowledged(t *testing.T) {
	t.Parallel()
	i := start(t, "sqlite:"+filepath.Join(t.TempDir(), "record.db"))
	rejoin := func() string {
		return i.decode(i.Send(http.MethodPost, "/v1/requests", `{"tool": "note", "args": {}, "rejoin": true}`, "Idempotency-Key", "")).ID
	}
	first := rejoin()
	i.finish(first)
	i.Eventually("the request to move", func() bool { return !i.inRedis(first) })
	expect(t, first, rejoin())
	i.decode(i.Send(http.MethodPost, "/v1/requests/"+first+"/ack", ""))
	second := rejoin()
	expect(t, false, second == first)
	i.Eventually("the request to move again", func() bool { return !i.inRedis(first) })
	expect(t, second, rejoin())
}

func TestABatchAGrantAndAnUndoGoOnOnceTheirEarlierRequestsAreArchived(t *testing.T) {
	t.Parallel()
	h := hostOnSQLite(t)
	var batch, again struct{ Requests []stack.Request }
	askBatch := func() []byte {
		return []byte(h.Send(http.MethodPost, "/v1/batches", `{"calls": [{"tool": "note", "args": {}}, {"tool": "refund", "args": {}}]}`, "Idempotency-Key", "both").Body)
	}
	h.Check(json.Unmarshal(askBatch(), &batch))
	h.finish(batch.Requests[0].ID)
	granting := h.ask("granting", "tag")
	h.Click(h.Ana, granting.ID, "Allow similar for 1 hour")
	h.Await(granting.ID, "approved")
	h.finish(granting.ID)
	root := h.tell("do label:A")
	h.hears(root, "Heard:")
	h.awaitArchive("run")
	h.Eventually("the finished calls to move", func() bool { return len(h.redis.Keys(t.Context(), "*:r:req_*").Val()) == 2 })

	h.Check(json.Unmarshal(askBatch(), &again))
	expect(t, []string{batch.Requests[0].ID, "succeeded"}, []string{again.Requests[0].ID, again.Requests[0].Status})
	h.Click(h.Ana, again.Requests[1].ID, "Approve")
	h.Await(again.Requests[1].ID, "approved")
	h.finish(again.Requests[1].ID)

	h.finish(h.ask("granted", "tag").ID)
	h.Check(h.Cy.Click(h.Slash(h.Cy, "/gatepost grants"), "Revoke"))
	expect(t, "pending", h.ask("revoked", "tag").Status)

	undo := h.Message("C0APPROVALS", slacksim.HasButton("Undo"))
	h.Check(h.Ana.Click(undo, "Undo"))
	h.Eventually("the undo to move", func() bool { return len(h.redis.Keys(t.Context(), "*:r:req_*").Val()) == 1 })
	h.reply(root, "And now?")
	h.hears(root, "Heard:", "has undone this call")
	h.expectRan("label:A", "unlabel:A")
	h.verifies()
}

func TestAScheduleGoesOnAfterAFlush(t *testing.T) {
	t.Parallel()
	h := hostOnSQLite(t)
	h.Reload(strings.Replace(h.config, "subagents: clerk", `schedules: {cron: "@every 2s", input: Report, channel: C0FINANCE}`, 1))
	reports := func() int { return len(h.Sim.Messages("C0FINANCE", slacksim.Says("Heard:"))) }
	h.Eventually("a scheduled run", func() bool { return reports() > 0 })
	h.flush()
	before := reports()
	h.Eventually("more scheduled runs", func() bool { return reports() > before+2 })
}
