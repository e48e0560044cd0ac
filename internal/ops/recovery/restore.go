package recovery

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/gatepost-bot/gatepost/agent"
	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/internal/base/progress"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// Restored is what Restore changed.
type Restored struct {
	// Unknown and Cancelled count requests, Revoked grants, and Paused runs.
	Unknown, Cancelled, Revoked, Paused int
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

	meter.Expect(len(ids))
	var mu sync.Mutex
	outcomes := map[string]int{}
	done.Unreadable, err = visitAll(ctx, ids, meter, func(ctx context.Context, id string) error {
		outcome, err := gate.Restore(ctx, id)
		if err != nil {
			return err
		}
		paused, err := host.Restore(ctx, id)
		mu.Lock()
		defer mu.Unlock()
		if outcomes[outcome]++; paused {
			done.Paused++
		}
		return err
	})
	done.Unknown, done.Cancelled, done.Revoked = outcomes[string(approvals.Unknown)], outcomes[string(approvals.Cancelled)], outcomes["revoked"]
	return err
}
