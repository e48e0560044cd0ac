package login

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

// firstBlock is the first fenced block of a language in the guide.
func firstBlock(t *testing.T, language string) string {
	guide, err := os.ReadFile(filepath.Join(testenv.Root(), "docs", "guides", "team.md"))
	if err != nil {
		t.Fatal(err)
	}
	return string(regexp.MustCompile("(?s)```" + language + "\n(.*?)```").FindSubmatch(guide)[1])
}

func TestTheGuideLeadsToACardInOnesOwnDMInTwoCommands(t *testing.T) {
	t.Parallel()
	s := stack.Prepare(t, stack.Options{Config: firstBlock(t, "yaml"), Env: []string{"GATEPOST_API_KEYS="}})
	s.Sim.SetGroup(slacksim.Group{ID: "S0123ABCD", Handle: "engineers", Members: []string{"U0CY", "U0DOT"}})
	s.Use(s.AddReplica())
	commands := strings.Split(strings.TrimSpace(strings.ReplaceAll(firstBlock(t, "sh"), "https://gatepost.example.com", s.URL)), "\n")
	expect(t, "commands", len(commands), 2)

	l := newLaptop(s)
	prompt, printed := l.login(s.Cy, "Confirm", strings.Fields(commands[0])[2:]...)
	machine, _ := os.Hostname()
	s.Contains(prompt, "coding", machine, "Never enter a code that someone sent you")
	s.Contains(printed, "Logged in as Cy Example")
	s.Lacks(printed+s.Replicas[0].Log(), l.bearer().Key)

	program := filepath.Join(l.home, "gatepost")
	s.Check(os.Symlink(stack.Binary(t), program))
	line, _, _ := strings.Cut(commands[1], "#")
	install := l.command(nil, strings.Fields(line)[1:]...)
	install.Args[0] = program // the hook is known by its program's name
	s.Contains(s.Spawn(install)(), "A test call was held for approval, and then withdrawn")
	s.Message("U0CY", slacksim.Says("gatepost-hook-test"))

	command := l.command([]string{"PATH=" + l.home}, "exec", "--", "gatepost", "version")
	finish := s.Spawn(command)
	card := s.Message("U0CY", slacksim.Says("gatepost version"), slacksim.HasButton("Approve"))
	s.Contains(card.Text(), "(verified)")
	s.Check(s.Cy.Click(card, "Approve"))
	s.Contains(finish(), "approved by U0CY")
	expect(t, "the exit status", command.ProcessState.ExitCode(), 0)
	expect(t, "messages to anyone else", len(s.Sim.Messages("C0APPROVALS"))+len(s.Dot.DMs())+len(s.Ana.DMs()), 0)
}

func TestTheStoredKeyIsPrivateAndGoesOnlyToItsService(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Config: team})
	l := newLaptop(s)
	_, printed := l.login(s.Cy, "This is not me", s.URL)
	s.Contains(printed, "declined")
	l.login(s.Cy, "Confirm", s.URL)
	first := l.bearer()
	for path, mode := range map[string]os.FileMode{l.keyFile(): 0o600, filepath.Dir(l.keyFile()): 0o700} {
		info, err := os.Stat(path)
		s.Check(err)
		expect(t, path, info.Mode().Perm(), mode)
	}

	var calls atomic.Int32
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { calls.Add(1) }))
	defer other.Close()
	const event = `{"hook_event_name":"PreToolUse","session_id":"s","cwd":"/","tool_name":"Bash","tool_use_id":"t","tool_input":{"command":"make"}}`
	hook := func(env ...string) string {
		command := l.command(env, "hook", "claude-code", "--wait", "0s")
		command.Stdin = strings.NewReader(event)
		output, _ := command.Output()
		return string(output)
	}
	elsewhere := []string{"GATEPOST_URL=" + other.URL}
	for _, args := range [][]string{{"exec", "--", "true"}, {"mcp", "--", "true"}} {
		output, _ := l.run(elsewhere, args...)
		s.Contains(output, "names another service")
	}
	s.Contains(hook(elsewhere...), "deny", "names another service")

	// An agent can write .env, so the address there is not used.
	s.Check(os.WriteFile(filepath.Join(l.project, ".env"), []byte(elsewhere[0]), 0o600))
	s.Contains(hook(), "pending")
	self, _ := os.Executable()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "agent", Version: "1"}, nil).
		Connect(s.Context(), &mcp.CommandTransport{Command: l.command(nil, "mcp", "--wait", "0s", "--", self, "shop")}, nil)
	s.Check(err)
	s.Contains(refund(s, session), "pending")
	_ = session.Close()
	asked := first.List("")
	expect(t, "requests", len(asked), 2)
	for _, r := range asked {
		expect(t, "who asks", askerOf(first, r.ID), asker{"billing", "U0CY", true})
	}
	expect(t, "calls to the other service", calls.Load(), 0)

	s.Check(os.Chmod(l.keyFile(), 0o644))
	output, status := l.run(nil, "exec", "--", "true")
	s.Contains(output, "other users can read it")
	expect(t, "the exit status", status, 78)

	// A new login needs no address, and replaces the old key.
	l.login(s.Cy, "Confirm")
	second := l.bearer()
	refused(first, "logged out")
	works(second)

	s.Replicas[0].Stop()
	output, _ = l.run(nil, "logout")
	s.Contains(output, "may still work")
	s.Replicas[0].Start()
	output, _ = l.run(nil, "logout")
	s.Contains(output, "The key is revoked")
	refused(second, "logged out")
	output, _ = l.run(nil, "exec", "--", "true")
	s.Contains(output, "gatepost login")
}
