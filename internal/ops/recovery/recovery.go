// Package recovery holds the operator's passes over every stored record: the
// one that rotates the encryption key, and the one that makes an old backup safe.
// Both may be interrupted and repeated, and go on past a record that cannot be read.
package recovery

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/gatepost-bot/gatepost/agent"
	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/base/progress"
	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/server"
)

// workers is enough to overlap the round trips to Redis, and too few to slow the service.
const workers = 8

// ErrEmpty keeps a pass over the wrong Redis from reporting success.
var ErrEmpty = errors.New("this Redis holds none of Gatepost's records; check GATEPOST_REDIS_URL and GATEPOST_REDIS_PREFIX")

// records returns the id of every record but the root, which merely opening a store makes.
func records(ctx context.Context, db *store.Store) ([]string, error) {
	ids, err := db.RecordIDs(ctx)
	if ids = slices.DeleteFunc(ids, func(id string) bool { return id == store.RootID() }); err == nil && len(ids) == 0 {
		err = ErrEmpty
	}
	return ids, err
}

// visitAll visits the records side by side. It counts the results, and returns why some records could not be read.
func visitAll[T comparable](ctx context.Context, ids []string, meter *progress.Meter,
	visit func(context.Context, string) (T, error),
) (counts map[T]int, unreadable []error, err error) {
	meter.Expect(len(ids))
	counts = map[T]int{}
	var mu sync.Mutex
	group, working := errgroup.WithContext(ctx)
	group.SetLimit(workers)
	for _, id := range ids {
		if working.Err() != nil {
			break
		}
		group.Go(func() error {
			defer meter.Add(1)
			result, err := visit(working, id)
			mu.Lock()
			defer mu.Unlock()
			counts[result]++
			if !errors.Is(err, store.ErrUnreadable) {
				return err
			}
			unreadable = append(unreadable, err)
			return nil
		})
	}
	if err = group.Wait(); ctx.Err() != nil {
		err = ctx.Err()
	}
	slices.SortFunc(unreadable, byText)
	return counts, unreadable, err
}

func byText(a, b error) int { return strings.Compare(a.Error(), b.Error()) }

// maxPasses allows one pass to do the work, one for the last writes under the old key, and one to check.
const maxPasses = 3

// ErrOtherSealer means that the rotation has not reached every replica.
var ErrOtherSealer = errors.New("give every replica the same first key in GATEPOST_ENCRYPTION_KEYS, restart it, and run this again")

// Resealed is what Reseal did.
type Resealed struct {
	// Records counts all that were checked, and Changed those that another key had sealed.
	Records, Changed int
	Unreadable       []error
}

// Reseal seals every record with the store's first key, in Redis and the database, while the service runs.
// It succeeds only after a whole pass has found nothing left to do, and Redis's
// replicas hold the result. start begins a meter for each pass.
func Reseal(ctx context.Context, db *store.Store, start func(label string) *progress.Meter) (done Resealed, err error) {
	if err = db.Durably(ctx, func() error { return done.passes(ctx, db, start) }); err == nil {
		err = db.Durably(ctx, func() error { return done.finish(ctx, db) })
	}
	return done, err
}

// passes goes over the records until it finds none to change.
func (done *Resealed) passes(ctx context.Context, db *store.Store, start func(label string) *progress.Meter) error {
	for pass := range maxPasses {
		label := "Checking"
		if pass == 0 {
			label = "Resealing"
		}
		if err := checkPeers(ctx, db); err != nil {
			return err
		}
		if stale, err := done.pass(ctx, db, start(label)); err != nil || !stale {
			return err
		}
	}
	return fmt.Errorf("something still writes with another key: %w", ErrOtherSealer)
}

