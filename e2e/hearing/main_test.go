// Package hearing tests what of a Slack message reaches a hosted agent's model, and how its work is shown.
package hearing

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gatepost-bot/gatepost/internal/demo/modelsim"
	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

func TestMain(m *testing.M) { stack.Main(m) }

const (
	general = "C0GENERAL"
	app     = "<@" + slacksim.BotUserID + "> "
	config  = `
defaults: {channel: C0APPROVALS, approvers: [U0ANA]}
rules: [{tools: look, risk: read_only}]
servers: {shop: {url: %q}}
agents:
  helper: {model: {provider: anthropic, name: scripted, base_url: %q, api_key: FAKE}, servers: shop, users: [U0BEN, U0CY]}
`
	markdown = "## Two orders\n\nBoth are **late**, see [the log](https://shop.example/log).\n\n" +
		"1. Refund `A-1`\n2. Ask about A-2\n   - by *mail*\n\n| Order | Customer | Amount |\n|---|---|--:|\n| A-1 | Zoë | 12.50 |\n| A-2 | José | 7.00 |"
)

// world has an agent whose users are Ben and Cy.
type world struct {
	*stack.Stack
	model *modelsim.Sim
}

// script makes the calls that follow "call", gives a report when asked for one, and otherwise repeats what it was told.
func script(r modelsim.Request) (turn modelsim.Turn) {
	tools, calls := strings.CutPrefix(r.Last().Content, "call ")
	switch {
	case calls:
		for tool := range strings.FieldsSeq(tools) {
			turn.Calls = append(turn.Calls, modelsim.Call{Name: tool, Args: `{"order":"A-1001"}`})
		}
	case r.Last().Content == "report":
		turn.Text = markdown
	default:
		turn.Text = "Heard: " + r.Last().Content
	}
	return turn
}

func start(t *testing.T) world {
	t.Parallel()
	server := mcp.NewServer(&mcp.Implementation{Name: "shop"}, nil)
	for _, name := range []string{"look", "refund"} {
		server.AddTool(&mcp.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object"}`)}, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "ok"}}}, nil
		})
	}
	w := world{model: modelsim.New(script)}
	shop := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true}))
	model := httptest.NewServer(w.model)
	t.Cleanup(shop.Close)
	t.Cleanup(model.Close)
	w.Stack = stack.Start(t, stack.Options{Config: fmt.Sprintf(config, shop.URL, model.URL)})
	w.Key = stack.HelperKey
	return w
}

func (w world) send(from *slacksim.Person, draft slacksim.Draft, under ...slacksim.Message) slacksim.Message {
	w.T.Helper()
	m, err := from.Send(general, draft, under...)
	w.Check(err)
	return m
}

func (w world) say(from *slacksim.Person, text string, under ...slacksim.Message) slacksim.Message {
	w.T.Helper()
	return w.send(from, slacksim.Draft{Text: text}, under...)
}

// reply waits for the app to say a text in the thread of a message.
func (w world) reply(to slacksim.Message, text string) slacksim.Message {
	w.T.Helper()
	return w.Message(to.Channel, slacksim.InThread(to), slacksim.FromApp, slacksim.Says(text))
}

// briefing waits for the answer to a message, and returns what the model was told just before that message's words.
func (w world) briefing(of slacksim.Message, words string) modelsim.Message {
	w.T.Helper()
	w.reply(of, "Heard: "+words)
	for _, r := range slices.Backward(w.model.Requests()) {
		if r.Last().Content == words {
			return r.Messages[len(r.Messages)-2]
		}
	}
	w.T.Fatalf("the model was never told just %q", words)
	return modelsim.Message{}
}

func textFile(name, content string) slacksim.File {
	return slacksim.File{Name: name, Mimetype: "text/plain", Content: []byte(content)}
}
