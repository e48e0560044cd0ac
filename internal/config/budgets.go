package config

import (
	"maps"
	"math/big"
	"regexp"
	"slices"
	"strings"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/config/check"
)

var (
	budgetKeys = []string{"limit", "window", "sum", "by", "unit"}
	plainLimit = regexp.MustCompile(`^\d{1,30}(\.\d{1,9})?$`)
)

func (p *parser) readBudgets(v value) {
	for _, entry := range v.mapping().entries {
		m := entry.fields(budgetKeys)
		budget := policy.Budget{
			Name:   oneLine(entry.key),
			Window: m.need("window", "say how long a call counts, like window: 1d").duration(day),
			Sum:    m.get("sum").expression("args.cents"),
			By:     m.get("by").expression("args.customer"),
		}
		unit, _ := m.get("unit").text()
		budget.Unit = oneLine(unit)
		budget.Limit = m.need("limit", "say how much may be used in a window, like limit: 500").limit(m.has("sum"))
		if budget.Name == "" || slices.ContainsFunc(p.budgets, func(other policy.Budget) bool { return other.Name == budget.Name }) {
			entry.fail("give each budget a name of its own")
		}
		p.budgets = append(p.budgets, budget)
	}
}

// limit reads a number exactly. Only a limit on a sum may have a fraction.
func (v value) limit(ofSum bool) *big.Rat {
	text, ok := v.text()
	if text = strings.ReplaceAll(text, "_", ""); !plainLimit.MatchString(text) {
		if ok {
			v.fail("%s is not a number from 0 up; write it in digits, with no unit or comma, like 50000 or 99.50", v.written())
		}
		return new(big.Rat)
	}
	limit, _ := new(big.Rat).SetString(text) // the pattern has checked it
	if !ofSum && !limit.IsInt() {
		v.fail("%s is not a number of calls; write a whole number, or say what to add up, like sum: args.amount", v.written())
	}
	return limit
}

func (v value) expression(example string) *policy.Condition {
	if !v.absent() && len(v.node.Content) > 0 && v.key == "by" {
		v.fail(`expected one expression; for several values, put a list in quotes, like "[agent, args.customer]"`)
		return nil
	}
	text, ok := v.verbatim()
	if !ok {
		return nil
	}
	expression, err := policy.CompileValue(text)
	if err != nil {
		v.fail("%s; write CEL over what a condition can read, like %s", err, example)
	}
	return expression
}

// readWithin adds a rule's budgets to its gate.
func readWithin(v value, gate *policy.Gate) {
	known := lists.Map(v.parser.budgets, func(b policy.Budget) string { return b.Name })
	gate.Within = texts(v.nonEmptyList("name a budget, or remove the key"), func(item value, name string) {
		if !slices.Contains(known, name) {
			item.fail("there is no %s under `budgets`; %s", item.written(), check.Suggest(name, known))
		}
	})
	if !v.absent() && gate.Action == policy.Deny {
		v.fail("a call that is denied spends nothing; put within on a rule that allows, and deny in the rule after it")
	}
}

// warnOfUnusedBudgets catches a budget that its author may take to hold by itself.
func warnOfUnusedBudgets(v value, rules []policy.Rule) {
	for _, entry := range v.mapping().entries {
		if !slices.ContainsFunc(rules, func(rule policy.Rule) bool { return slices.Contains(rule.Gate.Within, oneLine(entry.key)) }) {
			entry.warn("no rule is within this budget, so it limits nothing; add it to a rule's within")
		}
	}
}

// readMessage gives a rule's message to its denial, or to its preconditions.
func readMessage(v value, gate *policy.Gate) {
	const longest = 1000
	text, ok := v.text()
	switch text = oneLine(text); {
	case !ok:
	case len(text) > longest:
		v.fail("is longer than %d bytes; shorten it", longest)
	case gate.Action == policy.Deny:
		gate.Message = text
	case gate.Preconditions == nil:
		v.warn("is only sent when the rule denies a call, or its precondition fails; remove it")
	}
	for i := range gate.Preconditions {
		gate.Preconditions[i].Message = text
	}
}

// checkGroups refuses a condition that names a group which is not there.
func checkGroups(v value, condition *policy.Condition) {
	for _, name := range condition.Groups() {
		if _, known := v.parser.groups[name]; !known {
			v.fail("there is no %q under `groups`; %s", name, check.Suggest(name, slices.Sorted(maps.Keys(v.parser.groups))))
		}
	}
}
