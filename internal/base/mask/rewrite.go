package mask

import (
	"bytes"
	"encoding/json"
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

func parse(raw json.RawMessage) (node, error) {
	return readNode(jsontext.NewDecoder(bytes.NewBuffer(raw)), raw)
}

func readNode(in *jsontext.Decoder, raw json.RawMessage) (node, error) {
	start := in.InputOffset()
	token, err := in.ReadToken()
	if err != nil {
		return node{}, err
	}
	n := node{kind: token.Kind(), text: token.String()}
	if n.kind == '{' || n.kind == '[' {
		for in.PeekKind() != '}' && in.PeekKind() != ']' {
			var name node
			if n.kind == '{' {
				if name, err = readNode(in, raw); err != nil {
					return n, err
				}
			}
			child, err := readNode(in, raw)
			if err != nil {
				return n, err
			}
			child.name = name.text
			n.children = append(n.children, child)
		}
		_, err = in.ReadToken()
	}
	n.raw = bytes.TrimLeft(raw[start:in.InputOffset()], ",: \t\r\n")
	return n, err
}

// rewriter copies a JSON value, replacing its strings and whatever must be hidden whole.
type rewriter struct {
	text   func(text string, in surroundings) json.RawMessage
	hide   func(raw json.RawMessage) json.RawMessage // nil hides nothing
	number func(digits string) json.RawMessage       // nil keeps numbers

	out []byte
}

// rewrite returns a copy of raw, which is the value of the member name, or null if raw is not JSON.
func (w *rewriter) rewrite(name string, raw json.RawMessage, in surroundings) json.RawMessage {
	root, err := parse(raw)
	if err != nil {
		return json.RawMessage("null")
	}
	w.value(root, in.redact.child("", name), in)
	return w.out
}

func (w *rewriter) value(n node, at string, in surroundings) {
	switch {
	case w.hide != nil && (in.redact.match(at) || !in.paired && (in.redact.hasName(in.label) || n.kind == '0' && secrecyOf(in.label) == secret)):
		w.out = append(w.out, w.hide(n.raw)...)
	case n.kind == '"':
		w.out = append(w.out, w.text(n.text, in)...)
	case n.kind == '0' && w.number != nil:
		w.out = append(w.out, w.number(n.text)...)
	case n.kind == '{':
		w.object(n, at, in)
	case n.kind == '[':
		w.list(n, at, in)
	default:
		w.out = append(w.out, n.text...)
	}
}

func (w *rewriter) object(n node, at string, in surroundings) {
	surroundingsOf := memberSurroundings(n.children, in)
	w.out = append(w.out, '{')
	for i, member := range n.children {
		if i > 0 {
			w.out = append(w.out, ',')
		}
		w.out = append(append(w.out, w.text(member.name, surroundings{})...), ':')
		w.value(member, in.redact.child(at, member.name), surroundingsOf(member.name))
	}
	w.out = append(w.out, '}')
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
func (w *rewriter) list(n node, at string, in surroundings) {
	w.out = append(w.out, '[')
	isPair := in.inList && len(n.children) == 2 && secrecyOf(n.children[0].text) == secret
	in.inList, in.flag = true, ""
	for i, item := range n.children {
		if i > 0 {
			w.out = append(w.out, ',')
		}
		if len(in.redact) > 0 && in.redact.match(in.redact.child(at, strconv.Itoa(i))) {
			w.out = append(w.out, w.hide(item.raw)...)
		} else {
			w.value(item, at, in)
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
	w.out = append(w.out, ']')
}
