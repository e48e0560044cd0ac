package mask

import (
	"bytes"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// node is a JSON value. Whether one member is a secret can depend on a later one, so all are read first.
type node struct {
	name, text string
	kind       jsontext.Kind
	raw        json.RawMessage
	children   []node
}

// parse reads JSON that is known to be valid.
func parse(raw json.RawMessage) node { return readNode(jsontext.NewDecoder(bytes.NewBuffer(raw)), raw) }

func readNode(in *jsontext.Decoder, raw json.RawMessage) node {
	start := in.InputOffset()
	token, _ := in.ReadToken()
	n := node{kind: token.Kind(), text: token.String()}
	if n.kind == '{' || n.kind == '[' {
		for in.PeekKind() != '}' && in.PeekKind() != ']' {
			var name string
			if n.kind == '{' {
				name = readNode(in, raw).text
			}
			child := readNode(in, raw)
			child.name = name
			n.children = append(n.children, child)
		}
		_, _ = in.ReadToken() // the closing bracket
	}
	n.raw = bytes.TrimLeft(raw[start:in.InputOffset()], ",: \t\r\n")
	return n
}

// rewriter copies a JSON value, replacing its strings and whatever must be hidden whole.
type rewriter struct {
	text   func(text string, in surroundings) json.RawMessage
	hide   func(raw json.RawMessage) json.RawMessage // nil hides nothing
	number func(digits string) json.RawMessage       // nil keeps numbers
}

// rewrite returns a copy of raw, which is the value of the member name, or null if raw is not JSON.
func (w *rewriter) rewrite(name string, raw json.RawMessage, in surroundings) json.RawMessage {
	if !jsontext.Value(raw).IsValid() {
		return json.RawMessage("null")
	}
	return w.value(parse(raw), in.redact.child("", name), in)
}

func (w *rewriter) value(n node, at string, in surroundings) []byte {
	switch {
	case w.hide != nil && (in.redact.match(at) || !in.paired && (in.redact.hasName(in.label) || n.kind == '0' && secrecyOf(in.label) == secret)):
		return w.hide(n.raw)
	case n.kind == '"':
		return w.text(n.text, in)
	case n.kind == '0' && w.number != nil:
		return w.number(n.text)
	case n.kind == '{':
		return w.object(n, at, in)
	case n.kind == '[':
		return w.list(n, at, in)
	default:
		return n.raw
	}
}

func (w *rewriter) object(n node, at string, in surroundings) []byte {
	surroundingsOf := memberSurroundings(n.children, in)
	members := make([][]byte, len(n.children))
	for i, member := range n.children {
		name := w.text(member.name, surroundings{})
		members[i] = fmt.Appendf(nil, "%s:%s", name, w.value(member, in.redact.child(at, member.name), surroundingsOf(member.name)))
	}
	return fmt.Appendf(nil, "{%s}", bytes.Join(members, []byte(",")))
}

func isProgramMember(member string) bool {
	return slices.Contains([]string{"command", "cmd", "program", "executable"}, member)
}

// memberSurroundings returns the surroundings of each member of an object, by its name.
func memberSurroundings(members []node, outer surroundings) func(name string) surroundings {
	var names []string
	var program string
	var launcher bool
	for _, member := range members {
		if isPairName(member.name) {
			names = append(names, member.text)
		} else if isProgramMember(member.name) {
			program, launcher = programAfter(program, path.Base(member.text)), launching(false, "", path.Base(member.text))
		}
	}
	return func(name string) surroundings {
		in := surroundings{label: name, redact: outer.redact}
		switch {
		case name == "args" || name == "arguments":
			in.program, in.afterLauncher = program, launcher
		case !isPairValue(name):
		case len(names) == 1: // a second name could be there only to hide the value
			in.label, in.paired = names[0], len(members) > 2 || !in.redact.hasName(names[0])
		case len(members) == 1:
			in.label = outer.label
		}
		return in
	}
}

// list reads its items as the words of a command too, and two items as a name and a value.
func (w *rewriter) list(n node, at string, in surroundings) []byte {
	items := make([][]byte, len(n.children))
	isPair := in.inList && len(n.children) == 2 && secrecyOf(n.children[0].text) == secret
	in.inList, in.flag = true, ""
	for i, item := range n.children {
		if len(in.redact) > 0 && in.redact.match(in.redact.child(at, strconv.Itoa(i))) {
			items[i] = w.hide(item.raw)
		} else {
			items[i] = w.value(item, at, in)
		}
		if in.program == "sshpass" && (in.flag == "-p" || len(item.text) > 2 && strings.HasPrefix(item.text, "-p")) {
			in.program = "" // the options that follow are ssh's
		}
		in.afterLauncher = launching(in.afterLauncher, in.flag, path.Base(item.text))
		in.program, in.flag = programAfter(in.program, path.Base(item.text)), ""
		if strings.HasPrefix(item.text, "-") && len(item.text) <= maxName && !strings.Contains(item.text, "=") {
			in.flag = item.text
		} else if isPair {
			in.label, in.paired = item.text, true
		}
	}
	return fmt.Appendf(nil, "[%s]", bytes.Join(items, []byte(",")))
}
