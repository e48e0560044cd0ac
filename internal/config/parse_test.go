package config

import (
	"errors"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/internal/config/check"
)

// minimal is three lines long.
const minimal = `groups: {support: [U01SAM, noor@example.com], finance: [U02ADA]}
defaults: {channel: C01, approvers: [support]}

`

func lookupIn(variables map[string]string) func(string) (string, bool) {
	return func(name string) (string, bool) { return variables[name], variables[name] != "" }
}

func mustParse(t *testing.T, text string) *File {
	t.Helper()
	file, err := Parse("g.yaml", []byte(text), lookupIn(map[string]string{"KEY": "hunter2"}))
	if err != nil {
		t.Fatalf("%v\nin:\n%s", err, text)
	}
	return file
}

func TestBuiltInDefaults(t *testing.T) {
	file := mustParse(t, minimal+`
servers: {files: {command: [serve, 010, "$${HOME}"], env: {TOKEN: "t-${KEY}", MODE: "${MODE:-safe}"}}}
agents: {helper: {model: {name: m, api_key: "${KEY}"}, instructions: "Print ${HOME}", servers: files}}
digest: {cron: 0 9 * * mon-fri, zone: Asia/Tokyo}`)
	friday := time.Date(2026, time.January, 9, 1, 0, 0, 0, time.UTC)
	for _, c := range []struct{ got, want any }{
		{file.Policy.Default(), policy.Gate{
			Rule: "defaults", Action: policy.Ask, Channel: "C01", SelfApproval: true, Notify: policy.NotifyMention,
			Stages:    []policy.Stage{{Approvers: []policy.Member{"U01SAM", "noor@example.com"}, Quorum: 1}},
			Decisions: []policy.Decision{policy.Approve, policy.Edit, policy.Reject},
			Timeout:   4 * time.Hour, OnTimeout: policy.TimeoutReject, ValidFor: time.Hour, Lease: 30 * time.Second,
		}},
		{file.Servers["files"], Server{
			Command: []string{"serve", "010", "${HOME}"}, Timeout: 5 * time.Minute,
			Env: map[string]string{"TOKEN": "t-hunter2", "MODE": "safe"},
		}},
		{file.Agents["helper"], Agent{
			Model:        &Model{Provider: "openai", Name: "m", BaseURL: "https://api.openai.com/v1", APIKey: "hunter2"},
			Instructions: "Print ${HOME}", Servers: []string{"files"}, MaxSteps: 25, MaxTime: 10 * time.Minute, Conduct: Conduct{MaxRevisions: 3},
		}},
		{file.PendingPerAgent, 10_000},
		{file.Digest.Channel, "C01"},
		{file.Digest.Schedule.Next(friday).UTC(), friday.Add(71 * time.Hour)},
		{file.Warnings, []string(nil)},
	} {
		if !reflect.DeepEqual(c.got, c.want) {
			t.Errorf("\n got %+v\nwant %+v", c.got, c.want)
		}
	}
}

