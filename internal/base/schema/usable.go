package schema

import (
	"encoding/json"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
)

// MaxBytes is the size of the largest schema that a request takes.
const MaxBytes = 256 << 10

// Uncheckable stands for a schema of which nothing can be used. No edit fits it.
const Uncheckable = `{"$comment":"` + uncheckable + `","not":{}}`

const uncheckable = "Gatepost cannot check arguments against this tool's schema, so they cannot be edited."

// Usable returns a tool server's schema without the keywords that do not
// compile, so that one of them does not switch off the rest. It is not refused,
// because nobody here could correct it.
func Usable(raw json.RawMessage) json.RawMessage {
	if len(raw) == 0 || string(raw) == "null" {
		return nil
	}
	root, err := jsonarg.Clean(raw)
	if err == nil && len(root) <= MaxBytes {
		if Check(root) == nil {
			return root
		}
		if repaired := repair(root, root); len(repaired) <= MaxBytes && Check(repaired) == nil {
			return repaired
		}
	}
	return json.RawMessage(Uncheckable)
}

// repair rewrites a part of root, which is a subschema or a list of them, as draft 2020-12.
func repair(part, root json.RawMessage) json.RawMessage {
	if list := []json.RawMessage(nil); json.Unmarshal(part, &list) == nil && len(list) > 0 {
		for i := range list {
			list[i] = repair(list[i], root)
		}
		part, _ = jsonarg.Marshal(list) // clean values always encode
		return part
	}
	if string(part) == "false" {
		return part
	}
	var kept []jsonarg.Field
	for _, keyword := range jsonarg.Fields(part) {
		if keyword = repairKeyword(keyword, part, root); keyword.Value != nil {
			kept = append(kept, keyword)
		}
	}
	return jsonarg.Object(kept)
}

// repairKeyword returns a keyword of subschema, with no value if it must be left out.
func repairKeyword(k jsonarg.Field, subschema, root json.RawMessage) jsonarg.Field {
	if k.Name == "items" && k.Value[0] == '[' {
		k.Name = "prefixItems" // a tuple, as drafts before 2020 wrote it
	}
	switch k.Name {
	case "properties", "patternProperties", "dependentSchemas", "$defs", "definitions":
		members := jsonarg.Fields(k.Value)
		for i := range members {
			members[i].Value = repair(members[i].Value, root)
		}
		return jsonarg.Field{Name: k.Name, Value: jsonarg.Object(members)}
	case "allOf", "anyOf", "oneOf", "prefixItems":
		if k.Value = repair(k.Value, root); k.Value[0] == '[' {
			return k
		}
	case "items", "contains", "additionalProperties", "unevaluatedProperties", "propertyNames", "not", "if", "then", "else":
		if k.Value[0] == '{' {
			return jsonarg.Field{Name: k.Name, Value: repair(k.Value, root)}
		}
	case "exclusiveMinimum", "exclusiveMaximum":
		if string(k.Value) == "true" { // draft 4 put the number in minimum or maximum
			k.Value = member(subschema, strings.ToLower(strings.TrimPrefix(k.Name, "exclusive")))
		}
	case "$ref":
		if resolves(k.Value, root) {
			return k
		}
		k.Value = nil
	case "$schema", "$id":
		k.Value = nil
	}
	if k.Value == nil || Check(jsonarg.Object([]jsonarg.Field{k})) != nil {
		return jsonarg.Field{}
	}
	return k
}

// resolves reports whether a $ref points to a member of root.
func resolves(ref, root json.RawMessage) bool {
	var address string
	_ = json.Unmarshal(ref, &address)
	target, err := url.Parse(address)
	if err != nil || !strings.HasPrefix(address, "#") || !jsontext.Pointer(target.Fragment).IsValid() {
		return false
	}
	for name := range jsontext.Pointer(target.Fragment).Tokens() {
		root = member(root, name)
	}
	return root != nil
}

func member(object json.RawMessage, name string) json.RawMessage {
	for _, field := range jsonarg.Fields(object) {
		if field.Name == name {
			return field.Value
		}
	}
	return nil
}
