package config

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// value is a place in the file. Reading an absent one gives a zero or a
// fallback; reading a wrong one does the same, and records a problem.
type value struct {
	parser *parser
	node   *yaml.Node // nil: absent
	key    string
	line   int
}

func (v value) child(key string, node *yaml.Node) value {
	line := node.Line
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	return value{parser: v.parser, node: node, key: key, line: line}
}

func (v value) absent() bool { return v.node == nil }

func (v value) null() bool { return !v.absent() && v.node.ShortTag() == "!!null" }

func (v value) problem(format string, args ...any) Problem {
	message := fmt.Sprintf(format, args...)
	if v.key != "" {
		message = v.key + ": " + message
	}
	return Problem{File: v.parser.name, Line: v.line, Message: message}
}

func (v value) fail(format string, args ...any) {
	v.parser.problems = append(v.parser.problems, v.problem(format, args...))
}

func (v value) warn(format string, args ...any) {
	v.parser.warnings = append(v.parser.warnings, v.problem(format, args...))
}

// list reads a list, or one value where a list may stand.
func (v value) list() []value {
	if v.absent() {
		return nil
	}
	if v.node.Kind != yaml.SequenceNode {
		return []value{v}
	}
	items := make([]value, len(v.node.Content))
	for i, node := range v.node.Content {
		items[i] = v.child(v.key, node)
	}
	return items
}

// filled is list where an empty one would be a mistake.
func (v value) filled(hint string) []value {
	items := v.list()
	if !v.absent() && len(items) == 0 {
		v.fail("the list is empty; %s", hint)
	}
	return items
}

// mapping is the entries of a YAML mapping, its merged ones included.
type mapping struct {
	value
	entries []value
}

// mapping reads a mapping whose keys the author chooses.
func (v value) mapping() mapping {
	m := mapping{value: v}
	m.merge(v, map[*yaml.Node]bool{})
	return m
}

func (m *mapping) merge(from value, merged map[*yaml.Node]bool) {
	if from.absent() || merged[from.node] {
		return
	}
	merged[from.node] = true
	if from.node.Kind != yaml.MappingNode {
		from.fail("expected `key: value` pairs here; check the indentation, and the space after each colon")
		m.node = nil // one problem is enough: need reports no missing keys
		return
	}
	var bases []value
	lines := map[string]int{}
	for pair := range slices.Chunk(from.node.Content, 2) {
		key := from.child("", pair[0])
		entry := from.child(key.node.Value, pair[1])
		entry.line = key.line
		switch first, repeated := lines[entry.key]; {
		case repeated:
			entry.fail("already set on line %d; keep one, or start a new list item with a dash", first)
		case key.node.ShortTag() == "!!merge":
			bases = entry.list()
		case m.get(entry.key).absent():
			m.entries = append(m.entries, entry)
		}
		lines[entry.key] = entry.line
	}
	for _, base := range bases {
		m.merge(base, merged)
	}
}

// fields reads a mapping with fixed keys. Those that start with "x-" are the
// author's own, as a place for anchors.
func (v value) fields(known []string) mapping {
	m := v.mapping()
	for _, entry := range m.entries {
		if !slices.Contains(known, entry.key) && !strings.HasPrefix(entry.key, "x-") {
			// Without a space after its colon, a key runs on into a value that may be secret.
			name, _, runsOn := strings.Cut(strings.ReplaceAll(entry.key, "=", ":"), ":")
			if entry.key = name; runsOn {
				entry.fail("put a colon and a space between the key and its value")
			} else {
				entry.fail("unknown key; %s", suggest(name, known))
			}
		}
	}
	return m
}

func (m mapping) get(key string) value {
	for _, entry := range m.entries {
		if entry.key == key {
			return entry
		}
	}
	return value{parser: m.parser, key: key, line: m.line}
}

func (m mapping) has(key string) bool { return !m.get(key).absent() }

// section is get for a key whose entries may all be commented out.
func (m mapping) section(key string) value {
	v := m.get(key)
	if v.null() {
		v.node = nil
	}
	return v
}

func (m mapping) need(key, hint string) value {
	v := m.get(key)
	if v.absent() && !m.absent() {
		v.fail("missing; %s", hint)
	}
	return v
}
