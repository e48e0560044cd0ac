package policy_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/internal/config"
)

func inApp(command string) policy.Call {
	call := shell(command)
	call.Context = []byte(`{"cwd":"/app/src","project":"/app"}`)
	return call
}

func TestLineFunctions(t *testing.T) {
	for when, command := range map[string]string{
		`commands(args.command) == [["cd", "a"], ["ls", "-l"], ["head"]]`:                  "cd a && ls -l | head",
		`commands(args.command) == [["curl", "a"], ["sh"]]`:                                "curl a | sh",
		`commands(args.command) == []`:                                                     "",
		`effects(args.command) == ["local", "publish"]`:                                    "mise run test && git push",
		`effects(args.command) == ["unknown"]`:                                             "echo '",
		`edit_effects(args.command) == ["destroy"]`:                                        "../../a",
		`inside(args.command, context.project) && !inside(args.command, context.cwd)`:      "../a",
		`!inside(args.command, context.project) && inside(args.command, "/application/b")`: "/application/b/c",
	} {
		p := parse(t, fmt.Sprintf("programs: {local: mise run}\nrules: [{name: it, when: %q, action: allow}]", when))
		if got := outcome(p.Match(inApp(command))); got != "allow it" {
			t.Errorf("%s, of %q: %s", when, command, got)
		}
	}
}

func TestARuleOnCommandsIsInDoubtOnlyWhereOneIsHidden(t *testing.T) {
	p := parse(t, `rules:
  - {name: psql, when: 'commands(args.command).exists(c, c[0] == "psql")', approvers: [U0DB]}
  - {name: rest, tools: shell, risk: soft_write, action: allow}`)
	for command, want := range map[string]string{
		`ls "$dir" *.go | wc -l`:      "allow rest",
		`ls && x=$(sudo /bin/psql a)`: "ask psql",
		`cat steps | sh`:              "ask psql?",
		`$client a`:                   "ask psql?",
		`ls '`:                        "ask psql?",
	} {
		if got := outcome(p.Match(shell(command))); got != want {
			t.Errorf("%s: got %q, want %q", command, got, want)
		}
	}
}

func TestALineIsJudgedInEveryDirectoryThatTheCallNames(t *testing.T) {
	p := parse(t, `rules: [{name: routine, when: 'effects(args.command).all(e, e in ["read", "local"])', action: allow}]`)
	for args, want := range map[string]policy.Action{
		`{"command":"go build","cwd":"/app"}`:     policy.Allow,
		`{"command":"go build","cwd":".."}`:       policy.Allow,
		`{"command":"go build","cwd":"/etc"}`:     policy.Ask,
		`{"command":"go build","cwd":"../.."}`:    policy.Ask,
		`{"command":"touch a","cwd":"~"}`:         policy.Ask,
		`{"command":"touch a","workdir":"/etc"}`:  policy.Ask,
		`{"command":"cat config","cwd":"~/.ssh"}`: policy.Ask,
		`{"command":"rm -r api","cwd":"/tmp/a"}`:  policy.Ask,
	} {
		call := inApp("")
		if call.Args = []byte(args); p.Match(call).Action != want {
			t.Errorf("%s: got %q, want %s", args, outcome(p.Match(call)), want)
		}
	}
}

func TestCausesAreThePartsThatMadeACallAsk(t *testing.T) {
	const line = "go build && git fetch && git push && cat ../.env"
	for when, want := range map[string]string{
		`effects(args.command).all(e, e in ["read", "local", "network"])`:                "[`git push` publishes `cat ../.env` reads credentials]",
		`effects(args.command).all(e, e != "network")`:                                   "[`git fetch` uses the network]",
		`!("secret" in effects(args.command) && "publish" in effects(args.command))`:     "`git push` publishes",
		`size(effects(args.command)) > 0 && agent == "trusted"`:                          "[]",
		`effects(args.command).all(e, e != "destroy") && !args.command.contains("push")`: "[]",
	} {
		gate := parse(t, fmt.Sprintf("rules: [{when: %q, action: allow}]", when)).Match(inApp(line))
		if got := fmt.Sprint(gate.Causes); gate.Action != policy.Ask || !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", when, got, want)
		}
	}
	gate := parse(t, `rules: [{when: 'effects(args.command) == ["read"]', action: allow}]`).Match(inApp("a; b; c; d; e; f; g; git push"))
	if len(gate.Causes) != 5 || !strings.Contains(fmt.Sprint(gate.Causes), "git push") {
		t.Errorf("the limit hid a kind of effect: %v", gate.Causes)
	}
}

func TestProgramsAreCheckedAndChangeTheHash(t *testing.T) {
	if parse(t, "programs: {local: [a b]}").Hash() == parse(t, "programs: {publish: [a b]}").Hash() ||
		parse(t, "programs: {local: [a  b, c]}").Hash() != parse(t, "programs: {local: [c, a b]}").Hash() {
		t.Error("the hash does not follow the meaning of programs")
	}
	for text, want := range map[string]string{
		"programs: {locl: [a]}":        "local",
		"programs: {local: ['a *']}":   "first words",
		"programs: {local: ['a | b']}": "first words",
		"servers: {s: {command: a}}\nrules: [{tools: a, precondition: {server: s, tool: b, read_only: true, condition: 'effects(result) == []'}}]": "only in a rule's when",
	} {
		if _, err := config.Parse("g.yaml", []byte("defaults: {channel: C0APPROVALS, approvers: [U0ANY]}\n"+text), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", text, err)
		}
	}
}
