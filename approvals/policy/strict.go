package policy

import (
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// strictPrefix marks our replacement for a standard function. No author can type it.
const strictPrefix = "@strict:"

var decimalLiteral = regexp.MustCompile(`^(-?)\s*(\d*\.?\d+(?:[eE][+-]?\d+)?)`)

// keepDecimalsExact keeps decimal literals exact. The parser has rounded each to a float,
// so it becomes an identifier that holds its source text, which makeStrict then parses.
func keepDecimalsExact(tree *ast.AST, source string) error {
	var failure error
	characters, factory := []rune(source), ast.NewExprFactory()
	spelled := map[int64]string{}
	visitor := ast.NewExprVisitor(func(e ast.Expr) {
		if e.Kind() != ast.LiteralKind {
			return
		}
		rounded, ok := e.AsLiteral().(types.Double)
		if !ok {
			return
		}
		if span, ok := tree.SourceInfo().GetOffsetRange(e.ID()); ok && int(span.Start) < len(characters) {
			if found := decimalLiteral.FindStringSubmatch(string(characters[span.Start:])); found != nil {
				spelled[e.ID()] = found[2]
				if rounded < 0 {
					spelled[e.ID()] = "-" + found[2]
				}
			}
		}
		if again, err := strconv.ParseFloat(spelled[e.ID()], 64); err != nil || again != float64(rounded) {
			failure = errors.New("a decimal cannot be read exactly; write it plainly, like 1000.50")
			return
		}
		e.SetKindCase(factory.NewIdent(e.ID(), spelled[e.ID()]))
	})
	ast.PostOrderVisit(tree.Expr(), visitor)
	for _, macro := range tree.SourceInfo().MacroCalls() {
		ast.PostOrderVisit(macro, visitor)
	}
	return failure
}

// makeStrict points comparisons and arithmetic at strictFunctions, since CEL
// does not let an environment redefine its operators.
func makeStrict(tree *ast.AST) (err error) {
	factory, lastID := ast.NewExprFactory(), ast.MaxID(tree)
	newID := func() int64 { lastID++; return lastID }
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		useBothNames(e, factory, newID)
		switch call := e.AsCall(); {
		case e.Kind() == ast.ComprehensionKind && e.AsComprehension().IterVar() == "requester":
			err = errors.New("a loop's variable hides requester; give it another name")
		case e.Kind() == ast.IdentKind && decimalLiteral.MatchString(e.AsIdent()):
			digits := factory.NewLiteral(newID(), types.String(e.AsIdent()))
			e.SetKindCase(factory.NewCall(e.ID(), strictName(overloads.TypeConvertDouble), digits))
		case slices.Contains(lineFunctions, call.FunctionName()) && !call.IsMemberFunction():
			operands := append(slices.Clip(call.Args()), factory.NewIdent(newID(), linesVariable))
			e.SetKindCase(factory.NewCall(e.ID(), strictName(call.FunctionName()), operands...))
		case call.FunctionName() == "member" && !call.IsMemberFunction():
			err = cmp.Or(err, bindMember(e, factory, newID))
		case e.Kind() == ast.CallKind && needsStrict(call):
			e.SetKindCase(factory.NewCall(e.ID(), strictName(call.FunctionName()), call.Args()...))
		}
	}))
	return err
}

func needsStrict(call ast.CallExpr) bool {
	switch name := call.FunctionName(); name {
	case operators.Equals, operators.NotEquals:
		// Anything may be compared with a literal null.
		return !slices.ContainsFunc(call.Args(), func(e ast.Expr) bool {
			return e.Kind() == ast.LiteralKind && e.AsLiteral() == types.NullValue
		})
	case operators.In, operators.Negate, overloads.TypeConvertDouble:
		return !call.IsMemberFunction()
	default:
		return orderings[name] != nil || arithmetic[name] != nil
	}
}

func strictName(function string) string { return strictPrefix + strings.Trim(function, "@") }

var orderings = map[string]func(sign int) bool{
	operators.Less:          func(sign int) bool { return sign < 0 },
	operators.LessEquals:    func(sign int) bool { return sign <= 0 },
	operators.Greater:       func(sign int) bool { return sign > 0 },
	operators.GreaterEquals: func(sign int) bool { return sign >= 0 },
}

