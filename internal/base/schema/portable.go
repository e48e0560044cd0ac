package schema

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/lazy"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
)

// Portable rewrites a tool's schema without anything that a model's provider is known to
// refuse. The result may allow more than the original, so no call is checked against it.
func Portable(raw json.RawMessage) json.RawMessage {
	// Without its $schema it is read as draft 2020-12, so the forms of older drafts are converted.
	root := keywords(jsonarg.Fields(raw)).without("$schema").json()
	if usable := Usable(root); string(usable) != Uncheckable {
		root = usable
	}
	top := keywords(jsonarg.Fields(root))
	top = top.with("properties", gatherProperties(root, root, map[string]bool{}).json()).with("type", jsonarg.String("object"))
	return mend(top.without("$ref", "allOf", "anyOf", "oneOf", "enum", "not").json())
}

// gatherProperties returns those of a schema, of what it refers to and of its alternatives,
// since providers take only properties at the top. One that differs between them may be either.
func gatherProperties(part, root json.RawMessage, followed map[string]bool) keywords {
	all := keywords(jsonarg.Fields(member(part, "properties")))
	own := slices.Clone(all)
	others := slices.Concat(items(member(part, "allOf")), items(member(part, "anyOf")), items(member(part, "oneOf")))
	if ref := member(part, "$ref"); ref != nil && !followed[string(ref)] { // references may form a circle
		others, followed[string(ref)] = append(others, resolve(ref, root)), true
	}
	for _, other := range others {
		for _, property := range gatherProperties(other, root, followed) {
			switch known := all.get(property.Name); {
			case known == nil:
				all = all.with(property.Name, property.Value)
			case own.get(property.Name) == nil && !jsonarg.Equal(known, property.Value):
				all = all.with(property.Name, keywords{{Name: "anyOf", Value: list([]json.RawMessage{known, property.Value})}}.json())
			}
		}
	}
	return all
}

var (
	anything = json.RawMessage("{}")
	// rareSyntax is valid in some dialects of regular expressions, but not in the one that OpenAI checks with.
	rareSyntax = lazy.Regexp(`\\[pPzQ]|\(\?<|\[\[:`)
)

// mend rewrites a subschema, and all those in it.
func mend(part json.RawMessage) json.RawMessage {
	if string(part) == "false" {
		return json.RawMessage(`{"not":{}}`)
	}
	k := keywords(jsonarg.Fields(part)).without("$schema", "$id")
	for i, keyword := range k {
		switch keyword.Name {
		case "properties", "patternProperties", "dependentSchemas", "$defs", "definitions":
			members := jsonarg.Fields(keyword.Value)
			for j := range members {
				members[j].Value = mend(members[j].Value)
			}
			k[i].Value = jsonarg.Object(members)
		case "allOf", "anyOf", "oneOf", "prefixItems":
			k[i].Value = list(lists.Map(items(keyword.Value), mend))
		case "items", "additionalProperties", "unevaluatedProperties", "contains", "propertyNames", "not", "if", "then", "else":
			if keyword.Value[0] == '{' {
				k[i].Value = mend(keyword.Value)
			}
		}
	}
	if rareSyntax.MatchString(text(k.get("pattern"))) {
		k = k.without("pattern")
	}
	if bytes.Contains(k.get("type"), []byte(`"array"`)) && !bytes.HasPrefix(k.get("items"), []byte("{")) {
		k = k.with("items", anything)
	}
	if bytes.Contains(k.get("type"), []byte(`"object"`)) {
		properties := keywords(jsonarg.Fields(k.get("properties")))
		for _, name := range lists.Map(items(k.get("required")), text) {
			if properties.get(name) == nil {
				properties = properties.with(name, anything)
			}
		}
		k = k.with("properties", properties.json())
	}
	return k.json()
}

var plainName = lazy.Regexp(`^[a-zA-Z0-9_.-]{1,64}$`)

// WithPlainNames says the same as a portable schema, in the form that Anthropic takes:
// a property with a name such as $filter or ids[] becomes a pattern that matches only that name.
func WithPlainNames(portable json.RawMessage) json.RawMessage {
	top := keywords(jsonarg.Fields(portable))
	properties, patterns := keywords(jsonarg.Fields(top.get("properties"))), keywords(jsonarg.Fields(top.get("patternProperties")))
	for _, property := range properties {
		if !plainName.MatchString(property.Name) {
			properties, patterns = properties.without(property.Name), patterns.with("^"+regexp.QuoteMeta(property.Name)+"$", property.Value)
			top = top.with("properties", properties.json()).with("patternProperties", patterns.json())
		}
	}
	return top.json()
}

// keywords are the members of an object, in order.
type keywords []jsonarg.Field

func (k keywords) index(name string) int {
	return slices.IndexFunc(k, func(f jsonarg.Field) bool { return f.Name == name })
}

func (k keywords) get(name string) json.RawMessage {
	if i := k.index(name); i >= 0 {
		return k[i].Value
	}
	return nil
}

// with may change k, as append does.
func (k keywords) with(name string, value json.RawMessage) keywords {
	if i := k.index(name); i >= 0 {
		k[i].Value = value
		return k
	}
	return append(k, jsonarg.Field{Name: name, Value: value})
}

func (k keywords) without(names ...string) keywords {
	return slices.DeleteFunc(slices.Clone(k), func(f jsonarg.Field) bool { return slices.Contains(names, f.Name) })
}

func (k keywords) json() json.RawMessage { return jsonarg.Object(k) }

func items(list json.RawMessage) (all []json.RawMessage) {
	_ = json.Unmarshal(list, &all) // anything else has none
	return all
}

func list(items []json.RawMessage) json.RawMessage {
	return json.RawMessage("[" + strings.Join(lists.Map(items, func(item json.RawMessage) string { return string(item) }), ",") + "]")
}

func text(value json.RawMessage) (s string) {
	_ = json.Unmarshal(value, &s) // anything else is empty
	return s
}
