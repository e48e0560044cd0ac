package agents

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

// agent is how to run a coding agent offline, with nothing but the hook before its tools.
type agent struct {
	name string
	// program is a pattern for its path in node_modules.
	program string
	args    []string
	// MODEL stands for the address of the model and of the shop, in args, env and the text of the file settings.
	env            []string
	settings, text string
	shell          func(command string) call
	read           func(path string) call
	// change replaces "tea 3" with "tea 4" in a file.
	change func(path string) call
	// refund is its name for the tool of the MCP server shop.
	refund string
}

func patch(paths ...string) call {
	text := "*** Begin Patch\n"
	for _, path := range paths {
		text += "*** Update File: " + path + "\n@@\n-tea 3\n+tea 4\n"
	}
	return call{"apply_patch", text + "*** End Patch\n"}
}

// described words a command's description anew each time, as a model does.
func described(tool string) func(string) call {
	return func(command string) call { return call{tool, object{"command": command, "description": rand.Text()}} }
}

var (
	claude = agent{
		name: "claude-code", program: "@anthropic-ai/claude-code-*/claude",
		args: []string{"-p", "go", "--permission-mode", "default", "--allowedTools=Bash,Read,Edit,mcp__shop",
			"--mcp-config", `{"mcpServers": {"shop": {"type": "http", "url": "MODEL/shop"}}}`},
		refund: "mcp__shop__refund",
		env:    []string{"ANTHROPIC_BASE_URL=MODEL", "ANTHROPIC_API_KEY=unused", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "DISABLE_TELEMETRY=1"},

		settings: ".claude/settings.json", text: `{"env": {"DISABLE_AUTOUPDATER": "1"}}`,
		shell: described("Bash"),
		read:  func(path string) call { return call{"Read", object{"file_path": path}} },
		change: func(path string) call {
			return call{"Edit", object{"file_path": path, "old_string": "tea 3", "new_string": "tea 4"}}
		},
	}
	codex = agent{
		name: "codex", program: "@openai/codex-*/vendor/*/bin/codex",
		args:   []string{"exec", "--skip-git-repo-check", "--sandbox", "danger-full-access", "go"},
		refund: "mcp__shop.refund",

		settings: ".codex/config.toml", text: `model = "gpt-5.5"
model_provider = "scripted"
model_providers.scripted = {name = "scripted", base_url = "MODEL/v1", wire_api = "responses"}
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
mcp_servers.shop = {url = "MODEL/shop", required = true, default_tools_approval_mode = "approve"}
features = {plugins = false, apps = false}
`,
		shell: func(command string) call {
			return call{"exec_command", object{"cmd": command, "login": false, "yield_time_ms": 30000}}
		},
		read: func(path string) call {
			return call{"exec_command", object{"cmd": "cat " + path, "login": false, "yield_time_ms": 30000}}
		},
		change: func(path string) call { return patch(path) },
	}
	gemini = agent{
		name: "gemini", program: "@google/gemini-cli/bundle/gemini.js",
		args:   []string{"--yolo", "--model", "gemini-2.5-pro", "-p", "go"},
		refund: "mcp_shop_refund",
		env:    []string{"GOOGLE_GEMINI_BASE_URL=MODEL", "GEMINI_API_KEY=unused", "GEMINI_CLI_TRUST_WORKSPACE=true", "GEMINI_CLI_NO_RELAUNCH=true"},

		settings: ".gemini/settings.json", text: `{
  // Nothing leaves this machine.
  "privacy": {"usageStatisticsEnabled": false},
  "mcpServers": {"shop": {"httpUrl": "MODEL/shop"}},
  "telemetry": {"enabled": false},
  "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
  "security": {"auth": {"selectedType": "gemini-api-key"}}
}`,
		shell: described("run_shell_command"),
		read:  func(path string) call { return call{"read_file", object{"file_path": path}} },
		change: func(path string) call {
			return call{"replace", object{"file_path": path, "old_string": "tea 3", "new_string": "tea 4", "instruction": "Raise the price."}}
		},
	}
	copilot = agent{
		name: "copilot", program: "@github/copilot-*/copilot",
		args:   []string{"-p", "go", "--allow-all-tools", "--no-auto-update"},
		refund: "shop-refund",
		env:    []string{"COPILOT_OFFLINE=true", "COPILOT_PROVIDER_BASE_URL=MODEL/v1", "COPILOT_PROVIDER_WIRE_API=responses", "COPILOT_MODEL=gpt-5.4"},

		settings: ".copilot/mcp-config.json", text: `{"mcpServers": {"shop": {"type": "http", "url": "MODEL/shop", "tools": ["*"]}}}`,
		shell:  described("bash"),
		read:   func(path string) call { return call{"view", object{"path": path}} },
		change: func(path string) call { return patch(path) },
	}
)

