package form

import (
	"encoding/json"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/gatepost-bot/gatepost/blocks/internal/layout"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
)

// maxHops bounds the references followed for one property, as they may form a loop.
const maxHops = 16

// schema is what a form needs of a JSON Schema. It comes from the agent, so
// whatever is malformed is ignored; package approvals validates the result.
type schema struct {
	types      []string // without "null"
	nullable   bool
	readOnly   bool
	enum       []json.RawMessage
	hint       string
	properties []jsonarg.Field
	required   []string
}

// resolver reads the parts of one schema document.
type resolver struct {
	root json.RawMessage
	// objects caches each object on the path of a reference, by its JSON pointer.
	// Otherwise a large schema would be parsed again for each of its properties.
	objects map[string]map[string]json.RawMessage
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
func (r *resolver) read(raw json.RawMessage) schema {
	var s schema
	for hop := 0; hop < maxHops && raw != nil; hop++ {
		keywords := members(raw)
		s.fill(keywords)
		raw = r.lookUp(keywords["$ref"])
		for _, keyword := range []string{"anyOf", "oneOf", "allOf"} {
			if branch := s.onlyBranch(layout.Items(keywords[keyword])); branch != nil {
				raw = branch
			}
		}
	}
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
	if s.hint == "" {
		s.hint = strings.Join(slices.Concat(stringsOf(keywords["title"]), stringsOf(keywords["description"])), ": ")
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
