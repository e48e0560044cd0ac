package policy

import (
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"time"
	"unicode"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"golang.org/x/text/unicode/norm"
)

const day = 24 * time.Hour

// Budget limits what the calls of the rules that name it may add up to, in any Window.
type Budget struct {
	Name   string
	Limit  *big.Rat
	Window time.Duration
	// Sum gives a call's amount. Without it, calls are counted.
	Sum *Condition
	// Unit, if set, is what a card calls the amounts or the calls.
	Unit string
	// By, if set, gives each of its values a Limit of its own.
	By *Condition
}

// String is the budget in words, like "500 of args.amount in 1d for each args.customer".
func (b Budget) String() string {
	text := Decimal(b.Limit) + " of " + b.Sum.String()
	if b.Sum == nil {
		text = Decimal(b.Limit) + " " + b.unit()
	}
	if text += " in " + Period(b.Window); b.By != nil {
		text += " for each " + b.By.String()
	}
	return text
}

// Lately is the budget's window in words, like "the last day" or "the last 30 days".
func (b Budget) Lately() string {
	switch {
	case b.Window == day:
		return "the last day"
	case b.Window%day == 0:
		return fmt.Sprintf("the last %d days", b.Window/day)
	default:
		return "the last " + Period(b.Window)
	}
}

func (b Budget) unit() string {
	if b.Limit.Cmp(big.NewRat(1, 1)) == 0 {
		return "call"
	}
	return "calls"
}

// Share is what one call takes from one budget. A request stores its shares.
type Share struct {
	Budget string `json:"budget"`
	// By is the call's value of the budget's By, which may be private.
	By     string   `json:"by,omitempty"`
	Amount *big.Rat `json:"amount"`
	// Account is a keyed digest that stands for By, once that has been erased.
	Account string `json:"account,omitempty"`
}

// Equal reports whether two shares are the same.
func (s Share) Equal(other Share) bool {
	return s.Budget == other.Budget && s.By == other.By && s.Amount.Cmp(other.Amount) == 0
}

// Room says how much other calls have used of what a share would be taken from. Its
// error means no room, and continues a sentence whose subject is the budget.
type Room func(Share) (used *big.Rat, err error)

// Unspent is the Room of budgets from which nothing has been taken.
func Unspent(Share) (*big.Rat, error) { return new(big.Rat), nil }

// CompileValue is Compile for a budget's Sum or By.
func CompileValue(expression string) (*Condition, error) {
	value, err := compileAny(environment, expression)
	if err == nil && (value.judges || value.groups != nil) {
		return nil, errors.New("effects, edit_effects, read_effects and member work only in a rule's when; move them there")
	}
	return value, err
}

// Budgets lists the policy's budgets by name.
func (p *Policy) Budgets() []Budget { return p.options.Budgets }

// Budget returns the budget of that name.
func (p *Policy) Budget(name string) (Budget, bool) {
	if i := slices.IndexFunc(p.options.Budgets, func(b Budget) bool { return b.Name == name }); i >= 0 {
		return p.options.Budgets[i], true
	}
	return Budget{}, false
}

// misfit is why a call does not fit a budget: err, or else that too much is used.
type misfit struct {
	budget Budget
	share  Share
	used   *big.Rat
	err    error
}

// fit gives a rule's gate the call's shares, and lists the budgets that the call does not fit.
func (p *Policy) fit(gate *Gate, call Call) (misfits []misfit) {
	variables := variablesOf(call)
	gate.Shares = nil
	for _, name := range gate.Within {
		var m misfit
		m.budget, _ = p.Budget(name) // New has checked it
		switch m.share, m.err = m.budget.shareOf(variables); {
		case m.err != nil:
			m.err = fmt.Errorf("cannot count this call: %w", m.err)
		case call.Room == nil:
			m.err = errors.New("has not been read")
		default:
			m.used, m.err = call.Room(m.share)
		}
		gate.Shares = append(gate.Shares, m.share)
		if m.err != nil || new(big.Rat).Add(m.used, m.share.Amount).Cmp(m.budget.Limit) > 0 {
			misfits = append(misfits, m)
		}
	}
	return misfits
}

