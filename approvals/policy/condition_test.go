package policy

import (
	"fmt"
	"math/big"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/gatepost-bot/gatepost/internal/testkit/proptest"
)

// verdict is "true", "false", or the reason why the condition is unevaluable.
func verdict(t rapid.TB, expression, args string) string {
	t.Helper()
	condition, err := Compile(expression)
	if err != nil {
		t.Fatalf("Compile(%s): %v", expression, err)
	}
	holds, err := condition.holds(variablesOf(Call{Tool: "refund", Requester: "Sam@Example.com", Args: []byte(args)}))
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(holds)
}

func TestConditions(t *testing.T) {
	const otherCase = " meets a key that the call spells in another letter case"
	for _, c := range []struct{ when, args, want string }{
		{`args.n == 9007199254740993`, `{"n":9007199254740992}`, "false"},
		{`args.n == 9007199254740993`, `{"n":9007199254740993.0}`, "true"},
		{`args.n > 9007199254740992.0`, `{"n":9007199254740993}`, "true"},
		{`args.n == 18446744073709551617.0`, `{"n":18446744073709551616}`, "false"},
		{`args.n > 18446744073709551615u`, `{"n":18446744073709551616}`, "true"},
		{`args.n > 1000`, `{"n":1000.0000000000000001}`, "true"},
		{`args.n < 1000.0000000000000001`, `{"n":1000}`, "true"},
		{`args.n == 1000`, `{"n":1e3}`, "true"},
		{`args.n in [1e3, .5]`, `{"n":0.50}`, "true"},
		{`"é" != "" && args.n == -0.1`, `{"n":-1E-1}`, "true"},
		{"args.n > 0 &&\n  -args.n < - 2.5", `{"n":2.6}`, "true"},
		{`args.n -0.5 == 1`, `{"n":1.5}`, "true"},
		{`args.a + args.b == 0.3`, `{"a":0.1,"b":0.2}`, "true"},
		{`args.n * 2 * 1.5 == 30`, `{"n":10}`, "true"},
		{`args.n + 1 > args.n`, `{"n":9223372036854775807}`, "true"},
		{`args.cents / 100 > 10`, `{"cents":1001}`, "true"},
		{`args.n % 2 == 1`, `{"n":9007199254740993}`, "true"},
		{`int(args.n) == 2`, `{"n":2.9}`, "true"},
		{`double(args.n) > 1000`, `{"n":"1000.0000000000000001"}`, "true"},
		{`size(args.l) > 1.5`, `{"l":[1,2]}`, "true"},
		{`args.l.exists(x, x > 0.1)`, `{"l":[0.10000000000000000001]}`, "true"},
		{`args.l.map(x, x * 1.5).filter(x, x > 2) == [3]`, `{"l":[1,2]}`, "true"},
		{`args.l.exists_one(x, x == 2)`, `{"l":[1,2]}`, "true"},
		{`args.l[args.i] == "b"`, `{"l":["a","b"],"i":1}`, "true"},
		{`args.n > 1`, `{"n":1e999999999}`, "args.n is not a number of at most 400 digits"},
		{`1 in args.l`, `{"l":[1e999999999]}`, "1 in args.l is not a number of at most 400 digits"},
		{`1 / args.n > 1`, `{"n":0}`, "1 / args.n divides by zero"},
		{`double(args.n) > 1`, `{"n":"NaN"}`, "double(args.n) is not a number of at most 400 digits"},

		{`args.n > 1000`, `{"n":"5000"}`, "args.n > 1000 compares text with a number"},
		{`args.n == 5000`, `{"n":"5000"}`, "args.n == 5000 compares text with a number"},
		{`args.n != 5000`, `{"n":null}`, "args.n != 5000 compares null with a number"},
		{`!(args.n in [5000])`, `{"n":"5000"}`, "args.n in [5000] compares text with a number"},
		{`args.n in ["5000", 5000]`, `{"n":5000}`, "true"},
		{`args.l == [1, 2]`, `{"l":[3,"2"]}`, "args.l == [1, 2] compares text with a number"},
		{`args.o == {"a": 1}`, `{"o":{"a":"1"}}`, `args.o == {"a": 1} compares text with a number`},
		{`args.o == {"a": 1}`, `{"o":{"a":1.0}}`, "true"},
		{`args.o == {"a": 1}`, `{"o":{"a":1,"b":2}}`, "false"},
		{`args.force == true`, `{"force":"true"}`, "args.force == true compares text with a boolean"},
		{`args.force`, `{"force":"true"}`, "args.force is text, not true or false"},
		{`args.l.exists(x, x == 5)`, `{"l":["5"]}`, "x == 5 compares text with a number"},
		{`"a" in args.s`, `{"s":"abc"}`, `"a" in args.s looks inside text, not a list or an object`},
		{`args.n.startsWith("1")`, `{"n":1}`, `args.n.startsWith("1") met a value of the wrong type or form`},
		{`args.note != null`, `{"note":"x"}`, "true"},
		{`args.note == null`, `{"note":null}`, "true"},
		{`args.note == null`, `{"note":0.5}`, "false"},

		{`args.n > 1`, `{}`, "args.n is missing"},
		{`args.order.id == 1`, `{"order":{}}`, "args.order.id is missing"},
		{`args["n"] > 1`, `{}`, `args["n"] is missing`},
		{`context.env == "prod"`, `{}`, "context.env is missing"},
		{`has(args.n) && args.n > 1`, `{}`, "false"},
		{`has(args.o.n)`, `{"o":"text"}`, "has(args.o.n) met a value of the wrong type or form"},
		{`args.n > 1 && tool == "other"`, `{}`, "false"},
		{`args.n > 1`, `{"n":1,"n":2}`, "args.n is not in a valid JSON object"},
		{`args.n > 1`, `[]`, "args.n is not in a valid JSON object"},

		{`args.amount > 9`, `{"amount":1,"Amount":50}`, "args.amount" + otherCase},
		{`has(args.force)`, `{"FORCE":true}`, "has(args.force)" + otherCase},
		{`"force" in args`, `{"Force":true}`, `"force" in args` + otherCase},
		{`args.o["ks"] == 1`, `{"o":{"ks":1,"\u212a\u017f":2}}`, `args.o["ks"]` + otherCase},
		{`args.l.all(x, x.n < 5)`, `{"l":[{"n":1,"N":9}]}`, "x.n" + otherCase},
		{`args == {"a": 1}`, `{"A":1}`, `args == {"a": 1}` + otherCase},
		{`args.n == 1`, `{"n":1,"x":1,"X":2}`, "true"},

		{`args.map(k, k) == ["z", "a", "m"]`, `{"z":1,"a":1,"m":1}`, "true"},
		{`requester == "sam@example.com"`, `{}`, "true"},
		{`args.to.lowerAscii() + "!" == "a!"`, `{"to":"A"}`, "true"},
		{`timestamp(args.at) - duration("1h") < timestamp("2030-01-01T00:00:00Z")`, `{"at":"2030-01-01T00:30:00Z"}`, "true"},
	} {
		if got := verdict(t, c.when, c.args); got != c.want {
			t.Errorf("%s on %s:\n got %s\nwant %s", c.when, c.args, got, c.want)
		}
	}
}

