package doors

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/testkit/doortest"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

// permitted makes the hook all that stands before a shell command.
const permitted = "--allowedTools=Bash"

func TestClaudeCodeRefund(t *testing.T) {
	claudeBinary(t)
	doortest.Run(t, doortest.Door{
		Command: func(s *stack.Stack) *exec.Cmd {
			return claude(s, pasted(), []call{bash("echo A-1042 80 | tee -a $LEDGER")}, permitted)
		},
		Edit: func(*stack.Stack, stack.Request) (string, string) {
			return "command", "echo A-1042 45 | tee -a $LEDGER"
		},
	})
}

func startClaudeStack(t *testing.T, rules string) *stack.Stack {
	claudeBinary(t)
	t.Parallel()
	return stack.Start(t, stack.Options{Config: stack.Defaults + rules})
}

func TestClaudeCodeUnderTheCodingPreset(t *testing.T) {
	s := startClaudeStack(t, "")
	_, rules, _ := strings.Cut(projectFile(s, "internal/ops/scaffold/coding.yaml.tmpl"), "\nrules:")
	rules, _, _ = strings.Cut(rules, "\nadmins:")
	s.Reload(stack.Defaults + "rules:" + rules)
	open := func(name, content string) call {
		return call{"Read", fmt.Sprintf(`{"file_path":%q}`, write(s, name, content))}
	}
	p := start(s, claude(s, pasted(), []call{
		open("prices.txt", "tea 3"), open("shop.env", "PIN=Sloe4Tree"), bash("ls && git push"),
	}))

	secret := pending(s)
	s.Card(secret.ID, slacksim.Says("reads credentials"))
	s.Answer(s.Ana, secret.ID, "Reject", "Not that file.")
	s.Await(secret.ID, "rejected")
	push := pending(s)
	s.Card(push.ID, slacksim.Says("git push publishes."))
	s.Answer(s.Ana, push.ID, "Reject", "Not yet.")
	p.status()
	s.Contains(p.stdout.String(), "tea 3")
	equal(t, "the secret was read", strings.Contains(p.stdout.String(), "Sloe4Tree"), false)
}

func TestClaudeCodeEditsAFileAndReportsAFailure(t *testing.T) {
	s := startClaudeStack(t, "rules: [{tools: [Read], risk: read_only}, {name: file edits, tools: [Edit]}]")
	path := write(s, "prices.txt", "tea 3\ncake 4\n")
	p := start(s, claude(s, pasted(), []call{
		{"Read", fmt.Sprintf(`{"file_path":%q}`, path)},
		{"Edit", fmt.Sprintf(`{"file_path":%q,"old_string":"tea 3\ncake 4","new_string":"tea 3\ncake 9"}`, path)},
		bash("touch original"),
	}))

	edit := pending(s)
	equal(t, "the rule", edit.Rule, "file edits")
	s.Card(edit.ID, slacksim.Says("  tea 3\n- cake 4\n+ cake 9"))
	s.Edit(s.Ana, edit.ID, "new_string", "tea 3\ncake 5")
	s.Await(edit.ID, "succeeded")
	equal(t, "the file", read(s, "prices.txt"), "tea 3\ncake 5\n")

	command := pending(s)
	s.Edit(s.Ana, command.ID, "command", "cat prices.txt; exit 3")
	equal(t, "the result", string(s.Await(command.ID, "failed").Result.Output), `{"error":"Exit code 3"}`)
	p.status()
	equal(t, "notes of an edit", strings.Count(p.stdout.String(), "A person edited this call"), 2)
}

func TestClaudeCodeRetryRejoins(t *testing.T) {
	s := startClaudeStack(t, `rules: [{tools: [Bash], when: 'args.command == "sh pause"', action: allow}]`)
	settings := strings.Replace(pasted(), "--wait 9m", "--wait 0s", 1)
	// The second call holds the model back until the first is approved.
	write(s, "pause", untilTold)
	p := start(s, claude(s, settings, []call{bash("echo once >>ledger"), bash("sh pause"), bash("echo once >>ledger")}, permitted))
	s.Eventually("the pause", func() bool { return read(s, "runs") != "" })
	id := pending(s).ID
	s.Click(s.Ana, id, "Approve")
	s.Await(id, "approved")
	equal(t, "the ledger before the retry", read(s, "ledger"), "")
	write(s, "go", "0")
	p.status()
	s.Contains(p.stdout.String(), "This call is pending")
	equal(t, "the ledger", read(s, "ledger"), "once\n")
	equal(t, "the status", s.Get(id).Status, "succeeded")
}

func TestClaudeCodeKeepsItsOwnPermissions(t *testing.T) {
	s := startClaudeStack(t, `rules: [{tools: [Bash], when: 'args.command == "touch by-rule"', action: allow}]`)
	calls := []call{bash("touch by-rule"), bash("mkdir by-person"), bash("touch by-edit"), bash("touch approved")}
	p := start(s, claude(s, pasted(), calls, "--disallowedTools=Bash(mkdir:*)"))
	s.Eventually("Claude Code to end", func() bool {
		for _, r := range s.List("status=pending") {
			if strings.Contains(string(r.Args), "by-edit") {
				s.Edit(s.Ana, r.ID, "command", "mkdir by-edit")
			} else {
				s.Click(s.Ana, r.ID, "Approve")
			}
			s.Eventually("the decision", func() bool { return s.Get(r.ID).Status != "pending" })
		}
		return p.ended.Load()
	})
	for name, want := range map[string]bool{"by-rule": false, "by-person": false, "by-edit": false, "approved": true} {
		_, err := os.Stat(filepath.Join(s.Dir, name))
		equal(t, name+" exists", err == nil, want)
	}
}

func TestClaudeCodeBlocksWhenGatepostIsMissing(t *testing.T) {
	s := startClaudeStack(t, "")
	// Without onFailure, as in a Claude Code that does not know it.
	settings := strings.NewReplacer("gatepost hook", "./missing hook", `, "onFailure": "block"`, "").Replace(pasted())
	p := start(s, claude(s, settings, []call{bash("echo ran >ledger")}, permitted))
	p.status()
	s.Contains(p.stdout.String(), "./missing")
	equal(t, "the ledger", read(s, "ledger"), "")
}
