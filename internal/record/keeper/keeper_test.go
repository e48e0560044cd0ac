package keeper

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/gatepost-bot/gatepost/internal/record/database"
	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/testkit/storetest"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

// call is the head of these tests' records: "open", "rejected", "claimed" or "done".
type call struct {
	State   string
	Members []string
}

const partition = store.Partition(3)

// world is replicas whose keepers act only when a test says so. So a replica can be unaware of what another knows.
type world struct {
	*testing.T
	redis    *redis.Client
	replicas []*Keeper
	// duringRebuild is called before a rebuild ends.
	duringRebuild func() error
	// beforeScript is called with each script that the first replica sends.
	beforeScript atomic.Pointer[func([]byte)]
}

func newFileWorld(t *testing.T) *world { return newWorld(t, "sqlite:"+t.TempDir()+"/record.db") }

func newWorld(t *testing.T, database string) *world {
	url := testenv.RealRedis(t)
	w := &world{T: t, redis: storetest.Client(t, url), duringRebuild: func() error { return nil }}
	for _, url := range []string{"redis://" + w.tap() + "?read_timeout=1m", url} {
		s := storetest.OpenNamed(t, url, database)
		k := &Keeper{Store: s, Log: slog.New(slog.DiscardHandler), Owners: Owners{
			Kinds: []string{"call"}, Place: place, Rebuilt: func(context.Context, Loss) error { return w.duringRebuild() },
		}}
		w.must(k.Start(t.Context()))
		w.must(s.Upgrade(t.Context(), k.Owners.Kinds))
		w.replicas = append(w.replicas, k)
	}
	return w
}

var longAgo = time.UnixMilli(1)

func place(record store.Record) (placement store.Placement, err error) {
	var c call
	if !store.IsKind(record.ID, "call") {
		return placement, nil
	}
	if err = record.Decode(&c); c.State == "done" || c.State == "rejected" {
		placement.ArchiveAt = longAgo
	}
	placement.Members = c.Members
	placement.Index = map[string]time.Time{store.AuditedIndex: longAgo}
	return placement, err
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) snapshot() (rollBack func()) { return storetest.Snapshot(w, w.redis) }

// ask returns the record that a key names, and makes one if there is none.
func (w *world) ask(s *store.Store, key string) (string, error) {
	id := store.NewID("call", partition)
	err := s.Commit(w.Context(), store.Commit{ID: id, Head: call{State: "open"}, TakeName: key, Index: map[string]time.Time{store.AuditedIndex: longAgo}})
	if taken, ok := errors.AsType[store.TakenError](err); ok {
		return taken.ID, nil
	}
	return id, err
}

func (w *world) state(s *store.Store, id string) (store.Record, string, error) {
	var c call
	record, err := s.Load(w.Context(), id)
	if err == nil {
		err = record.Decode(&c)
	}
	return record, c.State, err
}

// move reports whether a key's call was acknowledged to go from one state to another.
func (w *world) move(s *store.Store, key, from, to string) bool {
	id, err := w.ask(s, key)
	if err != nil {
		return false
	}
	record, state, err := w.state(s, id)
	if err != nil || state != from {
		return false
	}
	commit := store.Commit{ID: id, Version: record.Version, Head: call{State: to}}
	switch to {
	case "claimed":
		commit.Witness, commit.Unless = store.Claim, []string{"stop"}
	case "rejected":
		commit.Witness, commit.ArchiveAt = store.First, longAgo
	case "done":
		commit.ArchiveAt = longAgo
	}
	return s.Commit(w.Context(), commit) == nil
}

// archive moves every finished record. One whose copy is still in the journal would wait for the next move.
func (w *world) archive(s *store.Store) {
	w.must(s.DrainJournal(w.Context(), partition))
	_, err := s.Archive(w.Context(), partition, place, func() error { return nil })
	w.must(err)
}

func (w *world) expect(key, want string) {
	w.Helper()
	for _, k := range w.replicas {
		id, err := w.ask(k.Store, key)
		w.must(err)
		if _, got, err := w.state(k.Store, id); got != want && (want != "claimed" || got != "done") {
			w.Fatalf("%s is %q (%v), want %s", key, got, err, want)
		}
	}
}

func TestNoHistoryOfLossesGrantsASecondClaimUndoesADecisionOrLiftsAGuard(t *testing.T) {
	t.Parallel()
	testenv.EachDatabase(t, func(t *testing.T, database string) {
		w, ctx, random := newWorld(t, database), t.Context(), rand.New(rand.NewPCG(1, 2))
		settled, stopped, backups := map[string]string{}, false, []func(){w.snapshot()}
		for step := range 1500 {
			k := w.replicas[random.IntN(2)]
			s, key := k.Store, fmt.Sprint("key", step/10+random.IntN(8))
			switch n := random.IntN(100); {
			case n < 40:
				to := []string{"claimed", "rejected"}[n%2]
				if !w.move(s, key, "open", to) {
					continue
				}
				if settled[key] != "" || to == "claimed" && stopped {
					t.Fatalf("step %d: %s was %s although it was %q, with the guard %v", step, key, to, settled[key], stopped)
				}
				settled[key] = to
			case n < 55:
				w.move(s, key, "claimed", "done")
			case n < 65:
				_, _ = w.ask(s, key)
			case n < 72:
				_, _ = s.Archive(ctx, partition, place, func() error { return nil })
			case n < 88:
				_ = k.Check(ctx, true)
			case n < 90: // a guard is safe once the database has it, which it can only from a Redis that is in line
				if s.RaiseGuard(ctx, "stop") == nil && s.DrainJournal(ctx, partition) == nil {
					stopped = true
				}
			case n < 94:
				stopped = false
				_ = s.LowerGuard(ctx, "stop")
			case n < 97:
				backups = append(backups, w.snapshot())
			case n < 99:
				backups[len(backups)-1-random.IntN(min(len(backups), 3))]()
			default:
				w.must(w.redis.FlushAll(ctx).Err())
			}
		}
		w.must(w.replicas[0].Check(ctx, true))
		if len(settled) < 50 {
			t.Errorf("only %d calls were settled", len(settled))
		}
		for key, state := range settled {
			w.expect(key, state)
		}
	})
}

