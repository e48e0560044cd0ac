package policy

import (
	"strings"
	"testing"
)

func TestATitleTakesCEL(t *testing.T) {
	args := []byte(`{"cents":8000,"currency":"usd","text":"1250","kind":"b","a-b":1,"to":["ann","bo"],
		"items":[{"n":0.1},{"n":0.2}],"pin":"⟦redacted⟧","card":{"number":"⟦redacted⟧"},"command":"login ⟦secret⟧"}`)
	for title, want := range map[string]string{
		"Refund {{money(args.cents, args.currency)}}":                      "Refund $80.00",
		`{{money(args.cents, "JPY")}} {{money(args.cents, "KWD")}}`:        "¥8,000 KWD 8.000",
		`{{money(args.cents, "IDR")}} {{money(args.text, "eur")}}`:         "IDR 80.00 €12.50",
		`{{money(-5, "USD")}} {{money(0.5, "USD")}}`:                       "-$0.05 $0.005",
		`{{money(900719925474099301, "USD")}}`:                             "$9,007,199,254,740,993.01",
		`{{money(1e28 + 1, "USD")}} {{money(1e30 + 1, "USD")}}`:            "$100,000,000,000,000,000,000,000,000.01 1000000000000000000000000000001 minor units of USD",
		`{{money(args.cents, "ABC")}}`:                                     "8000 minor units of ABC",
		`{{money(args.kind, "USD")}} {{money(args.cents, args.absent)}}`:   "(missing) (missing)",
		`{{money(1, "")}} {{args.cents / 0}} {{[args.card][0]}}`:           "(missing) (missing) (missing)",
		"{{sum(args.items.map(i, i.n))}} for {{size(args.to)}}":            "0.3 for 2",
		`{{args.to.map(t, t.upperAscii())}} {{ {"b": "Bee"}[args.kind] }}`: "ANN, BO Bee",
		"{{a-b}} {{{kind}}}": "1 {b}",
		`{{args.pin == "1234" ? "yes" : "no"}} {{size(args.card.number)}}`: "⟦redacted⟧ ⟦redacted⟧",
		`{{args.command.split(" ")[0]}}`:                                   "login",
	} {
		if got := (Gate{Title: title}).Headline(args); got != want || CheckTitle(title) != nil {
			t.Errorf("%q: got %q and %v, want %q", title, got, CheckTitle(title), want)
		}
	}
}

func TestAWrongTitleSaysWhy(t *testing.T) {
	for title, want := range map[string]string{
		"{{money(args.cents)}}":     "no matching overload",
		"{{args.a +}}":              "Syntax error",
		`{{context.token + ""}}`:    "reads only args",
		"{{effects(args.command)}}": "cannot use effects",
		"{{args.a}":                 "do not pair up",
	} {
		if err := CheckTitle(title); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", title, err, want)
		}
	}
}

func TestATitleHasAnAmountOnlyIfItNamesOne(t *testing.T) {
	for title, want := range map[string]string{
		`Pay {{ money(args.n * 100, "usd") }} to {{to}}`:       "$7.00",
		`From {{money(1, "USD")}} to {{money(args.n, "USD")}}`: "",
		`{{money(1, "USD") + money(2, "USD")}}`:                "",
		`{{money(args.absent, "USD")}}`:                        "",
		"{{n}}":                                                "",
	} {
		if got, ok := (Gate{Title: title}).Amount([]byte(`{"n":7}`)); ok != (want != "") || ok && got.String() != want {
			t.Errorf("%q: got %+v, want %q", title, got, want)
		}
	}
}
