// Package keeper keeps Redis and the database in line, for one replica.
//
// It learns how far the database has got, so that the store refuses a Redis that has lost any of
// that, and then rebuilds that partition. It takes to the database what no commit has waited for.
// It tells the store while the database is away, full or behind. It also upgrades an installation
// once it can, and has the job that moves finished records to the archive.
package keeper

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/gatepost-bot/gatepost/internal/base/pause"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/database"
	"github.com/gatepost-bot/gatepost/internal/record/jobs"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// Owners are the packages whose records are kept.
type Owners struct {
	// Kinds are those of the records that a new database gets a copy of.
	Kinds []string
	Place store.Placer
	// Rebuilt is called while a partition is still closed to all but its context. It must be safe to repeat.
	Rebuilt func(context.Context, Loss) error
	// DatabaseBehind is called once this replica finds that the database has gone back in time.
	DatabaseBehind func(context.Context) error
}

// Keeper is safe to run on every replica at once.
type Keeper struct {
	Store  *store.Store
	Owners Owners
	Log    *slog.Logger

	toldBehind bool
}

const (
	// checkEvery costs the database one query, and an idle Redis nothing.
	checkEvery = time.Second
	// checkAllEvery finds what a replica that died has left in a journal, unless a reader does first.
	checkAllEvery = time.Minute
	checkTimeout  = 10 * time.Second
	// doubtsEvery keeps a stream of failing calls from starting as many checks.
	doubtsEvery = 50 * time.Millisecond
)

// Start brings Redis into line before anything is served. A database that is behind is no error: Check has dealt with it.
func (k *Keeper) Start(ctx context.Context) error {
	if db, _ := k.Store.Database(); db == nil {
		return nil
	}
	err := k.Check(ctx, true)
	for errors.Is(err, store.ErrRedisBehind) && pause.For(ctx, 200*time.Millisecond) { // another replica is rebuilding it
		err = k.Check(ctx, true)
	}
	if errors.Is(err, database.ErrUnavailable) && !errors.Is(err, database.ErrFull) { // only a running replica can purge
		return err
	}
	// What one master of a cluster cannot answer now is checked when it is first used.
	if err = k.Store.Register(ctx, false); errors.Is(err, store.ErrRedisBehind) && k.Check(ctx, true) == nil { // the root was evicted
		err = k.Store.Register(ctx, false)
	}
	return err
}

// Run works until ctx ends.
func (k *Keeper) Run(ctx context.Context) {
	var background sync.WaitGroup
	defer background.Wait()
	background.Go(func() { k.upgrade(ctx) })
	if db, named := k.Store.Database(); !named {
		background.Go(func() { k.followOtherHosts(ctx) })
		if db == nil {
			return
		}
	}
	background.Go(func() { k.repeatHeldGuards(ctx) })
	background.Go(func() { k.keepReserve(ctx) })
	var failure error
	doubts := k.Store.Doubts()
	for checkedAll := time.Now(); pause.For(ctx, doubtsEvery); {
		all := failure != nil || time.Since(checkedAll) > checkAllEvery
		select {
		case <-doubts:
			all = true
		case <-time.After(checkEvery):
		case <-ctx.Done():
			return
		}
		if all {
			checkedAll = time.Now()
		}
		if failure != nil {
			pause.For(ctx, checkEvery/4)
		}
		was := failure
		if failure = k.Check(ctx, all); failure == nil && all {
			_ = k.Store.KeepBarrier(ctx) // which a full Redis refuses, as it does an older process's claims
		}
		switch {
		case ctx.Err() != nil:
		case failure != nil && was == nil:
			k.Log.Warn("cannot keep Redis and the database in line", "error", failure)
		case failure == nil && was != nil:
			k.Log.Info("Redis and the database are in line again")
		}
	}
}

// repeatHeldGuards is apart from the checks, which can wait for seconds on a database that hangs.
func (k *Keeper) repeatHeldGuards(ctx context.Context) {
	for pause.For(ctx, store.RepeatHeldEvery) {
		if err := k.Store.RepeatHeldGuards(ctx); err != nil {
			k.Log.Debug("cannot repeat a freeze that the database has yet to witness", "error", err)
		}
	}
}

// reserveEvery is within the time for which a write that did not fit makes the disk count as full.
const reserveEvery = 3 * time.Second

// keepReserve is apart from the checks too, since the vacuum of a large table takes long.
func (k *Keeper) keepReserve(ctx context.Context) {
	db, _ := k.Store.Database()
	for again, wasFull := true, false; again; again = pause.For(ctx, reserveEvery) {
		err := db.KeepReserve(ctx)
		full := errors.Is(err, database.ErrFull)
		if full && !wasFull {
			k.Log.Warn("a vacuum has freed too little in the database, so new work waits for a purge or more room")
		}
		if wasFull = full; err != nil && ctx.Err() == nil {
			k.Log.Debug("cannot keep room in reserve in the database", "error", err)
		}
	}
}

// stopTimeout keeps a database that is away from holding up a shutdown.
const stopTimeout = 2 * time.Second