// strictFunctions declares what makeStrict calls.
func strictFunctions() []cel.EnvOption {
	declare := func(function string, binding cel.OverloadOpt, result *cel.Type, operands ...*cel.Type) cel.EnvOption {
		return cel.Function(strictName(function), cel.Overload(strictName(function), operands, result, binding))
	}
	same, dyn := cel.TypeParamType("T"), cel.DynType
	functions := []cel.EnvOption{
		declare(operators.Equals, cel.BinaryBinding(equal), cel.BoolType, same, same),
		declare(operators.NotEquals, cel.BinaryBinding(unequal), cel.BoolType, same, same),
		declare(operators.In, cel.BinaryBinding(within), cel.BoolType, dyn, dyn),
		declare(operators.Negate, cel.UnaryBinding(negate), dyn, dyn),
		declare(overloads.TypeConvertDouble, cel.UnaryBinding(toNumber), dyn, dyn),
	}
	for operator, accepts := range orderings {
		binding := cel.BinaryBinding(func(a, b ref.Val) ref.Val { return order(a, b, accepts) })
		functions = append(functions, declare(operator, binding, cel.BoolType, same, same))
	}
	for operator := range arithmetic {
		binding := cel.BinaryBinding(func(a, b ref.Val) ref.Val { return calculate(operator, a, b) })
		functions = append(functions, declare(operator, binding, dyn, dyn, dyn))
	}
	return functions
}

func fail(format string, args ...any) ref.Val {
	return types.WrapErr(unevaluable(fmt.Sprintf(format, args...)))
}

// mismatch is the error for two values that cannot be compared. A list or an
// object may hold an error in place of a value, and that one comes first.
func mismatch(a, b ref.Val) ref.Val {
	for _, operand := range []ref.Val{a, b} {
		if types.IsError(operand) {
			return operand
		}
	}
	return fail("compares %s with %s", kindOf(a), kindOf(b))
}

func order(a, b ref.Val, accepts func(int) bool) ref.Val {
	if x, y := rational(a), rational(b); x != nil && y != nil {
		return types.Bool(accepts(x.Cmp(y)))
	}
	if comparer, ok := a.(traits.Comparer); ok && kindOf(a) == kindOf(b) {
		if sign, ok := comparer.Compare(b).(types.Int); ok {
			return types.Bool(accepts(int(sign)))
		}
	}
	return mismatch(a, b)
}

func equal(a, b ref.Val) ref.Val {
	if requester, ok := a.(person); ok {
		return requester.is(b)
	} else if requester, ok := b.(person); ok {
		return requester.is(a)
	}
	if types.IsError(a) || kindOf(a) != kindOf(b) {
		return mismatch(a, b)
	}
	if x := rational(a); x != nil {
		return types.Bool(x.Cmp(rational(b)) == 0)
	}
	switch a := a.(type) {
	case traits.Lister:
		return equalLists(a, b.(traits.Lister))
	case traits.Mapper:
		return equalObjects(a, b.(traits.Mapper))
	default:
		return a.Equal(b)
	}
}

func unequal(a, b ref.Val) ref.Val {
	result := equal(a, b)
	if same, ok := result.(types.Bool); ok {
		return !same
	}
	return result
}

func equalLists(a, b traits.Lister) ref.Val {
	if a.Size() != b.Size() {
		return types.False
	}
	var result ref.Val = types.True
	for i := range a.Size().(types.Int) {
		result = both(result, equal(a.Get(i), b.Get(i)))
	}
	return result
}

// equalObjects looks keys up both ways, so that a key in another letter case is an error on either side.
func equalObjects(a, b traits.Mapper) ref.Val {
	var result ref.Val = types.True
	for keys := a.Iterator(); keys.HasNext() == types.True; {
		key, same := keys.Next(), ref.Val(types.False)
		if other, found := b.Find(key); found {
			same = equal(a.Get(key), other)
		}
		result = both(result, same)
	}
	for keys := b.Iterator(); keys.HasNext() == types.True; {
		result = both(result, a.Contains(keys.Next()))
	}
	return result
}

// both is "and", where an error outweighs false.
func both(a, b ref.Val) ref.Val {
	if a == types.True || !types.IsError(a) && types.IsError(b) {
		return b
	}
	return a
}

// within is CEL's in.
func within(needle, haystack ref.Val) ref.Val {
	if object, ok := haystack.(traits.Mapper); ok {
		if _, isText := needle.(types.String); isText {
			return object.Contains(needle)
		}
	} else if _, ok := haystack.(traits.Lister); !ok {
		return fail("looks inside %s, not a list or an object", kindOf(haystack))
	}
	var result ref.Val = types.False
	for items := haystack.(traits.Iterable).Iterator(); items.HasNext() == types.True; {
		same := equal(needle, items.Next())
		if same == types.True {
			return same
		}
		result = both(result, same)
	}
	return result
}

