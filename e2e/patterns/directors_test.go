package patterns

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gatepost-bot/gatepost/internal/demo/modelsim"
	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

// talk is a thread that Ana has started, with an agent that asks for a refund after each later message.
type talk struct {
	*stack.Stack
	root slacksim.Message
}

func newTalk(t *testing.T, rules string) talk {
	t.Parallel()
	model := httptest.NewServer(modelsim.New(func(r modelsim.Request) modelsim.Turn {
		switch last := r.Last(); {
		case last.Role == "tool":
			return modelsim.Turn{Text: fmt.Sprintf("After %q: %s", r.Messages[len(r.Messages)-3].Content, last.Content)}
		case strings.HasPrefix(last.Content, "Refund"):
			return modelsim.Turn{Text: "I will."}
		default:
			return modelsim.Turn{Calls: []modelsim.Call{{Name: "refund", Args: `{}`}}}
		}
	}))
	t.Cleanup(model.Close)
	server := mcp.NewServer(&mcp.Implementation{Name: "shop"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "refund"}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{}, nil, nil
	})
	shop := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true}))
	t.Cleanup(shop.Close)
	s := stack.Start(t, stack.Options{Config: fmt.Sprintf(`
defaults: {channel: C0APPROVALS, approvers: [U0ANA, U0BEN, U0CY]}
rules: %s
servers: {shop: {url: %q}}
agents: {billing: {model: {name: scripted, base_url: %q}, servers: shop, users: [U0ANA, U0BEN]}}
`, rules, shop.URL, model.URL)})
	root, err := s.Ana.Mention("#finance", "Refund my order")
	s.Check(err)
	s.Message("#finance", slacksim.Says("I will."))
	return talk{s, root}
}

func (k talk) reply(person *slacksim.Person, text string) {
	_, err := person.Reply(k.root, text)
	k.Check(err)
}

func (k talk) pending() (id string) {
	k.T.Helper()
	k.Eventually("a pending request", func() bool {
		for _, r := range k.List("status=pending") {
			id = r.ID
		}
		return id != ""
	})
	return id
}

func TestAColleaguesThanksLetsNeitherOfThemApprove(t *testing.T) {
	k := newTalk(t, `[{tools: refund, self_approval: false}]`)
	k.reply(k.Ben, "thanks")
	id := k.pending()
	for _, person := range []*slacksim.Person{k.Ana, k.Ben} {
		k.Click(person, id, "Approve")
		k.Eventually("the click to count or be refused", func() bool { return len(person.Ephemerals()) > 0 || k.Get(id).Status != "pending" })
		if status := k.Get(id).Status; status != "pending" {
			t.Fatalf("%s made it %s", person.ID, status)
		}
	}
	k.Click(k.Cy, id, "Approve")
	k.Await(id, "succeeded")
}

func TestNobodyGetsAnothersStandingBySharingAThread(t *testing.T) {
	for _, trusted := range []string{"U0ANA", "U0BEN"} {
		t.Run(trusted, func(t *testing.T) {
			k := newTalk(t, fmt.Sprintf(`[{tools: refund, when: 'requester == %q', action: allow}]`, trusted))
			k.reply(k.Ben, "thanks")
			k.Eventually("a request", func() bool { return len(k.List("")) > 0 })
			if status := k.List("")[0].Status; status != "pending" {
				t.Errorf("the call is %s", status)
			}
		})
	}
}

func TestARejectionHoldsUntilSomeoneAddressesTheAgent(t *testing.T) {
	k := newTalk(t, `[]`)
	reject := func(reason string) {
		k.Answer(k.Cy, k.pending(), "Reject", reason)
		k.Message("#finance", slacksim.Says(reason))
	}
	k.reply(k.Ana, "go on")
	reject("Not today.")
	for _, remark := range []struct {
		by         *slacksim.Person
		text, word string
	}{{k.Ana, "<@U0BEN> any idea why?", "idea"}, {k.Ben, "none at all", "none"}} {
		k.reply(remark.by, remark.text)
		k.Message("#finance", slacksim.Says(remark.word), slacksim.Says("already rejected"))
	}
	k.reply(k.Ben, "<@"+slacksim.BotUserID+"> try again")
	reject("Nor tomorrow.")
	k.reply(k.Ana, "once more")
	k.pending()
}
