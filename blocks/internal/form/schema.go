package form

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/gatepost-bot/gatepost/blocks/internal/layout"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
)

// References may form a loop, so the references and the branches that are followed for one value are bounded.
const (
	maxHops     = 16
	maxBranches = 32
)

// schema is what a form needs of a JSON Schema. It comes from the agent, so
// whatever is malformed is ignored; package approvals validates the result.
type schema struct {
	types      []string // without "null"
	nullable   bool
	readOnly   bool
	enum       []json.RawMessage
	constant   json.RawMessage
	title      string
	hint       string
	properties []jsonarg.Field
	required   []string
	// items and additional are the schemas of a list's items, and of the members that properties lacks.
	items, additional json.RawMessage
	// branches are the alternatives, where there are several.
	branches []json.RawMessage
}

// resolver reads the parts of one schema document.
type resolver struct {
	root json.RawMessage
	// objects caches each object on the path of a reference, by its JSON pointer.
	// Otherwise a large schema would be parsed again for each of its properties.
	objects map[string]map[string]json.RawMessage
	// schemas caches what read has returned, since the items of a list share theirs.
	schemas map[string]schema
}

func members(object json.RawMessage) map[string]json.RawMessage {
	byName := map[string]json.RawMessage{}
	for _, field := range jsonarg.Fields(object) {
		byName[field.Name] = field.Value
	}
	return byName
}

func stringsOf(value json.RawMessage) []string {
	var texts []string
	for _, item := range append(layout.Items(value), value) {
		if text, ok := layout.AsString(item); ok {
			texts = append(texts, text)
		}
	}
	return texts
}

// read follows local references and wrappers with one real branch. Where two
// levels say the same thing, the outer one wins.
func (r *resolver) read(part json.RawMessage) schema {
	s, known := r.schemas[string(part)]
	if known {
		return s
	}
	for hop, raw := 0, part; hop < maxHops && raw != nil; hop++ {
		keywords := members(raw)
		s.fill(keywords)
		raw = r.lookUp(keywords["$ref"])
		for _, keyword := range []string{"anyOf", "oneOf", "allOf"} {
			if branch := s.onlyBranch(layout.Items(keywords[keyword])); branch != nil {
				raw = branch
			}
		}
	}
	r.schemas[string(part)] = s
	return s
}

func (s *schema) fill(keywords map[string]json.RawMessage) {
	if s.types == nil {
		for _, name := range stringsOf(keywords["type"]) {
			if name == "null" {
				s.nullable = true
			} else {
				s.types = append(s.types, name)
			}
		}
	}
	if s.enum == nil {
		s.enum = layout.Items(keywords["enum"])
	}
	s.title = cmp.Or(s.title, strings.Join(stringsOf(keywords["title"]), " "))
	s.hint = cmp.Or(s.hint, strings.Join(stringsOf(keywords["description"]), " "))
	for keyword, kept := range map[string]*json.RawMessage{"const": &s.constant, "items": &s.items, "additionalProperties": &s.additional} {
		if *kept == nil {
			*kept = keywords[keyword]
		}
	}
	if s.properties == nil {
		s.properties = jsonarg.Fields(keywords["properties"])
	}
	s.readOnly = s.readOnly || string(keywords["readOnly"]) == "true"
	s.required = append(s.required, stringsOf(keywords["required"])...)
}

// onlyBranch returns the one branch that is not null. Branches that are all
// constants become an enum.
func (s *schema) onlyBranch(branches []json.RawMessage) json.RawMessage {
	var others, constants []json.RawMessage
	for _, branch := range branches {
		keywords := members(branch)
		if string(keywords["type"]) == `"null"` {
			s.nullable = true
			continue
		}
		others = append(others, branch)
		if constant, ok := keywords["const"]; ok {
			constants = append(constants, constant)
		}
	}
	if s.enum == nil && len(constants) == len(others) {
		s.enum = constants
	}
	if len(others) != 1 {
		s.branches = append(s.branches, others...)
		return nil
	}
	return others[0]
}

// lookUp resolves a reference within the document. It never fetches.
func (r *resolver) lookUp(reference json.RawMessage) json.RawMessage {
	text, _ := layout.AsString(reference)
	fragment, local := strings.CutPrefix(text, "#/")
	pointer, err := url.PathUnescape(fragment)
	if !local || err != nil {
		return nil
	}
	target, at := r.root, jsontext.Pointer("")
	for token := range jsontext.Pointer("/" + pointer).Tokens() {
		if r.objects[string(at)] == nil {
			r.objects[string(at)] = members(target)
		}
		if target = r.objects[string(at)][token]; target == nil {
			return nil
		}
		at = at.AppendToken(token)
	}
	return target
}

