package config

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/approvals/policy"
)

const withShop = minimal + "servers: {shop: {command: [shop]}}\nrules:\n"

func TestARuleThatCannotBeEnforcedIsRefused(t *testing.T) {
	const (
		lookups = "  - {tools: get, risk: read_only}\n"
		undo    = "undo: {server: shop, tool: back}"
		checked = "  - {tools: pay, precondition: {server: shop, tool: get, condition: result.ok}}\n"
	)
	review := func(keys string) string { return "  - {tools: pay, action: review, " + keys + "}\n" }
	undoWith := func(args string) string { return review("undo: {server: shop, tool: back, args: " + args + "}") }
	for rules, want := range map[string]string{
		review("risk: irreversible, " + undo):      "cannot be reviewed afterwards",
		review("risk: high_stakes, " + undo):       "cannot be reviewed afterwards",
		review("undo: {server: shpo, tool: back}"): `there is no server "shpo"`,
		review("undo: {tool: back}"):               "server: missing",
		review("undo: back"):                       "expected `key: value` pairs",
		undoWith(`[a]`):                            "args as `name: value` pairs",
		undoWith(`{a: "{{id}}"}`):                  "must start with args or result",
		undoWith(`{a: "{{args.id}"}`):              "do not pair up",
		undoWith(`{a: {{args.id}}}`):               "put the placeholder in quotes",
		undoWith(`{a: 0x10}`):                      "not how JSON writes it",
		undoWith(`&a {a: [*a]}`):                   "no anchor refers to itself",

		lookups + strings.Replace(checked, "tools: pay", "tools: [pay, propose_plan]", 1): "propose_plan only asks a person",

		checked: `does not class "get" as read-only`,
		"  - {tools: get, action: allow}\n" + checked:                                  "does not class",
		"  - {tools: get, agents: a, risk: read_only}\n" + checked:                     "does not class",
		"  - {tools: get, when: args.x, risk: soft_write}\n" + lookups + checked:       `classes "get" as soft_write`,
		lookups + strings.Replace(checked, "result.ok", "reslt.ok", 1):                 "undeclared reference",
		lookups + strings.Replace(checked, ", condition: result.ok", "", 1):            "condition: missing",
		lookups + strings.Replace(checked, "get,", `get, args: {a: "{{result}}"},`, 1): "must start with args,",
		"  - {tools: pay, when: result.ok}\n":                                          "undeclared reference",
	} {
		if _, err := Parse("g.yaml", []byte(withShop+rules), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s got %v\nwant %s", rules, err, want)
		}
	}
}

func TestInDoubtReviewNeverWinsAndEveryPreconditionApplies(t *testing.T) {
	file, err := Parse("g.yaml", []byte(withShop+`
  - {tools: get, risk: read_only}
  - {name: small, tools: pay, when: args.amount < 10, action: review, undo: {server: shop, tool: back}}
  - {name: others, tools: pay, action: allow, precondition: {server: shop, tool: get, condition: result.ok}}
`), nil)
	if err != nil {
		t.Fatal(err)
	}
	sure := file.Policy.Match(policy.Call{Tool: "pay", Args: json.RawMessage(`{"amount":1}`)})
	if sure.Action != policy.Review || sure.Undo == nil || sure.Preconditions != nil {
		t.Errorf("without doubt: %+v", sure)
	}
	gate := file.Policy.Match(policy.Call{Tool: "pay"})
	if gate.Rule != "small" || gate.Action != policy.Ask || gate.Undo != nil || len(gate.Preconditions) != 1 {
		t.Errorf("in doubt: %+v", gate)
	}
}

func TestATemplateKeepsTypesAndDigits(t *testing.T) {
	file, err := Parse("g.yaml", []byte(withShop+`
  - tools: pay
    action: review
    undo:
      server: shop
      tool: back
      args: {n: 9007199254740993, f: 1.50, "{{key}}": [true, null, "7", "{{ result.items.0 }}"], all: "{{args}}", why: "{{args.a}} #{{result.id}}"}
`), nil)
	if err != nil {
		t.Fatal(err)
	}
	undo := file.Rules[0].Gate.Undo
	const args, result = `{"a":"say \"{{result.id}}\""}`, `{"id":1.10,"items":[{"b":1e400}]}`
	want := `{"n":9007199254740993,"f":1.50,"{{key}}":[true,null,"7",{"b":1e400}],"all":` + args + `,"why":"say \"{{result.id}}\" #1.10"}`
	asText, _ := json.Marshal(result)
	for _, result := range []json.RawMessage{json.RawMessage(result), asText} {
		if got, err := undo.Fill(json.RawMessage(args), result); err != nil || string(got) != want {
			t.Errorf("got %s, %v\nwant %s", got, err, want)
		}
	}
	for _, result := range []string{``, `null`, `"secret"`, `{"id":{"secret":1},"items":[1]}`, `{"id":null,"items":[1]}`, `{"id":1,"items":[]}`} {
		if got, err := undo.Fill(json.RawMessage(args), json.RawMessage(result)); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %s, %v", result, got, err)
		}
	}
	if sources := undo.Sources()["why"]; len(sources) != 2 || !slices.Equal(sources[1], []string{"id"}) {
		t.Errorf("the sources of why: %v", sources)
	}
}
