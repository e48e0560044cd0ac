package policy

import (
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"time"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// Budget limits what the calls of the rules that name it may add up to, in any Window.
type Budget struct {
	Name   string
	Limit  *big.Rat
	Window time.Duration
	// Sum gives a call's amount. Without it, calls are counted.
	Sum *Condition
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

// fit gives a rule's gate the call's shares, or else says in a sentence for each budget why the call does not fit it.
func (p *Policy) fit(gate *Gate, call Call) (noRoom []string) {
	variables := variablesOf(call)
	gate.Shares = nil
	for _, name := range gate.Within {
		budget, _ := p.Budget(name) // New has checked it
		share, err := budget.shareOf(variables)
		if err != nil {
			err = fmt.Errorf("cannot count this call: %w", err)
		} else {
			err = budget.check(share, call.Room)
		}
		if gate.Shares = append(gate.Shares, share); err != nil {
			noRoom = append(noRoom, fmt.Sprintf("The budget %q %s.", name, err))
		}
	}
	return noRoom
}

func (b Budget) check(share Share, room Room) error {
	if room == nil {
		return errors.New("has not been read")
	}
	used, err := room(share)
	if err != nil || new(big.Rat).Add(used, share.Amount).Cmp(b.Limit) <= 0 {
		return err
	}
	limit := Decimal(b.Limit)
	if b.Sum == nil {
		limit += " " + b.unit()
	}
	var whose string
	if b.By != nil {
		whose = ", for this " + b.By.String()
	}
	return fmt.Errorf("has no room for this call: %s of %s used in the last %s%s", Decimal(used), limit, Period(b.Window), whose)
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
		if share.By = nameOf(value); share.By == "" {
			return share, fmt.Errorf("%s is empty, or is not text or a number", b.By)
		}
	}
	return share, nil
}

// nameOf spells a value of By in one way, so that 42 and "42", or "Ana" and "ana ", do not each
// get a limit of their own. It gives "" for a value that names nothing.
func nameOf(value ref.Val) string {
	if number := rational(value); number != nil {
		return number.RatString()
	}
	switch value := value.(type) {
	case types.String:
		return foldCase(strings.TrimSpace(string(value)))
	case traits.Lister:
		var names []string
		for items := value.Iterator(); items.HasNext() == types.True; {
			names = append(names, nameOf(items.Next()))
		}
		if names != nil && !slices.Contains(names, "") {
			return fmt.Sprintf("%q", names)
		}
	}
	return ""
}

// Decimal writes an amount in digits, with at most nine after the point.
func Decimal(amount *big.Rat) string {
	return strings.TrimSuffix(strings.TrimRight(amount.FloatString(9), "0"), ".")
}

// Period writes a window as a config file would, like 30d or 1h30m.
func Period(window time.Duration) string {
	const day = 24 * time.Hour
	if window%day == 0 {
		return fmt.Sprintf("%dd", window/day)
	}
	return strings.Replace(strings.Replace(window.String(), "m0s", "m", 1), "h0m", "h", 1)
}

// Ledger keeps a policy's budgets in memory, to try calls one after another.
type Ledger struct {
	policy   *Policy
	now      time.Time
	accounts map[[2]string]*account // by Budget and By
}

type account struct {
	used   big.Rat
	shares []takenShare // oldest first
}

type takenShare struct {
	amount *big.Rat
	at     time.Time
}

// NewLedger starts with the policy's budgets unspent.
func NewLedger(p *Policy) *Ledger { return &Ledger{policy: p, accounts: map[[2]string]*account{}} }

// Advance moves the ledger's clock, which never goes back.
func (l *Ledger) Advance(to time.Time) {
	if to.After(l.now) {
		l.now = to
	}
}

// Used is the ledger's Room.
func (l *Ledger) Used(share Share) (*big.Rat, error) {
	a := l.accounts[[2]string{share.Budget, share.By}]
	if a == nil {
		return new(big.Rat), nil
	}
	budget, _ := l.policy.Budget(share.Budget)
	for start := l.now.Add(-budget.Window); len(a.shares) > 0 && !a.shares[0].at.After(start); a.shares = a.shares[1:] {
		a.used.Sub(&a.used, a.shares[0].amount)
	}
	return new(big.Rat).Set(&a.used), nil
}

// Take spends a gate's shares.
func (l *Ledger) Take(shares []Share) {
	for _, share := range shares {
		key := [2]string{share.Budget, share.By}
		if l.accounts[key] == nil {
			l.accounts[key] = &account{}
		}
		a := l.accounts[key]
		a.used.Add(&a.used, share.Amount)
		a.shares = append(a.shares, takenShare{share.Amount, l.now})
	}
}