// sentence words a misfit for a card that masks redact.
func (m misfit) sentence(call Call, redact []string) string {
	b := m.budget
	if m.err != nil {
		return fmt.Sprintf("The budget %q %s.", b.Name, m.err)
	}
	used := Decimal(m.used) + " of " + Decimal(b.Limit)
	if b.Sum != nil && m.amountIsMasked(call, redact) { // the total may be the amount of one earlier call
		used = "too much of " + Decimal(b.Limit)
	}
	if b.Sum == nil || b.Unit != "" {
		used += " " + cmp.Or(b.Unit, b.unit())
	}
	if used += " used in " + b.Lately(); b.By != nil {
		used += ", for the same " + b.By.String()
	}
	sentence := fmt.Sprintf("The budget %q has no room for this call: %s.", b.Name, used)
	if b.Sum != nil {
		sentence += " It needs more than is left." // its amount is an argument, and an erasure would not reach that here
	}
	return sentence
}

// amountIsMasked reports whether the masked arguments no longer give the call's amount.
func (m misfit) amountIsMasked(call Call, redact []string) bool {
	if call.Mask == nil {
		return false
	}
	call.Args, call.Context = call.Mask(call.Args, redact), call.Mask(call.Context, redact)
	value, err := m.budget.Sum.evaluate(variablesOf(call))
	amount := rational(value)
	return err != nil || amount == nil || amount.Cmp(m.share.Amount) != 0
}

// shareOf works out a call's share. An error quotes nothing of the call.
func (b Budget) shareOf(variables map[string]any) (Share, error) {
	share := Share{Budget: b.Name, Amount: big.NewRat(1, 1)}
	if b.Sum != nil {
		value, err := b.Sum.evaluate(variables)
		if err != nil {
			return share, err
		}
		if share.Amount = rational(value); share.Amount == nil {
			return share, fmt.Errorf("%s is %s, not a number", b.Sum, kindOf(value))
		} else if share.Amount.Sign() < 0 {
			return share, fmt.Errorf("%s is negative", b.Sum)
		}
	}
	if b.By != nil {
		value, err := b.By.evaluate(variables)
		if err != nil {
			return share, err
		}
		if share.By = b.accountName(value); share.By == "" {
			return share, fmt.Errorf("%s is empty, or is not text or a number", b.By)
		}
	}
	return share, nil
}

// accountName names the account for a value of By, or gives "". Only a list that the policy itself
// makes has a name: an agent could order or repeat the items of its own list to get a new limit each time.
func (b Budget) accountName(value ref.Val) string {
	list, ok := value.(traits.Lister)
	if !ok || b.By.gives.Kind() != types.ListKind {
		return nameOf(value)
	}
	var names []string
	for items := list.Iterator(); items.HasNext() == types.True; {
		names = append(names, nameOf(items.Next()))
	}
	if names == nil || slices.Contains(names, "") {
		return ""
	}
	return fmt.Sprintf("%q", names)
}

// nameOf spells a text or a number in one way, so that 42 and "042", or "Ana" and "ana ", do not
// each get a limit of their own. It gives "" for any other value.
func nameOf(value ref.Val) string {
	var name string
	if text, ok := value.(types.String); ok {
		visible := strings.Map(func(r rune) rune {
			if unicode.Is(unicode.Cf, r) {
				return -1
			}
			return r
		}, string(text))
		name = foldCase(strings.TrimSpace(norm.NFKC.String(visible)))
		value = parseNumber(name)
	}
	if number := rational(value); number != nil {
		return number.RatString()
	}
	return name
}

// Decimal writes an amount in digits, with at most nine after the point.
func Decimal(amount *big.Rat) string {
	return strings.TrimSuffix(strings.TrimRight(amount.FloatString(9), "0"), ".")
}

// Period writes a window as a config file would, like 30d or 1h30m.
func Period(window time.Duration) string {
	if window%day == 0 {
		return fmt.Sprintf("%dd", window/day)
	}
	return strings.Replace(strings.Replace(window.String(), "m0s", "m", 1), "h0m", "h", 1)
}
