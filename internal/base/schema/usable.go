package schema

import (
	"bytes"
	"encoding/json"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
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
		r := repairer{root: root, keepsDraft: isDraft6Or7.Match(member(root, "$schema"))}
		if repaired := r.repair(root); len(repaired) <= MaxBytes && Check(repaired) == nil {
			return repaired
		}
	}
	return json.RawMessage(Uncheckable)
}

// repairer takes out of a schema what does not compile.
type repairer struct {
	root json.RawMessage
	// keepsDraft is set for drafts 6 and 7, which enforce format. Any other becomes 2020-12.
	keepsDraft bool
}

var isDraft6Or7 = regexp.MustCompile(`/draft-0[67]/schema`)

// repair rewrites a subschema, or a list of them.
func (r repairer) repair(part json.RawMessage) json.RawMessage {
	if list := []json.RawMessage(nil); json.Unmarshal(part, &list) == nil && len(list) > 0 {
		part, _ = jsonarg.Marshal(lists.Map(list, r.repair)) // clean values always encode
		return part
	}
	if string(part) == "false" {
		return part
	}
	var kept []jsonarg.Field
	for _, keyword := range jsonarg.Fields(part) {
		if keyword = r.repairKeyword(keyword, part); keyword.Value != nil {
			kept = append(kept, keyword)
		}
	}
	return jsonarg.Object(kept)
}

// tupleKeywords are the names that draft 2020-12 gave to a tuple's keywords.
var tupleKeywords = map[string]string{"items": "prefixItems", "additionalItems": "items"}

// repairKeyword returns a keyword of subschema, with no value if it must be left out.
func (r repairer) repairKeyword(k jsonarg.Field, subschema json.RawMessage) jsonarg.Field {
	if renamed := tupleKeywords[k.Name]; renamed != "" && !r.keepsDraft && bytes.HasPrefix(member(subschema, "items"), []byte("[")) {
		k.Name = renamed
	}
	switch k.Name {
	case "properties", "patternProperties", "dependentSchemas", "$defs", "definitions":
		members := jsonarg.Fields(k.Value)
		for i := range members {
			members[i].Value = r.repair(members[i].Value)
		}
		return jsonarg.Field{Name: k.Name, Value: jsonarg.Object(members)}
	case "allOf", "anyOf", "oneOf", "prefixItems":
		if k.Value = r.repair(k.Value); k.Value[0] == '[' {
			return k
		}
	case "items", "additionalItems", "contains", "additionalProperties", "unevaluatedProperties", "propertyNames", "not", "if", "then", "else":
		if isTuple := k.Name == "items" && k.Value[0] == '['; isTuple || k.Value[0] == '{' {
			return jsonarg.Field{Name: k.Name, Value: r.repair(k.Value)}
		}
	case "exclusiveMinimum", "exclusiveMaximum":
		if string(k.Value) == "true" { // draft 4 put the number in minimum or maximum
			k.Value = member(subschema, strings.ToLower(strings.TrimPrefix(k.Name, "exclusive")))
		}
	case "$ref":
		if resolve(k.Value, r.root) != nil {
			return k
		}
		k.Value = nil
	case "$schema", "$id":
		if !r.keepsDraft || !isDraft6Or7.Match(k.Value) {
			k.Value = nil
		}
	}
	if k.Value == nil || Check(jsonarg.Object([]jsonarg.Field{k})) != nil {
		return jsonarg.Field{}
	}
	return k
}

// resolve returns the member of root that a $ref points to, or nil.
func resolve(ref, root json.RawMessage) json.RawMessage {
	var address string
	_ = json.Unmarshal(ref, &address)
	target, err := url.Parse(address)
	if err != nil || !strings.HasPrefix(address, "#") || !jsontext.Pointer(target.Fragment).IsValid() {
		return nil
	}
	for name := range jsontext.Pointer(target.Fragment).Tokens() {
		root = member(root, name)
	}
	return root
}

// member returns an object's member by its name, or a list's item by its index.
func member(parent json.RawMessage, name string) json.RawMessage {
	var items []json.RawMessage
	if i, err := strconv.Atoi(name); err == nil && json.Unmarshal(parent, &items) == nil && i >= 0 && i < len(items) {
		return items[i]
	}
	for _, field := range jsonarg.Fields(parent) {
		if field.Name == name {
			return field.Value
		}
	}
	return nil
}
