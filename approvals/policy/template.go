package policy

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"github.com/go-json-experiment/json/jsontext"
)

// Template is a call that Gatepost itself makes on a rule's behalf.
type Template struct {
	Server string `json:"server"`
	Tool   string `json:"tool"`
	// Args is a JSON object whose strings may hold placeholders, such as
	// {{args.order}} or {{result.items.0.id}}.
	Args json.RawMessage `json:"args"`
}

// Check reports what is wrong with the template. Its placeholders may start
// with any of roots, which are "args" and "result".
func (t Template) Check(roots ...string) error {
	if t.Server == "" || t.Tool == "" || !bytes.HasPrefix(t.Args, []byte("{")) {
		return errors.New("it needs a server, a tool, and args as `name: value` pairs")
	}
	_, err := replaceStrings(t.Args, func(text string) (json.RawMessage, error) {
		for _, found := range placeholder.FindAllString(text, -1) {
			if steps := stepsOf(found); !placeholderPath.MatchString(strings.Join(steps, ".")) || !slices.Contains(roots, steps[0]) {
				return nil, fmt.Errorf("%s must start with %s, like {{args.order.id}}", found, strings.Join(roots, " or "))
			}
		}
		if strings.Contains(placeholder.ReplaceAllString(text, ""), "{{") {
			return nil, errors.New("a placeholder's braces do not pair up; write it like {{args.order.id}}")
		}
		return quote(text), nil
	})
	return err
}

// Fill builds the call's arguments. A placeholder that stands alone takes its
// value's type and bytes; one within a text takes a text, a number or a boolean.
// An error names the placeholder, and never a value.
func (t Template) Fill(args, result json.RawMessage) (json.RawMessage, error) {
	return t.fill(map[string]json.RawMessage{"args": args, "result": embeddedJSON(result)})
}

func (t Template) fill(roots map[string]json.RawMessage) (json.RawMessage, error) {
	return replaceStrings(t.Args, func(text string) (json.RawMessage, error) {
		if text != "" && placeholder.FindString(text) == text {
			return lookUp(roots, text)
		}
		var failure error
		filled := placeholder.ReplaceAllStringFunc(text, func(found string) (word string) {
			switch value, err := lookUp(roots, found); {
			case err != nil:
				failure = err
			case bytes.ContainsAny(value[:1], "{[n"):
				failure = fmt.Errorf("%s stands within a text, but is not a text, a number or a boolean", found)
			case json.Unmarshal(value, &word) != nil:
				word = string(value)
			}
			return word
		})
		return quote(filled), failure
	})
}

// Sources maps each top-level argument of the call to the paths that it is
// filled from. A path is the steps after "args" or "result".
func (t Template) Sources() map[string][][]string {
	var members map[string]json.RawMessage
	_ = json.Unmarshal(t.Args, &members) // Check has seen that it is an object
	sources := map[string][][]string{}
	for name, value := range members {
		_, _ = replaceStrings(value, func(text string) (json.RawMessage, error) {
			for _, found := range placeholder.FindAllString(text, -1) {
				sources[name] = append(sources[name], stepsOf(found)[1:])
			}
			return quote(text), nil
		})
	}
	return sources
}

func stepsOf(placeholder string) []string {
	return strings.Split(strings.TrimSpace(strings.Trim(placeholder, "{}")), ".")
}

// lookUp finds a placeholder's value. Like a condition, it refuses a key that is also spelled in another letter case.
func lookUp(roots map[string]json.RawMessage, found string) (json.RawMessage, error) {
	steps := stepsOf(found)
	value := roots[steps[0]]
	for _, step := range steps[1:] {
		var members map[string]json.RawMessage
		_ = json.Unmarshal(value, &members) // anything but an object has no keys
		for key := range members {
			if key != step && foldCase(key) == foldCase(step) {
				return nil, fmt.Errorf("%s meets a key that is spelled in another letter case", found)
			}
		}
		value = child(value, step)
	}
	if len(value) == 0 {
		return nil, fmt.Errorf("%s is missing", found)
	}
	return value, nil
}

