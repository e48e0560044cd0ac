package database_test

import (
	"fmt"
	"math/big"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gatepost-bot/gatepost/internal/record/database"
	"github.com/gatepost-bot/gatepost/internal/record/database/connect"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

func shareOf(account, amount, limit string) database.Share {
	s := database.Share{Budget: account, Account: account, Window: time.Hour}
	s.Amount, _ = new(big.Rat).SetString(amount)
	s.Limit, _ = new(big.Rat).SetString(limit)
	return s
}

func TestBudgets(t *testing.T) {
	testenv.EachDatabase(t, func(t *testing.T, url string) {
		ctx, start := t.Context(), time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
		check := func(err error) {
			t.Helper()
			if err != nil {
				t.Fatal(err)
			}
		}
		var replicas [2]*database.DB
		for i := range replicas {
			db, err := connect.Open(ctx, url, true)
			check(err)
			defer db.Close()
			replicas[i] = db
		}
		db := replicas[0]
		reserve := func(want bool, id string, after time.Duration, shares ...database.Share) {
			t.Helper()
			now := start.Add(after)
			if got, err := db.Reserve(ctx, id, shares, now, now.Add(time.Minute)); got != want || err != nil {
				t.Fatalf("%s after %s: got %v, %v", id, after, got, err)
			}
		}
		uses := func(account, want string, after time.Duration) {
			t.Helper()
			if got, err := db.Used(ctx, "", shareOf(account, "0", "0"), start.Add(after)); err != nil || got.RatString() != want {
				t.Fatalf("%s after %s: got %v, %v, want %s", account, after, got, err, want)
			}
		}

		// Sums are exact, a repeat spends once, and the window slides.
		reserve(true, "a", 0, shareOf("exact", "0.1", "0.3"))
		reserve(true, "b", time.Minute, shareOf("exact", "0.2", "0.3"))
		reserve(true, "b", time.Minute, shareOf("exact", "0.2", "0.3"))
		reserve(false, "c", time.Hour-time.Millisecond, shareOf("exact", "1e-30", "0.3"))
		reserve(true, "c", time.Hour, shareOf("exact", "0.1", "0.3"))
		// A share that has left the window needs room again.
		reserve(false, "a", time.Hour, shareOf("exact", "0.1", "0.3"))
		check(db.Expire(ctx, "exact", start.Add(time.Minute)))
		uses("exact", "1/10", 0)
		check(db.Expire(ctx, "exact", start.Add(time.Hour)))

		// All shares are taken, or none. No account stays behind.
		reserve(false, "d", 0, shareOf("roomy", "1", "9"), shareOf("tight", "2", "1"))
		if names, err := db.Budgets(ctx); err != nil || names != nil {
			t.Fatalf("got %v, %v", names, err)
		}

		// Only Settle lowers a share, and only one that nobody has reserved since it was read.
		reserve(true, "e", 0, shareOf("edited", "7", "9"))
		stale, err := db.DueShares(ctx, start.Add(time.Minute))
		check(err)
		reserve(true, "e", time.Second, shareOf("edited", "2", "9"))
		check(db.Settle(ctx, stale[0], nil, time.Time{}))
		uses("edited", "7", 0)
		open, err := db.OpenSharesOf(ctx, "e")
		check(err)
		check(db.Settle(ctx, open[0], big.NewRat(2, 1), time.Time{}))
		uses("edited", "2", 0)
		if due, err := db.DueShares(ctx, start.Add(time.Hour)); err != nil || due != nil {
			t.Fatalf("got %v, %v", due, err)
		}

		// An attempt that began earlier, and comes late, does not bring the check forward.
		reserve(true, "f", time.Minute, shareOf("late", "1", "9"))
		reserve(true, "f", 0, shareOf("late", "1", "9"))
		if due, err := db.DueShares(ctx, start.Add(time.Minute)); err != nil || due != nil {
			t.Fatalf("got %v, %v", due, err)
		}

		// Reservations that name their accounts in either order neither overspend nor deadlock.
		var granted atomic.Int32
		var calls sync.WaitGroup
		for n := range 32 {
			calls.Go(func() {
				both := []database.Share{shareOf("x", "3", "31"), shareOf("y", "1", "99")}
				fits, err := replicas[n%2].Reserve(ctx, fmt.Sprint("race", n), []database.Share{both[n/2%2], both[1-n/2%2]}, start, start)
				if err != nil {
					t.Error(err)
				} else if fits {
					granted.Add(1)
				}
			})
		}
		if calls.Wait(); granted.Load() != 10 {
			t.Fatalf("%d reservations fit, want 10", granted.Load())
		}
		uses("x", "30", 0)
		uses("y", "10", 0)
	})
}
