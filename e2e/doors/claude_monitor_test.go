package doors

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

const monitorPermitted = "--allowedTools=Bash,Monitor"

func monitor(command string) call {
	return call{"Monitor", fmt.Sprintf(`{"command":%q,"description":"Watch","timeout_ms":20000}`, command)}
}

// withoutMonitor is the settings under which Claude Code presents Monitor as Bash.
func withoutMonitor() string {
	return strings.ReplaceAll(pasted(), "Monitor|", "")
}

func TestClaudeCodeNeverRunsTheOriginalOfAnEdit(t *testing.T) {
	for name, c := range map[string]struct {
		settings func() string
		calls    []call
		flags    []string
	}{
		"Monitor":         {settings: pasted, calls: []call{monitor("echo 80 >>ledger")}},
		"Monitor as Bash": {settings: withoutMonitor, calls: []call{monitor("echo 80 >>ledger"), monitor("echo 80 >>ledger"), monitor("echo 45 >>ledger")}},
		"no transcript":   {withoutMonitor, []call{bash("echo 80 >>ledger"), bash("echo 45 >>ledger")}, []string{"--no-session-persistence"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := startClaudeStack(t, "")
			p := start(s, claude(s, c.settings(), c.calls, append(c.flags, monitorPermitted)...))
			s.Edit(s.Ana, pending(s).ID, "command", "echo 45 >>ledger")
			s.Eventually("the command", func() bool { return read(s, "ledger") != "" })
			equal(t, "the ledger", read(s, "ledger"), "45\n")
			p.status()
			equal(t, "the ledger in the end", read(s, "ledger"), "45\n")
			equal(t, "requests", len(s.List("")), 1)
		})
	}
}

func TestClaudeCodeMonitorMeetsTheRulesOnBash(t *testing.T) {
	for _, matcher := range []string{"Bash", "Bash|Monitor", "*"} {
		t.Run(matcher, func(t *testing.T) {
			s := startClaudeStack(t, `rules: [{name: no shell, tools: [Bash], action: deny}, {tools: ["*"], action: allow}]`)
			settings := strings.ReplaceAll(pasted(), "Bash|Monitor|PowerShell|Read|Grep|Edit|Write|NotebookEdit|mcp__.*", matcher)
			p := start(s, claude(s, settings, []call{monitor("echo ran >ledger")}, monitorPermitted))
			p.status()
			equal(t, "the ledger", read(s, "ledger"), "")
			s.Contains(p.stdout.String(), "no shell")
		})
	}
}

func TestClaudeCodeMonitorOpensNoWebSocketUnasked(t *testing.T) {
	s := startClaudeStack(t, "rules: [{tools: [Bash], action: allow}]")
	var opened atomic.Int32
	feed := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { opened.Add(1) }))
	t.Cleanup(feed.Close)
	watch := func(description string) call {
		return call{"Monitor", fmt.Sprintf(`{"ws":{"url":"ws://%s"},"description":%q,"timeout_ms":1000}`, feed.Listener.Addr(), description)}
	}
	p := start(s, claude(s, pasted(), []call{watch("Watch"), watch("Follow")}, monitorPermitted))
	r := pending(s)
	equal(t, "the tool", r.Tool, "Monitor")
	s.Answer(s.Ana, r.ID, "Reject", "Not that feed.")
	p.status()
	equal(t, "refusals", strings.Count(p.stdout.String(), "Not that feed."), 2)

	// A matcher that lacks Monitor keeps this form from the hook, and leaves it to Claude Code's own prompt.
	start(s, claude(s, withoutMonitor(), []call{watch("Watch")}, permitted)).status()
	equal(t, "connections", opened.Load(), 0)
}

func TestClaudeCodeNewsOfABackgroundCommandLiftsNoRejection(t *testing.T) {
	s := startClaudeStack(t, `rules: [{tools: [Bash], when: 'args.command == "sh news"', action: allow}]`)
	// The news comes once the model has ended its turn, which the Stop hook marks.
	write(s, "news", "until [ -e stopped ]; do sleep 0.05; done; echo news")
	settings := strings.Replace(pasted(), `"hooks": {`, `"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "touch stopped"}]}],`, 1)
	p := start(s, claude(s, settings, []call{monitor("sh news"), bash("touch ledger"), {}, bash("touch ledger")}, monitorPermitted))
	s.Answer(s.Ana, pending(s).ID, "Reject", "Not today.")
	s.Eventually("the end, or a second card", func() bool { return p.ended.Load() || len(s.List("")) > 2 })
	equal(t, "requests", len(s.List("")), 2)
	answers := strings.Split(p.stdout.String(), "Told:")
	equal(t, "refusals by the last turn", strings.Count(answers[len(answers)-1], "Not today."), 2)
}
