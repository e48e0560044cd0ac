// Package recovery holds the operator's passes over every stored record: the
// one that rotates the encryption key, and the one that makes an old backup safe.
// Both may be interrupted and repeated, and go on past a record that cannot be read.
package recovery

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/gatepost-bot/gatepost/internal/base/progress"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// workers hides the round trips to Redis, and leaves it room for the service.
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

// visitAll visits the records side by side, and returns why some could not be read.
func visitAll(ctx context.Context, ids []string, meter *progress.Meter, visit func(context.Context, string) error) (unreadable []error, err error) {
	var mu sync.Mutex
	group, working := errgroup.WithContext(ctx)
	group.SetLimit(workers)
	for _, id := range ids {
		if working.Err() != nil {
			break
		}
		group.Go(func() error {
			defer meter.Add(1)
			err := visit(working, id)
			if !errors.Is(err, store.ErrUnreadable) {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			unreadable = append(unreadable, err)
			return nil
		})
	}
	if err = group.Wait(); ctx.Err() != nil {
		err = ctx.Err()
	}
	slices.SortFunc(unreadable, func(a, b error) int { return strings.Compare(a.Error(), b.Error()) })
	return unreadable, err
}