// narrow returns s with what its alternatives say of a value of this JSON type. Without
// a type, the first alternative decides it, unless they are all single values.
func (r *resolver) narrow(s schema, typeName string) schema {
	alternatives := r.alternatives(s)
	if s.types == nil {
		for _, alternative := range alternatives {
			s.types = append(s.types, alternative.types...)
		}
		s.types = lists.Distinct(s.types)
	}
	if typeName == "" && (len(s.types) == 1 || slices.ContainsFunc(s.types, isContainer)) {
		typeName = s.types[0]
		s.types = s.types[:1]
	}
	s.properties = slices.Clone(s.properties)
	closed := s.enum == nil
	var enum []json.RawMessage
	for _, alternative := range alternatives {
		if typeName != "" && !alternative.allows(typeName) {
			continue
		}
		if s.branches != nil {
			s.merge(alternative)
		}
		if alternative.constant != nil {
			alternative.enum = []json.RawMessage{alternative.constant}
		}
		enum, closed = append(enum, alternative.enum...), closed && alternative.enum != nil
	}
	if closed {
		s.enum = enum
	}
	return s
}

// alternatives lists the branches of s that have none of their own, or else s itself.
func (r *resolver) alternatives(s schema) (all []schema) {
	for queue, seen := []schema{s}, 0; len(queue) > 0; queue = queue[1:] {
		next := queue[0]
		for _, branch := range next.branches {
			if seen++; seen <= maxBranches {
				queue = append(queue, r.read(branch))
			}
		}
		switch {
		case next.branches != nil:
			continue
		case next.types == nil && next.properties != nil:
			next.types = []string{"object"}
		case next.types == nil && next.items != nil:
			next.types = []string{"array"}
		}
		all = append(all, next)
	}
	return all
}

// merge adds the members and items that an alternative allows.
func (s *schema) merge(other schema) {
	for _, property := range other.properties {
		if i := slices.IndexFunc(s.properties, func(own jsonarg.Field) bool { return own.Name == property.Name }); i < 0 {
			s.properties = append(s.properties, property)
		} else if own := s.properties[i].Value; !bytes.Equal(own, property.Value) {
			s.properties[i].Value = fmt.Appendf(nil, `{"anyOf":[%s,%s]}`, own, property.Value)
		}
	}
	if s.items == nil {
		s.items = other.items
	}
	if s.additional == nil {
		s.additional = other.additional
	}
}

func (s *schema) allows(typeName string) bool {
	return s.types == nil || slices.Contains(s.types, typeName) || typeName == "number" && slices.Contains(s.types, "integer")
}

func isContainer(typeName string) bool { return typeName == "object" || typeName == "array" }

// typeOf is a value's JSON type, or "" for null and for no value.
func typeOf(value json.RawMessage) string {
	if len(value) == 0 {
		return ""
	}
	switch value[0] {
	case 'n':
		return ""
	case '"':
		return "string"
	case 't', 'f':
		return "boolean"
	case '{':
		return "object"
	case '[':
		return "array"
	default:
		return "number"
	}
}

// schemaLike describes values of a sample's shape, for the new items of a list whose schema does not.
// It tells no more than is shown of the sample.
func schemaLike(sample value, depth int) json.RawMessage {
	typeName := typeOf(sample.shown)
	if typeName == "" || typeName != typeOf(sample.raw) || depth <= 0 {
		return json.RawMessage("{}")
	}
	like := []jsonarg.Field{{Name: "type", Value: jsonarg.String(typeName)}}
	if shown := layout.Items(sample.shown); len(shown) > 0 {
		like = append(like, jsonarg.Field{Name: "items", Value: schemaLike(value{layout.Items(sample.raw)[0], shown[0]}, depth-1)})
	}
	if shown := jsonarg.Fields(sample.shown); shown != nil {
		properties := jsonarg.Fields(sample.raw)
		for i, property := range properties {
			properties[i].Value = schemaLike(value{property.Value, shown[i].Value}, depth-1)
		}
		like = append(like, jsonarg.Field{Name: "properties", Value: jsonarg.Object(properties)})
	}
	return jsonarg.Object(like)
}
