package suggest_test

import (
	"slices"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/report/history"
	"github.com/gatepost-bot/gatepost/internal/report/suggest"
	"github.com/gatepost-bot/gatepost/internal/testkit/gatetest"
)

func TestARejectionCountsWhoeverAsked(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ rule, requester string }{
		"nobody, so two had to approve": {`self_approval: false`, ""},
		"someone known only by id":      {`when: requester == "cy@example.com"`, "U0CY"},
	} {
		file := gatetest.Parse(t, gatetest.Defaults+`rules: [{tools: tag, risk: soft_write, `+c.rule+`}]`)
		call := gatetest.Call("tag", `{}`)
		call.Requester = "cy@example.com"
		enough := times(suggest.Needed, approved(file, call))
		call.Requester = c.requester
		rejected := approved(file, call)
		rejected.Outcome = history.Rejected
		if before, after := suggestions(t, file, enough...), suggestions(t, file, append(enough, rejected)...); len(before) != 1 || len(after) != 0 {
			t.Errorf("%s: %d suggestions without the rejection and %d with it, want 1 and 0", name, len(before), len(after))
		}
	}
}

func TestOnlyCallsThatTheRuleWouldAllowAreEvidence(t *testing.T) {
	t.Parallel()
	file := gatetest.Parse(t, `defaults: {channel: C0APPROVALS, approvers: [U0ANA], action: allow}
rules: [{tools: Bash, when: 'argv(args.command)[0] == "touch"', risk: soft_write}]`)
	direct := times(suggest.Needed, approved(file, gatetest.Call("Bash", `{"command":"touch a"}`)))
	inScript := times(suggest.Needed, approved(file, gatetest.Call("Bash", `{"command":"sh -c 'touch a'"}`)))
	if gate := inScript[0].Gate; gate.Rule != direct[0].Gate.Rule || gate.Doubt != "" {
		t.Fatalf("the script meets %+v", gate)
	}
	if found := suggestions(t, file, inScript...); len(found) > 0 {
		t.Errorf("approvals of scripts gave a rule for other calls:\n%s", found[0].YAML)
	}
	found := suggestions(t, file, slices.Concat(direct, inScript)...)
	if len(found) != 1 || found[0].Approved != len(direct) || found[0].FewerCards != len(direct) {
		t.Errorf("got %+v, want one suggestion that counts the %d direct calls", found, len(direct))
	}
}

func TestASuggestionKeepsARedactedNameThatHasASpace(t *testing.T) {
	t.Parallel()
	const text = gatetest.Defaults + "rules:\n  - {tools: tag, risk: soft_write, redact: [\"card number\"]}\n"
	file := gatetest.Parse(t, text)
	call := approved(file, gatetest.Call("tag", `{}`))
	pasted := gatetest.Parse(t, paste(text, suggestions(t, file, times(suggest.Needed, call)...)[0]))
	if gate := pasted.Policy.Match(call.Proposed()); !gate.Action.RunsAtOnce() || !slices.Equal(gate.Redact, []string{"card number"}) {
		t.Errorf("the pasted rule gives %+v", gate)
	}
}
