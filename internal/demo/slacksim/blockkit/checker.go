package blockkit

import (
	"fmt"
	"maps"
	"math"
	"slices"
)

type surface int

const (
	message surface = iota
	modal
	home
)

type presence bool

const (
	required presence = true
	optional presence = false
)

const unlimited = math.MaxInt32

// A checker gathers what is learnt in one walk over a message or view.
type checker struct {
	surface    surface
	problems   []string
	characters int
	markdown   int
	tables     int
	hasInput   bool
	hasFocus   bool
	blockIDs   map[string]bool
	actionIDs  map[string]bool // of the block being walked
}

func newChecker(s surface) *checker {
	return &checker{surface: s, blockIDs: map[string]bool{}}
}

// A node is one JSON object. It remembers which keys were asked for, so that
// done can report the rest as unknown.
type node struct {
	c      *checker
	path   string
	fields map[string]any
	known  map[string]bool
}

func (c *checker) node(path string, value any) node {
	fields, ok := value.(map[string]any)
	if !ok {
		c.fail(path, "must be an object")
	}
	return node{c, path, fields, map[string]bool{}}
}

func (c *checker) fail(path, format string, args ...any) {
	c.problems = append(c.problems, fmt.Sprintf(format, args...)+" [json-pointer:"+path+"]")
}

func (n node) fail(key, format string, args ...any) { n.c.fail(n.path+"/"+key, format, args...) }

func (n node) done() {
	for _, key := range slices.Sorted(maps.Keys(n.fields)) {
		if !n.known[key] {
			n.fail(key, "unknown key %q", key)
		}
	}
}

func field[T any](n node, key string, need presence, kind string) (T, bool) {
	n.known[key] = true
	raw := n.fields[key]
	value, ok := raw.(T)
	switch {
	case raw == nil && need == required:
		n.fail(key, "missing required field %q", key)
	case raw != nil && !ok:
		n.fail(key, "must be %s", kind)
	}
	return value, ok
}

func (n node) str(key string, need presence, limit int) string {
	s, ok := field[string](n, key, need, "a string")
	if ok && s == "" && need == required {
		n.fail(key, "must not be empty")
	}
	if length := Length(s); length > limit {
		n.fail(key, "has %d characters, over %d", length, limit)
	}
	return s
}

// countedText checks the node's text, which people read and so counts toward a message's total.
func (n node) countedText(limit int) string {
	s := n.str("text", required, limit)
	n.c.characters += Length(s)
	return s
}

func (n node) oneOf(key string, need presence, allowed ...string) string {
	s, ok := field[string](n, key, need, "a string")
	if ok && !slices.Contains(allowed, s) {
		n.fail(key, "%q is not one of %q", s, allowed)
	}
	return s
}

func (n node) flags(keys ...string) {
	for _, key := range keys {
		field[bool](n, key, optional, "a boolean")
	}
}

func (n node) integer(key string, least, most int) (int, bool) {
	f, ok := field[float64](n, key, optional, "a number")
	if ok && (f != math.Trunc(f) || f < float64(least) || f > float64(most)) {
		n.fail(key, "must be a whole number from %d to %d", least, most)
	}
	return int(f), ok
}

func (n node) object(key string, need presence, check func(node)) {
	if fields, ok := field[map[string]any](n, key, need, "an object"); ok {
		child := n.c.node(n.path+"/"+key, fields)
		check(child)
		child.done()
	}
}

func (n node) list(key string, need presence, least, most int, check func(node)) {
	items, ok := field[[]any](n, key, need, "an array")
	if ok && len(items) < least {
		n.fail(key, "needs at least %d items", least)
	}
	if len(items) > most {
		n.fail(key, "has %d items, over %d", len(items), most)
	}
	n.c.each(n.path+"/"+key, items, check)
}

func (c *checker) each(path string, items []any, check func(node)) {
	for i, item := range items {
		child := c.node(fmt.Sprintf("%s/%d", path, i), item)
		check(child)
		child.done()
	}
}

// unsupported reports a node's type. Its keys are then not reported as unknown too.
func (n node) unsupported(kind string) {
	n.fail("type", "unsupported type %q", kind)
	for key := range n.fields {
		n.known[key] = true
	}
}

func (n node) kind() string { return n.str("type", required, unlimited) }

func (n node) unique(key string, seen map[string]bool) {
	id := n.str(key, optional, 255)
	if id != "" && seen[id] {
		n.fail(key, "%s %q already exists", key, id)
	}
	seen[id] = true
}

func (n node) plainText(key string, need presence, limit int) {
	n.object(key, need, func(t node) {
		t.oneOf("type", required, "plain_text")
		t.countedText(limit)
		t.flags("emoji")
	})
}

func anyText(limit int) func(node) {
	return func(t node) {
		if t.oneOf("type", required, "plain_text", "mrkdwn") == "mrkdwn" {
			t.flags("verbatim")
		} else {
			t.flags("emoji")
		}
		t.countedText(limit)
	}
}