// embeddedJSON gives the object or list that a result holds as text, as those of MCP tools do.
func embeddedJSON(result json.RawMessage) json.RawMessage {
	var text string
	if json.Unmarshal(result, &text) != nil {
		return result
	}
	if inner := jsontext.Value(strings.TrimSpace(text)); inner.IsValid() && (inner.Kind() == '{' || inner.Kind() == '[') {
		return json.RawMessage(inner)
	}
	return result
}

func quote(text string) json.RawMessage {
	quoted, _ := jsontext.AppendQuote(nil, text) // its only complaint is of invalid UTF-8, which it replaces
	return quoted
}

// replaceStrings copies a JSON value, with what replace gives for each string that is not a key.
func replaceStrings(value json.RawMessage, replace func(string) (json.RawMessage, error)) (json.RawMessage, error) {
	var out bytes.Buffer
	decoder, encoder := jsontext.NewDecoder(bytes.NewReader(value)), jsontext.NewEncoder(&out)
	for {
		within, read := decoder.StackIndex(decoder.StackDepth())
		token, err := decoder.ReadToken()
		switch isKey := within == '{' && read%2 == 0; {
		case errors.Is(err, io.EOF):
			return bytes.TrimSpace(out.Bytes()), nil
		case err != nil:
		case token.Kind() != '"' || isKey:
			err = encoder.WriteToken(token)
		default:
			replaced, failure := replace(token.String())
			if failure != nil {
				return nil, failure
			}
			err = encoder.WriteValue(jsontext.Value(replaced))
		}
		if err != nil {
			return nil, errors.New("its args are not valid JSON") // the cause may quote a value
		}
	}
}

// Precondition is a read-only call, and what must be true of its result just
// before a gated call runs.
type Precondition struct {
	Template
	// Condition is CEL over result and all that a rule's condition can read.
	Condition string `json:"condition"`
	// Title is the condition in an approver's words. It continues "only if".
	Title string `json:"title,omitempty"`
	// Message is what the agent is told if it fails.
	Message string `json:"message,omitempty"`
}

var resultEnvironment = sync.OnceValues(func() (*cel.Env, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	return env.Extend(cel.Variable("result", cel.DynType))
})

// Check reports what is wrong with the precondition.
func (p Precondition) Check() error {
	condition, err := compile(resultEnvironment, p.Condition)
	if err == nil {
		err = condition.checkOutsideRule()
	}
	if err != nil {
		return err
	}
	return p.Template.Check("args")
}

// Holds evaluates the condition for a call, given the text with which the
// read-only tool answered. An error quotes nothing of either.
func (p Precondition) Holds(call Call, answer string) (bool, error) {
	condition, err := compile(resultEnvironment, p.Condition)
	if err != nil {
		return false, err
	}
	return condition.holds(variablesWithResult(call, answer))
}

// Equal reports whether two preconditions check the same.
func (p Precondition) Equal(other Precondition) bool {
	return p.Server == other.Server && p.Tool == other.Tool && p.Condition == other.Condition &&
		bytes.Equal(p.Args, other.Args)
}

var (
	placeholder     = regexp.MustCompile(`\{\{([^{}]*)\}\}`)
	placeholderPath = regexp.MustCompile(`^[\pL\pN_$@-]+(\.[\pL\pN_$@-]+)*$`)
)

// child returns a member of an object or an item of a list, or nil.
func child(value json.RawMessage, step string) json.RawMessage {
	var members map[string]json.RawMessage
	if json.Unmarshal(value, &members) == nil {
		return members[step]
	}
	var items []json.RawMessage
	if i, err := strconv.Atoi(step); err == nil && json.Unmarshal(value, &items) == nil && i >= 0 && i < len(items) {
		return items[i]
	}
	return nil
}
