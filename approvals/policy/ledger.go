package policy

import (
	"math/big"
	"time"
)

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

// Advance moves the ledger's clock, which never goes back. What was taken before its first time counts from then.
func (l *Ledger) Advance(to time.Time) {
	if !to.After(l.now) {
		return
	}
	if l.now.IsZero() {
		for _, a := range l.accounts {
			for i := range a.shares {
				a.shares[i].at = to
			}
		}
	}
	l.now = to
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
