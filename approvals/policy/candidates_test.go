package policy_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/internal/config"
)

func parse(t *testing.T, text string) *policy.Policy {
	t.Helper()
	file, err := config.Parse("test.yaml", []byte("defaults: {channel: C0APPROVALS, approvers: [U0ANY, U0ONE]}\n"+text), nil)
	if err != nil {
		t.Fatal(err)
	}
	return file.Policy
}

func shell(command string) policy.Call {
	return policy.Call{Tool: "shell", Requester: "U0SAM", Args: fmt.Appendf(nil, `{"command":%q}`, command)}
}

// outcome is a gate's action and rules, with a question mark for doubt.
func outcome(gate policy.Gate) string {
	text := string(gate.Action)
	for _, rule := range gate.Rules() {
		text += " " + rule.Rule
	}
	if gate.Doubt != "" {
		text += "?"
	}
	return text
}

func TestRulesThatAskOrDenyMatchInsideAScript(t *testing.T) {
	p := parse(t, `rules:
  - {name: trusted, agents: trusted, action: allow}
  - {name: ls, when: 'argv(args.command)[0] == "ls"', action: allow}
  - {name: psql, when: 'argv(args.command)[0] == "psql"', approvers: [U0DB], grant_for: 1h}
  - {name: terraform, when: 'argv(args.command)[0] == "terraform"', approvers: [U0INFRA]}
  - {name: rest, tools: shell, risk: soft_write, action: allow}`)
	for command, want := range map[string]string{
		`cd infra && terraform destroy`:                   "ask psql terraform?",
		`sh -c 'terraform destroy'`:                       "ask terraform",
		`bash -lc "cd infra && terraform destroy"`:        "ask terraform",
		`/bin/zsh -c -- 'terraform destroy' name`:         "ask terraform",
		`bash -euo pipefail -c 'terraform destroy'`:       "ask terraform",
		`bash -c -o errexit 'terraform destroy'`:          "ask terraform",
		`sudo -u ops env A=1 bash -c 'terraform destroy'`: "ask terraform",
		`sh -c "bash -c 'true; (terraform destroy)'"`:     "ask terraform",
		`sh -c 'eval terraform destroy'`:                  "ask terraform",
		`su ops -c 'terraform destroy'`:                   "ask terraform",
		`sh -c -- '-x; terraform destroy' ls`:             "ask terraform",
		`sh -c 'psql; terraform destroy'`:                 "ask psql terraform",
		`sh -c '$TOOL destroy'`:                           "ask psql terraform?",
		`sh -c 'echo terraform destroy | sh'`:             "ask terraform",
		`sh -c 'for x in a; do terraform destroy; done'`:  "ask terraform",
		`sh -c 'sh < steps'`:                              "ask psql terraform?",
		`sh -c 'A=1'`:                                     "allow rest",
		`sh -c 'echo "'`:                                  "ask psql terraform?",
		`sh -c 'for i in {1..99}; do ls $i; done'`:        "ask psql terraform?",
		`/opt/bin/terraform destroy`:                      "ask terraform",
		`ssh -p 22 host terraform destroy`:                "ask terraform",
		`docker exec -it -e A=1 db psql`:                  "ask psql",
		`docker run --frob 1 image psql`:                  "ask psql",
		`kubectl exec db -c main -- psql`:                 "ask psql",
		`find . -exec terraform fmt {} +`:                 "ask terraform",
		`vagrant ssh -- sh -c psql`:                       "ask psql",
		`env -S 'terraform\_destroy'`:                     "ask psql terraform?",
		`ssh host`:                                        "ask psql terraform?",
		`sudo terraform destroy`:                          "ask terraform",
		`sudo -E -u ops -- terraform destroy`:             "ask terraform",
		`sudo -iu ops terraform destroy`:                  "ask terraform",
		`/usr/bin/env X=1 timeout -s KILL 5m terraform`:   "ask terraform",
		`env -S 'terraform destroy'`:                      "ask terraform",
		`env -iS'terraform destroy' -no-color`:            "ask terraform",
		`env --split-string='terraform destroy'`:          "ask terraform",
		`bash -c 'builtin eval "terraform destroy"'`:      "ask terraform",
		`env ls -S`:                        "allow rest",
		`sh -c 'nice -n 5 psql'`:           "ask psql",
		`sh`:                               "ask psql terraform?",
		`bash -euo pipefail`:               "ask psql terraform?",
		`bash -s -- prod`:                  "ask psql terraform?",
		`bash -xs prod`:                    "ask psql terraform?",
		`bash --rcfile rc`:                 "ask psql terraform?",
		`bash /dev/stdin`:                  "ask psql terraform?",
		`sudo -u ops sh -`:                 "ask psql terraform?",
		`sudo -iu ops`:                     "ask psql terraform?",
		`su ops`:                           "ask psql terraform?",
		`su --command='terraform destroy'`: "ask terraform",
		`bash -euo pipefail ./build.sh -s`: "allow rest",
		`bash --version`:                   "allow rest",
		`sudo apt install terraform zsh`:   "allow rest",
		`command -v terraform`:             "allow rest",
		`sudo ls`:                          "allow rest",
		`env`:                              "allow rest",
		`sh -c 'echo terraform'`:           "allow rest",
		`sh -c ls`:                         "allow rest",
		`sh -c ''`:                         "allow rest",
		`sh build.sh`:                      "allow rest",
		`grep -c terraform notes`:          "allow rest",
	} {
		if got := outcome(p.Match(shell(command))); got != want {
			t.Errorf("%s: got %q, want %q", command, got, want)
		}
	}
	if p.Match(shell(`sh -c 'psql; rm -r data'`)).Grantable() {
		t.Error("a grant for one command covers a whole script")
	}
	trusted := shell(`sh -c 'terraform destroy'`)
	if trusted.Agent = "trusted"; outcome(p.Match(trusted)) != "allow trusted" {
		t.Error("the first match no longer wins")
	}

	p = parse(t, `rules:
  - {name: get, when: 'argv(args.command) == ["kubectl", "get"]', action: allow}
  - {name: pods, when: 'argv(args.command) == ["kubectl", "delete", "pod"]'}
  - {name: delete, when: '"delete" in argv(args.command)', action: deny}`)
	for command, want := range map[string]string{
		`sh -c 'kubectl get'`:                           "ask defaults",
		`sh -c 'kubectl delete pod'`:                    "ask pods",
		`sh -c 'kubectl delete pod; kubectl delete ns'`: "deny delete",
	} {
		if got := outcome(p.Match(shell(command))); got != want {
			t.Errorf("%s: got %q, want %q", command, got, want)
		}
	}
}

