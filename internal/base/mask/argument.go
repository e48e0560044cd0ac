package mask

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/lazy"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
)

// Redacted is the mark of a value that a rule hides.
const Redacted = Open + "redacted" + Close

// Value is one argument as it is shown.
type Value struct {
	// JSON has the argument's shape, with every string masked. A redacted value
	// is a string that holds only its mark.
	JSON json.RawMessage

	name         string
	surroundings surroundings
	// What the marks stand for, in order: tokens as text, redactions as JSON.
	tokens, redactions []string
}

// Argument masks the clean value of the top-level argument name. An entry of
// redact is a name at any depth, or a dotted path that passes through lists.
func Argument(name string, raw json.RawMessage, redact []string) *Value {
	return argument(name, raw, surroundings{label: name, redact: pathsOf(redact)})
}

// Arguments is Argument for each of a call's arguments. It also sees what one says
// about another, as in {"name": "DB_PASSWORD", "value": "…"}.
func Arguments(fields []jsonarg.Field, redact []string) []*Value {
	members := make([]node, len(fields))
	for i, field := range fields {
		if members[i].name = field.Name; isPairName(field.Name) || isProgramMember(field.Name) {
			_ = json.Unmarshal(field.Value, &members[i].text) // only a string names anything
		}
	}
	surroundingsOf := memberSurroundings(members, surroundings{redact: pathsOf(redact)})
	return lists.Map(fields, func(field jsonarg.Field) *Value { return argument(field.Name, field.Value, surroundingsOf(field.Name)) })
}

func argument(name string, raw json.RawMessage, in surroundings) *Value {
	v := &Value{name: name, surroundings: in}
	walk := rewriter{
		text: func(text string, in surroundings) json.RawMessage { return jsonarg.String(v.text(text, in)) },
		hide: func(raw json.RawMessage) json.RawMessage {
			v.redactions = append(v.redactions, string(raw))
			return jsonarg.String(numbered("redacted", len(v.redactions)))
		},
	}
	v.JSON = walk.rewrite(name, raw, in)
	return v
}

// Hides reports whether any part of the value is behind a mask.
func (v *Value) Hides() bool { return len(v.tokens)+len(v.redactions) > 0 }

// Hides reports whether a masked text hides anything, as opposed to only spelling out characters.
func Hides(shown string) bool {
	return strings.Contains(shown, Open+"secret") || strings.Contains(shown, Open+"redacted")
}

// Legible returns the stretches of a masked text between what it hides, with the characters that it spells out put back.
func Legible(shown string) (stretches []string) {
	var stretch strings.Builder
	done := 0
	for _, at := range anyMark.FindAllStringIndex(shown, -1) {
		stretch.WriteString(shown[done:at[0]])
		if r, spelled := runeOf(shown[at[0]:at[1]]); spelled {
			stretch.WriteRune(r)
		} else {
			stretches = append(stretches, stretch.String())
			stretch.Reset()
		}
		done = at[1]
	}
	return append(stretches, stretch.String()+shown[done:])
}

// Redaction reports whether a masked string stands for a whole redacted value.
func Redaction(shown string) bool {
	return strings.HasPrefix(shown, strings.TrimSuffix(Redacted, Close))
}

// Text masks the credentials in text and spells out what cannot be seen.
func Text(text string) string { return new(Value).text(text, surroundings{}) }

// Line is Text on one line.
func Line(text string) string { return OneLine(Text(text)) }

func (v *Value) text(text string, in surroundings) string {
	var out strings.Builder
	done := 0
	for _, found := range findSecrets(text, in) {
		v.tokens = append(v.tokens, text[found.start:found.end])
		out.WriteString(visible(text[done:found.start]))
		out.WriteString(numbered("secret", len(v.tokens)))
		done = found.end
	}
	return out.String() + visible(text[done:])
}

func numbered(kind string, n int) string {
	if n == 1 {
		return Mark(kind)
	}
	return Mark(kind + " " + strconv.Itoa(n))
}

// The ways in which an edit can misuse a mark.
var (
	ErrBrokenMark = errors.New("a mark was changed, or belongs to another field")
	ErrExposed    = errors.New("a hidden value was moved to where it would be shown")
)

var (
	anyMark = lazy.Regexp(Open + `[^` + Open + Close + `]*` + Close + `|[` + Open + Close + `]`)
	// An emoji's mark starts with its picture, which Slack may have renamed.
	codePoint = lazy.Regexp(`^` + Open + `(?:\S+ )?U\+([0-9A-F]{4,6})` + Close + `$`)
)

// Restore takes an edited copy of v.JSON and puts back what each mark stands
// for. It never returns a mask, nor a value that would show what v hides.
func (v *Value) Restore(edited json.RawMessage) (json.RawMessage, error) {
	restored, tokens, redactions, err := v.unmark(edited)
	if err != nil {
		return nil, err
	}
	again := argument(v.name, restored, v.surroundings)
	if !covers(again.tokens, tokens) || !covers(again.redactions, redactions) {
		return nil, ErrExposed
	}
	return restored, nil
}

// RestorePart is Restore for a value within v.JSON. Only the whole says
// whether that would show what v hides, so Restore must accept the whole too.
func (v *Value) RestorePart(edited json.RawMessage) (json.RawMessage, error) {
	restored, _, _, err := v.unmark(edited)
	return restored, err
}

// unmark also returns the hidden values that it has put back.
func (v *Value) unmark(edited json.RawMessage) (restored json.RawMessage, tokens, redactions []string, failure error) {
	unmark := func(mark string) string {
		if token, ok := hiddenBy(mark, "secret", v.tokens); ok {
			tokens = append(tokens, token)
			return token
		}
		r, ok := runeOf(mark)
		if !ok {
			failure = ErrBrokenMark
		}
		return string(r)
	}
	walk := rewriter{text: func(text string, _ surroundings) json.RawMessage {
		if raw, ok := hiddenBy(text, "redacted", v.redactions); ok {
			redactions = append(redactions, raw)
			return json.RawMessage(raw)
		}
		return jsonarg.String(anyMark.ReplaceAllStringFunc(text, unmark))
	}}
	restored = walk.rewrite("", edited, surroundings{})
	return restored, tokens, redactions, failure
}

// hiddenBy finds the hidden value that a numbered mark stands for.
func hiddenBy(mark, kind string, hidden []string) (string, bool) {
	n, err := strconv.Atoi(strings.TrimSuffix(strings.TrimPrefix(mark, Open+kind+" "), Close))
	if err != nil {
		n = 1
	}
	if n < 1 || n > len(hidden) || mark != numbered(kind, n) {
		return "", false
	}
	return hidden[n-1], true
}

func runeOf(mark string) (rune, bool) {
	for r := range runeNames {
		if mark == spell(r) {
			return r, true
		}
	}
	match := codePoint.FindStringSubmatch(mark)
	if match == nil {
		return 0, false
	}
	code, err := strconv.ParseInt(match[1], 16, 32)
	return rune(code), err == nil && utf8.ValidRune(rune(code))
}

// covers reports whether hidden holds each of used at least as often.
func covers(hidden, used []string) bool {
	left := map[string]int{}
	for _, value := range hidden {
		left[value]++
	}
	return !slices.ContainsFunc(used, func(value string) bool {
		left[value]--
		return left[value] < 0
	})
}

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
