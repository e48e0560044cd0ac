package doors

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

// toolUse is what Claude Code would write to its hook about a shell command. Each
// has a new id and a new description, as a model's retry does.
func toolUse(command, dir, prompt string) string {
	return fmt.Sprintf(`{"hook_event_name":"PreToolUse","session_id":"s1","prompt_id":%q,"cwd":%q,"tool_name":"Bash",`+
		`"tool_use_id":%q,"tool_input":{"command":%q,"description":%q}}`, prompt, dir, rand.Text(), command, rand.Text())
}

func startHook(s *stack.Stack, stdin, args string, env ...string) *process {
	command := exec.Command(stack.Binary(s.T), strings.Fields("hook "+args)...)
	command.Stdin, command.Env = strings.NewReader(stdin), env
	return start(s, command)
}

// verdict waits for a hook, and returns its decision and the reason.
func (p *process) verdict() string {
	p.t.Helper()
	p.status()
	var output struct {
		HookSpecificOutput struct{ PermissionDecision, PermissionDecisionReason string }
	}
	if err := json.Unmarshal([]byte(p.stdout.String()), &output); err != nil {
		p.t.Fatal(err)
	}
	return output.HookSpecificOutput.PermissionDecision + ": " + output.HookSpecificOutput.PermissionDecisionReason
}

func TestHookUsesAnApprovalOnceAndOnlyWhereItWasGiven(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{})
	try := func(dir string) string {
		return startHook(s, toolUse("make", dir, "p1"), "claude-code --wait 0s").verdict()
	}
	first := try("/a")
	r := pending(s)
	s.Contains(first, "deny: ", "pending", r.ID)
	s.Contains(try("/a"), "deny: ", r.ID)

	s.Open(s.Ben, r.ID, "Edit")
	equal(t, "problems with an edit of the directory", len(s.Submit(s.Ben, "cwd", "/b")), 1)
	s.Click(s.Ana, r.ID, "Approve")
	s.Await(r.ID, "approved")
	s.Contains(try("/b"), "deny: ", "pending")
	s.Contains(try("/a"), "allow: ", "U0ANA")
	s.Contains(try("/a"), "deny: ", "pending")
	equal(t, "the status", s.Get(r.ID).Status, "released")
	equal(t, "requests", len(s.List("")), 3)
}

func TestHookAsksAgainAfterARejectionOnlyOnceTheUserHasSpoken(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{})
	try := func(prompt string) string {
		return startHook(s, toolUse("make", "/a", prompt), "claude-code --wait 0s").verdict()
	}
	try("p1")
	id := pending(s).ID
	s.Answer(s.Ana, id, "Reject", "Not today.")
	s.Await(id, "rejected")
	s.Contains(try("p2"), "deny: ", "Not today.")
	s.Contains(try("p2"), "deny: ", "Not today.", "Until the user next writes")
	s.Contains(try("p3"), "deny: ", "pending")
	equal(t, "requests", len(s.List("")), 2)
}

func TestHookHoldsARejectionForATimeWhereNoPromptIsNamed(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{})
	try := func() string { return startHook(s, toolUse("make", "/a", ""), "claude-code --wait 0s").verdict() }
	try()
	id := pending(s).ID
	s.Answer(s.Ana, id, "Reject", "Not today.")
	s.Await(id, "rejected")
	s.Contains(try(), "deny: ", "Not today.", "next 10 minutes")
	s.Contains(try(), "deny: ", "Not today.", "holds for another")
	equal(t, "pending requests", len(s.List("status=pending")), 0)
}

func TestHookBlocksTheEventsOfOtherAgents(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Config: stack.Defaults + "rules: [{tools: ['*'], action: allow}]"})
	for agent, event := range map[string]string{
		"Gemini CLI":  `{"hook_event_name":"BeforeTool","session_id":"s","cwd":"/a","tool_name":"run_shell_command","tool_input":{"command":"ls"}}`,
		"Copilot CLI": `{"hook_event_name":"PreToolUse","session_id":"s","cwd":"/a","tool_name":"Bash","tool_input":{"command":"ls"}}`,
		"Cline":       `{"taskId":"t","tool_call":{"id":"c","name":"run_commands","input":{"commands":["ls"]}}}`,
	} {
		hook := startHook(s, event, "claude-code")
		equal(t, agent+": the status", hook.status(), 2)
		s.Contains(hook.stderr.String(), "did not run", "remove")
		var output struct {
			Decision, Reason, PermissionDecision string
			Cancel                               bool
		}
		s.Check(json.Unmarshal([]byte(hook.stdout.String()), &output))
		if output.Decision != "block" || output.Reason == "" || output.PermissionDecision != "deny" || !output.Cancel {
			t.Errorf("%s is answered with %s", agent, hook.stdout.String())
		}
	}
	equal(t, "requests", len(s.List("")), 0)
}