func TestInDoubtEverySafeguardHolds(t *testing.T) {
	match := func(a, b, rest string) policy.Gate {
		return parse(t, fmt.Sprintf(`rules:
  - {name: a, when: args.a, approvers: [U0A], %s}
  - {name: b, when: args.b, approvers: [U0B], %s}
  - {name: rest, tools: shell, approvers: [U0C, U0D], %s}`, a, b, rest)).Match(shell(""))
	}
	gate := match("idempotent: true, editable: [x, y], checkpoint: queued, notify: none",
		"self_approval: false, require_reason: true, editable: [y, z], valid_for: 5m", "")
	if outcome(gate) != "ask a b?" || gate.SelfApproval || !gate.RequireReason || gate.Idempotent || gate.Queued ||
		gate.ValidFor != 5*time.Minute || !slices.Equal(gate.Editable, []string{"y"}) || gate.Notify != policy.NotifyMention {
		t.Errorf("got %+v", gate)
	}
	for _, c := range [][3]string{
		{"editable: [x]", "editable: [y]", "[approve reject]"},
		{"", "decisions: [approve, respond]", "[approve reject]"},
		{"", "editable: [y]", "[approve edit reject]"},
		{"decisions: [approve]", "decisions: [respond]", "[reject]"},
	} {
		if gate := match(c[0], c[1], ""); fmt.Sprint(gate.Decisions) != c[2] || gate.MayEdit("x") {
			t.Errorf("%q and %q offer %v of %v", c[0], c[1], gate.Decisions, gate.Editable)
		}
	}
	if got := outcome(match("", "action: allow", "")); got != "ask a?" {
		t.Errorf("a rule that allows adds people: %s", got)
	}
	if got := outcome(match("", "", "quorum: 2")); got != "ask rest a b?" {
		t.Errorf("doubt is a way round a stricter catch-all: %s", got)
	}
}

