package recovery

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/base/progress"
	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/testkit/storetest"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

var oldKey, newKey, lostKey = bytes.Repeat([]byte{1}, 32), bytes.Repeat([]byte{2}, 32), bytes.Repeat([]byte{3}, 32)

func quietly(string) *progress.Meter { return nil }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, where store.Options, keys ...[]byte) *store.Store {
	t.Helper()
	where.Keys = keys
	db, err := store.Open(t.Context(), where)
	check(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

// leave closes a store, and waits until the one that stays has no other peer than those that seal as it does.
func leave(t *testing.T, going, staying *store.Store) {
	t.Helper()
	check(t, going.Close())
	testenv.Eventually(t, "the peer to go", func() bool { return checkPeers(t.Context(), staying) == nil })
}

// fill stores records in every partition. The first has more parts than one page of a reseal.
func fill(t *testing.T, db *store.Store, n int) (ids, parts []string) {
	for i := range 200 {
		parts = append(parts, "part:"+strconv.Itoa(i))
	}
	for i := range n {
		c := store.Commit{ID: store.NewID("test", store.Partition(i%store.Partitions)), Head: 0, Parts: map[string][]byte{}}
		for j, name := range parts {
			if i == 0 || j == 0 {
				c.Parts[name] = []byte(c.ID + name)
			}
		}
		check(t, db.Commit(t.Context(), c))
		ids = append(ids, c.ID)
	}
	return ids, parts
}

func TestAResealUnderLoadLosesNothingAndFreesTheOldKey(t *testing.T) {
	t.Parallel()
	t.Run("single", func(t *testing.T) {
		t.Parallel()
		resealUnderLoad(t, store.Options{URL: testenv.RealRedis(t)})
	})
	t.Run("cluster", func(t *testing.T) {
		t.Parallel()
		url, nodes := storetest.Cluster(t)
		where := store.Options{URL: url, Mode: "cluster"}
		resealUnderLoad(t, where)

		check(t, nodes[0].Do(t.Context(), "CLUSTER", "SETSLOT", 7, "MIGRATING", nodes[1].ClusterMyID(t.Context()).Val()).Err())
		if _, err := Reseal(t.Context(), open(t, where, newKey), quietly); !errors.Is(err, store.ErrMoved) {
			t.Errorf("while a slot moves, a reseal gives %v", err)
		}
	})
}

func resealUnderLoad(t *testing.T, where store.Options) {
	const busy, purged = 8, 50
	ctx, before := t.Context(), open(t, where, oldKey)
	ids, parts := fill(t, before, 300)
	signingKey, err := before.SigningKey(ctx)
	check(t, err)
	blinded := before.Blind("word")
	db := open(t, where, newKey, oldKey)
	if _, err := Reseal(ctx, db, quietly); !errors.Is(err, ErrOtherSealer) {
		t.Fatalf("while a replica seals with the old key, a reseal gives %v", err)
	}
	_, err = before.Load(ctx, ids[0])
	check(t, err) // the refusal came before any work
	leave(t, before, db)
	idle, err := db.Load(ctx, ids[len(ids)-1])
	check(t, err)

	// Each writer is alone with its record, so a conflict could only be the reseal's doing.
	working, stop := context.WithCancel(ctx)
	var writers sync.WaitGroup
	counts := make([]int, busy)
	for i := range busy {
		writers.Go(func() {
			for ; counts[i] == 0 || working.Err() == nil; counts[i]++ {
				var n int
				record, err := db.Load(ctx, ids[i])
				err = errors.Join(err, record.Decode(&n))
				if err = errors.Join(err, db.Commit(ctx, store.Commit{ID: ids[i], Version: record.Version, Head: n + 1})); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	writers.Go(func() {
		for _, id := range ids[busy : busy+purged] {
			record, err := db.Load(ctx, id)
			if err = errors.Join(err, db.Purge(ctx, store.Purge{ID: id, Version: record.Version})); err != nil {
				t.Error(err)
			}
		}
	})
	_, err = Reseal(ctx, db, quietly)
	stop()
	writers.Wait()
	check(t, err)

	after := open(t, where, newKey)
	for i, id := range ids {
		var n int
		record, err := after.Load(ctx, id, parts...)
		if i >= busy && i < busy+purged {
			if !errors.Is(err, store.ErrNotFound) {
				t.Errorf("a purged record gives %v", err)
			}
			continue
		}
		check(t, errors.Join(err, record.Decode(&n)))
		if i < busy && n != counts[i] || i == 0 && len(record.Parts) != len(parts) || string(record.Parts[parts[0]]) != id+parts[0] {
			t.Errorf("record %d has the count %d and %d parts", i, n, len(record.Parts))
		}
	}
	check(t, after.Commit(ctx, store.Commit{ID: idle.ID, Version: idle.Version, Head: 1}))
	if key, err := after.SigningKey(ctx); err != nil || !key.Equal(signingKey) || after.Blind("word") != blinded {
		t.Errorf("the root did not survive: %v", err)
	}
	if again, err := Reseal(ctx, after, quietly); err != nil || again.Changed != 0 || again.Records != len(ids)-purged+1 {
		t.Errorf("a repeat gives %+v, %v", again, err)
	}
}

func TestAnInterruptedResealKeepsTheOldKeyNeeded(t *testing.T) {
	t.Parallel()
	where := store.Options{URL: testenv.RealRedis(t)}
	before := open(t, where, oldKey)
	fill(t, before, 20)
	db := open(t, where, newKey, oldKey)
	leave(t, before, db)

	ctx, interrupt := context.WithCancel(t.Context())
	_, err := Reseal(ctx, db, func(label string) *progress.Meter {
		if label == "Checking" {
			interrupt()
		}
		return nil
	})
	interrupt()
	if !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	where.Keys = [][]byte{newKey}
	if _, err := store.Open(t.Context(), where); !errors.Is(err, store.ErrUnreadable) {
		t.Fatalf("without the old key, a store opens with %v", err)
	}
	if done, err := Reseal(t.Context(), db, quietly); err != nil || done.Changed != 1 {
		t.Fatalf("the repeat gives %+v, %v; want only the root to be left", done, err)
	}
	open(t, where, newKey)
}

func TestAResealNamesWhatItCannotReadAndDoesTheRest(t *testing.T) {
	t.Parallel()
	where := store.Options{URL: testenv.RealRedis(t)}
	before := open(t, where, oldKey)
	db := open(t, where, newKey, oldKey)
	ids, _ := fill(t, before, 5)
	check(t, before.Close())
	stray := open(t, where, lostKey, oldKey)
	locked, _ := fill(t, stray, 1)
	leave(t, stray, db)

	done, err := Reseal(t.Context(), db, quietly)
	if said := fmt.Sprint(done.Unreadable); err != nil || len(done.Unreadable) != 1 || !strings.Contains(said, locked[0]) || !strings.Contains(said, stray.SealingKey()) {
		t.Errorf("got %+v, %v", done, err)
	}
	after := open(t, where, newKey)
	for _, id := range ids {
		_, err := after.Load(t.Context(), id)
		check(t, err)
	}

	where.Prefix = "misspelt"
	if _, err := Reseal(t.Context(), open(t, where, newKey), quietly); !errors.Is(err, ErrEmpty) {
		t.Errorf("under another prefix, a reseal gives %v", err)
	}
}
