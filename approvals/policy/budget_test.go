package policy_test

import (
	"fmt"
	"math/big"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/config"
)

const budgetDefaults = `
groups: {finance: [U0FAY, finn@example.com], oncall: [finance, S0ONCALL1]}
defaults: {channel: C0A, approvers: [U0ANA]}
`

func parseWith(t *testing.T, text string) *policy.Policy {
	t.Helper()
	file, err := config.Parse("g.yaml", []byte(budgetDefaults+text), nil)
	if err != nil || file.Warnings != nil {
		t.Fatal(err, file)
	}
	return file.Policy
}

const refundBudgets = `
budgets:
  a day: {limit: 100.3, sum: args.amount, window: 1d}
  a customer: {limit: 2, by: args.customer, window: 30d}
rules:
  - {name: small, tools: [refund], when: args.amount < 500, risk: irreversible, action: allow, within: [a day, a customer]}
  - {name: refunds, tools: [refund]}
`

func TestARuleMatchesOnlyWhileItsBudgetsHaveRoom(t *testing.T) {
	p := parseWith(t, refundBudgets)
	ledger, start := policy.NewLedger(p), time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		hour         time.Duration
		args, noRoom string
	}{
		{0, `{"amount": -1, "customer": "a"}`, `"a day" cannot count this call: args.amount is negative`},
		{0, `{"customer": "a"}`, "args.amount is missing"},
		{0, `{"amount": "1", "customer": "a"}`, "args.amount is text, not a number"},
		{0, `{"amount": null, "customer": "a"}`, "args.amount is null"},
		{0, `{"amount": 1, "Amount": 400, "customer": "a"}`, "another letter case"},
		{0, `{"amount": 1}`, "args.customer is missing"},
		{0, `{"amount": 1, "customer": " "}`, "args.customer is empty"},
		{0, `{"amount": 1, "customer": {}}`, "is not text or a number"},
		{0, `{"amount": 100.1, "customer": 42}`, ""},
		{1, `{"amount": 0.2, "customer": "42"}`, ""},
		{1, `{"amount": 0, "customer": 42.0}`, `"a customer" has no room for this call: 2 of 2 calls used in the last 30 days, for the same args.customer.`},
		{23, `{"amount": 1e-20, "customer": "b"}`, `"a day" has no room for this call: 100.3 of 100.3 used in the last day.`},
		{24, `{"amount": 100.2, "customer": "b"}`, "0.2 of 100.3 used in the last day. It needs more than is left."},
		{24, `{"amount": 100.1, "customer": "b"}`, ""},
		{25, `{"amount": 0, "customer": "B "}`, ""},
		{25, `{"amount": 0, "customer": "b"}`, "2 of 2 calls"},
	} {
		ledger.Advance(start.Add(c.hour * time.Hour))
		gate := p.Match(policy.Call{Tool: "refund", Args: []byte(c.args), Room: ledger.Used})
		ledger.Take(gate.Shares)
		want := "ask refunds 0"
		if c.noRoom == "" {
			want = "allow small 2"
		}
		if got := fmt.Sprint(gate.Action, " ", gate.Rule, " ", len(gate.Shares), gate.Doubt); got != want || !strings.Contains(strings.Join(gate.NoRoom, " "), c.noRoom) {
			t.Errorf("%s at hour %d: got %s %q, want %s %q", c.args, c.hour, got, gate.NoRoom, want, c.noRoom)
		}
	}
}

func TestNoBudgetAllowsACallUnreadOrInPlaceOfPeopleWhoWereAsked(t *testing.T) {
	p, args := parseWith(t, refundBudgets), []byte(`{"amount": 1, "customer": "a"}`)
	for _, call := range []policy.Call{{Tool: "refund", Args: args}, {Tool: "refund", Args: args, Room: policy.Unspent, Asked: true}} {
		if gate := p.Match(call); gate.Rule != "refunds" || gate.Shares != nil {
			t.Errorf("got %+v", gate)
		}
	}
	for old, changed := range map[string]string{"100.3": "100.4", "1d": "2d", "sum: args.amount": "sum: args.cents", "by: args.customer": "by: agent"} {
		if parseWith(t, strings.Replace(refundBudgets, old, changed, 1)).Hash() == p.Hash() {
			t.Errorf("the hash does not cover %s", old)
		}
	}
}

func TestValuesThatDifferOnlyInFormShareALimit(t *testing.T) {
	for _, by := range []string{"args.to", `"[tool, args.to]"`} {
		p := parseWith(t, "budgets: {each: {limit: 1, window: 1d, by: "+by+"}}\nrules: [{tools: pay, action: allow, within: each}]")
		ledger := policy.NewLedger(p)
		allows := func(to string) bool {
			gate := p.Match(policy.Call{Tool: "pay", Args: fmt.Appendf(nil, `{"to": %s}`, to), Room: ledger.Used})
			ledger.Take(gate.Shares)
			return gate.Action == policy.Allow
		}
		for first, others := range map[string][]string{
			`42`:          {`"042"`, `"+42"`, `"42.0"`, `4.2e1`, `"\uff14\uff12"`},
			`1.5`:         {`"1.5"`},
			`"Jos\u00e9"`: {`"jose\u0301"`, `"Jo\u200bs\u00e9"`, `["Jos\u00e9"]`, `["a", "b"]`, `"\u200b"`},
		} {
			if !allows(first) {
				t.Errorf("by %s: %s has no room", by, first)
			}
			for _, other := range others {
				if allows(other) {
					t.Errorf("by %s: %s has room after %s", by, other, first)
				}
			}
		}
	}
}