func TestARequesterIsOnePersonUnderEitherName(t *testing.T) {
	const id, email = "U0ANA", "Ana@example.com"
	known := map[string]string{id: "ana@example.com", email: id}
	for _, c := range []struct{ when, want, unknownByID, unknownByEmail string }{
		{`requester == "U0ANA"`, "deny r", "deny r", "deny r?"},
		{`"ANA@example.com" == requester`, "deny r", "deny r?", "deny r"},
		{`requester != "U0ANA"`, "ask defaults", "ask defaults", "deny r?"},
		{`requester != "ben@example.com"`, "deny r", "deny r?", "deny r"},
		{`requester in ["U0BEN", "ana@example.com"]`, "deny r", "deny r?", "deny r"},
		{`!(requester in ["U0ANA"])`, "ask defaults", "ask defaults", "deny r?"},
		{`requester in {"U0ANA": 1}`, "deny r", "deny r", "deny r?"},
		{`args.owner in [requester]`, "deny r", "deny r", "deny r?"},
		{`[args.owner].exists(o, o == requester)`, "deny r", "deny r", "deny r?"},
		{`requester == ""`, "ask defaults", "ask defaults", "ask defaults"},
		{`requester.endsWith("@example.com")`, "deny r", "deny r?", "deny r"},
		{`!requester.endsWith("@example.com")`, "ask defaults", "deny r?", "ask defaults"},
		{`requester.endsWith("example.com")`, "deny r", "deny r?", "deny r"},
		{`requester.matches("^U0(ANA|BEN)$")`, "deny r", "deny r", "deny r?"},
		{`matches(requester, args.owner)`, "deny r", "deny r", "deny r?"},
		{`requester.startsWith(args.owner + "")`, "deny r", "deny r", "deny r?"},
		{`requester.split("@")[1] == "example.com"`, "deny r", "deny r?", "deny r"},
	} {
		p := parse(t, fmt.Sprintf("rules: [{name: r, when: %q, action: deny}]", c.when))
		check := func(name string, aliases map[string]string, want string) {
			if got := outcome(p.Match(policy.Call{Requester: name, Aliases: aliases, Args: []byte(`{"owner":"U0ANA"}`)})); got != want {
				t.Errorf("%s for %s, knowing %v: got %q, want %q", c.when, name, aliases, got, want)
			}
		}
		check(id, known, c.want)
		check(email, known, c.want)
		check(id, nil, c.unknownByID)
		check(email, nil, c.unknownByEmail)
	}
	if _, err := policy.Compile(`args.people.all(requester, requester == "U0ANA")`); err == nil {
		t.Error("a loop may hide requester")
	}
}

func TestEachDirectorIsTriedAsTheRequester(t *testing.T) {
	p := parse(t, `rules:
  - {name: boss, when: requester == "U0BOSS", action: allow}
  - {name: deputy, when: requester == "U0DEPUTY", action: allow}
  - {name: intern, when: requester == "U0INTERN", action: deny}`)
	for director, want := range map[string]string{"U0BOSS": "allow boss", "U0DEPUTY": "allow boss", "U0SAM": "ask defaults", "U0INTERN": "deny intern"} {
		if got := outcome(p.Match(policy.Call{Requester: "U0BOSS", Directors: []string{"U0BOSS", director}})); got != want {
			t.Errorf("with %s: got %q, want %q", director, got, want)
		}
	}
}
