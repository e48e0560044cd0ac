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
	} {
		call := policy.Call{Tool: c.tool, Args: fmt.Appendf(nil, `{%q:%q}`, c.key, c.value), Context: []byte(`{"cwd":"/app","project":"/app"}`)}
		if got := p.Match(call).Action; got != c.want {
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

func TestCodingPresetOnRealCalls(t *testing.T) {
	trial, err := policycheck.Try(codingPolicy(t, taskRunner), bytes.NewReader(corpus(t)))
	if err != nil {
		t.Fatal(err)
	}
	for _, v := range trial.Failed() {
		t.Errorf("line %d runs unasked", v.Line)
	}
	for tool, most := range map[string]int{"Bash": 12, "": 8} {
		calls, cards := trial.Cards(tool)
		if t.Logf("%q: %d cards for %d calls", tool, cards, calls); cards*100 > most*calls {
			t.Errorf("%q: more than %d cards for each 100 calls", tool, most)
		}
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