func TestNumbersCompareAsOnPaper(t *testing.T) {
	digits := rapid.StringMatching(`-?(1000|9007199254740992|[1-9]\d{0,25})(\.0{0,20}\d)?(e-?\d)?`)
	proptest.Check(t, func(t *rapid.T) {
		sent, limit := digits.Draw(t, "sent"), digits.Draw(t, "limit")
		if !strings.ContainsAny(limit, ".e") {
			limit += ".0"
		}
		x, _ := new(big.Rat).SetString(sent)
		y, _ := new(big.Rat).SetString(limit)
		for operator, sign := range map[string]int{"<": -1, "==": 0, ">": 1} {
			if got := verdict(t, "args.n "+operator+" "+limit, `{"n":`+sent+`}`); got != fmt.Sprint(x.Cmp(y) == sign) {
				t.Fatalf("%s %s %s is %s", sent, operator, limit, got)
			}
		}
	})
}

func TestReasonsQuoteNoValue(t *testing.T) {
	for _, when := range []string{
		`args.o[args.s] == 1`, `int(args.s) > 1`, `double(args.s) > 1`, `timestamp(args.s) > timestamp(0)`,
		`"a".matches(args.s)`, `argv(args.s)[0] == "a"`, `args.s`, `args.o.all(k, args.o[k] > 1)`,
	} {
		got := verdict(t, when, `{"s":"hunter2(","o":{"hunter2":"hunter2"}}`)
		if got == "true" || got == "false" || strings.Contains(got, "hunter2") {
			t.Errorf("%s: %s", when, got)
		}
	}
}

func TestWorkIsBounded(t *testing.T) {
	args := `{"l":[` + strings.Repeat("1,", 5000) + `1],"s":"` + strings.Repeat("a", 500_000) + `"}`
	for _, when := range []string{
		`args.l.all(a, args.l.all(b, a == b))`, `args.l.all(a, !(2 in args.l))`,
		`args.l.all(a, size(args.s) > 0)`, `args.l.all(a, args == args) || true`,
	} {
		if got := verdict(t, when, args); !strings.Contains(got, "too much work") {
			t.Errorf("%s: %s", when, got)
		}
	}
	if got := verdict(t, `args.l.all(a, a < 2.5) && args.s.matches("^a+$")`, args); got != "true" {
		t.Errorf("one pass over large arguments: %s", got)
	}
}

func TestCompileRefuses(t *testing.T) {
	for when, want := range map[string]string{
		`amount > 1`:                    "undeclared reference to 'amount', at character 1",
		`args.amount >`:                 "Syntax error",
		`args.amount = 1`:               "Syntax error",
		`tool == 5`:                     "'_==_' applied to '(string, int)'",
		`size(args.l)`:                  "not true or false",
		`args.s.matches("(")`:           "invalid matches argument",
		`argv(5) == []`:                 "argv",
		`args.n > 99999999999999999999`: "invalid int literal",
	} {
		if _, err := Compile(when); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Compile(%s) = %v, want %q", when, err, want)
		}
	}
}

func TestConditionTextKeepsDigitsAndDropsLayout(t *testing.T) {
	condition := mustCompile(t, "args.l.exists( x,x>1.00000000000000000001 )\n  && requester=='a'")
	if got, want := condition.String(), `args.l.exists(x, x > 1.00000000000000000001) && requester == "a"`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if !condition.Reads("requester") || condition.Reads("context") {
		t.Error("it reads requester, and not context")
	}
}

func mustCompile(t *testing.T, expression string) *Condition {
	t.Helper()
	condition, err := Compile(expression)
	if err != nil {
		t.Fatal(err)
	}
	return condition
}