func TestInheritanceNeverLoosens(t *testing.T) {
	gates := mustParse(t, `
defaults:
  {channel: C01, approvers: [U01, U02], risk: read_only, action: allow, idempotent: true, self_approval: true,
   grant_for: 1h, redact: password, escalate: {approvers: U03}, working_hours: {zone: UTC, from: 9am, to: "17:00"}}
rules:
  - {tools: plain, redact: card.number}
  - {tools: grave, risk: high_stakes, on_timeout: hold, working_hours: always}
  - {tools: two, quorum: 2}
  - {tools: staged, then: {approvers: U04}}
  - {tools: once, risk: irreversible, grant_for: never}
`).Policy.Gates()
	for _, gate := range gates[:5] {
		if gate.Action != policy.Ask || gate.Idempotent || (gate.GrantFor > 0) != (gate.Rule == "plain") ||
			gate.SelfApproval == (gate.Rule == "grave") {
			t.Errorf("%+v", gate)
		}
	}
	plain, grave := gates[0], gates[1]
	if !reflect.DeepEqual(plain.Redact, []string{"password", "card.number"}) || plain.OnTimeout != policy.TimeoutEscalate ||
		plain.Escalate[0].Timeout != 4*time.Hour || plain.Hours.From != 9*60 || len(plain.Hours.Days) != 5 {
		t.Errorf("%+v", plain)
	}
	if grave.Escalate != nil || grave.Hours != nil || gates[5].Stages[0].Quorum != 1 {
		t.Errorf("%+v\n%+v", grave, gates[5])
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = `groups:
  support: [sam@example.com]
defaults:
  channel: "#approvals"
  approvers: [support]
  timeout: 48h
  remind: [15m, 1h30m]
  require_reason: true
  working_hours: {zone: UTC, days: [sun, fri, sat], from: "09:00", to: "17:00"}
rules:
  - tools: [refund]
    risk: high_stakes
    title: "Refund für {{args.to}}"
`
	replace := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(replace("\n", "\r\n"))
	if err != nil {
		t.Fatal(err)
	}
	want := mustParse(t, clean).Policy.Hash()
	for name, text := range map[string]string{
		"BOM":                "\ufeff" + clean,
		"UTF-16 and CRLF":    utf16,
		"document markers":   "---\n" + clean + "---\n",
		"words for time":     replace("48h", "2 Days", "[15m, 1h30m]", "[1.5 hours, 15 min]", `"09:00"`, "9:00", `"17:00"`, "5 PM"),
		"one for a list":     replace("[support]", "support", "[refund]", "refund", "[sun, fri, sat]", "Friday-Sun"),
		"letter case":        replace("sam@", "Sam@", "high_stakes", "High-Stakes", "true", "Yes", "#approvals", "#Approvals"),
		"unquoted channel":   replace(`"#approvals"`, "#approvals  # here"),
		"non-breaking space": replace("Refund f", "Refund\u00a0f", "48h", "48\u00a0h"),
		"no hash":            replace(`"#approvals"`, "approvals"),
		"a nested group":     replace("support: [sam@example.com]", "support: [team]\n  team: [sam@example.com]"),
		"anchors and merge":  "x-base: &base {risk: high_stakes, tools: other}\n" + replace("risk: high_stakes", "<<: *base"),
		"empty sections":     clean + "servers:\nagents:\nadmins:\n",
	} {
		if mustParse(t, text).Policy.Hash() != want {
			t.Errorf("%s changed the meaning", name)
		}
	}
}

func TestProblemsNameTheLineAndTheFix(t *testing.T) {
	rule := func(keys string) string { return minimal + "rules:\n  - tools: pay\n    " + keys }
	for _, c := range []struct{ text, want string }{
		{"", "1: the file is empty"},
		{"rules: []", "1: defaults: missing"},
		{"defaults: {channel: C01}", "1: approvers: missing"},
		{"defaults: {channel: C01, approvers: []}", "1: approvers: the list is empty"},
		{"defaults:\n  approvers: U01\n  channel: # fill in", "3: channel: has no value"},
		{"defaults:\n\tchannel: C01", "2: not valid YAML (found character that cannot start any token); indent with spaces"},
		{"defaults:\u00a0\n  channel: C01", "1: not valid YAML (mapping values are not allowed in this context); use plain spaces"},
		{"groups: {a: [b], b: [a]}\ndefaults: {channel: C01, approvers: a}", `1: b: the group "a" would contain itself`},
		{minimal + "---\nrules: []", "4: a second YAML document"},
		{minimal + "admins: Zo\xeb", "4: this line is not valid text"},
		{minimal + "retention: {decided: 99999d}", "use 1s to 36500d"},
		{minimal + "rules: [{risk: read_only}]", "4: rules: this rule does not say what it matches"},
		{minimal + "rules: [{tools: [], risk: read_only}]", "4: tools: the list is empty"},
		{minimal + "rules:\n- tools: a, b", `5: tools: "a, b" holds ","`},
		{minimal + "rules:\n- tools: “delete”", "5: tools: \"“delete”\" holds"},
		{minimal + "rules:\n- tools: [*_file]", "5: not valid YAML (a value starts with * but names no anchor); put a pattern"},
		{minimal + "rules:\n- {name: a, tools: x}\n- {name: a, tools: y}", `6: name: the rule on line 5 is also called "a"`},
		{rule("name: defaults"), "6: name: \"defaults\" is the name"},
		{rule("aprovers: [finance]"), `6: aprovers: unknown key; did you mean "approvers"?`},
		{rule("tools: other"), "6: tools: already set on line 5"},
		{rule("approvers: [finanse]"), `6: approvers: there is no group "finanse"; did you mean "finance"?`},
		{rule("approvers: SUPPORT"), `did you mean "support"?`},
		{rule("approvers: a@example.com, b@example.com"), "write several as a list"},
		{rule("approvers: ${KEY}"), `6: approvers: "${KEY}" is not a name`},
		{rule("approvers:"), "6: approvers: has no value"},
		{rule("quorum: 3"), "6: quorum: stage 1 needs 3 different people"},
		{rule("quorum: 1.5"), "6: quorum: \"1.5\" is not a whole number"},
		{rule("then: [{approvers: U01SAM}, {approvers: noor@example.com}]"), "6: then: stage 3 needs"},
		{rule("risk: ireversible"), `did you mean "irreversible"?`},
		{rule("risk: irreversible\n    action: allow"), "7: action: a call whose risk is irreversible cannot be allowed"},
		{rule("action: review"), "6: action: review needs the call that takes it back"},
		{rule("undo: {tool: x}"), "6: undo: is only for action: review"},
		{rule("when: amount > 5"), "6: when: undeclared reference to 'amount'"},
		{rule("when:"), "6: when: has no value"},
		{rule("when: ! args.dry_run"), "6: when: YAML takes a leading ! for a tag"},
		{rule("when: !has(args.a) || args.b"), "put the whole value in"},
		{rule("title: Order #{{args.id}}"), "6: title: YAML takes the # for a comment"},
		{rule("title: {{args.id}}"), "6: title: expected one value; put it in quotes"},
		{rule("title: Pay {{args.id"), "6: title: a placeholder's braces"},
		{rule("decisions: [reject]"), "6: decisions: this leaves no way to say yes"},
		{rule("editable: []"), "6: editable: the list is empty"},
		{rule("redact: a, b"), "6: redact: \"a, b\" is not an argument's name"},
		{rule("timeout: 30"), "6: timeout: \"30\" is not a length of time"},
		{rule("timeout: 1M"), "is not a length of time"},
		{rule("timeout: 99999999999999999999d"), "out of range"},
		{rule("lease: 500ms"), "6: lease: \"500ms\" is out of range"},
		{rule("on_timeout: approve"), "use one of: reject, escalate, hold"},
		{rule("on_timeout: escalate"), "6: on_timeout: there is nobody to escalate to"},
		{rule("on_timeout: hold\n    escalate: {approvers: finance}"), "7: escalate: has no effect"},
		{rule("risk: high_stakes\n    grant_for: 1h"), "7: grant_for: a grant never covers"},
		{rule("working_hours: {zone: EST, from: 9am, to: 5pm}"), "6: zone: \"EST\" is not a time zone"},
		{rule("working_hours: {zone: UTC, from: 9am, to: 5}"), "6: to: \"5\" is not a time of day"},
		{minimal + "digest: {cron: 0 9 31 2 *}", "never comes"},
		{minimal + "digest: {cron: TZ=UTC}", "put the time zone under `zone`"},
		{minimal + "servers: {a: {}}", "4: a: a server needs exactly one"},
		{minimal + "servers: {a: {command: run --key hunter2}}", "4: command: no shell splits this"},
		{minimal + "servers: {a: {url: 'ftp://u:hunter2@host'}}", "4: url: not a web address"},
		{minimal + "servers: {a: {command: x, env: [TOKEN=hunter2]}}", "4: env: expected `key: value` pairs"},
		{minimal + "servers: {a: {command: x, env: {TOKEN=hunter2}}}", "4: env: write each entry as"},
		{minimal + "agents: {a: {servers: files}}", `4: servers: there is no server "files"`},
		{minimal + "agents: {a: {webhook: {url: 'https://a.example', secret: hunter2}}}", "4: secret: not 24 or more bytes in base64"},
		{minimal + "agents: {a: {webhook: {url: 'https://a.example', secret: '${UNSET}'}}}", "4: secret: ${UNSET} is not set"},
		{minimal + "agents: {a: {webhook: {url: 'https://a.example'}}}", "secret: missing; make one with"},
		{minimal + "agents: {a: {webhook: 'https://a.example/hunter2'}}", "4: webhook: expected `key: value` pairs"},
		{minimal + "agents: {a: {model: {provider: other, name: m}}}", `4: provider: "other" is not known`},
		{minimal + "agents: {a: {model: {provider: responses, name: m}}}", "openai-responses"},
		{minimal + "agents: {a: {model: {provider: anthropic, name: m, effort: minimal}}}", `4: effort: "minimal" is not known`},
		{minimal + "agents: {a: {model: {name: m, headers: {api-key:hunter2}}}}", "with a space after the colon"},
		{minimal + "agents: {a: {model: {name: m}, max_tokens_per_day: 0}}", "4: max_tokens_per_day: "},
		{minimal + "agents: {a: {model: {name: m}, tools: ['get_.*']}}", "looks like a regular expression"},
		{minimal + "agents: {a: {model: {name: m, thinking: adaptive}}}", "4: thinking: only for the provider anthropic"},
		{minimal + "agents: {a: {model: {provider: anthropic, name: m, thinking: lots}}}", `4: thinking: "lots" is not known`},
		{minimal + "agents: {a: {model: {provider: anthropic, name: m, thinking: 1023}}}", "4: thinking: a budget is at least 1024"},
		{minimal + "agents: {a: {model: {provider: anthropic, name: m, thinking: 2000, max_tokens: 2000}}}", "less than max_tokens (2000)"},
		{minimal + "agents: {a: {model: {name: m, api_key:hunter2}}}", "4: api_key: put a colon and a space"},
		{minimal + "agents: {a: {model: {name: m, api_key: '${UNSET}'}}}", "4: api_key: ${UNSET} is not set"},
	} {
		_, err := Parse("g.yaml", []byte(c.text), lookupIn(map[string]string{"KEY": "hunter2"}))
		problems, _ := errors.AsType[check.Problems](err)
		if len(problems) != 1 || !strings.HasPrefix(err.Error(), "g.yaml:") || !strings.Contains(err.Error(), c.want) ||
			strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s\n got %v\nwant %s", strings.TrimPrefix(c.text, minimal), err, c.want)
		}
	}
}

