package replay

import (
	"slices"
	"testing"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/report/history"
	"github.com/gatepost-bot/gatepost/internal/testkit/gatetest"
)

func TestAnEditedCallIsComparedWithinItsBudget(t *testing.T) {
	parse := func(rules string) *policy.Policy {
		return gatetest.Parse(t, gatetest.Defaults+"budgets: {day: {limit: 9, sum: args.n, window: 1d}}\nrules: "+rules).Policy
	}
	const today = `[{tools: pay, quorum: 2, within: day}, {tools: pay, approvers: [U0ANA, U0BEN, U0CY], quorum: 3}]`
	r := &request.Request{Call: gatetest.Call("pay", `{"n":1}`), Edited: []byte(`{"n":2}`)}
	r.Gate = r.MatchWithin(parse(today), policy.Unspent)
	for rules, want := range map[string][]string{
		today:                       nil,
		`[{tools: pay, quorum: 2}]`: {"a lost budget"},
		`[{tools: pay, within: day}, {tools: pay, quorum: 2}]`: {"fewer votes"},
	} {
		if got := compare(history.Entry{Request: r}, policy.Call{Room: policy.Unspent}, parse(rules)).How; !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", rules, got, want)
		}
	}
}

func TestWhoIsAskedIsComparedWithoutALookUp(t *testing.T) {
	parse := func(keys string) *policy.Policy {
		return gatetest.Parse(t, gatetest.Defaults+"servers: {hr: {url: 'http://127.0.0.1:1'}}\nrules: [{name: pay, tools: pay, "+keys+"}]").Policy
	}
	from := func(rest string) string {
		return "approvers_from: {server: hr, tool: on_call, read_only: true, pick: result" + rest + "}"
	}
	today := from(", among: [U0CY, U0DOT]")
	r := &request.Request{Call: gatetest.Call("pay", `{}`)}
	r.Gate = r.Match(parse(today))
	r.Gate.Personal, r.Gate.Stages = true, []policy.Stage{{Approvers: []policy.Member{"U0CY"}, Quorum: 1}}
	for keys, want := range map[string][]string{
		today:                         nil,
		from(", among: U0CY"):         nil,
		from(""):                      {"a new or wider look-up of approvers", "other approvers"},
		today + ", deputies: [U0DOT]": {"more deputies"},
		"approvers: U0ANA":            {"other approvers"},
	} {
		if got := compare(history.Entry{Request: r}, policy.Call{}, parse(keys)).How; !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", keys, got, want)
		}
	}
}
