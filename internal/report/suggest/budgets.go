package suggest

import (
	"fmt"
	"maps"
	"math"
	"math/big"
	"slices"
	"strconv"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/internal/base/figures"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/lazy"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
	"github.com/gatepost-bot/gatepost/internal/report/history"
)

// maxSamples bounds memory. Past it, only objections are counted.
const maxSamples = 500_000

var amountName = lazy.Regexp(`(?i)^(\w+_)?(amount|cents|total|price|quantity)(_\w+)?$`)

// spending is what people decided about a kind of call that only a budget may allow.
type spending struct {
	// argument holds a call's amount. It is "" if calls are counted.
	argument string
	samples  []sample
	// objectedTo is the smallest amount that someone objected to.
	objectedTo float64
}

type sample struct {
	at                                   time.Time
	amount                               float64
	approved, tooQuick, unanswered, card bool
}

// mayBudget reports whether a budget may stand in for a rule's one approver.
func mayBudget(gate policy.Gate) bool {
	return needsOneVote(gate) && (gate.Risk == policy.Irreversible || gate.Risk == policy.Unclassified)
}

// addSpending counts a call under a rule for which mayBudget holds.
func (ev *Evidence) addSpending(k kind, e history.Entry, today policy.Gate) {
	fields, s := jsonarg.Fields(e.Proposed().Args), ev.spending[k]
	if s == nil {
		if len(ev.spending) == maxKinds {
			return
		}
		s = &spending{objectedTo: math.Inf(1)}
		ev.spending[k] = s
		for _, field := range slices.Backward(fields) {
			// A suggestion gives away the usual size of the amount, so a masked one is not used.
			if amountName.MatchString(field.Name) && !mask.Argument(field.Name, field.Value, slices.Concat(today.Redact, e.Gate.Redact)).Hides() {
				s.argument = field.Name
			}
		}
	}
	amount := 1.0
	if s.argument != "" {
		i := slices.IndexFunc(fields, func(field jsonarg.Field) bool { return field.Name == s.argument })
		if i < 0 {
			return // it fits no budget
		}
		var err error
		if amount, err = strconv.ParseFloat(string(fields[i].Value), 64); err != nil || amount < 0 {
			return
		}
	}
	switch {
	case s.argument == "" && today.Risk != policy.Irreversible, today.Causes != nil:
		s.objectedTo = 0 // nothing is known of the harm, or it lies in a command and not in a number
	case e.Objection() != "" || e.Gate.Risk == policy.HighStakes:
		s.objectedTo = min(s.objectedTo, amount)
	case e.Outcome != history.Review && ev.samples < maxSamples:
		ev.samples++
		s.samples = append(s.samples, sample{
			at: e.CreatedAt, amount: amount, card: e.WouldAsk(today), tooQuick: e.TooQuick() && !e.Regated,
			approved: e.Outcome == history.Approved && !e.Regated, unanswered: e.Outcome.Asked() && e.Outcome != history.Approved,
		})
	}
}

// ceiling is a round amount that covers nine in ten of the approved calls below the
// smallest objection. It reports whether enough calls support that.
func (s *spending) ceiling() (most float64, supported bool) {
	var amounts []float64
	for _, call := range s.samples {
		if call.approved && call.amount < s.objectedTo {
			amounts = append(amounts, call.amount)
		}
	}
	if slices.Sort(amounts); len(amounts) < Needed {
		return 0, false
	}
	usual := amounts[max(Needed, len(amounts)*9/10)-1]
	if most = rounded(usual, math.Ceil); most >= s.objectedTo {
		most = rounded(usual, math.Floor)
	}
	return most, most > 0 && amounts[Needed-1] <= most
}

// rounded keeps two significant digits.
func rounded(amount float64, round func(float64) float64) float64 {
	if amount == 0 {
		return 0
	}
	exponent := int(math.Floor(math.Log10(amount))) - 1
	digits := round(math.Round(amount/math.Pow10(exponent)*1e9) / 1e9) // 0.07 / 0.001 is a hair over 70
	amount, _ = strconv.ParseFloat(fmt.Sprintf("%.0fe%d", digits, exponent), 64)
	return amount
}

