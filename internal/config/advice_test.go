package config

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/approvals/policy"
)

func TestFollowingThePreconditionsAdviceOpensNoGate(t *testing.T) {
	const rules = `
  - {tools: get, agents: intern, action: deny}
  - {tools: pay, precondition: {server: shop, tool: get, condition: result.ok}}
`
	_, err := Parse("g.yaml", []byte(withShop+rules), nil)
	if err == nil || !strings.Contains(err.Error(), "add read_only: true to this precondition") {
		t.Fatalf("got %v", err)
	}
	advised := strings.Replace(rules, "tool: get,", "tool: get, read_only: true,", 1)
	file, err := Parse("g.yaml", []byte(withShop+advised), nil)
	if err != nil {
		t.Fatal(err)
	}
	for agent, want := range map[string]policy.Action{"intern": policy.Deny, "other": policy.Ask} {
		if got := file.Policy.Match(policy.Call{Agent: agent, Server: "shop", Tool: "get", Args: json.RawMessage("{}")}).Action; got != want {
			t.Errorf("%s's call gets %s, want %s", agent, got, want)
		}
	}
	_, err = Parse("g.yaml", []byte(withShop+advised+"  - {tools: get, risk: irreversible}\n"), nil)
	if err == nil || !strings.Contains(err.Error(), "use a tool that only reads") {
		t.Errorf("a tool that a rule says writes got %v", err)
	}
}

func TestAnUnreachableRuleIsMovedUpOnlyWhereThatTightens(t *testing.T) {
	for rules, move := range map[string]bool{
		"[{tools: a*, action: allow}, {tools: ab}]":               true,
		"[{tools: a*}, {tools: [ab, c], action: deny}]":           true,
		"[{tools: a*, action: deny}, {tools: ab, action: allow}]": false,
		"[{tools: a*, action: deny}, {tools: ab}]":                false,
		"[{tools: a*}, {tools: [ab, c], risk: read_only}]":        false,
	} {
		file, err := Parse("g.yaml", []byte(minimal+"rules: "+rules), nil)
		if err != nil || len(file.Warnings) != 1 || strings.Contains(file.Warnings[0], "above that one") != move {
			t.Errorf("%s: got %v and %v", rules, file.Warnings, err)
		}
	}
}