// machine is an engineer's computer, with an empty home, one agent and one project.
type machine struct {
	*stack.Stack
	agent
	home, project, bin string
	environment        []string
	model              *model
	sent               int
	ended              atomic.Bool
}

// newMachine starts a service with the coding preset, at which Cy may log in.
func newMachine(t *testing.T, a agent) *machine {
	t.Parallel()
	testenv.SkipIfShort(t, a.name)
	found, _ := filepath.Glob(filepath.Join(testenv.Root(), "e2e/agents/node_modules", a.program))
	if len(found) == 0 {
		testenv.Missing(t, a.name+" (npm ci --prefix e2e/agents --ignore-scripts)")
	}
	preset, err := os.ReadFile(filepath.Join(testenv.Root(), "internal/ops/scaffold/coding.yaml.tmpl"))
	rules := regexp.MustCompile(`(?s)\nrules:.*\nadmins:`).FindString(string(preset))
	s := stack.Start(t, stack.Options{Config: stack.Defaults + rules + " [U0ANA]\nagents: {billing: {users: [U0CY]}}"})
	s.Check(err)

	m := &machine{Stack: s, agent: a, home: t.TempDir(), project: t.TempDir(), bin: t.TempDir(), model: &model{calls: make(chan call, 1)}}
	mux := http.NewServeMux()
	mux.Handle("/", m.model)
	mux.Handle("/shop", m.shop())
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	address := strings.NewReplacer("=MODEL", "="+server.URL, `"MODEL`, `"`+server.URL)
	m.write(filepath.Join(m.home, a.settings), address.Replace(a.text))
	s.Check(os.Symlink(stack.Binary(t), filepath.Join(m.bin, "gatepost")))
	if a.name == gemini.name || a.name == claude.name { // the other two get the hook that is part of gatepost
		if output, err := exec.Command("go", "build", "-o", m.bin, "../../cmd/gatepost-hook").CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
	}
	s.Check(os.Symlink(found[0], filepath.Join(m.bin, a.name)))
	if a.name == gemini.name {
		s.Check(os.Symlink(testenv.Node24(t), filepath.Join(m.bin, "node")))
	}
	m.environment = []string{"HOME=" + m.home, "PATH=" + m.bin + string(os.PathListSeparator) + os.Getenv("PATH"), "DO_NOT_TRACK=1"}
	m.environment, m.args = append(m.environment, lists.Map(a.env, address.Replace)...), lists.Map(a.args, address.Replace)
	return m
}

// shop is an MCP server whose refund writes its arguments to the file refunds.
func (m *machine) shop() http.Handler {
	server := mcp.NewServer(&mcp.Implementation{Name: "shop", Version: "1"}, nil)
	schema := json.RawMessage(`{"type": "object", "properties": {"amount": {"type": "integer"}}}`)
	server.AddTool(&mcp.Tool{Name: "refund", Description: "Refunds.", InputSchema: schema}, func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		err := os.WriteFile(m.path("refunds"), []byte(m.file("refunds")+string(r.Params.Arguments)), 0o600)
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "Refunded."}}}, err
	})
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true})
}

