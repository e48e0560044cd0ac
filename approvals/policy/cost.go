package policy

import (
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// costLimit bounds one evaluation, in CEL's units of about one step. A count,
// unlike a deadline, gives every replica the same answer.
const costLimit = 500_000

// callCosts charges for the size of a call's operands. Left alone, CEL counts
// one step for any function that it does not know.
type callCosts struct{}

func (callCosts) CallCost(function, _ string, operands []ref.Val, _ ref.Val) *uint64 {
	weigh := scalarWeight
	switch function {
	case overloads.Matches, overloads.Contains:
		return nil // CEL charges for the product of the two sizes
	case strictName(operators.Equals), strictName(operators.NotEquals), strictName(operators.In):
		weigh = deepWeight
	case strictName("argv"):
		weigh = func(command ref.Val) uint64 { return 8 * scalarWeight(command) }
	}
	var cost uint64
	for _, operand := range operands {
		cost += weigh(operand)
	}
	return &cost
}

func scalarWeight(value ref.Val) uint64 {
	switch value := value.(type) {
	case types.String:
		return 1 + uint64(len(value))/64
	case types.Bytes:
		return 1 + uint64(len(value))/64
	case decimal:
		return 1 + uint64(value.Num().BitLen()+value.Denom().BitLen())/32
	default:
		return 1
	}
}

func deepWeight(value ref.Val) uint64 {
	weight := scalarWeight(value)
	if container, ok := value.(traits.Iterable); ok {
		for items := container.Iterator(); items.HasNext() == types.True; {
			item := items.Next()
			weight += deepWeight(item)
			if entries, ok := value.(traits.Mapper); ok {
				weight += deepWeight(entries.Get(item))
			}
		}
	}
	return weight
}
