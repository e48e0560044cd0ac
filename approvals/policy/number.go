package policy

import (
	"errors"
	"math/big"
	"reflect"
	"regexp"
	"strconv"

	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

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
