package jsonarg_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
)

func nested(levels int) string {
	return `{"a":` + strings.Repeat("[", levels-1) + strings.Repeat("]", levels-1) + "}"
}

func TestCleanKeepsEverythingButWhiteSpace(t *testing.T) {
	for in, want := range map[string]string{
		` { "z": 9007199254740993, "a": [1.0, 1e400, -0] } `: `{"z":9007199254740993,"a":[1.0,1e400,-0]}`,
		`{"html": "<a> & \u00e9 é"}`:                         `{"html":"<a> & \u00e9 é"}`,
		nested(64):                                           nested(64),
	} {
		got, err := jsonarg.Clean([]byte(in))
		if err != nil || string(got) != want || string(jsonarg.Object(jsonarg.Fields(got))) != want {
			t.Errorf("%s gives %s, %v", in, got, err)
		}
	}
}

func TestCleanRefusesWhatReadersCouldDisagreeOn(t *testing.T) {
	for in, want := range map[string]string{
		`{"a":1,"a":2}`:              `repeats the key "a"`,
		`{"x":[{"a":1,"\u0061":2}]}`: `repeats the key "a"`,
		`{"a":"\ud800"}`:             "not valid JSON",
		"{\"a\":\"\xff\"}":           "not valid JSON",
		`{"a":1} {"a":2}`:            "text after",
		`{"a":`:                      "not valid JSON",
		`[1]`:                        "must be a JSON object",
		``:                           "is empty",
		nested(65):                   "deeper than 64",
		`{"a":"` + strings.Repeat("x", jsonarg.MaxBytes) + `"}`: "larger than 1 MiB",
	} {
		if _, err := jsonarg.Clean([]byte(in)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s gives %v, want %s", in, err, want)
		}
	}
}

func TestEqualIgnoresOrderAndEscapesButNotDigits(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{`{"a":1,"b":"\u003c"}`, `{"b":"<","a":1}`}: true,
		{`9007199254740993`, `9007199254740992`}:    false,
		{`0.10000000000000000001`, `0.1`}:           false,
		{`"1"`, `1`}:                                false,
		{`null`, ``}:                                false,
	} {
		if got := jsonarg.Equal([]byte(pair[0]), []byte(pair[1])); got != want {
			t.Errorf("Equal(%s, %s) = %v", pair[0], pair[1], got)
		}
	}
}

func TestRawJSONKeepsItsBytesThroughCleanAndMarshal(t *testing.T) {
	const raw = `{"b":"<&>` + "\u2028" + `\u2028\u00e9é\/","a":[1.0,-0,1E+2,9007199254740993]}`
	clean, err := jsonarg.Clean([]byte(" " + raw + "\n"))
	if err != nil || string(clean) != raw {
		t.Fatalf("cleaned to %s, %v", clean, err)
	}
	for _, marshal := range []func(any) ([]byte, error){jsonarg.Marshal} {
		got, err := marshal([]any{clean, json.Number("1.10"), map[string]any{"b": json.Number("2"), "a": "<"}, []int(nil), json.RawMessage(nil)})
		if want := "[" + raw + `,1.10,{"a":"<","b":2},null,null]`; err != nil || string(got) != want {
			t.Errorf("marshalled to %s, %v", got, err)
		}
	}
}

func TestWhiteSpaceIsRemovedWhereverItStands(t *testing.T) {
	tokens := []string{"{", `"a b"`, ":", "[", "1", ",", `" "`, ",", "{", "}", "]", ",", `"c"`, ":", "null", "}"}
	for gap := range len(tokens) + 1 {
		for _, space := range []string{" ", "\n", "\r", "\t"} {
			spaced := strings.Join(tokens[:gap], "") + space + strings.Join(tokens[gap:], "")
			if got, err := jsonarg.Clean([]byte(spaced)); err != nil || string(got) != strings.Join(tokens, "") {
				t.Errorf("%q is cleaned to %q, %v", spaced, got, err)
			}
		}
	}
}
