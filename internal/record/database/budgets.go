package database

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"time"
)

// An account is a budget, or its part for one customer or the like. The table "shares" has what
// each request has taken from an account, and "accounts" has their total, so that a reservation
// need not add up a whole window. Whoever changes an account's shares first locks its total.
//
// A share is open for as long as its call may yet turn out not to run. It then has a time at which it is due for a check.

// Share is what one request takes from one account.
type Share struct {
	Budget, Account string
	Amount, Limit   *big.Rat
	Window          time.Duration
}

// perStep bounds the shares that one statement reads.
const perStep = 1000

// querier is a DB or a transaction.
type querier interface {
	query(ctx context.Context, query string, args []any, each func(scan func(...any) error) error) error
}

// fraction reads an amount.
type fraction struct{ *big.Rat }

func (f *fraction) Scan(stored any) error {
	var text sql.NullString
	err, ok := text.Scan(stored), false
	if f.Rat, ok = new(big.Rat).SetString(text.String); !ok {
		return cmp.Or(err, errors.New("a budget's amount is damaged"))
	}
	return nil
}

// Used returns what other requests than id have taken from a share's account, within its window.
func (db *DB) Used(ctx context.Context, id string, s Share, now time.Time) (*big.Rat, error) {
	return used(ctx, db, id, s, now)
}

// used is one statement, so that it sees the total and the shares at one moment. Expire keeps
// the shares that have left the window few. If there are more than it reads, it errs on the high side.
func used(ctx context.Context, from querier, id string, s Share, now time.Time) (*big.Rat, error) {
	total := new(big.Rat)
	err := from.query(ctx, `
		SELECT 1, used FROM accounts WHERE account = $1
		UNION ALL SELECT -1, amount FROM shares WHERE account = $1 AND id = $2
		UNION ALL SELECT -1, amount FROM (SELECT amount FROM shares WHERE account = $1 AND taken <= $3 AND id <> $2 ORDER BY taken LIMIT $4) AS past`,
		[]any{s.Account, id, now.Add(-s.Window).UnixMilli(), perStep}, func(scan func(...any) error) error {
			var sign int64
			var amount fraction
			err := scan(&sign, &amount)
			if err == nil {
				total.Add(total, amount.Mul(amount.Rat, big.NewRat(sign, 1)))
			}
			return err
		})
	return total, err
}

// account is a total that a transaction has locked.
type account struct {
	tx   *transaction
	name string
	used fraction
}

// lock makes other transactions wait for the account. Several are locked in the order of their names.
func (t *transaction) lock(budget, name string) *account {
	a := &account{tx: t, name: name, used: fraction{new(big.Rat)}}
	t.queryRow(`
		INSERT INTO accounts (account, budget, used, size) VALUES ($1, $2, '0', 0)
		ON CONFLICT (account) DO UPDATE SET used = accounts.used RETURNING used`, []any{name, budget}, &a.used)
	return a
}

// remove deletes the shares that a condition picks, in which $1 is the account.
func (a *account) remove(where string, args ...any) (removed *big.Rat) {
	removed = new(big.Rat)
	_ = a.tx.query(a.tx.ctx, `DELETE FROM shares WHERE account = $1 AND `+where+` RETURNING amount`, append([]any{a.name}, args...),
		func(scan func(...any) error) error {
			var amount fraction
			err := scan(&amount)
			if err == nil {
				removed.Add(removed, amount.Rat)
			}
			return err
		}) // the transaction keeps the error
	if a.tx.err == nil {
		a.used.Sub(a.used.Rat, removed)
	}
	return removed
}

// add stores a share, which is closed if due is zero.
func (a *account) add(budget, id string, amount *big.Rat, taken int64, due time.Time) {
	if a.tx.exec(`INSERT INTO shares (id, account, budget, amount, taken, due) VALUES ($1, $2, $3, $4, $5, $6)`,
		id, a.name, budget, amount.RatString(), taken, sql.NullInt64{Int64: due.UnixMilli(), Valid: !due.IsZero()}) {
		a.used.Add(a.used.Rat, amount)
	}
}

// save stores the total, or drops an account that has no share.
func (a *account) save() {
	if a.tx.exec(`DELETE FROM accounts WHERE account = $1 AND NOT EXISTS (SELECT 1 FROM shares WHERE account = $1)`, a.name) || a.tx.err != nil {
		return
	}
	size, _ := a.used.Float64()
	a.tx.exec(`UPDATE accounts SET used = $1, size = $2 WHERE account = $3`, a.used.RatString(), min(size, 1e300), a.name)
}

// Reserve takes all of a request's shares if each has room, and otherwise none. They are open, and due at due.
// A share that the request already has is not taken again: its window starts anew, and its amount never falls.
func (db *DB) Reserve(ctx context.Context, id string, shares []Share, now, due time.Time) (bool, error) {
	shares = slices.SortedFunc(slices.Values(shares), func(a, b Share) int { return cmp.Compare(a.Account, b.Account) })
	fits := true
	err := db.write(ctx, func(tx *transaction) {
		accounts := make([]*account, len(shares))
		for i, s := range shares {
			accounts[i] = tx.lock(s.Budget, s.Account)
			others, _ := used(tx.ctx, tx, id, s, now) // the transaction keeps the error
			fits = fits && others.Add(others, s.Amount).Cmp(s.Limit) <= 0
		}
		for i, s := range shares {
			if fits {
				// An attempt that is about to lose its commit must not shrink the share of the
				// one that wins, nor have it checked before that one can have been committed.
				var taken, wasDue int64
				tx.queryRow(`SELECT taken, COALESCE(due, 0) FROM shares WHERE id = $1 AND account = $2`, []any{id, s.Account}, &taken, &wasDue)
				dueAt := due.UnixMilli()
				if dueAt <= wasDue {
					dueAt = wasDue + 1 // any change keeps Settle from acting on what it read before
				}
				amount := slices.MaxFunc([]*big.Rat{s.Amount, accounts[i].remove(`id = $2`, id)}, (*big.Rat).Cmp)
				accounts[i].add(s.Budget, id, amount, max(taken, now.UnixMilli()), time.UnixMilli(dueAt))
			}
			accounts[i].save()
		}
	})
	return err == nil && fits, err
}

