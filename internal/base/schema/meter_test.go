package schema_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/base/schema"
)

// doubling is a schema that applies leaf 2^50 times.
func doubling(head, keyword, leaf string) string {
	defs := `"d50":` + leaf
	for i := range 50 {
		defs += fmt.Sprintf(`,"d%d":{%q:[{"$ref":"#/definitions/d%d"},{"$ref":"#/definitions/d%[3]d"}]}`, i, keyword, i+1)
	}
	return `{` + head + `"allOf":[{"$ref":"#/definitions/d0"}],"definitions":{` + defs + `}}`
}

func TestACheckThatWouldNeverEndIsRefused(t *testing.T) {
	if testing.Short() {
		t.Skip("uses up the limit on work")
	}
	for name, source := range map[string]string{
		"branches that all hold": doubling("", "allOf", `{}`),
		"branches that all fail": doubling("", "anyOf", `{"type":"null"}`),
		"an older draft":         doubling(`"$schema":"http://json-schema.org/draft-07/schema#",`, "oneOf", `false`),
		"a vast pattern":         `{"properties":{"a":{"pattern":"` + strings.Repeat("a{1000}", 2000) + `"}}}`,
		"a long pattern":         `{"properties":{"a":{"pattern":"` + strings.Repeat(`\\pL`, 20_000) + `"}}}`,
	} {
		compiled, err := schema.Compile([]byte(source))
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if problems := compiled.Problems([]byte(`{"a":"a"}`)); !strings.Contains(problems[""], "too much work") {
			t.Errorf("%s: got %.200q", name, problems)
		}
	}
}

func TestLargeArgumentsOfAnOrdinarySchemaAreChecked(t *testing.T) {
	if testing.Short() {
		t.Skip("checks large arguments")
	}
	compiled, err := schema.Compile([]byte(`{"properties":{"text":{"pattern":"^[a-z]+$"},
		"rows":{"items":{"required":["n"],"properties":{"n":{"anyOf":[{"type":"integer"},{"type":"null"}]}}}}}}`))
	if err != nil {
		t.Fatal(err)
	}
	args := `{"text":"` + strings.Repeat("a", 500_000) + `","rows":[` + strings.Repeat(`{"n":1},`, 20_000) + `{}]}`
	if problems := compiled.Problems([]byte(args)); len(problems) != 1 || !strings.HasPrefix(problems["rows"], "At 20000") {
		t.Errorf("got %q", problems)
	}
}
