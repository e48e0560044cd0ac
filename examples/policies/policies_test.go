package policies_test

import (
	"fmt"
	"testing"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/internal/config"
)

type example struct{ tool, args, want string }

func check(t *testing.T, path string, examples []example) {
	t.Helper()
	file, err := config.Load(path, nil)
	if err != nil {
		t.Fatal(err)
	}
	if file.Warnings != nil {
		t.Errorf("warnings: %q", file.Warnings)
	}
	for _, e := range examples {
		gate := file.Policy.Match(policy.Call{Tool: e.tool, Room: policy.Unspent, Args: []byte(e.args), Context: []byte(`{"cwd":"/app","project":"/app"}`)})
		if got := fmt.Sprintf("%s: %s", gate.Action, gate.Rule); got != e.want {
			t.Errorf("%s %s: got %q, want %q", e.tool, e.args, got, e.want)
		}
		if len(gate.Also) > 0 {
			t.Errorf("%s %s needs a second team, that of %q", e.tool, e.args, gate.Also[0].Rule)
		}
	}
}

func shell(command, want string) example {
	return example{"shell", fmt.Sprintf(`{"command":%q}`, command), want}
}

func TestRefunds(t *testing.T) {
	check(t, "refunds.yaml", []example{
		{"get_order", `{}`, "allow: lookups"},
		{"refund", `{"amount":49.99,"order_id":"A-1"}`, "allow: small refunds"},
		{"refund", `{"amount":-5,"order_id":"A-1"}`, "ask: refunds"},
		{"refund", `{"amount":1000}`, "ask: refunds"},
		{"refund", `{"amount":1000.01}`, "ask: large refunds"},
		{"refund", `{"amount":"5"}`, "ask: large refunds"},
		{"refund", `{"amount":5,"Amount":5000}`, "ask: large refunds"},
		{"refund", `{}`, "ask: large refunds"},
		{"delete_customer", `{}`, "deny: no deleting customers"},
		{"send_coupon", `{}`, "ask: defaults"},
	})
}

func TestKubectl(t *testing.T) {
	check(t, "kubectl.yaml", []example{
		shell("kubectl get pods -n prod -o wide", "allow: kubectl reads"),
		shell("kubectl get secrets", "ask: other commands"),
		shell("kubectl get pods secret/db", "ask: other commands"),
		shell("kubectl get pods --server=elsewhere", "ask: other commands"),
		shell("kubectl get pods -o go-template-file=.env", "ask: other commands"),
		shell("kubectl", "ask: other commands"),
		shell("kubectl -n prod 'del'ete pod web", "ask: destructive kubectl"),
		shell("kubectl get pods; kubectl delete ns prod", "ask: destructive kubectl"),
		shell("sh -c 'kubectl delete ns prod'", "ask: destructive kubectl"),
		shell("bash -lc 'kubectl get pods'", "ask: other commands"),
		shell("kubectl get pods $(cat names)", "ask: destructive kubectl"),
	})
}

func TestCodingAgent(t *testing.T) {
	check(t, "coding-agent.yaml", []example{
		{"read_file", `{"path":"cmd/main.go"}`, "allow: read the checkout"},
		{"read_file", `{"path":"cmd/../../notes"}`, "ask: defaults"},
		{"read_file", `{"path":"/etc/hosts"}`, "ask: defaults"},
		{"read_file", `{"path":"app/.env.local"}`, "deny: no secrets"},
		{"read_file", `{"path":".codex/auth.json"}`, "deny: no secrets"},
		{"write_file", `{"path":"main.go"}`, "ask: write the checkout"},
		{"write_file", `{"path":".git/hooks/pre-push"}`, "ask: defaults"},
		shell("git  status | head", "allow: routine commands"),
		shell("mise run test 2>&1", "allow: routine commands"),
		shell("mise run release", "ask: publishing"),
		shell("git diff --output=../main.go", "ask: other commands"),
		shell("make && /usr/bin/git push -f", "deny: no forced pushes"),
		shell("cat steps | sh", "deny: no forced pushes"),
		shell("bash -lc 'git push'", "ask: publishing"),
		shell("bash -lc 'git status'", "allow: routine commands"),
		shell("git status && git push", "ask: publishing"),
	})
}
