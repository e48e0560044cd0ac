package schema_test

import (
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/base/schema"
)

func problems(t *testing.T, raw, args string) map[string]string {
	t.Helper()
	compiled, err := schema.Compile(schema.Usable([]byte(raw)))
	if err != nil {
		t.Fatalf("%s: %v", raw, err)
	}
	return compiled.Problems([]byte(args))
}

func TestAKeywordThatCannotBeUsedLeavesTheRestInForce(t *testing.T) {
	for _, other := range []string{
		`{"type":"number","minimum":0,"exclusiveMinimum":true}`,
		`{"exclusiveMaximum":true}`,
		`{"type":"int"}`,
		`{"type":"string","required":true}`,
		`{"maximum":1e999999}`,
		`{"minLength":"3","description":null}`,
		`{"$ref":"https://example.com/other.json"}`,
		`{"$ref":"#/$defs/missing"}`,
		`{"$schema":"https://example.com/dialect","$id":"#odd","type":7}`,
		`{"anyOf":[]}`,
		`{"anyOf":[{"type":"string"},{"items":{"enum":"a"}}]}`,
		`{"items":[{"type":"string"}],"additionalProperties":"no"}`,
		`"string"`,
		`null`,
	} {
		raw := `{"type":"object","additionalProperties":false,"$defs":{"a b":{"type":"integer","maximum":3600}},` +
			`"properties":{"seconds":{"$ref":"#/$defs/a%20b"},"other":` + other + `}}`
		if schema.Check([]byte(raw)) == nil {
			t.Errorf("%s compiles as it is", other)
		}
		for args, refused := range map[string]bool{`{"seconds":3600}`: false, `{"seconds":999999.5}`: true, `{"seconds":3601}`: true, `{"x":1}`: true} {
			if got := problems(t, raw, args); (len(got) > 0) != refused {
				t.Errorf("beside %s, %s has the problems %v", other, args, got)
			}
		}
	}
}

func TestOlderDraftsKeepTheirMeaning(t *testing.T) {
	const raw = `{"properties":{"n":{"minimum":0,"exclusiveMinimum":true,"maximum":9007199254740993,"exclusiveMaximum":false},
		"pair":{"items":[{"type":"string"},{"type":"integer"}]}}}`
	for args, want := range map[string]string{
		`{"n":9007199254740993,"pair":["a",1]}`: "",
		`{"n":0}`:                               "Must be more than 0.",
		`{"n":9007199254740994}`:                "Must be at most 9007199254740993.",
		`{"pair":["a","b"]}`:                    "At 1: Must be of type integer, not string.",
	} {
		if got := problems(t, raw, args); got["n"]+got["pair"] != want {
			t.Errorf("%s: got %v, want %q", args, got, want)
		}
	}
}

func TestARepairKeepsKeywordsThatDependOnTheDraftOrOnAReference(t *testing.T) {
	const properties = `"properties":{"bad":{"type":"int"},"a":{"anyOf":[{"maximum":5}]},"b":{"$ref":"#/properties/a/anyOf/0"},
		"pair":{"items":[{"type":"string"}],"additionalItems":false},"to":{"format":"email"}}}`
	const draft7 = `{"$schema":"http://json-schema.org/draft-07/schema#",`
	for _, c := range []struct{ start, args string }{
		{`{`, `{"b":6}`}, {`{`, `{"pair":["a","b"]}`},
		{draft7, `{"b":6}`}, {draft7, `{"pair":["a","b"]}`}, {draft7, `{"pair":[1]}`}, {draft7, `{"to":"nobody"}`},
	} {
		if got := problems(t, c.start+properties, c.args); len(got) == 0 {
			t.Errorf("%s… takes %s", c.start, c.args)
		}
		if got := problems(t, c.start+properties, `{"b":5,"pair":["a"],"to":"bo@example.com"}`); len(got) > 0 {
			t.Errorf("%s… refuses good arguments: %v", c.start, got)
		}
	}
}

func TestASchemaThatCannotBeCheckedAtAllFitsNoEdit(t *testing.T) {
	for _, raw := range []string{
		`{"type":"object","type":"string"}`,
		`{"description":"` + strings.Repeat("x", schema.MaxBytes) + `"}`,
		`{"anyOf":[` + strings.Repeat("{},", 6000) + `{}]}`,
	} {
		if got := problems(t, raw, `{}`); !strings.Contains(got[""], "cannot be edited") {
			t.Errorf("%.40s: got %v", raw, got)
		}
	}
}
