package blocks

import (
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/blocks/internal/kit"
	"github.com/gatepost-bot/gatepost/internal/base/lazy"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
)

// addUp says what calls come to, tool by tool: "3 × Refund, $45.00 in all; Cancel order".
func addUp(calls []*call) string {
	var parts []string
	for _, same := range groupBy(calls, func(c *call) string { return c.Server + "/" + c.Tool }) {
		part := same[0].action()
		if len(same) > 1 {
			part = strconv.Itoa(len(same)) + " × " + part
		}
		if sum := total(same); sum != "" && len(same) > 1 {
			part += ", " + sum + " in all"
		} else if sum != "" {
			part += ", " + sum
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, "; ")
}

// amount is how much one call moves. It is in minor units if it has a currency, and otherwise
// is the bare value of the argument that name says.
type amount struct {
	policy.Money
	name, unit string
}

// total adds the calls' amounts, each currency by itself. It is "" if any call has none,
// or a negative one, which would make the others look smaller.
func total(calls []*call) string {
	var amounts []amount
	for _, c := range calls {
		a, ok := c.amount()
		if !ok || a.Minor.Sign() < 0 {
			return ""
		}
		amounts = append(amounts, a)
	}
	var sums []string
	for _, same := range groupBy(amounts, func(a amount) string { return a.Currency + "/" + a.name + "/" + a.unit }) {
		sum := policy.Money{Minor: new(big.Rat), Currency: same[0].Currency}
		for _, a := range same {
			sum.Minor.Add(sum.Minor, a.Minor)
		}
		if sum.Currency != "" {
			sums = append(sums, kit.Clip(mask.OneLine(sum.String()), shortNameBytes))
		} else {
			sums = append(sums, joinPresent(" ", same[0].name, policy.Decimal(sum.Minor), same[0].unit))
		}
	}
	return strings.Join(sums, " and ")
}

// plainNumber is what policy.Decimal writes exactly.
var plainNumber = lazy.Regexp(`^\d{1,30}(\.\d{1,9})?$`)

// amount is the money in the rule's title, or else the argument that says how much.
func (c *call) amount() (amount, bool) {
	if money, ok := c.Gate.Amount(c.maskedArgs()); ok {
		return amount{Money: money}, true
	}
	argument, unit, ok := amountArgument(c.own)
	if !ok || !plainNumber.Match(argument.Masked.JSON) {
		return amount{}, false
	}
	value, ok := new(big.Rat).SetString(string(argument.Masked.JSON))
	return amount{policy.Money{Minor: value}, nameInWords(argument.Name), unit}, ok
}

// groupBy gathers the items of each key, in the order in which the keys first come.
func groupBy[T any](items []T, key func(T) string) (groups [][]T) {
	for _, item := range items {
		if i := slices.IndexFunc(groups, func(group []T) bool { return key(group[0]) == key(item) }); i >= 0 {
			groups[i] = append(groups[i], item)
		} else {
			groups = append(groups, []T{item})
		}
	}
	return groups
}