func TestAClaimThatAnUnawareReplicaWroteIsTakenBack(t *testing.T) {
	t.Parallel()
	testenv.EachDatabase(t, func(t *testing.T, database string) {
		w := newWorld(t, database)
		aware, unaware := w.replicas[0], w.replicas[1]
		rollBack := w.snapshot()
		w.must(aware.Store.RaiseGuard(t.Context(), "stop"))
		rollBack()
		if w.move(unaware.Store, "key", "open", "claimed") {
			t.Fatal("a claim passed a guard that Redis had forgotten")
		}
		w.must(unaware.Check(t.Context(), true))
		w.expect("key", "open")
		if w.move(unaware.Store, "key", "open", "claimed") {
			t.Fatal("the guard was not raised again")
		}
	})
}

func TestARebuildIsBegunAgainIfItIsCutShortOrRedisLosesPartOfIt(t *testing.T) {
	t.Parallel()
	w := newFileWorld(t)
	k, ctx := w.replicas[0], t.Context()
	_, err := w.ask(k.Store, "key")
	w.must(err)
	rollBack := w.snapshot()
	if !w.move(k.Store, "key", "open", "claimed") {
		t.Fatal("no claim")
	}
	rollBack()

	// Redis goes back to just after the partition was closed.
	rebuilding, r, err := k.Store.BeginRebuild(ctx, partition, false)
	w.must(err)
	r.Abandon(rebuilding)
	loseSteps := w.snapshot()
	w.must(r.Differences(rebuilding, func(d store.Difference) error {
		return r.Replace(rebuilding, d, k.place(d.Was), k.place(d.Is), nil)
	}))
	loseSteps()
	if err := r.End(rebuilding); !errors.Is(err, store.ErrRedisBehind) {
		t.Fatalf("a rebuild that lost a step ends with %v", err)
	}

	w.duringRebuild = func() error { return errors.New("cut short") }
	if err := k.Check(ctx, true); err == nil || w.move(w.replicas[1].Store, "key", "open", "claimed") {
		t.Fatal("the partition is open after a rebuild that was cut short")
	}
	w.duringRebuild = func() error { return nil }
	w.must(w.replicas[1].Check(ctx, true))
	w.expect("key", "claimed")
}

func TestAnOldBackupCannotGiveTheKeyOfAnArchivedCallToAnother(t *testing.T) {
	t.Parallel()
	w := newFileWorld(t)
	k, ctx := w.replicas[0], t.Context()
	_, err := w.ask(k.Store, "key")
	w.must(err)
	loadBackup := w.snapshot()

	// The first request is lost, so the key makes a second, which runs.
	w.must(w.redis.FlushAll(ctx).Err())
	w.must(k.Check(ctx, true))
	if !w.move(k.Store, "key", "open", "claimed") || !w.move(k.Store, "key", "claimed", "done") {
		t.Fatal("the call did not run")
	}
	w.archive(k.Store)

	loadBackup()
	w.must(k.Check(ctx, true))
	w.expect("key", "done")
}

func TestARecordThatIsTakenBackBetweenAReadersTwoLooksIsFound(t *testing.T) {
	t.Parallel()
	file, ctx := t.TempDir()+"/record.db", t.Context()
	w := newWorld(t, "sqlite:"+file)
	mover := w.replicas[0].Store
	id, err := w.ask(mover, "key")
	w.must(err)
	w.move(mover, "key", "open", "rejected")
	w.archive(mover)

	// The reader misses the record in Redis, and then has to wait for its one connection.
	pool, err := sql.Open("sqlite", file)
	w.must(err)
	pool.SetMaxOpenConns(1)
	reader, err := store.Open(ctx, store.Options{URL: "redis://" + w.redis.Options().Addr, Keys: [][]byte{make([]byte, 32)}, Database: database.New(pool, file), Named: true})
	w.must(err)
	defer reader.Close()
	busy, err := pool.Conn(ctx)
	w.must(err)
	waits, read := pool.Stats().WaitCount, make(chan error)
	go func() {
		_, err := reader.Load(ctx, id)
		read <- err
	}()
	testenv.Eventually(t, "the reader to wait", func() bool { return pool.Stats().WaitCount > waits })
	w.move(mover, "key", "rejected", "rejected")
	w.must(busy.Close())
	w.must(<-read)
}
