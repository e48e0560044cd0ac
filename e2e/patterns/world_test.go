package patterns

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gatepost-bot/gatepost/internal/demo/modelsim"
	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
	"github.com/gatepost-bot/gatepost/internal/tools"
)

const config = `
defaults: {channel: C0APPROVALS, approvers: [U0ANA, U0BEN], lease: 10s}
rules:
  - {tools: look, risk: read_only}
  - {tools: ship, checkpoint: queued}
  - {tools: label, risk: soft_write, action: review, undo: {server: shop, tool: unlabel, args: {order: "{{args.order}}"}}}
  - {tools: charge, precondition: {server: shop, tool: look, args: {order: "{{args.order}}"}, condition: result.paid}}
servers: {shop: {url: %q}}
x-agent: &agent {model: {provider: %s, name: scripted, base_url: %q, api_key: FAKE}, servers: shop, users: U0CY}
agents:
  clerk: {<<: *agent, human_tools: [ask_human, request_task]}
  planner: {<<: *agent, plan_first: true}
  writer: {<<: *agent, review_output: true}
  stepper: {<<: *agent, turn_taking: true}
  manager: {<<: *agent, subagents: clerk}
`

// orderID is in all that a play says and does, and tells it from the others.
var orderID = regexp.MustCompile(`O\d{4}`)

// world is an installation with a model and a shop, in which many plays go on at once.
type world struct {
	t     *testing.T
	stack *stack.Stack
	plays sync.Map // by order
	count int
	// acting lets people act one at a time, since each has one modal, and never during the kill.
	acting sync.Mutex
	killed chan struct{}
	// ran holds the idempotency keys of the calls that the shop has seen.
	ran sync.Map
}

func newWorld(t *testing.T, provider string) *world {
	w := &world{t: t, killed: make(chan struct{})}
	shop, model := httptest.NewServer(w.shop()), httptest.NewServer(modelsim.New(w.model))
	t.Cleanup(shop.Close)
	t.Cleanup(model.Close)
	w.stack = stack.Start(t, stack.Options{Config: fmt.Sprintf(config, shop.URL, provider, model.URL)})
	return w
}

// failOver kills the replica, and has a new one at another address take over.
func (w *world) failOver() {
	w.acting.Lock()
	defer w.acting.Unlock()
	w.stack.Replicas[0].Kill()
	close(w.killed)
	w.stack.Use(w.stack.AddReplica())
}

func (w *world) playOf(text string) *play {
	p, _ := w.plays.Load(orderID.FindString(text))
	return p.(*play)
}

// model takes the turns of a play in order, and then says that it is done.
func (w *world) model(r modelsim.Request) modelsim.Turn {
	var told strings.Builder
	taken := 0
	for _, message := range r.Messages {
		if message.Role == "assistant" {
			taken++
		} else {
			told.WriteString(message.Content + "\n")
		}
	}
	p := w.playOf(told.String())
	p.moment()
	p.note(&p.heard, told.String())
	turns := p.turns
	if strings.HasPrefix(told.String(), "Delegated") {
		turns = p.delegated
	}
	if taken >= len(turns) {
		return modelsim.Turn{Text: "All done"}
	}
	turn := turns[taken]
	turn.Text, turn.Calls = p.fill(turn.Text), slices.Clone(turn.Calls)
	for i, call := range turn.Calls {
		turn.Calls[i].Args = p.fill(call.Args)
	}
	return turn
}

// shop has its effect first and answers afterwards, so that a kill loses the answer.
func (w *world) shop() http.Handler {
	server := mcp.NewServer(&mcp.Implementation{Name: "shop"}, nil)
	for _, name := range []string{"look", "refund", "ship", "label", "unlabel", "charge"} {
		tool := &mcp.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object","properties":{"order":{"type":"string"}}}`)}
		server.AddTool(tool, func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			var args struct{ Order string }
			if err := json.Unmarshal(r.Params.Arguments, &args); err != nil {
				return nil, err
			}
			p := w.playOf(args.Order)
			w.ran.Store(r.Params.Meta[tools.KeyMeta], true)
			p.note(&p.effects, name+" "+strings.TrimPrefix(args.Order, p.order))
			p.moment()
			answer := fmt.Sprintf(`{"paid":%v}`, !strings.HasSuffix(args.Order, "unpaid"))
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: answer}}}, nil
		})
	}
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true})
}

// settle answers truthfully where a card asks whether its call ran. Ben does, since
// the modal that answers a late click would take the place of a form of Ana's.
func (w *world) settle(card slacksim.Message) {
	for _, button := range card.Buttons() {
		request, _, _ := strings.Cut(button.Value, "/")
		if _, ran := w.ran.Load(request); ran && button.Label == "It ran" || !ran && button.Label == "Run it again" {
			w.acting.Lock()
			_ = w.stack.Ben.Press(card, button) // a card that is still open is settled at the next look
			w.acting.Unlock()
		}
	}
}
