package scaffold

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/ops/policycheck"
)

func codingPolicy(t testing.TB, more string) *policy.Policy {
	t.Helper()
	file, err := config.Parse("gatepost.yaml", []byte(presets["coding"]+more), nil)
	if err != nil {
		t.Fatal(err)
	}
	if warnings := slices.Concat(file.Warnings, policycheck.Asserted("", file), policycheck.LoneApprovers(file)); len(warnings) > 0 {
		t.Errorf("warnings: %q", warnings)
	}
	return file.Policy
}

func TestCodingPreset(t *testing.T) {
	p := codingPolicy(t, "")
	for _, c := range []struct {
		tool, key, value string
		want             policy.Action
	}{
		{"Bash", "command", "cd src && go test ./... 2>&1 | tail", policy.Allow},
		{"shell", "command", "git fetch", policy.Allow},
		{"Bash", "command", "go test ./... && git push", policy.Ask},
		{"Bash", "command", "mise run test", policy.Ask},
		{"Bash", "script", "ls", policy.Ask},
		{"PowerShell", "command", "ls", policy.Ask},
		{"Edit", "file_path", "/app/main.go", policy.Allow},
		{"NotebookEdit", "notebook_path", "/app/a.ipynb", policy.Allow},
		{"Write", "file_path", "/app/../etc/hosts", policy.Ask},
		{"Write", "file_path", "/app/.claude/settings.json", policy.Ask},
		{"Edit", "file_path", "/app/.git/hooks/pre-commit", policy.Ask},
		{"Edit", "file_path", "/app/.env", policy.Ask},
		{"Read", "file_path", "/app/.claude/settings.json", policy.Allow},
		{"Read", "file_path", "/usr/include/stdio.h", policy.Allow},
		{"Read", "file_path", "/app/pages/[...slug]/page.tsx", policy.Allow},
		{"Read", "file_path", "/app/.env", policy.Ask},
		{"Read", "file_path", "/home/dev/.claude/.credentials.json", policy.Ask},
		{"Read", "file_path", "/home/dev/.config/gatepost/credentials.json", policy.Ask},
		{"Bash", "command", "cat ~/.config/gatepost/credentials.json", policy.Ask},
		{"Bash", "command", "cd ~/.config && grep -r secret gatepost", policy.Ask},
		{"Bash", "command", "cat $HOME/.config/gate*/*", policy.Ask},
		{"Bash", "command", "gatepost login", policy.Ask},
		{"Grep", "path", "~/.config/gatepost", policy.Ask},
		{"Grep", "path", "/home/dev/.config", policy.Ask},
		{"Grep", "pattern", ".env", policy.Allow},
		{"Grep", "glob", "**/*.{ts,tsx}", policy.Allow},
		{"Grep", "glob", "*.json", policy.Allow},
		{"Grep", "glob", ".env*", policy.Ask},
		{"Grep", "path", "/home/dev", policy.Ask},
		{"Grep", "path", "~/.aws", policy.Ask},
	} {
		call := policy.Call{Tool: c.tool, Args: fmt.Appendf(nil, `{%q:%q}`, c.key, c.value), Context: []byte(`{"cwd":"/app","project":"/app"}`)}
		if got := p.Match(call).Action; got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
	for _, c := range []struct {
		tool, args string
		want       policy.Action
	}{
		{"Patch", `{"files":["a.go","src/b.go"]}`, policy.Allow},
		{"Patch", `{"files":["a.go","../b.go"]}`, policy.Ask},
		{"Patch", `{"files":["a.go",".codex/hooks.json"]}`, policy.Ask},
		{"Patch", `{"files":[]}`, policy.Ask},
		{"Read", `{"file_path":["a.go","docs/*.md"]}`, policy.Allow},
		{"Read", `{"file_path":["a.go",".env"]}`, policy.Ask},
		{"Grep", `{"path":["src","docs"]}`, policy.Allow},
		{"Grep", `{"path":["src","~/.aws"]}`, policy.Ask},
	} {
		if got := p.Match(policy.Call{Tool: c.tool, Args: []byte(c.args), Context: []byte(`{"cwd":"/app","project":"/app"}`)}).Action; got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
	edit := policy.Call{Tool: "Edit", Args: []byte(`{"file_path":"/etc/hosts"}`), Context: []byte(`{"project":"/app"}`)}
	if got := fmt.Sprint(p.Match(edit).Causes); got != "[`/etc/hosts` writes outside the project]" {
		t.Errorf("the causes of an edit: %s", got)
	}
}

func TestCodingPresetsCommentedProgramsAreValid(t *testing.T) {
	codingPolicy(t, strings.ReplaceAll(presets["coding"][strings.Index(presets["coding"], "# programs:"):strings.Index(presets["coding"], "rules:\n")], "# ", ""))
}

const taskRunner = `programs: {local: ["mise run"]}`

// corpus is one team's real calls, which are not part of this project. See docs/internals/performance.md.
func corpus(t testing.TB) []byte {
	t.Helper()
	data, err := os.ReadFile(cmp.Or(os.Getenv("GATEPOST_TEST_CORPUS"), "../../../../shared/corpus/coding-agent-calls.jsonl"))
	if err != nil {
		t.Skip("set GATEPOST_TEST_CORPUS to the file of real calls")
	}
	return data
}

// cardRates gives the cards for each 100 commands and for each 100 calls, and checks the calls' expectations.
func cardRates(t *testing.T, calls []byte) (commands, all float64) {
	t.Helper()
	trial, err := policycheck.Try(codingPolicy(t, taskRunner), bytes.NewReader(calls))
	if err != nil {
		t.Fatal(err)
	}
	for _, v := range trial.Failed() {
		t.Errorf("line %d runs unasked", v.Line)
	}
	rate := func(tool string) float64 {
		calls, cards := trial.Cards(tool)
		return 100 * float64(cards) / float64(calls)
	}
	t.Logf("cards for each 100: %.1f of commands, %.1f of calls", rate("Bash"), rate(""))
	return rate("Bash"), rate("")
}

func TestCodingPresetOnRealCalls(t *testing.T) {
	// The target for commands alone is 10, which is missed. Its limit keeps the figure from growing.
	if commands, all := cardRates(t, corpus(t)); commands > 10 || all > 7 {
		t.Error("the preset posts too many cards")
	}
	var thirds [3][]byte
	runs := map[string]int{}
	for line := range bytes.Lines(corpus(t)) {
		var call struct {
			Run string `json:"run_id"`
		}
		_ = json.Unmarshal(line, &call) // Try has read it
		if _, seen := runs[call.Run]; !seen {
			runs[call.Run] = len(runs) % len(thirds)
		}
		thirds[runs[call.Run]] = append(thirds[runs[call.Run]], line...)
	}
	for i, calls := range thirds {
		t.Run(fmt.Sprint("third ", i+1), func(t *testing.T) { cardRates(t, calls) })
	}
}

// BenchmarkCodingPreset times the whole match of each real shell command. A command's time
// is the median of its rounds, so that the percentiles show slow commands and not a busy machine.
func BenchmarkCodingPreset(b *testing.B) {
	p := codingPolicy(b, taskRunner)
	var calls []policy.Call
	for line := range bytes.Lines(corpus(b)) {
		if call := (policy.Call{}); json.Unmarshal(line, &call) == nil && call.Tool == "Bash" {
			calls = append(calls, call)
		}
	}
	p.Match(calls[0]) // loads the catalogue
	rounds := make([][]time.Duration, len(calls))
	for b.Loop() {
		for i, call := range calls {
			start := time.Now()
			p.Match(call)
			rounds[i] = append(rounds[i], time.Since(start))
		}
	}
	times := lists.Map(rounds, func(of []time.Duration) time.Duration { return slices.Sorted(slices.Values(of))[len(of)/2] })
	slices.Sort(times)
	b.ReportMetric(float64(times[len(times)/2].Microseconds()), "p50-µs/line")
	b.ReportMetric(float64(times[len(times)*99/100].Microseconds()), "p99-µs/line")
}
