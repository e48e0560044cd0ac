package schema_test

import (
	"encoding/json"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/schema"
)

func TestPortableMendsAtEveryDepth(t *testing.T) {
	for flawed, mended := range map[string]string{
		`{"type":"array"}`:                                                 `{"type":"array","items":{}}`,
		`{"type":["array","null"]}`:                                        `{"type":["array","null"],"items":{}}`,
		`{"type":"array","items":[{"type":"array"}]}`:                      `{"type":"array","prefixItems":[{"type":"array","items":{}}],"items":{}}`,
		`{"minimum":0,"exclusiveMinimum":true,"maximum":9007199254740993}`: `{"minimum":0,"exclusiveMinimum":0,"maximum":9007199254740993}`,
		`{"maximum":5,"exclusiveMaximum":false}`:                           `{"maximum":5}`,
		`{"type":"object","required":["a"]}`:                               `{"type":"object","required":["a"],"properties":{"a":{}}}`,
		`{"type":"string","required":true}`:                                `{"type":"string"}`,
		`{"type":"int","description":"d"}`:                                 `{"description":"d"}`,
		`{"pattern":"^\\p{L}+$"}`:                                          `{}`,
		`{"$ref":"#/$defs/gone"}`:                                          `{}`,
		`"object"`:                                                         `{}`,
		`true`:                                                             `{}`,
		`{"default":{"type":"array"},"pattern":"^a$"}`:                     `{"default":{"type":"array"},"pattern":"^a$"}`,
	} {
		at := func(part string) string {
			return `"type":"object","properties":{"type":` + part + `,"deep":{"anyOf":[{"items":{"properties":{"x":` + part + `}}}]}},"$defs":{"d":` + part + `}}`
		}
		got := schema.Portable(json.RawMessage(`{"$schema":"http://json-schema.org/draft-04/schema#",` + at(flawed)))
		if !jsonarg.Equal(got, json.RawMessage("{"+at(mended))) {
			t.Errorf("%s became %s", flawed, got)
		}
	}
}

func TestPortableKeepsThePropertiesOfAlternatives(t *testing.T) {
	for original, want := range map[string]string{
		``: `{"type":"object","properties":{}}`,
		`{"oneOf":[{"properties":{"k":{"const":1},"a":{}}},{"properties":{"k":{"const":2}}}]}`: `{"type":"object","properties":{"k":{"anyOf":[{"const":1},{"const":2}]},"a":{}}}`,
		`{"$ref":"#/$defs/a","$defs":{"a":{"properties":{"n":{}},"allOf":[{"$ref":"#/$defs/a"}]}}}`: `{"type":"object","properties":{"n":{}},` +
			`"$defs":{"a":{"properties":{"n":{}},"allOf":[{"$ref":"#/$defs/a"}]}}}`,
		`{"properties":{"ids[]":{"type":"string"},"n":{}}}`: `{"type":"object","properties":{"n":{}},"patternProperties":{"^ids\\[\\]$":{"type":"string"}}}`,
	} {
		if got := schema.WithPlainNames(schema.Portable(json.RawMessage(original))); !jsonarg.Equal(got, json.RawMessage(want)) {
			t.Errorf("%s became %s", original, got)
		}
	}
}