func TestHookLetsIdenticalAllowedCallsRunSideBySide(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Config: stack.Defaults + "rules: [{tools: [Bash], action: allow}]"})
	var hooks []*process
	for range 8 {
		hooks = append(hooks, startHook(s, toolUse("ls", "/a", "p1"), "claude-code"))
	}
	for _, hook := range hooks {
		equal(t, "the status", hook.status(), 0)
		equal(t, "the answer", hook.stdout.String(), "{}\n")
	}
	equal(t, "released requests", len(s.List("status=released")), len(hooks))
}

func TestHookDeniesWhateverGoesWrong(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Config: stack.Defaults + "rules: [{tools: [Bash], action: allow}]"})
	// The agent can write this file, so it must not stand in for a missing setting.
	write(s, ".env", "GATEPOST_URL="+s.URL+"\nGATEPOST_API_KEY="+s.Key)
	good := toolUse("ls", "/a", "p1")
	for _, c := range []struct {
		stdin, args, env, why string
		status                int
	}{
		{good, "claude-code", "GATEPOST_URL=", "GATEPOST_URL is not set", 0},
		{good, "claude-code", "GATEPOST_API_KEY=", "GATEPOST_API_KEY is not set", 0},
		{good, "claude-code", "GATEPOST_API_KEY=wrong", "401", 0},
		{good, "claude-code", "GATEPOST_URL=http://" + testenv.FreeAddr(t), "cannot reach", 0},
		{good, "claude-code", "HOME=", "cache folder", 0},
		{strings.Replace(good, `"command"`, `"command":"a","command"`, 1), "claude-code", "", "repeats the key", 0},
		{strings.Replace(good, `"tool_input"`, `"other"`, 1), "claude-code", "", "the tool's input is empty", 0},
		{strings.Replace(good, `"session_id"`, `"other"`, 1), "claude-code", "", "lacks session_id", 2},
		{strings.Replace(good, "PreToolUse", "PermissionRequest", 1), "claude-code", "", "handles only", 2},
		{good[:40], "claude-code", "", "not a hook's JSON", 2},
		{"", "claude-code", "", "not a hook's JSON", 2},
		{good, "claude-code --wait soon", "", "--wait", 2},
		{good, "claude-code --wiat 1s", "", "unknown flag", 2},
		{good, "claude", "", "must be `gatepost hook AGENT`", 2},
		{good, "", "", "must be `gatepost hook AGENT`", 2},
	} {
		hook := startHook(s, c.stdin, c.args, strings.Fields(c.env)...)
		s.Contains(hook.verdict(), "deny: ", c.why)
		equal(t, c.why, hook.status(), c.status)
	}
	equal(t, "requests", len(s.List("")), 0)
}

func TestHookDeniesInTimeWhenTheServiceGoesAway(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{})
	hook := startHook(s, toolUse("make", "/a", "p1"), "claude-code --wait 2s")
	s.Card(pending(s).ID)
	s.Replicas[0].Kill()
	s.Contains(hook.verdict(), "deny: ")
}

func TestHookAndExecJudgeCommandsAgainstTheProject(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Config: stack.Defaults + `
rules:
  - {tools: [Bash, shell], when: 'effects(args.command).all(e, e in ["read", "local"])', action: allow}
`})
	project := t.TempDir()
	src := filepath.Join(project, "src")
	if err := errors.Join(os.Mkdir(src, 0o700), os.Mkdir(filepath.Join(project, ".git"), 0o700)); err != nil {
		t.Fatal(err)
	}
	touch := gatepostExec(s, "--", "touch", "../made")
	touch.Dir = src
	equal(t, "the status of exec", start(s, touch).status(), 0)

	allowed := startHook(s, toolUse("ls | wc -l > ../count", src, "p1"), "claude-code", "CLAUDE_PROJECT_DIR="+project)
	equal(t, "the status of the hook", allowed.status(), 0)
	equal(t, "its answer", strings.Contains(allowed.stdout.String(), "deny"), false)

	startHook(s, toolUse("ls > ../count && git -C . push", src, "p1"), "claude-code", "CLAUDE_PROJECT_DIR="+src)
	s.Card(pending(s).ID, slacksim.Says("writes outside the project."), slacksim.Says("git push"), slacksim.Says("publishes."))
}
