package store

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

func TestNothingIsVouchedForThatNoReplicaHolds(t *testing.T) {
	testenv.SkipIfShort(t, "waits for replicas to time out")
	s, id, ctx := open(t, testenv.RealRedis(t)+"?max_retries=-1"), NewID("test", 1), t.Context()
	commit(t, s, Commit{ID: id, TakeName: "once", Log: []string{"entry"}})
	if err := s.FoldLog(ctx, 1, must(s.LogTail(ctx, 1, WholeLog)), []byte("checkpoint")); err != nil {
		t.Fatal(err)
	}
	must(redisOf(s).ConfigSet(ctx, "min-replicas-to-write", "1").Result())

	_, lookup := s.Owner(ctx, 1, "once")
	for what, err := range map[string]error{
		"a name's owner": lookup,
		"a taken name":   s.Commit(ctx, Commit{ID: NewID("test", 1), TakeName: "once"}),
		"a checkpoint":   s.ConfirmCheckpoints(ctx, 1, must(s.LogTail(ctx, 1, WholeLog))),
	} {
		if !errors.Is(err, ErrUnavailable) {
			t.Errorf("%s gave %v", what, err)
		}
	}
}

func TestWhatAReplicaHoldsIsVouchedFor(t *testing.T) {
	url, id, ctx := testenv.RealRedis(t, "--repl-diskless-sync-delay", "0", "--min-replicas-to-write", "1"), NewID("test", 1), t.Context()
	testenv.RealRedis(t, "--replicaof", "127.0.0.1", url[len("redis://127.0.0.1:"):])
	eventually := func(what string, try func() error) {
		testenv.Eventually(t, what, func() bool { return try() == nil })
	}
	var s *Store
	eventually("the replica", func() (err error) {
		s, err = Open(ctx, Options{URL: url, Keys: [][]byte{key(1)}})
		return err
	})
	defer s.Close()
	eventually("the name to be taken", func() error {
		err := s.Commit(ctx, Commit{ID: NewID("test", 1), TakeName: "once", Log: []string{"entry"}})
		if taken, ok := errors.AsType[TakenError](err); ok {
			id = taken.ID
			return nil
		}
		return ErrConflict
	})
	testenv.Eventually(t, "the owner", func() bool {
		owner, err := s.Owner(ctx, 1, "once")
		return err == nil && owner == id
	})
	if err := s.FoldLog(ctx, 1, must(s.LogTail(ctx, 1, WholeLog)), []byte("checkpoint")); err != nil {
		t.Fatal(err)
	}
	eventually("the checkpoint", func() error { return s.ConfirmCheckpoints(ctx, 1, must(s.LogTail(ctx, 1, WholeLog))) })
}

func TestAWriteNeedsHalfOfTheReplicasRoundedUp(t *testing.T) {
	url, id := testenv.RealRedis(t, "--repl-diskless-sync-delay", "0"), NewID("test", 1)
	s := open(t, url)
	commit(t, s, Commit{ID: id})
	for online, want := range []int64{0, 1, 1, 2} {
		testenv.Eventually(t, "the replicas", func() bool {
			return strings.Count(redisOf(s).Info(t.Context(), "replication").Val(), "state=online") == online
		})
		if got := must(s.Load(t.Context(), id)).replicas; got != want {
			t.Errorf("of %d replicas it needs %d, want %d", online, got, want)
		}
		testenv.RealRedis(t, "--replicaof", "127.0.0.1", url[len("redis://127.0.0.1:"):])
	}
}

func TestATailThatRedisLostIsNotFolded(t *testing.T) {
	s, ctx := open(t, testenv.Redis(t)), t.Context()
	for p, lost := range []func(Partition) string{s.logKey, s.checkpointsKey} {
		p := Partition(p)
		must(redisOf(s).RPush(ctx, s.checkpointsKey(p), "checkpoint").Result())
		commit(t, s, Commit{ID: NewID("test", p), Log: []string{"first", "second"}})
		before := must(s.LogTail(ctx, p, WholeLog))
		must(redisOf(s).LSet(ctx, lost(p), -1, "written on the new master").Result())
		after := must(s.LogTail(ctx, p, WholeLog))

		err := s.FoldLog(ctx, p, before, []byte("stale"))
		if left := must(s.LogTail(ctx, p, WholeLog)); !errors.Is(err, ErrConflict) || !slices.Equal(left.Entries, after.Entries) {
			t.Errorf("folding after a change to %s gave %v, and left %q", lost(p), err, left.Entries)
		}
		if err := s.FoldLog(ctx, p, after, []byte("true")); err != nil {
			t.Error(err)
		}
	}
}

func TestPurgedPartsAreNotFilledInFromMemory(t *testing.T) {
	url, id := testenv.Redis(t), NewID("test", 1)
	s, other := open(t, url), open(t, url)
	commit(t, s, Commit{ID: id, Parts: map[string][]byte{"a": []byte("A")}, Cache: true})
	if err := other.Purge(t.Context(), Purge{ID: id, Version: must(s.Load(t.Context(), id)).Version, Head: "rest", Parts: []string{"a"}}); err != nil {
		t.Fatal(err)
	}
	if parts := must(s.LoadAndCache(t.Context(), id, "a")).Parts; len(parts) > 0 {
		t.Errorf("got %q", parts)
	}
}
