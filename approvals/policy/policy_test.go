package policy

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/gatepost-bot/gatepost/internal/testkit/proptest"
)

func gateOf(name string, action Action, risk Risk, quorums ...int) Gate {
	gate := Gate{
		Rule: name, Action: action, Risk: risk, Redact: []string{name},
		Channel: "C1", Decisions: []Decision{Approve}, Timeout: time.Hour, ValidFor: time.Hour, Lease: time.Minute,
	}
	for _, quorum := range append(quorums, 1) {
		gate.Stages = append(gate.Stages, Stage{Approvers: []Member{"S1"}, Quorum: quorum})
	}
	return gate
}

func mustNew(t *testing.T, defaults Gate, rules ...Rule) *Policy {
	t.Helper()
	p, err := New(rules, defaults, Options{})
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestFirstMatchWins(t *testing.T) {
	p := mustNew(t, gateOf("", Ask, Unclassified),
		Rule{Tools: []string{"get_*"}, Agents: []string{"intern"}, Gate: gateOf("intern", Deny, Unclassified)},
		Rule{Tools: []string{"get_*", "*.list"}, Gate: gateOf("reads", Allow, ReadOnly)},
		Rule{Servers: []string{"bank"}, When: mustCompile(t, "args.n > 5"), Gate: gateOf("big", Ask, HighStakes)},
	)
	for _, c := range []struct {
		call Call
		want string
	}{
		{Call{Tool: "get_a/b.c", Agent: "intern"}, "intern"},
		{Call{Tool: "get_", Server: "bank"}, "reads"},
		{Call{Tool: "a/b.list"}, "reads"},
		{Call{Tool: "forget_it"}, "defaults"},
		{Call{Tool: "GET_it"}, "defaults"},
		{Call{Tool: "pay", Server: "bank", Args: []byte(`{"n":6}`)}, "big"},
		{Call{Tool: "pay", Server: "bank", Args: []byte(`{"n":5}`)}, "defaults"},
	} {
		got := p.Match(c.call)
		if named, ok := p.Named(c.want); !ok || got.Rule != named.Rule || got.Doubt != "" {
			t.Errorf("%+v met %q (%s), want %q", c.call, got.Rule, got.Doubt, c.want)
		}
	}
	if _, ok := p.Named("other"); ok {
		t.Error("found a rule that does not exist")
	}
}

func TestDoubtTakesTheStrictestCandidate(t *testing.T) {
	unknown, never := mustCompile(t, "args.n > 5"), mustCompile(t, "false")
	for _, c := range []struct {
		name             string
		doubted, certain Gate
		want             string
		action           Action
	}{
		{"action first", gateOf("a", Ask, HighStakes), gateOf("b", Deny, ReadOnly), "b", Deny},
		{"then risk", gateOf("a", Ask, HighStakes), gateOf("b", Ask, Irreversible, 3), "a", Ask},
		{"unclassified outranks soft_write", gateOf("a", Ask, SoftWrite), gateOf("b", Ask, Unclassified), "b", Ask},
		{"then total quorum", gateOf("a", Ask, Irreversible, 2), gateOf("b", Ask, Unclassified, 1, 2), "b", Ask},
		{"then order", gateOf("a", Ask, Irreversible), gateOf("b", Ask, Irreversible), "a", Ask},
		{"never allowed", gateOf("a", Allow, ReadOnly), gateOf("b", Allow, SoftWrite), "b", Ask},
	} {
		p := mustNew(t, gateOf("", Deny, HighStakes),
			Rule{When: never, Gate: gateOf("not met", Deny, HighStakes)},
			Rule{When: unknown, Gate: c.doubted},
			Rule{Gate: c.certain},
			Rule{When: unknown, Gate: gateOf("not reached", Deny, HighStakes)},
		)
		got := p.Match(Call{Tool: "pay"})
		if got.Rule != c.want || got.Action != c.action || !slices.Equal(got.Redact, []string{"a", "b"}) ||
			got.Doubt != `The condition of rule "a" could not be evaluated: args.n is missing.` {
			t.Errorf("%s: got %+v", c.name, got)
		}
	}

	p := mustNew(t, gateOf("", Deny, Unclassified), Rule{When: unknown, Gate: gateOf("a", Allow, ReadOnly)})
	if got := p.Match(Call{}); got.Rule != "defaults" || p.Default().Doubt != "" {
		t.Errorf("the defaults are a candidate, and stay as they are: got %+v", got)
	}
}

func TestPatternsAgreeWithRegularExpressions(t *testing.T) {
	patterns, names := rapid.StringMatching(`[ab/*]{0,5}`), rapid.StringMatching(`[ab/*]{0,6}`)
	proptest.Check(t, func(t *rapid.T) {
		wide, narrow := patterns.Draw(t, "wide"), patterns.Draw(t, "narrow")
		expression := regexp.MustCompile("^" + strings.ReplaceAll(wide, "*", ".*") + "$")
		covered := Rule{Tools: []string{wide}}.Covers(Rule{Tools: []string{narrow}})
		for _, name := range rapid.SliceOfN(names, 30, 30).Draw(t, "names") {
			if match(wide, name) != expression.MatchString(name) {
				t.Fatalf("match(%q, %q) is wrong", wide, name)
			}
			if covered && match(narrow, name) && !match(wide, name) {
				t.Fatalf("%q does not cover %q: see %q", wide, narrow, name)
			}
		}
	})
}

func TestNewRefusesUnsafeGates(t *testing.T) {
	for name, spoil := range map[string]func(*Gate){
		"no action":           func(g *Gate) { g.Action = "" },
		"unknown risk":        func(g *Gate) { g.Risk = "mild" },
		"allowed high stakes": func(g *Gate) { g.Action, g.Risk = Allow, HighStakes },
		"no approvers":        func(g *Gate) { g.Stages[0].Approvers = nil },
		"no quorum":           func(g *Gate) { g.Stages[0].Quorum = 0 },
		"no channel":          func(g *Gate) { g.Channel = "" },
		"no lease":            func(g *Gate) { g.Lease = 0 },
		"a taken name":        func(g *Gate) { g.Rule = "defaults" },
		"an open placeholder": func(g *Gate) { g.Title = "Pay {{args.n}" },
		"a template function": func(g *Gate) { g.Title = "Pay {{args.n | upper}}" },
	} {
		gate := gateOf("a", Ask, Unclassified)
		spoil(&gate)
		if _, err := New([]Rule{{Gate: gate}}, gateOf("", Ask, Unclassified), Options{}); err == nil {
			t.Errorf("accepted %s", name)
		}
	}
}

func TestHashFollowsMeaning(t *testing.T) {
	hash := func(when string, action Action, tools ...string) string {
		rule := Rule{Tools: tools, When: mustCompile(t, when), Gate: gateOf("a", action, SoftWrite)}
		return mustNew(t, gateOf("", Ask, Unclassified), rule).Hash()
	}
	base := hash("args.n > 1.0", Ask, "a", "b")
	if hash("args.n>1.0", Ask, "b", "a") != base {
		t.Error("layout changed the hash")
	}
	for _, other := range []string{
		hash("args.n > 1.00000000000000000001", Ask, "a", "b"), hash("args.n > 1.0", Allow, "a", "b"), hash("args.n > 1.0", Ask, "a"),
	} {
		if other == base {
			t.Error("another meaning has the same hash")
		}
	}
}

func TestHeadline(t *testing.T) {
	args := []byte(`{"order":{"id":9007199254740993},"n":10.50,"to":"Zoë {{args.n}}","l":[{"a":null}],"args":1}`)
	for title, want := range map[string]string{
		"": "",
		"{{args.order.id}} {{ .order.id }} {{order.id}}": "9007199254740993 9007199254740993 9007199254740993",
		"Pay {{n}} to {{args.to}}":                       "Pay 10.50 to Zoë {{args.n}}",
		"{{l.0}} {{l.0.a}} {{args.args}}":                `{"a":null} null 1`,
		"{{l.1}} {{to.x}} {{N}}":                         "(missing) (missing) (missing)",
	} {
		if got := (Gate{Title: title}).Headline(args); got != want || CheckTitle(title) != nil {
			t.Errorf("%q: got %q, want %q", title, got, want)
		}
	}
}
