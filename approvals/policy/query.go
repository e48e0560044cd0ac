package policy

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"github.com/go-json-experiment/json/jsontext"
)

// Query is a read-only call that Gatepost makes itself, and what it keeps of the result.
type Query struct {
	Template
	// Pick is CEL over result and all that a rule's condition can read. Without it, the whole result is kept.
	Pick string `json:"pick,omitempty"`
}

// Check reports what is wrong with the query. Its placeholders may start with
// any of roots, which are "args" and "requester".
func (q Query) Check(roots ...string) error {
	if q.Pick != "" {
		pick, err := compileAny(resultEnvironment, q.Pick)
		if err == nil {
			err = pick.checkOutsideRule()
		}
		if err != nil {
			return err
		}
	}
	return q.Template.Check(roots...)
}

// checkOutsideRule refuses the functions that need the team's programs and groups, which only a rule's condition is given.
func (c *Condition) checkOutsideRule() error {
	if c.judges || c.groups != nil {
		return errors.New("effects, edit_effects, read_effects and member work only in a rule's when; move them there")
	}
	return nil
}

// Arguments is Fill for a read-only call. {{requester}} is the call's Requester, and is missing if that is empty.
func (t Template) Arguments(call Call) (json.RawMessage, error) {
	roots := map[string]json.RawMessage{"args": call.Args}
	if call.Requester != "" {
		roots["requester"] = quote(call.Requester)
	}
	return t.fill(roots)
}

// Result gives, as JSON, what the query keeps of the text with which its tool
// answered. An error quotes nothing of that or of the call.
func (q Query) Result(call Call, answer string) (json.RawMessage, error) {
	if q.Pick == "" {
		return embeddedJSON(quote(answer)), nil
	}
	pick, err := compileAny(resultEnvironment, q.Pick)
	if err != nil {
		return nil, err
	}
	value, err := pick.evaluate(variablesWithResult(call, answer))
	if err != nil {
		return nil, err
	}
	return pick.encode(value)
}

// Equal reports whether two queries ask and keep the same.
func (q Query) Equal(other Query) bool {
	return q.Server == other.Server && q.Tool == other.Tool && q.Pick == other.Pick && bytes.Equal(q.Args, other.Args)
}

func variablesWithResult(call Call, answer string) map[string]any {
	variables := variablesOf(call)
	variables["result"] = decode(jsontext.NewDecoder(bytes.NewReader(embeddedJSON(quote(answer))))) // both give valid JSON
	return variables
}

// encode writes a value that the expression gave as JSON.
func (c *Condition) encode(value ref.Val) (json.RawMessage, error) {
	if number := rational(value); number != nil {
		digits, _ := number.FloatPrec()
		return json.RawMessage(number.FloatString(digits)), nil
	}
	switch value := value.(type) {
	case types.Null:
		return json.RawMessage("null"), nil
	case types.Bool:
		return json.Marshal(bool(value))
	case traits.Iterable:
		return c.encodeItems(value)
	}
	text, ok := value.ConvertToType(types.StringType).(types.String)
	if !ok {
		return nil, fmt.Errorf("%s gives a value that JSON cannot hold", c.text)
	}
	return quote(string(text)), nil
}

func (c *Condition) encodeItems(container traits.Iterable) (json.RawMessage, error) {
	var items []ref.Val
	for each := container.Iterator(); each.HasNext() == types.True; {
		items = append(items, each.Next())
	}
	entries, isMap := container.(traits.Mapper)
	if _, ordered := container.(*object); isMap && !ordered {
		// CEL's own maps have no order. They get that in which the expression names their keys.
		slices.SortFunc(items, func(a, b ref.Val) int {
			x, y := fmt.Sprintf("%q:", fmt.Sprint(a)), fmt.Sprintf("%q:", fmt.Sprint(b))
			return cmp.Or(strings.Index(c.text, x)-strings.Index(c.text, y), cmp.Compare(x, y))
		})
	}
	encoded := make([][]byte, len(items))
	for i, item := range items {
		if isMap {
			encoded[i], item = append(quote(fmt.Sprint(item)), ':'), entries.Get(item)
		}
		value, err := c.encode(item)
		if err != nil {
			return nil, err
		}
		encoded[i] = append(encoded[i], value...)
	}
	if isMap {
		return fmt.Appendf(nil, "{%s}", bytes.Join(encoded, []byte(","))), nil
	}
	return fmt.Appendf(nil, "[%s]", bytes.Join(encoded, []byte(","))), nil
}

// Preview is a query whose result is shown on a call's card.
type Preview struct {
	Query
	// Title heads the result.
	Title string `json:"title,omitempty"`
	// Unpinned lets the call run even if the result has changed since it was shown.
	Unpinned bool `json:"unpinned,omitempty"`
}

// Equal reports whether two previews show and pin the same.
func (p Preview) Equal(other Preview) bool {
	return p.Query.Equal(other.Query) && p.Unpinned == other.Unpinned
}

// Previews reports whether any rule has a preview call this tool. The config has then checked that it only reads.
func (p *Policy) Previews(server, tool string) bool {
	return slices.ContainsFunc(p.rules, func(rule Rule) bool {
		return slices.ContainsFunc(rule.Gate.Previews, func(v Preview) bool { return v.Server == server && v.Tool == tool })
	})
}