// pass goes over Redis and then the database, and reports whether it changed anything.
func (done *Resealed) pass(ctx context.Context, db *store.Store, meter *progress.Meter) (stale bool, err error) {
	defer meter.Stop()
	ids, err := records(ctx, db)
	if err != nil {
		return false, err
	}
	counts, unreadable, err := visitAll(ctx, ids, meter, db.Reseal)
	done.Records, done.Changed, stale = len(ids), done.Changed+counts[true], counts[true] > 0
	if err == nil {
		err = db.RefuseCopiesUnderWay(ctx)
	}
	if err == nil {
		err = db.ResealDatabase(ctx, func(row store.ResealedRow) {
			if stale = stale || row.Stale; row.Unreadable != nil {
				unreadable = append(unreadable, row.Unreadable)
			}
			if row.Archived {
				meter.Add(1)
				if done.Records++; row.Stale {
					done.Changed++
				}
			}
		})
	}
	if err == nil {
		err = db.RefuseCopiesUnderWay(ctx)
	}
	done.Changed = min(done.Changed, done.Records) // one that moves meanwhile is met twice
	slices.SortFunc(unreadable, byText)
	done.Unreadable = slices.CompactFunc(unreadable, func(a, b error) bool { return byText(a, b) == 0 }) // a record and its copy
	return stale, err
}

// finish reseals the root. It comes last so that, until all else is done, a
// replica without the old key refuses to start.
func (done *Resealed) finish(ctx context.Context, db *store.Store) error {
	if err := checkPeers(ctx, db); err != nil {
		return err
	}
	stale, err := db.ResealRoot(ctx)
	if done.Records++; stale {
		done.Changed++
	}
	return err
}

// checkPeers refuses while a process seals with another key. It would undo the
// work, and may lack the key that opens the result.
func checkPeers(ctx context.Context, db *store.Store) error {
	peers, err := db.Peers(ctx)
	delete(peers, db.SealingKey())
	if err != nil || len(peers) == 0 {
		return err
	}
	return fmt.Errorf("this command seals with the key %s, but a running process seals with %s: %w",
		db.SealingKey(), strings.Join(slices.Sorted(maps.Keys(peers)), " or "), ErrOtherSealer)
}

// Restored is what Restore changed.
type Restored struct {
	// Unknown and Cancelled count requests, Revoked grants, Keys the personal keys that were revoked, and Paused runs.
	Unknown, Cancelled, Revoked, Keys, Paused int
	// Peers counts the other processes that had the store open, and so may have run something.
	Peers      int
	Unreadable []error
}

// Restore makes a store that was loaded from a backup safe to serve.
func Restore(ctx context.Context, db *store.Store, gate *approvals.Service, host *agent.Host, meter *progress.Meter) (done Restored, err error) {
	err = db.Durably(ctx, func() error { return done.pass(ctx, db, gate, host, meter) })
	return done, err
}

func (done *Restored) pass(ctx context.Context, db *store.Store, gate *approvals.Service, host *agent.Host, meter *progress.Meter) error {
	if witness, _ := db.Database(); witness != nil {
		if err := gate.FreezeAll(ctx); err != nil {
			return err
		}
		if err := server.NewKeeper(db, gate, host, slog.Default()).Restore(ctx); err != nil {
			return err
		}
	}
	ids, err := records(ctx, db)
	if errors.Is(err, ErrEmpty) {
		err = fmt.Errorf("%w, and that Redis loaded the backup: with appendonly yes it ignores dump.rdb", err)
	}
	if err != nil {
		return err
	}
	// The freeze comes first, so that a restore that is cut short has still stopped every claim.
	if err := gate.FreezeForRestore(ctx); err != nil {
		return err
	}
	// The count is only a warning, so a Redis that withholds PUBSUB must not stop a restore.
	peers, _ := db.Peers(ctx)
	for _, n := range peers {
		done.Peers += n
	}

	outcomes, unreadable, err := visitAll(ctx, ids, meter, func(ctx context.Context, id string) (string, error) {
		outcome, err := gate.Restore(ctx, id)
		if err != nil {
			return "", err
		}
		paused, err := host.Restore(ctx, id)
		if paused {
			outcome = "paused"
		}
		return outcome, err
	})
	done.Unknown, done.Cancelled = outcomes[string(request.Unknown)], outcomes[string(request.Cancelled)]
	done.Keys = outcomes[approvals.KeyRevoked]
	done.Revoked, done.Paused, done.Unreadable = outcomes["revoked"], outcomes["paused"], unreadable
	return err
}
