package config

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/lazy"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/config/check"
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

func (v value) problem(format string, args ...any) check.Problem {
	message := fmt.Sprintf(format, args...)
	if v.key != "" {
		message = v.key + ": " + message
	}
	return check.Problem{File: v.parser.name, Line: v.line, Message: message}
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
	return lists.Map(v.node.Content, func(node *yaml.Node) value { return v.child(v.key, node) })
}

// nonEmptyList is like list, but refuses an empty one.
func (v value) nonEmptyList(hint string) []value {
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
				entry.fail("unknown key; %s", check.Suggest(name, known))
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

// verbatim reads text in which ${ means nothing.
func (v value) verbatim() (string, bool) {
	switch {
	case v.absent():
	case v.tagged():
		v.fail("YAML takes a leading ! for a tag and drops it; put the whole value in quotes")
	case v.null():
		v.fail("has no value; give it one (in quotes, if it starts with #), or remove it")
	case v.node.Kind == yaml.MappingNode:
		v.fail("expected one value; put it in quotes if it starts with { or holds a colon")
	case v.node.Kind != yaml.ScalarNode:
		v.fail("expected one value, not a list; put it in quotes if it starts with [")
	default:
		return v.node.Value, true
	}
	return "", false
}

var leadingTag = lazy.Regexp(`^(&\S+\s+)?!([^!]|$)`)

// tagged looks at the source too, since the parser keeps no trace of a lone "!".
func (v value) tagged() bool {
	if v.node.Style&yaml.TaggedStyle != 0 {
		return v.node.Tag != "!!str"
	}
	return leadingTag.MatchString(v.source())
}

// source returns the value's first line, from where the value starts.
func (v value) source() string {
	if v.node.Line > len(v.parser.lines) {
		return ""
	}
	line := []rune(v.parser.lines[v.node.Line-1])
	return string(line[min(v.node.Column-1, len(line)):])
}

// text reads a value that is not blank, with its variables filled in.
func (v value) text() (string, bool) {
	text, ok := v.verbatim()
	if ok {
		text, ok = v.expand(text, false)
	}
	if text = strings.TrimSpace(text); ok && text == "" {
		v.fail("is blank; give it a value, or remove it")
	}
	return text, ok && text != ""
}

// texts reads the text of each item, without repeats. check, if set, sees each that could be read.
func texts(items []value, check func(item value, text string)) (all []string) {
	for _, item := range items {
		if text, ok := item.text(); ok {
			if all = append(all, text); check != nil {
				check(item, text)
			}
		}
	}
	return lists.Distinct(all)
}

// secret reads a value that only a running service needs.
func (v value) secret() string {
	text, _ := v.verbatim()
	text, _ = v.expand(text, true)
	return text
}

// resolvedSecret is secret, trimmed. It reports whether there is a value to check:
// one that is there, was read without a problem, and has its variables filled in.
func (v value) resolvedSecret() (string, bool) {
	before := len(v.parser.problems)
	text := strings.TrimSpace(v.secret())
	unresolved := v.parser.inspecting && strings.Contains(text, "${")
	return text, !v.absent() && !unresolved && len(v.parser.problems) == before
}

// written is the value for a message: as in the file, with no variable filled in.
func (v value) written() string { return strconv.Quote(v.node.Value) }

var variable = lazy.Regexp(`\$\$\{|\$\{(?:([A-Za-z_]\w*)(:-[^}]*)?\})?`)

func (v value) expand(text string, secret bool) (string, bool) {
	before := len(v.parser.problems)
	text = variable.ReplaceAllStringFunc(text, func(reference string) string {
		found := variable.FindStringSubmatch(reference)
		name, fallback := found[1], found[2]
		if reference == "$${" {
			return "${"
		}
		if name == "" {
			v.fail("write a variable as ${NAME} or ${NAME:-fallback}, and a literal ${ as $${")
			return reference
		}
		setting, err := v.parser.variable(name, secret)
		switch {
		case setting != "":
			return setting
		case err == nil && fallback != "":
			return strings.TrimPrefix(fallback, ":-")
		case secret && v.parser.inspecting:
		case err != nil:
			v.fail("%s", err)
		default:
			v.fail("${%s} is not set; set it in the environment or in .env", name)
		}
		return reference
	})
	return text, len(v.parser.problems) == before
}

// oneLine makes each run of white space, non-breaking spaces included, one plain space.
func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// choose reads one of a fixed set of words, in any letter case.
func choose[T ~string](v value, fallback T, choices ...T) T {
	text, ok := v.text()
	if !ok {
		return fallback
	}
	underscored := strings.NewReplacer("-", "_", " ", "_").Replace
	word := underscored(strings.ToLower(oneLine(text)))
	if i := slices.IndexFunc(choices, func(choice T) bool { return underscored(string(choice)) == word }); i >= 0 {
		return choices[i]
	}
	names := lists.Map(choices, func(choice T) string { return string(choice) })
	v.fail("%s is not known; %s", v.written(), check.Suggest(text, names))
	return fallback
}

func (v value) boolean(fallback bool) bool {
	text, ok := v.text()
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true
	case "false", "no", "off":
		return false
	}
	if ok {
		v.fail("%s is not true or false", v.written())
	}
	return fallback
}

// count reads a positive whole number. A leading zero does not make it octal.
func (v value) count(fallback int) int {
	text, ok := v.text()
	if !ok {
		return fallback
	}
	n, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, 32)
	if err != nil || n < 1 {
		v.fail("%s is not a whole number from 1 up; write it in digits alone", v.written())
		return fallback
	}
	return int(n)
}

// json writes the value as JSON, in which a number keeps its digits. It
// gives null for a value that holds more values than the budget has left.
func (v value) json(budget *int) json.RawMessage {
	if *budget--; *budget >= 0 && !v.null() {
		if written := v.writeJSON(budget); *budget >= 0 {
			return written
		}
	}
	return null
}

var null = json.RawMessage("null")

func (v value) writeJSON(budget *int) json.RawMessage {
	switch node := v.node; {
	case node.Kind == yaml.SequenceNode:
		items := lists.Map(v.list(), func(item value) []byte { return item.json(budget) })
		return slices.Concat([]byte("["), bytes.Join(items, []byte(",")), []byte("]"))
	case node.Kind == yaml.MappingNode && len(node.Content) > 0 && node.Content[0].Kind == yaml.MappingNode:
		v.fail(`YAML takes {{ for the start of a mapping; put the placeholder in quotes, like "{{args.id}}"`)
		return null
	case node.Kind == yaml.MappingNode:
		field := func(entry value) jsonarg.Field { return jsonarg.Field{Name: entry.key, Value: entry.json(budget)} }
		return jsonarg.Object(lists.Map(v.mapping().entries, field))
	case !slices.Contains([]string{"!!int", "!!float", "!!bool"}, node.ShortTag()):
		return jsonarg.String(node.Value)
	case !json.Valid([]byte(node.Value)):
		v.fail("%s is not how JSON writes it; use plain digits, true or false, or put it in quotes", v.written())
		return null
	default:
		return json.RawMessage(node.Value)
	}
}
