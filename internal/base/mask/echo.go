package mask

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
)

// Call learns what a call's arguments hide, and then hides it in the text
// around them too. Give it all of the arguments first.
type Call struct {
	// Redact is the rule's list of what to hide.
	Redact []string

	echoes Echoes
}

// Arguments masks an object of arguments, and learns what it hides.
func (c *Call) Arguments(args json.RawMessage) json.RawMessage {
	if args == nil {
		return nil
	}
	fields := jsonarg.Fields(args)
	for i, value := range Arguments(fields, c.Redact) {
		c.echoes.add(value)
		fields[i] = jsonarg.Field{Name: Text(fields[i].Name), Value: value.JSON}
	}
	return jsonarg.Object(fields)
}

// Data masks a JSON value such as an output or a context.
func (c *Call) Data(raw json.RawMessage) json.RawMessage {
	var text string
	switch {
	case len(raw) == 0:
		return nil
	case raw[0] == '"' && json.Unmarshal(raw, &text) == nil:
		return jsonarg.String(c.Text(text))
	default:
		return c.echoes.JSON(raw, c.Redact)
	}
}

// Text masks a text. It may be JSON, as a tool's output and a form's answer often are, where Redact must reach too.
func (c *Call) Text(text string) string {
	if inner, err := jsonarg.CleanValue([]byte(text)); err == nil && (inner[0] == '{' || inner[0] == '[') {
		return string(c.echoes.JSON(inner, c.Redact))
	}
	return c.echoes.Text(text)
}

const (
	// minEcho keeps a redacted "1" or "no" from masking ordinary words.
	minEcho = 3
	// A longer value is cut into pieces of maxEcho bytes, and each piece is sought
	// by itself. That bounds the work at each position of a text.
	maxEcho = 24
)

// Echoes masks the text around a call, such as its reason and its output, which
// may repeat what the arguments hide. It is not for other arguments: an agent
// could then hide any of them by copying it into a redacted one.
type Echoes struct {
	pieces  map[string]bool
	lengths []int
}

// EchoesOf learns what values hide.
func EchoesOf(values []*Value) (e Echoes) {
	for _, v := range values {
		e.add(v)
	}
	return e
}

func (e *Echoes) add(v *Value) {
	for _, token := range v.tokens {
		e.learn(token)
	}
	for _, raw := range v.redactions {
		e.learnLeaves(parse(json.RawMessage(raw))) // it was cut from valid JSON
	}
}

// learnLeaves learns the strings and numbers in a value, both plain and as JSON escapes them, but not its keys.
func (e *Echoes) learnLeaves(n node) {
	if n.kind == '"' || n.kind == '0' {
		quoted := jsonarg.String(n.text)
		e.learn(n.text)
		e.learn(string(quoted[1 : len(quoted)-1]))
	}
	for _, child := range n.children {
		e.learnLeaves(child)
	}
}

func (e *Echoes) learn(hidden string) {
	length := min(len(hidden), maxEcho)
	if length < minEcho {
		return
	}
	if e.pieces == nil {
		e.pieces = map[string]bool{}
	}
	if !slices.Contains(e.lengths, length) {
		e.lengths = append(e.lengths, length)
	}
	for start := 0; start < len(hidden); start += length {
		e.pieces[hidden[min(start, len(hidden)-length):][:length]] = true
	}
}

// Text is the package's Text, with echoes masked as well.
func (e Echoes) Text(text string) string { return e.text(text, surroundings{}) }

func (e Echoes) text(text string, in surroundings) string {
	// Echoes and credentials may overlap, so each is sought in the whole text.
	marks := make([]uint8, len(text))
	cover := func(start, end int, mark uint8) {
		for i := start; i < end; i++ {
			marks[i] = mark
		}
	}
	const shown, echo, credential = 0, 1, 2
	for _, length := range e.lengths {
		for start := 0; start+length <= len(text); start++ {
			if e.pieces[text[start:start+length]] {
				cover(start, start+length, echo)
			}
		}
	}
	for _, found := range findSecrets(text, in) {
		cover(found.start, found.end, credential)
	}

	var out strings.Builder
	for start, end := 0, 0; start < len(text); start = end {
		for end < len(text) && marks[end] == marks[start] {
			end++
		}
		switch marks[start] {
		case shown:
			out.WriteString(visible(text[start:end]))
		case echo:
			out.WriteString(Redacted)
		case credential:
			out.WriteString(Mark("secret"))
		}
	}
	return out.String()
}

// JSON masks a value such as a tool's output: its credentials, its echoes, and
// whatever lies at the paths of redact.
func (e Echoes) JSON(raw json.RawMessage, redact []string) json.RawMessage {
	walk := rewriter{
		text: func(text string, in surroundings) json.RawMessage { return jsonarg.String(e.text(text, in)) },
		hide: func(json.RawMessage) json.RawMessage { return jsonarg.String(Redacted) },
		number: func(digits string) json.RawMessage {
			if shown := e.Text(digits); shown != digits {
				return jsonarg.String(shown)
			}
			return json.RawMessage(digits)
		},
	}
	return walk.rewrite("", raw, surroundings{redact: pathsOf(redact)})
}