// Stop takes to the database what this replica's last commits left in the journals. What it cannot stays there for the next.
func (k *Keeper) Stop() {
	ctx, cancel := context.WithTimeout(context.Background(), stopTimeout)
	defer cancel()
	for p := range store.Partition(store.Partitions) {
		if k.Store.NeedsDraining(p) && k.Store.Trouble() == nil {
			_ = k.Store.DrainJournal(ctx, p)
		}
	}
}

// Check looks at the database and at the journals that this replica has used, or at all of them.
func (k *Keeper) Check(ctx context.Context, all bool) error {
	err := k.checkDatabase(ctx, all)
	if !concernsDatabase(err) {
		failures := make([]error, store.Partitions)
		var partitions sync.WaitGroup
		for p := range store.Partition(store.Partitions) {
			if all || k.Store.NeedsDraining(p) {
				partitions.Go(func() { failures[p] = k.checkPartition(ctx, p) })
			}
		}
		partitions.Wait()
		for _, failure := range failures {
			if failure != nil && (err == nil || concernsDatabase(failure)) {
				err = failure
			}
		}
	}
	if err == nil {
		err = k.witnessHeldGuards(ctx)
	}
	if !concernsDatabase(err) || ctx.Err() != nil {
		// This comes last, since the journals must reach even a database that has no room for new work.
		noRoom := k.checkRoom(ctx)
		k.Store.SetTrouble(noRoom)
		k.toldBehind = false
		return cmp.Or(err, noRoom)
	}
	k.Store.SetTrouble(err)
	if errors.Is(err, store.ErrDatabaseBehind) && !k.toldBehind {
		k.Log.Error("the database has lost what it had witnessed, so every agent is frozen", "error", err)
		k.toldBehind = k.Owners.DatabaseBehind(ctx) == nil
	}
	return err
}

func concernsDatabase(err error) bool {
	return errors.Is(err, database.ErrUnavailable) || errors.Is(err, store.ErrDatabaseBehind)
}

func (k *Keeper) checkDatabase(ctx context.Context, thoroughly bool) error {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	if err := k.Store.ReadMarks(ctx); err != nil || !thoroughly {
		return err
	}
	if k.Store.Trouble() != nil { // one that answers may still take no writes
		db, _ := k.Store.Database()
		if err := db.Set(ctx, "checked", k.Store.Now().Format(time.RFC3339Nano)); err != nil {
			return err
		}
	}
	behind, err := k.Store.DatabaseIsBehind(ctx)
	if behind {
		return store.ErrDatabaseBehind
	}
	return err
}

func (k *Keeper) witnessHeldGuards(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	return k.Store.WitnessHeldGuards(ctx)
}

func (k *Keeper) checkRoom(ctx context.Context) error {
	db, _ := k.Store.Database()
	if err := db.CheckRoom(ctx); errors.Is(err, database.ErrFull) {
		return err
	}
	return nil // the next check finds any other failure
}

func (k *Keeper) checkPartition(ctx context.Context, p store.Partition) error {
	draining, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	err := k.Store.DrainJournal(draining, p)
	if !errors.Is(err, store.ErrRedisBehind) {
		return err
	}
	if failure := k.rebuild(ctx, p, false); !errors.Is(failure, store.ErrNoRebuild) {
		return failure
	}
	return err
}

// upgrade tries until the installation has been upgraded, here or on another replica.
func (k *Keeper) upgrade(ctx context.Context) {
	for attempt := 0; ; attempt++ {
		err := k.Store.Upgrade(ctx, k.Owners.Kinds)
		if err == nil || ctx.Err() != nil {
			return
		}
		if attempt%60 == 0 {
			k.Log.Info("the upgrade of the stored record waits", "reason", err)
		}
		if !pause.For(ctx, time.Second) {
			return
		}
	}
}

const (
	noteHostEvery = 10 * time.Second
	refreshEvery  = time.Hour
)

// followOtherHosts notices hosts that serve without this one's file, and keeps the file from holding what they have removed.
func (k *Keeper) followOtherHosts(ctx context.Context) {
	db, _ := k.Store.Database()
	for refreshed := (time.Time{}); ; {
		err := k.Store.NoteHost(ctx)
		if db != nil && err == nil && time.Since(refreshed) > refreshEvery {
			var shared bool
			shared, err = k.Store.Shared(ctx)
			for p := store.Partition(0); shared && err == nil && p < store.Partitions; p++ {
				err = k.Store.RefreshCopies(ctx, p)
			}
			if shared && err == nil {
				refreshed = time.Now()
			}
		}
		if err != nil && ctx.Err() == nil {
			k.Log.Debug("cannot follow the other hosts", "error", err)
		}
		if !pause.For(ctx, noteHostEvery) {
			return
		}
	}
}

// ArchiveJob moves a partition's finished records to the database.
func (k *Keeper) ArchiveJob() jobs.Handler {
	return jobs.Handler{
		Kind: jobs.Archive, Workers: 2,
		Paused: func() bool { return !k.Store.Archiving() || errors.Is(k.Store.Trouble(), database.ErrFull) },
		Do: func(ctx context.Context, subject string) (time.Time, error) {
			p, err := store.PartitionOf(subject)
			if err != nil {
				return time.Time{}, err
			}
			return k.Store.Archive(ctx, p, k.Owners.Place, func() error { return audit.FoldAll(ctx, k.Store, p) })
		},
	}
}
