package keeper

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// Loss is what the rebuild of one partition has done.
type Loss struct {
	Partition store.Partition
	// ID is the same for each attempt at one rebuild.
	ID string
	// Replaced are the records that were put back, or dropped because they repeated one of those.
	Replaced []string
	// LostRequests counts the requests that this attempt knows to be lost altogether. There may be more.
	LostRequests int
	// Guards are the freezes and revocations that were raised again.
	Guards []string
	// Doubtful means that what was put back may itself be out of date, so that it must allow nothing.
	Doubtful bool
	// Forced means that the operator asked for the rebuild, with gatepost restore.
	Forced bool
	// Renew is to be called between the steps of long work.
	Renew func(context.Context) error
}

// rebuild brings a partition into line with the database. See store.BeginRebuild for force.
func (k *Keeper) rebuild(ctx context.Context, p store.Partition, force bool) (err error) {
	if _, named := k.Store.Database(); !named { // another host may have served since the last look
		if err := k.Store.NoteHost(ctx); err != nil {
			k.Log.Debug("cannot follow the other hosts", "error", err) // one master of a cluster must not hold up the others
		}
	}
	shared, err := k.Store.Shared(ctx)
	if err != nil {
		return err
	}
	ctx, r, err := k.Store.BeginRebuild(ctx, p, force)
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			r.Abandon(context.WithoutCancel(ctx))
		}
	}()
	loss := Loss{Partition: p, ID: r.ID, Forced: force, Doubtful: shared || r.Forced(), Renew: r.Renew}
	if loss.Guards, err = r.RestoreGuards(ctx); err != nil {
		return err
	}
	relog, err := audit.NewRelog(ctx, k.Store, r)
	if err != nil {
		return err
	}
	var replace func(store.Difference) error
	replace = func(d store.Difference) error {
		was := k.place(d.Was)
		if d.Is.Version == 0 && !d.Purged { // it repeats another record, so its members repeat that one's
			for _, member := range was.Members {
				if err := r.Compare(ctx, member, replace); err != nil {
					return err
				}
			}
		}
		return r.Replace(ctx, d, was, k.place(d.Is), relog.Entries(d))
	}
	err = r.Differences(ctx, replace)
	if err == nil {
		err = relog.End(ctx)
		loss.LostRequests = relog.LostRequests
	}
	if err == nil {
		loss.Replaced, err = r.Replaced(ctx)
	}
	if err == nil {
		err = k.Owners.Rebuilt(ctx, loss)
	}
	if err == nil {
		err = r.End(ctx)
	}
	if err == nil && !force {
		k.Log.Warn("Redis had lost writes, and has been brought into line with the database",
			"partition", int(p), "records", len(loss.Replaced), "guards", len(loss.Guards))
	}
	return err
}

// place gives a record that is missing, or cannot be read, no place.
func (k *Keeper) place(record store.Record) store.Placement {
	if record.Head() == nil {
		return store.Placement{}
	}
	placement, _ := k.Owners.Place(record)
	return placement
}

// restoresAtOnce overlaps the round trips of several partitions. Each has the entries of all its open records in memory.
const restoresAtOnce = 8

// Restore brings the two into line after either was loaded from a backup, or the database was replaced.
// What it puts back may be out of date, so the caller must then take from every record whatever it could allow.
func (k *Keeper) Restore(ctx context.Context) error {
	if db, _ := k.Store.Database(); db == nil {
		return nil
	}
	var partitions errgroup.Group
	partitions.SetLimit(restoresAtOnce)
	for p := range store.Partition(store.Partitions) {
		partitions.Go(func() error { return k.rebuild(ctx, p, true) })
	}
	if err := partitions.Wait(); errors.Is(err, store.ErrNoRebuild) {
		return errors.New("a running replica is rebuilding Redis; stop every replica, and run this again")
	} else if err != nil {
		return err
	}
	if err := k.Store.Register(ctx, true); err != nil {
		return err
	}
	return k.Store.CopyAll(ctx, k.Owners.Kinds)
}