func digitsOf(amount float64) string { return strconv.FormatFloat(amount, 'f', -1, 64) }

func exact(amount float64) *big.Rat {
	rat, _ := new(big.Rat).SetString(digitsOf(amount)) // no amount is infinite
	return rat
}

// usualDay is a round figure for what the approved calls came to on the median day that had any.
func usualDay(calls []sample) float64 {
	days := map[time.Time]float64{}
	for _, call := range calls {
		if call.approved {
			days[call.at.Truncate(history.Day)] += call.amount
		}
	}
	totals := slices.Sorted(maps.Values(days))
	return rounded(totals[len(totals)/2], math.Ceil)
}

// Budgets suggests a budget, and a rule within it, for calls that people always approve but that cannot simply be allowed.
func (ev *Evidence) Budgets() (suggestions []Suggestion, err error) {
	taken := ev.takenNames()
	for _, k := range slices.SortedFunc(maps.Keys(ev.spending), kind.compare) {
		s := ev.spending[k]
		most, supported := s.ceiling()
		if !supported || most > 1e15 || most < 1e-6 || ev.ruledOutTools[kind{"", k.agent, k.server, k.tool}] {
			continue
		}
		calls := slices.DeleteFunc(slices.Clone(s.samples), func(call sample) bool { return call.amount > most })
		suggestion, err := ev.suggestBudget(k, unusedName(k, taken), s.argument, most, calls)
		if err != nil {
			return nil, err
		}
		suggestions = append(suggestions, suggestion)
	}
	slices.SortStableFunc(suggestions, func(a, b Suggestion) int { return b.FewerCards - a.FewerCards })
	return suggestions, nil
}

func (ev *Evidence) suggestBudget(k kind, name, argument string, most float64, calls []sample) (Suggestion, error) {
	budget := policy.Budget{Name: name, Limit: exact(max(most, usualDay(calls))), Window: history.Day}
	p, err := policy.New(nil, ev.today.Policy.Default(), policy.Options{Budgets: []policy.Budget{budget}})
	if err != nil {
		return Suggestion{}, err
	}
	var t tally
	ledger := policy.NewLedger(p)
	for _, call := range calls {
		ledger.Advance(call.at)
		share := policy.Share{Budget: name, Amount: exact(call.amount)}
		used, _ := ledger.Used(share)
		fits := used.Add(used, share.Amount).Cmp(budget.Limit) <= 0
		if fits {
			ledger.Take([]policy.Share{share})
		}
		t.approved, t.tooQuick = t.approved+one(call.approved), t.tooQuick+one(call.tooQuick)
		t.cards, t.unanswered = t.cards+one(fits && call.card), t.unanswered+one(fits && call.unanswered)
	}
	source := ev.ruleNamed(k.rule)
	s, r := newSuggestion(k, source, &t), allowRule(name, k, source, ev.today.Policy.Default())
	r.Within = []string{name}
	definition, covered := "limit: "+policy.Decimal(budget.Limit), figures.Count(int(max(most, usualDay(calls))), "call")
	if argument != "" {
		if r.When != "" {
			r.When = "(" + r.When + ") && "
		}
		r.When += "args." + argument + " <= " + digitsOf(most)
		definition, covered = definition+", sum: args."+argument, "a total of "+policy.Decimal(budget.Limit)
		s.Evidence = fmt.Sprintf("With %s up to %s, %s", argument, digitsOf(most), s.Evidence)
	}
	s.Heading += ", within a budget"
	s.Effect = fmt.Sprintf("The budget lets %s a day run unasked, as on a usual day of the period. %s", covered, s.Effect)
	s.Where = "Add the budget under `budgets`. Then take the rule: " + s.Where
	rule, err := r.yaml()
	s.YAML = fmt.Sprintf("budgets:\n  %q: {%s, window: 1d}\n\nrules:\n%s", name, definition, rule)
	return s, err
}

func one(counts bool) int {
	if counts {
		return 1
	}
	return 0
}