func TestAllProblemsAtOnceInOrder(t *testing.T) {
	_, err := Parse("g.yaml", []byte("limits: {pending_per_agent: 0}\nrules: [{tools: a, risk: x}]\ndefaults: {channel: C01}"), nil)
	problems, _ := errors.AsType[check.Problems](err)
	if len(problems) != 3 || problems[0].Line != 1 || problems[2].Line != 3 {
		t.Errorf("got:\n%v", err)
	}
}

func TestQuorumsThatCanBeMet(t *testing.T) {
	for _, keys := range []string{"then: {approvers: U01SAM}", "approvers: S01TEAM, quorum: 9", "quorum: 2, then: {approvers: [finance, support]}"} {
		if _, err := Parse("g.yaml", []byte(minimal+"rules: [{tools: a, "+keys+"}]"), nil); err != nil {
			t.Errorf("%s: %v", keys, err)
		}
	}
}

func TestWarnings(t *testing.T) {
	for rules, want := range map[string]string{
		"[{tools: get_*}, {tools: get_key, when: args.a}]":    `rule "get_key when args.a" is unreachable: rule "get_*"`,
		"[{tools: get_*}, {name: b, tools: [put, get_key]}]":  `rule "b" is unreachable for "get_key"`,
		"[{tools: a, risk: read_only, approvers: finance}]":   "run without asking",
		"[{tools: a, timeout: 1h, remind: 2h}]":               "expires before the reminder",
		"[{tools: a, approvers: SRE}]":                        "taken for a Slack user group's id",
		"[{tools: a, when: args.a}, {tools: a, agents: bot}]": "",
	} {
		got := strings.Join(mustParse(t, minimal+"rules: "+rules).Warnings, "\n")
		if !strings.Contains(got, want) || strings.HasPrefix(got, "g.yaml:4: ") == (want == "") {
			t.Errorf("%s: got %q, want %q", rules, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(minimal + "rules: [&a {<<: *a, tools: a, when: args.n > 1.5, working_hours: {zone: UTC, from: 9am, to: 5pm}}]")
	f.Add(minimal + "servers: {a: {command: [x]}}\nagents: {b: {model: {name: m}}}\ndigest: {cron: '@daily'}")
	f.Fuzz(func(t *testing.T, text string) {
		file, err := Parse("g.yaml", []byte(text), nil)
		if problems, _ := errors.AsType[check.Problems](err); (file == nil) != (len(problems) > 0) {
			t.Fatalf("neither a file nor problems with lines: %v", err)
		}
	})
}

func TestInspectNeedsNoSecrets(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("g.yaml", []byte(minimal+`agents: {a: {model: {name: m, base_url: "${URL}", api_key: "${KEY}"}}}`), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Inspect("g.yaml", nil); err != nil {
		t.Error(err)
	}
	if _, err := Load("g.yaml", nil); err == nil {
		t.Error("Load accepted an unset variable")
	}
}
