package demo_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gatepost-bot/gatepost/internal/demo/modelsim"
	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

// paste runs a line in a shell, and checks what it prints.
func (v *visit) paste(line, want string) {
	v.Helper()
	testenv.Program(v, "curl")
	output, err := exec.CommandContext(v.Context(), testenv.Program(v, "sh"), "-c", line).CombinedOutput()
	if err != nil || !strings.Contains(strings.ReplaceAll(string(output), `": `, `":`), want) {
		v.Fatalf("%s\nprinted no %s (%v):\n%s", line, want, err, output)
	}
}

func TestTheCurlLinesWorkAsPastedEveryTime(t *testing.T) {
	t.Parallel()
	v := start(t)
	for range 2 {
		v.paste(v.printed(`(curl .*)`), `"status":"pending"`)
		own := v.panel().Own
		v.paste(own.Claim, `409`)
		card := v.sees(ana, slacksim.Says("Asked by my-agent"), slacksim.Says("Tool: deploy"), slacksim.HasButton("Approve"))
		v.click(ana, card, "Approve")
		v.paste(own.Wait, `"status":"approved"`)
		v.paste(own.Claim, `"version":"1.4.2"`)
		v.paste(own.Claim, `409`)
		v.sees(ana, slacksim.Is(card), slacksim.Says("handed to the agent"))
	}
}

func TestNoOtherSiteCanClick(t *testing.T) {
	t.Parallel()
	v := start(t)
	card := v.sees(ana, slacksim.HasButton("Approve"))
	click := clickBody(ana, card, "Approve")
	for _, header := range [][]string{{"Origin", "https://other.example"}, {"Sec-Fetch-Site", "same-site"}, {"Host", "other.example"}} {
		for _, path := range []string{"/ui/click", "/panel/play/batch", "/v1/requests"} {
			if status, _ := v.send("POST", path, click, header...); status != http.StatusForbidden {
				t.Errorf("%s with %q is a %d", path, header, status)
			}
		}
	}
	if status, _ := v.send("GET", "/panel/state", "", "Host", "other.example"); status != http.StatusForbidden {
		t.Errorf("the API key is served under another host name, with a %d", status)
	}
	v.ledgerHolds()
	v.click(ana, card, "Approve")
	v.ledgerHolds("Refund on A-1042 $80.00")
}

func writeConfig(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "gatepost.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestBadFlagsNameTheirFix(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	for _, c := range []struct{ listen, config, want string }{
		{listen: "0.0.0.0:0", want: "not a loopback address"},
		{listen: ":0", want: "not a loopback address"},
		{listen: "9000", want: "write it like 127.0.0.1:9000"},
		{listen: "127.0.0.1:99999", want: "write it like 127.0.0.1:9000"},
		{listen: taken.Addr().String(), want: "give --listen another port"},
		{listen: "localhost:0", config: "absent.yaml", want: "give --config"},
		{listen: "localhost:0", config: writeConfig(t, "defaults: {channel: C01}"), want: "approvers"},
	} {
		output, err := command(t, "--listen", c.listen, "--config", c.config).CombinedOutput()
		if err == nil || !strings.Contains(string(output), c.want) {
			t.Errorf("%+v ended with %v:\n%s", c, err, output)
		}
	}
}

const ownConfig = `
defaults: {channel: "#ops", approvers: [sam@example.com], timeout: 1h}
rules:
  - {name: drops, agents: [cron], tools: [drop], channel: C07DATA, approvers: [S03DBA1], quorum: 3,
     then: [{approvers: [U05CTO]}], escalate: [{approvers: [U06CEO]}]}
  - {name: pings, tools: [ping], risk: read_only}
admins: [W07ADMIN]
digest: {cron: "0 9 * * *", channel: "#daily"}
servers:
  own: {url: "%[1]s/mcp"}
agents:
  helper: {model: {name: mine, base_url: "%[1]s/v1"}, servers: [own], users: [kim@example.com]}
`

// ownBackend serves an MCP server, and a model that calls its tool and repeats the result.
func ownBackend(t *testing.T) (url string) {
	tools := mcp.NewServer(&mcp.Implementation{Name: "own"}, nil)
	mcp.AddTool(tools, &mcp.Tool{Name: "ping"}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "pong"}}}, nil, nil
	})
	routes := http.NewServeMux()
	routes.Handle("/mcp", mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return tools }, nil))
	routes.Handle("/v1/", modelsim.New(func(r modelsim.Request) modelsim.Turn {
		if r.Last().Role != "tool" {
			return modelsim.Turn{Calls: []modelsim.Call{{Name: "ping", Args: "{}"}}}
		}
		return modelsim.Turn{Text: r.Model + " heard " + r.Last().Content}
	}))
	backend := httptest.NewServer(routes)
	t.Cleanup(backend.Close)
	return backend.URL
}

func TestAConfigOfOnesOwnRunsWithEveryoneWhomItNames(t *testing.T) {
	t.Parallel()
	v := start(t, "--config", writeConfig(t, fmt.Sprintf(ownConfig, ownBackend(t))))

	page, ids := v.screen(""), map[string]string{}
	var names []string
	for _, user := range page.Users[1:] {
		names, ids[user.RealName] = append(names, user.RealName), user.ID
	}
	for _, channel := range page.Channels {
		names = append(names, "#"+channel.Name)
	}
	dbas := []string{"Member 1 of S03DBA1", "Member 2 of S03DBA1", "Member 3 of S03DBA1"}
	want := slices.Concat([]string{"sam@example.com"}, dbas, []string{"Member 4 of S03DBA1", "U06CEO", "U05CTO", "W07ADMIN", "kim@example.com", "Otto Outsider", "#ops", "#c07data", "#daily"})
	if !slices.Equal(names, want) {
		t.Fatalf("the workspace has %q, want %q", names, want)
	}

	kim := ids["kim@example.com"]
	v.act("say", fmt.Sprintf(`{"as": %q, "channel": "#ops", "text": "<@%s> hello"}`, kim, slacksim.BotUserID))
	v.sees(kim, slacksim.Says("mine heard pong"))

	type request struct{ ID, Status string }
	auth := []string{"Authorization", "Bearer " + v.printed(`(\S+)  cron`)}
	asked := fetch[request](v, "POST", "/v1/requests", `{"tool": "drop", "args": {}}`, append(auth, "Idempotency-Key", "one")...)
	card := v.sees(kim, slacksim.Says("Asked by cron"), slacksim.Says("Tool: drop"))
	v.click(ids["Otto Outsider"], card, "Approve")
	v.sees(ids["Otto Outsider"], isPrivate)
	for _, name := range append(dbas, "U05CTO") {
		if now := fetch[request](v, "GET", "/v1/requests/"+asked.ID, "", auth...); now.Status != "pending" {
			t.Fatalf("it is %s before %s approves", now.Status, name)
		}
		v.click(ids[name], card, "Approve")
	}
	v.sees(kim, slacksim.Is(card), slacksim.Says("not run yet"))
	if status, _ := v.send("POST", "/panel/play/batch", ""); status != http.StatusNotFound {
		t.Errorf("a scenario of the shop is a %d", status)
	}
	v.paste(v.printed(`(curl .*)`), `"status":"pending"`)
}