func (m *machine) command(program string, args ...string) *exec.Cmd {
	command := exec.Command(filepath.Join(m.bin, program), args...)
	command.Dir, command.Env = m.project, m.environment
	return command
}

// gatepost runs a command, and checks whether it succeeds.
func (m *machine) gatepost(succeeds bool, args ...string) string {
	m.T.Helper()
	output, err := m.command("gatepost", args...).CombinedOutput()
	if (err == nil) != succeeds {
		m.T.Fatalf("gatepost %v: %v\n%s", args, err, output)
	}
	return string(output)
}

func (m *machine) useAPIKey() {
	m.environment = append(m.environment, "GATEPOST_URL="+m.URL, "GATEPOST_API_KEY="+m.Key)
}

// logIn gets Cy's personal key, through which the test too then sees the requests.
func (m *machine) logIn() {
	var output stack.Output
	login := m.command("gatepost", "login", m.URL)
	login.Stdout = &output
	m.Check(login.Start())
	m.T.Cleanup(func() { _ = login.Process.Kill() })
	line := regexp.MustCompile(`/gatepost login \w{4}-\w{4}`)
	m.Eventually("the code", func() bool { return line.MatchString(output.String()) })
	m.Check(m.Cy.Click(m.Slash(m.Cy, line.FindString(output.String())), "Confirm"))
	m.Check(login.Wait())
	m.Key = regexp.MustCompile(`"secret": "(.*?)"`).FindStringSubmatch(m.file(m.home + "/.config/gatepost/credentials.json"))[1]
}

// start starts the agent, which then waits for the model's first call.
func (m *machine) start() {
	var output stack.Output
	command := m.command(m.name, m.args...)
	command.Stdout, command.Stderr = &output, &output
	m.Check(command.Start())
	go func() {
		_ = command.Wait()
		m.ended.Store(true)
	}()
	m.T.Cleanup(func() {
		if m.T.Failed() {
			_ = command.Process.Kill()
			m.T.Logf("%s printed:\n%s", m.name, output.String())
			return
		}
		m.send(call{})
		m.Eventually("the agent to end", m.ended.Load)
	})
}

// send has the model make a call.
func (m *machine) send(c call) {
	m.T.Helper()
	m.told()
	m.model.calls <- c
	m.sent++
}

// told waits for what the model is told about its last call.
func (m *machine) told() string {
	m.T.Helper()
	m.Eventually("the agent to return to the model", func() bool {
		if m.ended.Load() {
			m.T.Fatal("the agent has ended")
		}
		return len(m.model.heard()) > m.sent
	})
	return m.model.heard()[m.sent]
}

// run is a call that does not wait for anyone.
func (m *machine) run(c call) string {
	m.T.Helper()
	m.send(c)
	return m.told()
}

// ask is a call that waits, and gives its request.
func (m *machine) ask(c call) (r stack.Request) {
	m.T.Helper()
	m.send(c)
	m.Eventually("a pending request", func() bool {
		returned := m.model.heard()[m.sent:]
		if pending := m.List("status=pending"); len(pending) > 0 {
			r = pending[0]
		} else if len(returned) > 0 {
			m.T.Fatalf("%v was not held: %s", c, returned)
		}
		return r.ID != ""
	})
	return r
}

// recorded gives the tool and the status of the newest request.
func (m *machine) recorded() string {
	r := m.List("")[0]
	return fmt.Sprint(r.Tool, " ", r.Status)
}

func (m *machine) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(m.project, name)
}

func (m *machine) write(name, text string) string {
	m.Check(os.MkdirAll(filepath.Dir(m.path(name)), 0o700))
	m.Check(os.WriteFile(m.path(name), []byte(text), 0o700))
	return m.path(name)
}

// file returns a file's text, or "" if there is none.
func (m *machine) file(name string) string {
	data, _ := os.ReadFile(m.path(name))
	return string(data)
}
