package policy

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"github.com/bojanz/currency"
)

// titlePlaceholder holds the path of an argument, or else CEL, which may have a map in braces.
var titlePlaceholder = regexp.MustCompile(`\{\{(?:[^{}](?:[^{}]|\{[^{}]*\})*)?\}\}`)

const (
	missing = "(missing)"
	// redaction is how the text that stands for a redacted value starts.
	redaction = `"⟦redacted`
)

// CheckTitle reports what is wrong with a template for [Gate.Title].
func CheckTitle(title string) error {
	for _, found := range titlePlaceholder.FindAllString(title, -1) {
		if placeholderPath.MatchString(pathOf(found)) {
			continue
		}
		if _, err := compileTitle(placeholderText(found)); err != nil {
			return fmt.Errorf(`%s does not name an argument, like {{args.order.id}}, nor is it CEL, like {{money(args.cents, "USD")}}: %w`, found, err)
		}
	}
	if rest := titlePlaceholder.ReplaceAllString(title, ""); strings.Contains(rest, "{{") || strings.Contains(rest, "}}") {
		return errors.New("a placeholder's braces do not pair up; write it like {{args.order.id}}")
	}
	return nil
}

// Headline fills in the gate's title from args, which the caller has already
// masked, so that no expression can tell anything about a hidden value. Text appears
// without quotes, and what is absent or cannot be worked out as "(missing)". The result
// is plain text, and partly the agent's.
func (g Gate) Headline(args json.RawMessage) string {
	return titlePlaceholder.ReplaceAllStringFunc(g.Title, func(found string) string {
		if path := pathOf(found); placeholderPath.MatchString(path) {
			return jsonInWords(valueAt(args, path))
		}
		return inWords(evaluateTitle(placeholderText(found), args))
	})
}

// Amount returns the money that the gate's title speaks of, if just one of its placeholders is a call of money.
func (g Gate) Amount(args json.RawMessage) (amount Money, ok bool) {
	calls := slices.DeleteFunc(titlePlaceholder.FindAllString(g.Title, -1), func(found string) bool {
		return !strings.HasPrefix(placeholderText(found), "money(")
	})
	if len(calls) != 1 {
		return amount, false
	}
	// The call's operands, as a list. That is no valid CEL if more follows the call.
	list := "[" + strings.TrimSuffix(strings.TrimPrefix(placeholderText(calls[0]), "money("), ")") + "]"
	operands, ok := evaluateTitle(list, args).(traits.Lister)
	if !ok {
		return amount, false
	}
	return moneyOf(operands.Get(types.IntZero), operands.Get(types.IntOne))
}

func placeholderText(placeholder string) string {
	return strings.TrimSpace(placeholder[2 : len(placeholder)-2])
}

// pathOf gives the argument that a title's placeholder names, with or without "args." before it.
func pathOf(placeholder string) string {
	return strings.TrimPrefix(strings.TrimPrefix(placeholderText(placeholder), "."), "args.")
}

func valueAt(value json.RawMessage, path string) json.RawMessage {
	for step := range strings.SplitSeq(path, ".") {
		value = child(value, step)
	}
	return value
}

func jsonInWords(value json.RawMessage) string {
	var text string
	if bytes.HasPrefix(value, []byte(`"`)) && json.Unmarshal(value, &text) == nil {
		return text
	}
	var compact bytes.Buffer
	if json.Compact(&compact, value) != nil {
		return missing
	}
	return compact.String()
}

func inWords(value ref.Val) string {
	switch value := value.(type) {
	case decimal:
		return Decimal(value.Rat)
	case traits.Lister:
		var words []string
		for items := value.Iterator(); items.HasNext() == types.True; {
			words = append(words, inWords(items.Next()))
		}
		return strings.Join(words, ", ")
	}
	if text, ok := value.ConvertToType(types.StringType).(types.String); ok {
		return string(text)
	}
	return missing
}

// evaluateTitle gives the value of a title's expression, which may be an error.
func evaluateTitle(expression string, args json.RawMessage) ref.Val {
	c, err := compileTitle(expression)
	if err != nil {
		return types.WrapErr(err)
	}
	// Worked out from a mask, the answer would be a wrong one.
	for _, part := range c.parts {
		if path, ok := strings.CutPrefix(part.text, "args."); ok && part.selects && bytes.Contains(args, []byte(redaction)) &&
			bytes.HasPrefix(valueAt(args, path), []byte(redaction)) {
			return types.String(redaction[1:] + "⟧")
		}
	}
	value, err := c.evaluate(variablesOf(Call{Args: args}))
	if err != nil {
		return types.WrapErr(err)
	}
	return value
}

var titleEnvironment = sync.OnceValues(func() (*cel.Env, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	return env.Extend(cel.Function("money", cel.Overload("money_dyn_string", []*cel.Type{cel.DynType, cel.StringType}, cel.StringType,
		cel.BinaryBinding(func(minor, code ref.Val) ref.Val {
			if amount, ok := moneyOf(minor, code); ok {
				return types.String(amount.String())
			}
			return fail("needs a number and a currency's code")
		}))))
})

// titleExpressions has what compileTitle made of each expression. A gate stores only
// its title's text, and only the config adds to them.
var titleExpressions sync.Map

func compileTitle(expression string) (*Condition, error) {
	compiled, known := titleExpressions.Load(expression)
	if !known {
		compiled, _ = titleExpressions.LoadOrStore(expression, sync.OnceValues(func() (*Condition, error) {
			c, err := compileAny(titleEnvironment, expression)
			others := []string{"context", "annotations", "tool", "agent", "server", "requester", "run_id"}
			if err == nil && (c.judges || c.groups != nil || slices.ContainsFunc(others, c.Reads)) {
				return nil, errors.New("a title reads only args, and cannot use effects or member")
			}
			return c, err
		}))
	}
	return compiled.(func() (*Condition, error))()
}

// Money is an exact amount in a currency's minor units, such as cents.
type Money struct {
	Minor *big.Rat
	// Currency is a code of ISO 4217, in capitals.
	Currency string
}

func moneyOf(minor, code ref.Val) (Money, bool) {
	text, isText := code.(types.String)
	amount := Money{rational(toNumber(minor)), strings.ToUpper(string(text))}
	return amount, isText && text != "" && amount.Minor != nil
}

// String writes the amount with its currency's decimals, as $80.00 or ¥8,000.
func (m Money) String() string {
	// A fraction of a minor unit is shown, not rounded away. The formatter is exact up to maxLength digits.
	const extraDigits, maxLength = 9, 39
	digits, _ := currency.GetDigits(m.Currency)
	perUnit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(digits)), nil)
	units := new(big.Rat).Quo(m.Minor, new(big.Rat).SetInt(perUnit))
	number := units.FloatString(int(digits) + extraDigits)
	amount, err := currency.NewAmount(number, m.Currency)
	if err != nil || len(number) > maxLength {
		return Decimal(m.Minor) + " minor units of " + m.Currency
	}
	formatter := currency.NewFormatter(currency.NewLocale("en"))
	formatter.MaxDigits = digits + extraDigits
	return strings.ReplaceAll(formatter.Format(amount), "\u00a0", " ")
}