// OpenShare names a share that is open.
type OpenShare struct {
	ID, Budget, Account string
	due                 int64
}

func (db *DB) openShares(ctx context.Context, where string, args ...any) (open []OpenShare, err error) {
	err = db.query(ctx, `SELECT id, budget, account, due FROM shares WHERE `+where, args, func(scan func(...any) error) error {
		var s OpenShare
		err := scan(&s.ID, &s.Budget, &s.Account, &s.due)
		open = append(open, s)
		return err
	})
	return open, err
}

// DueShares returns some of the open shares that are due for a check.
func (db *DB) DueShares(ctx context.Context, now time.Time) ([]OpenShare, error) {
	return db.openShares(ctx, `due <= $1 ORDER BY due LIMIT 64`, now.UnixMilli())
}

// OpenSharesOf returns a request's open shares.
func (db *DB) OpenSharesOf(ctx context.Context, id string) ([]OpenShare, error) {
	return db.openShares(ctx, `id = $1 AND due IS NOT NULL`, id)
}

// Settle gives back all of an open share but for keep, or all if that is nil. What stays is due again at due,
// or closed if that is zero. It leaves a share alone that has been reserved or settled since it was read.
func (db *DB) Settle(ctx context.Context, s OpenShare, keep *big.Rat, due time.Time) error {
	return db.write(ctx, func(tx *transaction) {
		a, taken := tx.lock(s.Budget, s.Account), int64(-1)
		tx.queryRow(`SELECT taken FROM shares WHERE id = $1 AND account = $2 AND due = $3`, []any{s.ID, s.Account, s.due}, &taken)
		if taken >= 0 {
			if a.remove(`id = $2`, s.ID); keep != nil {
				a.add(s.Budget, s.ID, keep, taken, due)
			}
		}
		a.save()
	})
}

// Postpone makes an open share due again at due, or closes it as it is if that is zero.
func (db *DB) Postpone(ctx context.Context, s OpenShare, due time.Time) error {
	return db.write(ctx, func(tx *transaction) {
		a := tx.lock(s.Budget, s.Account)
		tx.exec(`UPDATE shares SET due = $1 WHERE id = $2 AND account = $3 AND due = $4`,
			sql.NullInt64{Int64: due.UnixMilli(), Valid: !due.IsZero()}, s.ID, s.Account, s.due)
		a.save()
	})
}

// Budgets lists the budgets that have an account. It takes one step in the index for each.
func (db *DB) Budgets(ctx context.Context) (names []string, err error) {
	for last := ""; ; names = append(names, last) {
		var next string
		if err := db.queryRow(ctx, `SELECT budget FROM accounts WHERE budget > $1 ORDER BY budget LIMIT 1`, []any{last}, &next); err != nil || next == "" {
			return names, err
		}
		last = next
	}
}

// Expire forgets a budget's shares that were taken at or before a time.
func (db *DB) Expire(ctx context.Context, budget string, before time.Time) error {
	for {
		lasts := map[string]int64{} // the latest share to forget in this step, by account
		err := db.query(ctx, `SELECT account, taken FROM shares WHERE budget = $1 AND taken <= $2 ORDER BY taken LIMIT $3`,
			[]any{budget, before.UnixMilli(), perStep / 10}, func(scan func(...any) error) error {
				var name string
				var taken int64
				err := scan(&name, &taken)
				lasts[name] = taken
				return err
			})
		if err == nil && len(lasts) > 0 {
			err = db.write(ctx, func(tx *transaction) {
				for _, name := range slices.Sorted(maps.Keys(lasts)) {
					a := tx.lock(budget, name)
					a.remove(`taken <= $2`, lasts[name])
					a.save()
				}
			})
		}
		if err != nil || len(lasts) == 0 {
			return err
		}
	}
}

// Fullest returns the account of a budget that has used most, or "" if it has none.
func (db *DB) Fullest(ctx context.Context, budget string) (name string, err error) {
	err = db.queryRow(ctx, `SELECT account FROM accounts WHERE budget = $1 ORDER BY size DESC LIMIT 1`, []any{budget}, &name)
	return name, err
}

func lostSetting(budget string) string { return "budget lost: " + budget }

// SetLost notes that shares of these budgets from before a time may be missing, or with the zero time that none is.
// It closes every share, since the record of a call that ran may be missing too.
func (db *DB) SetLost(ctx context.Context, budgets []string, before time.Time) error {
	for _, budget := range budgets {
		if err := db.Set(ctx, lostSetting(budget), strconv.FormatInt(max(before.UnixMilli(), 0), 10)); err != nil {
			return err
		}
	}
	return db.write(ctx, func(tx *transaction) { tx.exec(`UPDATE shares SET due = NULL WHERE due IS NOT NULL`) })
}

// LostBefore returns what SetLost noted, or a time long past.
func (db *DB) LostBefore(ctx context.Context, budget string) (time.Time, error) {
	var before int64
	err := db.queryRow(ctx, `SELECT value FROM settings WHERE name = $1`, []any{lostSetting(budget)}, &before)
	return time.UnixMilli(before).UTC(), err
}
