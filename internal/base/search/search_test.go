package search_test

import (
	"testing"

	"github.com/gatepost-bot/gatepost/internal/base/mask"
	"github.com/gatepost-bot/gatepost/internal/base/search"
)

func textOf(t *testing.T, typed string) search.Text {
	text, err := search.For(typed)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func TestFindsATextHoweverItIsSpelled(t *testing.T) {
	for _, c := range []struct {
		typed, value string
		want         bool
	}{
		{"ADA@example.com", `{"to": ["ada@Example.com"]}`, true},
		{"ada@example.com", `{"ada@example.com": "owner"}`, true},
		{"müller", `"M\u00dcLLER"`, true},
		{"müller", `"Mu\u0308ller"`, true},
		{"müller", `"{\"name\": \"M\\u00fcller\"}"`, true},
		{"müller", `"https://example.com/?q=M%C3%BCller"`, true},
		{"Ada Müller", `"https://example.com/?q=Ada+M%C3%BCller"`, true},
		{"ada+shop@example.com", `"?to=ada%2Bshop%40example.com"`, true},
		{"strasse", `"Straße"`, true},
		{"istanbul", `"İSTANBUL"`, true},
		{"ＡＢＣ１", `"abc1"`, true},
		{"O’Brien", `"o'brien"`, true},
		{"Ada Lovelace", `"Ada\u00a0\n Love\u200blace"`, true},
		{`C:\new`, `"c:\\new"`, true},
		{"😀", `"\ud83d\ude00"`, true},
		{"49.90", `49.9`, true},
		{"1,200", `1.2e3`, true},
		{"0.05", `5E-2`, true},
		{"4711", `{"order": 4711}`, true},
		{"jose", `"Jose\u0301"`, false},
		{"9007199254740993", `9007199254740992`, false},
		{"007", `7`, false},
		{"-5", `5`, false},
		{"5", `1e999999999999`, false},
		{"u00fc", `"\u00fc"`, false},
		{"ab", `["a", "b"]`, false},
	} {
		if got := textOf(t, c.typed).InJSON([]byte(c.value)); got != c.want {
			t.Errorf("%q in %s: got %v", c.typed, c.value, got)
		}
	}
}

func TestFindsNothingInOrAcrossAMask(t *testing.T) {
	call := mask.Call{Redact: []string{"pin"}}
	shown := call.Arguments([]byte(`{"pin": 4711, "run": "mysql --password=hunter2abc shop", "name": "Love\u200blace"}`))
	for typed, want := range map[string]bool{
		"--password=": true, "shop": true, "lovelace": true,
		"4711": false, "471": false, "hunter2abc": false, "password=h": false, "c shop": false, "password= shop": false,
		"redacted": false, "secret": false, "200B": false,
	} {
		if got := textOf(t, typed).InMasked(shown); got != want {
			t.Errorf("%q in %s: got %v", typed, shown, got)
		}
	}
}

func TestAsWordsIsNotFoundInsideALongerOne(t *testing.T) {
	for text, want := range map[string]bool{"cus_12": true, "cus_123, cus_12.": true, "cus_123": false, "écus_12": false} {
		if got := textOf(t, "cus_12").AsWords().In(text); got != want {
			t.Errorf("in %q: got %v", text, got)
		}
	}
}

func TestRefusesABlankText(t *testing.T) {
	for _, typed := range []string{"", " \t", "\u200b", "\xff"} {
		if _, err := search.For(typed); err == nil {
			t.Errorf("%q was taken", typed)
		}
	}
}
