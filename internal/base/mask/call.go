package mask

import (
	"encoding/json"
	"strings"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
)

// Call learns what a call's arguments hide, and then hides it in the text
// around them too. Give it all of the arguments first.
type Call struct {
	// Redact is the rule's list of what to hide.
	Redact []string

	values []*Value
	echoes *Echoes
}

// Arguments masks an object of arguments, and learns what it hides.
func (c *Call) Arguments(args json.RawMessage) json.RawMessage {
	if args == nil {
		return nil
	}
	fields := jsonarg.Fields(args)
	for i, value := range Arguments(fields, c.Redact) {
		c.values, fields[i] = append(c.values, value), jsonarg.Field{Name: Text(fields[i].Name), Value: value.JSON}
	}
	c.echoes = nil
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
		return c.learned().JSON(raw, c.Redact)
	}
}

// Text masks a text. It may be JSON, as a tool's output and a form's answer often are, where Redact must reach too.
func (c *Call) Text(text string) string {
	if inner, err := jsonarg.CleanValue([]byte(text)); err == nil && (inner[0] == '{' || inner[0] == '[') {
		return string(c.learned().JSON(inner, c.Redact))
	}
	return c.learned().Text(text)
}

func (c *Call) learned() *Echoes {
	if c.echoes == nil {
		c.echoes = new(EchoesOf(c.values))
	}
	return c.echoes
}

// Hides reports whether a masked text hides anything, as opposed to only spelling out characters.
func Hides(shown string) bool {
	return strings.Contains(shown, Open+"secret") || strings.Contains(shown, Open+"redacted")
}