func kindOf(value ref.Val) string {
	switch value.(type) {
	case types.Int, types.Uint, decimal:
		return "a number"
	case types.String:
		return "text"
	case types.Bool:
		return "a boolean"
	case types.Null:
		return "null"
	case traits.Lister:
		return "a list"
	case traits.Mapper:
		return "an object"
	default:
		return "a value of type " + value.Type().TypeName()
	}
}

// The bounds on a number keep each operation cheap. They cover every float64.
const (
	maxDigits = 400
	maxBits   = 4096
)

var plainNumber = regexp.MustCompile(`^[+-]?\d*\.?\d+([eE][+-]?0*\d{1,3})?$`)

// decimal is an exact number that is not an int64. It stands where CEL would
// have a double, so no float ever enters a condition.
type decimal struct{ *big.Rat }

func (d decimal) Type() ref.Type { return types.DoubleType }

func (d decimal) Value() any { return d.Rat }

func (d decimal) Equal(other ref.Val) ref.Val { return equal(d, other) }

func (d decimal) ConvertToNative(reflect.Type) (any, error) {
	return nil, errors.New("an exact number has no native form")
}

func (d decimal) ConvertToType(to ref.Type) ref.Val {
	switch to {
	case types.TypeType:
		return types.DoubleType
	case types.IntType:
		return number(new(big.Rat).SetInt(new(big.Int).Quo(d.Num(), d.Denom())))
	default:
		return fail("cannot convert a decimal to %s", to.TypeName())
	}
}

func number(r *big.Rat) ref.Val {
	switch {
	case r.IsInt() && r.Num().IsInt64():
		return types.Int(r.Num().Int64())
	case r.Num().BitLen()+r.Denom().BitLen() > maxBits:
		return fail("has a number with too many digits")
	default:
		return decimal{r}
	}
}

func parseNumber(text string) ref.Val {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return types.Int(n)
	}
	if len(text) <= maxDigits && plainNumber.MatchString(text) {
		if r, ok := new(big.Rat).SetString(text); ok {
			return number(r)
		}
	}
	return fail("is not a number of at most %d digits", maxDigits)
}

// rational returns nil for a value that is not a number.
func rational(value ref.Val) *big.Rat {
	switch value := value.(type) {
	case types.Int:
		return new(big.Rat).SetInt64(int64(value))
	case types.Uint:
		return new(big.Rat).SetUint64(uint64(value))
	case decimal:
		return value.Rat
	default:
		return nil
	}
}

// toNumber is CEL's double().
func toNumber(value ref.Val) ref.Val {
	if text, ok := value.(types.String); ok {
		return parseNumber(string(text))
	}
	if r := rational(value); r != nil {
		return number(r)
	}
	return fail("needs a number or text, not %s", kindOf(value))
}

func negate(value ref.Val) ref.Val {
	if duration, ok := value.(types.Duration); ok {
		return duration.Negate()
	}
	return calculate(operators.Multiply, types.IntNegOne, value)
}

var arithmetic = map[string]func(x, y *big.Rat) ref.Val{
	operators.Add:      func(x, y *big.Rat) ref.Val { return number(new(big.Rat).Add(x, y)) },
	operators.Subtract: func(x, y *big.Rat) ref.Val { return number(new(big.Rat).Sub(x, y)) },
	operators.Multiply: func(x, y *big.Rat) ref.Val { return number(new(big.Rat).Mul(x, y)) },
	operators.Divide: func(x, y *big.Rat) ref.Val {
		if y.Sign() == 0 {
			return fail("divides by zero")
		}
		return number(new(big.Rat).Quo(x, y))
	},
	operators.Modulo: func(x, y *big.Rat) ref.Val {
		if !x.IsInt() || !y.IsInt() || y.Sign() == 0 {
			return fail("needs whole numbers, and a divisor other than zero")
		}
		return number(new(big.Rat).SetInt(new(big.Int).Rem(x.Num(), y.Num())))
	},
}

func calculate(operator string, a, b ref.Val) ref.Val {
	x, y := rational(a), rational(b)
	if x != nil && y != nil {
		return arithmetic[operator](x, y)
	}
	if x == nil && y == nil { // text, lists and times keep their standard operators
		if adder, ok := a.(traits.Adder); ok && operator == operators.Add {
			return adder.Add(b)
		}
		if subtractor, ok := a.(traits.Subtractor); ok && operator == operators.Subtract {
			return subtractor.Subtract(b)
		}
	}
	return fail("calculates with %s and %s", kindOf(a), kindOf(b))
}