func TestASpentBudgetUncoversNothing(t *testing.T) {
	for masks, want := range map[[2]string]string{
		{"iban", "note"}:   "70 of 100",
		{"salary", "iban"}: "too much of 100",
		{"iban", "salary"}: "too much of 100",
	} {
		p := parseWith(t, fmt.Sprintf(`
budgets: {pay: {limit: 100, sum: args.salary, window: 1d}}
rules: [{tools: pay, action: allow, within: pay, redact: %s}, {tools: pay, redact: %s}]`, masks[0], masks[1]))
		gate := request.Call{Tool: "pay", Args: []byte(`{"salary":40,"iban":"x"}`)}.MatchWithin(p, func(policy.Share) (*big.Rat, error) { return big.NewRat(70, 1), nil })
		if !slices.Contains(gate.Redact, masks[0]) || !slices.Contains(gate.Redact, masks[1]) || !strings.Contains(gate.NoRoom[0], want) {
			t.Errorf("%q: masks %q and says %q", masks, gate.Redact, gate.NoRoom)
		}
	}
}

func TestMemberAndSum(t *testing.T) {
	names := map[string]string{"U0FINN": "finn@example.com", "U0OTTO": "otto@example.com", "fay@example.com": "U0FAY"}
	oncall := map[policy.Member][]string{"S0ONCALL1": {"U0OTTO"}}
	for _, c := range []struct {
		when string
		call policy.Call
		want string
	}{
		{`member(requester, "finance")`, policy.Call{Requester: "U0FAY"}, "allow"},
		{`member(requester, "finance")`, policy.Call{Requester: "U0FINN", Aliases: names}, "allow"},
		{`member(requester, "finance")`, policy.Call{Requester: "fay@example.com", Aliases: names}, "allow"},
		{`member(requester, "finance")`, policy.Call{Requester: "U0OTTO", Aliases: names}, "ask"},
		{`member(requester, "finance")`, policy.Call{}, "ask"},
		{`!member(requester, "finance")`, policy.Call{Requester: "U0FINN"}, "doubt"},
		{`member(requester, "oncall")`, policy.Call{Requester: "U0OTTO", Aliases: names, UserGroups: oncall}, "allow"},
		{`!member(requester, "oncall")`, policy.Call{Requester: "U0OTTO", Aliases: names}, "doubt"},
		{`member(args.to, "finance")`, policy.Call{Args: []byte(`{"to": "Finn@example.com"}`)}, "allow"},
		{`member(args.to, "finance")`, policy.Call{Args: []byte(`{"to": 1}`)}, "doubt"},
		{`sum(args.items.map(i, i.price)) == 0.3`, policy.Call{Args: []byte(`{"items": [{"price": 0.1}, {"price": 0.2}]}`)}, "allow"},
		{`sum(args.items) == 0`, policy.Call{Args: []byte(`{"items": []}`)}, "allow"},
		{`sum(args.items) > 9223372036854775807`, policy.Call{Args: []byte(`{"items": [9223372036854775807, 1]}`)}, "allow"},
		{`sum(args.items) < 9`, policy.Call{Args: []byte(`{"items": [1, "2"]}`)}, "doubt"},
		{`sum(args.items) < 9`, policy.Call{Args: []byte(`{"items": 1}`)}, "doubt"},
	} {
		gate := parseWith(t, fmt.Sprintf("rules: [{when: %q, action: allow}]", c.when)).Match(c.call)
		got := string(gate.Action)
		if gate.Doubt != "" {
			got = "doubt"
		}
		if got != c.want {
			t.Errorf("%s of %+v: got %s (%s), want %s", c.when, c.call, got, gate.Doubt, c.want)
		}
	}
}

func TestMistakesInBudgetsAreRefused(t *testing.T) {
	const day = "budgets: {day: {limit: 5, window: 1d}}\n"
	for text, want := range map[string]string{
		"budgets: {day: {window: 1d}}":                                             "limit: missing",
		"budgets: {day: {limit: 5}}":                                               "window: missing",
		"budgets: {day: {limit: -5, window: 1d}}":                                  "not a number from 0 up",
		"budgets: {day: {limit: $5, window: 1d}}":                                  "not a number from 0 up",
		"budgets: {day: {limit: 2.5, window: 1d}}":                                 "not a number of calls",
		"budgets: {day: {limit: 5, window: 1d, sum: cents}}":                       "undeclared reference",
		"budgets: {day: {limit: 5, window: 1d, by: [agent, tool]}}":                "put a list in quotes",
		"budgets: {day: {limit: 5, window: 1d, by: effects(args.command)}}":        "only in a rule's when",
		day + "rules: [{tools: a, within: days}]":                                  `did you mean "day"`,
		day + "rules: [{tools: a, within: []}]":                                    "the list is empty",
		day + "rules: [{tools: a, within: day, action: deny}]":                     "spends nothing",
		day + "rules: [{tools: a, within: day, action: allow, risk: high_stakes}]": "cannot be allowed",
		day + "rules: [{tools: a, action: allow, risk: irreversible}]":             "name a budget under within",
		`rules: [{when: 'member(requester, "finanse")'}]`:                          `did you mean "finance"`,
		`rules: [{when: 'member(requester, args.group)'}]`:                         "a group's name in quotes",
	} {
		if _, err := config.Parse("g.yaml", []byte(budgetDefaults+text), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
