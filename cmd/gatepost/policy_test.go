package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func runOffline(cmd *cobra.Command, args ...string) (string, error) {
	var out strings.Builder
	cmd.SetOut(&out)
	cmd.SetErr(io.Discard)
	cmd.SetArgs(append([]string{}, args...))
	cmd.SilenceUsage = true
	err := cmd.Execute()
	return strings.Join(strings.Fields(out.String()), " "), err
}

func TestPolicyCommands(t *testing.T) {
	t.Setenv("GATEPOST_CONFIG", "../../examples/policies/refunds.yaml")
	for _, c := range []struct {
		args []string
		want string
	}{
		{[]string{"check"}, "refund ask high_stakes large refunds (when args.amount > 1000) else allow irreversible small refunds " +
			"(when args.amount < 50 within refunds a day, refunds an order) else ask irreversible refunds"},
		{[]string{"check"}, "refunds an order 1 call in 30d for each args.order_id"},
		{[]string{"explain", "refund", `{"amount": 9.5, "order_id": 1}`}, "within refunds a day, of which it takes 9.5"},
		{[]string{"explain", "refund", `{"amount": 9.5, "order_id": 1}`, "--spent"}, "rule refunds action ask"},
		{[]string{"check", "--json", "../../examples/policies/kubectl.yaml"}, `"rule": "kubectl reads", "action": "allow"`},
		{[]string{"explain", "refund", `{"amount": "5000"}`}, "compares text with a number."},
		{[]string{"explain", "refund", `{"amount": "5000", "order_id": 1}`}, "args.amount is text, not a number. approvers 2 of ada@example.com"},
		{[]string{"explain", "get_order", "--json"}, `"rule": "lookups"`},
	} {
		if out, err := runOffline(policyCommand(), c.args...); err != nil || !strings.Contains(out, c.want) {
			t.Errorf("%q: %v\n%s", c.args, err, out)
		}
	}
	for _, args := range [][]string{{"chekc"}, {"check", "absent.yaml"}, {"explain", "refund", "{amount: 5}"}} {
		if out, err := runOffline(policyCommand(), args...); err == nil {
			t.Errorf("%q succeeded: %s", args, out)
		}
	}
}

func TestPolicyTestOnThePreset(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("GATEPOST_CONFIG", "")
	if _, err := runOffline(initCommand(), "--preset", "other"); err == nil {
		t.Error("an unknown preset was taken")
	}
	if _, err := runOffline(initCommand(), "--preset", "coding"); err != nil {
		t.Fatal(err)
	}
	if out, _ := runOffline(policyCommand(), "explain", "Bash", `{"command": "ls; git push"}`); !strings.Contains(out, "cause `git push` publishes") {
		t.Error(out)
	}
	const ls, push = `{"tool": "Bash", "args": {"command": "ls"}`, `{"tool": "Bash", "args": {"command": "git push"}`
	for _, c := range []struct {
		calls, flag, want string
		fails             bool
	}{
		{ls + "}\n" + push + `, "expect": "ask", "at": "2030-01-01T00:00:00Z"}`, "--json=false", "(all) 2 1 50.0 CARDS RULE CAUSE 1 defaults `git push` publishes", false},
		{"\r\n" + ls + `, "expect": "allow", "rule": "routine commands"}` + "\r\n", "--json", `{ "calls": [ { "line": 2, "action": "allow", "rule": "routine commands", "ok": true } ] }`, false},
		{push + `, "expect": "allow"}`, "--json=false", `line 1: expected allow, got ask under "defaults".`, true},
		{ls + `, "rule": "defaults"}`, "--json", `"ok": false`, true},
		{ls + `},`, "--json", "no comma after it", true},
		{ls + `, "at": "2030-01-31 09:00:00+0100"}`, "--json", `"line"`, false},
		{ls + `, "expects": "ask"}`, "--json", `line 1 is not a call (unknown field "expects")`, true},
		{ls + `, "expect": "approve"}`, "--json", "write allow, review, ask or deny", true},
		{ls + "}\n" + ls, "--json", "line 2 ", true},
		{`{"args": {}}`, "--json", "names no tool", true},
		{"", "--json", "holds no calls", true},
	} {
		if err := os.WriteFile("calls.jsonl", []byte(c.calls), 0o600); err != nil {
			t.Fatal(err)
		}
		out, err := runOffline(policyCommand(), "test", "calls.jsonl", c.flag)
		if (err != nil) != c.fails || !strings.Contains(fmt.Sprint(out, err), c.want) {
			t.Errorf("%s: %v\n%s", c.calls, err, out)
		}
	}
}

func TestPolicyTestSpendsBudgetsByEachLinesTime(t *testing.T) {
	t.Chdir(t.TempDir())
	const policy = `
defaults: {channel: C0A, approvers: [U0ANA]}
budgets: {each: {limit: 1, by: requester, window: 1h}}
rules: [{tools: pay, action: allow, within: each}]`
	const calls = `
{"tool": "pay", "requester": "U0DOT", "expect": "allow"}
{"tool": "pay", "requester": "U0BEN", "expect": "allow", "at": "2030-01-01T09:00:00Z"}
{"tool": "pay", "requester": "U0DOT", "expect": "ask"}
{"tool": "pay", "requester": "U0BEN", "expect": "ask"}
{"tool": "pay", "requester": "cy@example.com", "expect": "allow"}
{"tool": "pay", "expect": "ask"}
{"tool": "pay", "requester": "U0BEN", "expect": "ask", "at": "2030-01-01T09:59:59Z"}
{"tool": "pay", "requester": "U0BEN", "expect": "allow", "at": "2030-01-01T10:00:00Z"}`
	for name, text := range map[string]string{"policy.yaml": policy, "calls.jsonl": calls} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if out, err := runOffline(policyCommand(), "test", "calls.jsonl", "--config", "policy.yaml"); err != nil || !strings.Contains(out, "1 of 1 call used") {
		t.Errorf("%v\n%s", err, out)
	}
}

func TestInitKeepsAFileThatCheckThenRefuses(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("GATEPOST_CONFIG", "")
	if err := os.WriteFile("gatepost.yaml", []byte("rules: []"), 0o600); err != nil {
		t.Fatal(err)
	}
	out, err := runOffline(initCommand())
	if err != nil || !strings.Contains(out, "Kept gatepost.yaml") || !strings.Contains(out, "Wrote .env") || !strings.Contains(out, "manifest_json=") {
		t.Errorf("%v\n%s", err, out)
	}
	out, err = runOffline(policyCommand(), "check", "--json")
	var report policyReport
	if err == nil || json.Unmarshal([]byte(out), &report) != nil || report.Valid || len(report.Problems) != 1 {
		t.Errorf("%v\n%s", err, out)
	}
}
