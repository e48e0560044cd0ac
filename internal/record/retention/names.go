package retention

import (
	"context"
	"time"

	"github.com/gatepost-bot/gatepost/internal/record/store"
)

const (
	// namesEvery is the rest between two passes. They scan all keys, so they are rare.
	namesEvery = 7 * 24 * time.Hour
	// scansPerStep bounds one step of a pass, and namesPause leaves Redis to others between two.
	scansPerStep = 20
	namesPause   = time.Second
)

var namesID = store.DerivedID(sweepKind, 0, "names")

// namesPass is the search for the idempotency keys of purged records, as it is stored.
type namesPass struct {
	Cursor store.NameCursor `json:"cursor,omitzero"`
	// Ended is when the last pass did.
	Ended time.Time `json:"ended,omitzero"`
}

// sweepNames gives the keys of purged records their end. Until then, they refuse a repeat.
func (w *Sweeper) sweepNames(ctx context.Context) (again time.Time, err error) {
	var pass namesPass
	version, err := w.loadState(ctx, namesID, &pass)
	if due := pass.Ended.Add(namesEvery); err != nil || due.After(w.Store.Now()) {
		return due, err
	}
	again = w.Store.Now().Add(namesPause)
	for range scansPerStep {
		if pass.Cursor, err = w.Store.ExpireOrphanNames(ctx, pass.Cursor, KeyWindow); err != nil {
			return again, err
		}
		if pass.Cursor == (store.NameCursor{}) {
			pass.Ended = w.Store.Now()
			break
		}
	}
	return again, w.Store.Commit(ctx, store.Commit{ID: namesID, Version: version, Head: pass})
}
