package store

import (
	"bytes"
	"errors"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

func TestARecalledRecordCommitsOnlyIfItIsCurrent(t *testing.T) {
	url, id := testenv.Redis(t), NewID("test", 1)
	s, other := open(t, url), open(t, url)
	commit(t, s, Commit{ID: id, Head: 1, Parts: map[string][]byte{"a": []byte("A")}, Cache: true})
	first, _ := s.Cached(id, "a")
	commit(t, s, Commit{ID: id, Version: first.Version, Head: 2, Cache: true})
	second, ok := s.Cached(id, "a")
	if !ok || string(second.head) != "2" || string(second.Parts["a"]) != "A" {
		t.Fatalf("recalled %+v, %v", second, ok)
	}
	commit(t, other, Commit{ID: id, Version: second.Version, Head: 3})
	if err := s.Commit(t.Context(), Commit{ID: id, Version: second.Version, Head: 4, Cache: true}); !errors.Is(err, ErrConflict) {
		t.Errorf("a commit on an outdated memory gave %v", err)
	}
	if _, ok := s.Cached(id); ok {
		t.Error("the outdated memory was kept")
	}
}

func TestACommitThatRedisLostIsNeitherBuiltOnNorRemembered(t *testing.T) {
	url, id := testenv.RealRedis(t), NewID("test", 1)
	s, other := open(t, url), open(t, url)
	commit(t, s, Commit{ID: id, Head: "born"})
	born, key := must(s.Load(t.Context(), id)), s.recordKey(1, id)
	backup := must(redisOf(s).Dump(t.Context(), key).Result())

	commit(t, s, Commit{ID: id, Version: born.Version, Head: "lost", Parts: map[string][]byte{"a": []byte("lost")}, Cache: true})
	lost, _ := s.Cached(id)
	must(redisOf(s).RestoreReplace(t.Context(), key, 0, backup).Result())
	commit(t, other, Commit{ID: id, Version: born.Version, Head: "true", Parts: map[string][]byte{"a": []byte("true")}})

	if got := must(s.LoadAndCache(t.Context(), id, "a")).Parts["a"]; string(got) != "true" {
		t.Errorf("the part reads %q", got)
	}
	if err := s.Commit(t.Context(), Commit{ID: id, Version: lost.Version, Head: "on top"}); !errors.Is(err, ErrConflict) {
		t.Errorf("a commit on the lost one gave %v", err)
	}
}

func TestKeptPartsAreNotReadAgain(t *testing.T) {
	url, id := testenv.Redis(t), NewID("test", 1)
	s, other := open(t, url), open(t, url)
	commit(t, other, Commit{ID: id, Parts: map[string][]byte{"a": []byte("A")}})
	version := must(s.LoadAndCache(t.Context(), id, "a")).Version
	commit(t, other, Commit{ID: id, Version: version, Parts: map[string][]byte{"b": []byte("B")}})
	must(redisOf(s).HSet(t.Context(), s.recordKey(1, id), partPrefix+"a", "unreadable").Result())
	if parts := must(s.LoadAndCache(t.Context(), id, "a", "b")).Parts; string(parts["a"]) != "A" || string(parts["b"]) != "B" {
		t.Errorf("got %q", parts)
	}
}

func TestTheOldestRecordsMakeRoom(t *testing.T) {
	s := open(t, testenv.Redis(t))
	var ids []string
	for range 5 {
		ids = append(ids, NewID("test", 1))
		commit(t, s, Commit{ID: ids[len(ids)-1], Parts: map[string][]byte{"a": bytes.Repeat([]byte("x"), cacheBytes/4)}, Cache: true})
	}
	for i, id := range ids {
		if _, kept := s.Cached(id); kept != (i >= 2) {
			t.Errorf("record %d: kept is %v", i, kept)
		}
	}
}

type decoded string

func (d decoded) Size() int { return len(d) }

func TestARefreshTrustsMemoryOnlyWhileRedisHasThatVersion(t *testing.T) {
	url := testenv.Redis(t)
	s, other, id := open(t, url), open(t, url), NewID("x", 1)
	commit(t, s, Commit{ID: id, Head: 1, Parts: map[string][]byte{"a": []byte("A")}, Cache: true, Decoded: decoded("first")})
	first := must(s.LoadIfChanged(t.Context(), id, "a"))
	if first.Decoded != decoded("first") || string(first.Head()) != "1" {
		t.Fatalf("an unchanged record is read as %+v", first)
	}
	commit(t, other, Commit{ID: id, Version: first.Version, Head: 2})
	second := must(s.LoadIfChanged(t.Context(), id, "a"))
	if second.Decoded != nil || string(second.Head()) != "2" || string(second.Parts["a"]) != "A" {
		t.Fatalf("another's commit is read as %+v", second)
	}
	if _, kept := s.Cached(id); kept {
		t.Error("what Redis no longer has is still recalled")
	}
	if err := other.Purge(t.Context(), Purge{ID: id, Version: second.Version}); err != nil {
		t.Fatal(err)
	}
	if _, err := s.LoadIfChanged(t.Context(), id, "a"); !errors.Is(err, ErrNotFound) {
		t.Errorf("a purged record gives %v", err)
	}
}

func TestOnlyAnIDHasAPartition(t *testing.T) {
	const letters = "abcdefghijklmnop234"
	if p, err := PartitionOf("req_f" + letters); p != 15 || err != nil {
		t.Errorf("got partition %d, %v", p, err)
	}
	for _, id := range []string{
		"", "req", "_0" + letters, "Req_0" + letters, "r2_0" + letters, "req_g" + letters, "req_0" + letters + "a", "req_0" + letters[1:],
		"req_01" + letters[1:], "req_0}" + letters[1:], "req_0é" + letters[2:], "a_b_0" + letters,
	} {
		if _, err := PartitionOf(id); !errors.Is(err, ErrNotFound) {
			t.Errorf("%q gives %v", id, err)
		}
	}
}
