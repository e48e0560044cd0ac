package recovery

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/gatepost-bot/gatepost/internal/base/progress"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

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

// Reseal seals every record with the store's first key, while the service runs.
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
		changed, err := done.pass(ctx, db, start(label))
		if done.Changed += changed; err != nil || changed == 0 {
			return err
		}
	}
	return fmt.Errorf("something still writes with another key: %w", ErrOtherSealer)
}

func (done *Resealed) pass(ctx context.Context, db *store.Store, meter *progress.Meter) (int, error) {
	defer meter.Stop()
	ids, err := records(ctx, db)
	if err != nil {
		return 0, err
	}
	done.Records = len(ids)
	meter.Expect(len(ids))
	var changed atomic.Int64
	done.Unreadable, err = visitAll(ctx, ids, meter, func(ctx context.Context, id string) error {
		stale, err := db.Reseal(ctx, id)
		if stale {
			changed.Add(1)
		}
		return err
	})
	return int(changed.Load()), err
}

// finish reseals the root. It comes last so that, until all else is done, a
// replica without the old key refuses to start.
func (done *Resealed) finish(ctx context.Context, db *store.Store) error {
	if err := checkPeers(ctx, db); err != nil {
		return err
	}
	stale, err := db.Reseal(ctx, store.RootID())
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
