package request

import (
	"errors"
	"math/big"
	"slices"

	"github.com/gatepost-bot/gatepost/approvals/policy"
)

// Usage is what other requests have used of the budget of a share. Err is as for a [policy.Room].
type Usage struct {
	Share policy.Share
	Used  *big.Rat
	Err   error
}

// ErrBudgetUnread is the Err of a Usage that could not be fetched.
var ErrBudgetUnread = errors.New("has no room while Gatepost cannot read it from its database")

// AddUsage supplies the usage for MissingShare.
func (f *Facts) AddUsage(used *big.Rat, err error) {
	f.usage, f.MissingShare = append(f.usage, Usage{*f.MissingShare, used, err}), nil
}

// Used is the [policy.Room] of the usage that has been fetched so far.
func (f *Facts) Used(share policy.Share) (*big.Rat, error) {
	for _, usage := range f.usage {
		if usage.Share.Equal(share) {
			return usage.Used, usage.Err
		}
	}
	if f.MissingShare == nil {
		f.MissingShare = &share
	}
	return nil, ErrBudgetUnread
}

// Shares are what the request holds of budgets.
func (r *Request) Shares() []policy.Share {
	switch {
	case r.Status.NeverRan():
		return nil
	case r.Attempts > 0:
		return r.Ledger.Shares
	default:
		return r.Gate.Shares
	}
}

// used is the Room for a request that is stored already.
func (t *Transition) used(share policy.Share) (*big.Rat, error) {
	if t.r.Attempts > 0 {
		// It may have run, so it keeps what it took. Only people can run it again, which takes nothing more.
		if slices.ContainsFunc(t.r.Shares(), share.Equal) {
			return policy.Unspent(share)
		}
		return nil, errors.New("does not count a call that is to run again")
	}
	used, err := t.people.facts.Used(share)
	if errors.Is(err, ErrBudgetUnread) { // that must not cancel the request, or move it to another rule
		t.failure = Refuse(Unavailable, "Gatepost cannot read this call's budgets just now, so nothing has changed. Try again in a moment.")
	}
	return used, err
}

// Reserves reports whether the gate's shares must be reserved before the transition is stored. That is so when
// they are new, and again as the call starts: otherwise approvals could be saved up, and used in one window.
func (t *Transition) Reserves() bool {
	was, r := t.before, t.r
	if len(r.Gate.Shares) == 0 || r.Status.NeverRan() || was.Attempts > 0 {
		return false
	}
	return was.Status == "" || r.Status.Claimed() || !slices.EqualFunc(was.Gate.Shares, r.Gate.Shares, policy.Share.Equal)
}
