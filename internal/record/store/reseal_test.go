package store

import (
	"errors"
	"maps"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

// Each case comes between a reseal's read and its write.
func TestAResealNeverUndoesWhatOvertookIt(t *testing.T) {
	ctx, url := t.Context(), testenv.Redis(t)
	old, rotated := open(t, url, key(1)), open(t, url, key(2), key(1))
	for name, overtake := range map[string]func(Record) error{
		"a commit": func(r Record) error { return old.Commit(ctx, Commit{ID: r.ID, Version: r.Version, Head: "later"}) },
		"a purge":  func(r Record) error { return old.Purge(ctx, Purge{ID: r.ID, Version: r.Version}) },
		"a purge of parts": func(r Record) error {
			return old.Purge(ctx, Purge{ID: r.ID, Version: r.Version, Head: "later", Parts: []string{"part"}})
		},
	} {
		id := NewID("test", 5)
		commit(t, old, Commit{ID: id, Head: "first", Parts: map[string][]byte{"part": []byte("kept")}})
		hash := rotated.recordKey(5, id)
		page, _ := redisOf(rotated).HScan(ctx, hash, 0, "", resealPage).Val()
		swaps := must(rotated.swapsFor(id, page))

		if err := overtake(must(old.Load(ctx, id))); err != nil {
			t.Fatal(err)
		}
		want := redisOf(rotated).HGetAll(ctx, hash).Val()
		if _, _, err := rotated.run(ctx, swapScript, []string{hash}, swaps...); err != nil {
			t.Fatal(err)
		}
		got := redisOf(rotated).HGetAll(ctx, hash).Val()
		if _, kept := want[".part"]; kept {
			if !rotated.sealer.isCurrent([]byte(got[".part"])) {
				t.Errorf("after %s, the part was not resealed", name)
			}
			want[".part"] = got[".part"]
		}
		if !maps.Equal(got, want) {
			t.Errorf("the reseal undid %s", name)
		}
	}
}

func TestRecordIDsKeepsToItsOwnPrefix(t *testing.T) {
	url, ids := testenv.RealRedis(t), map[string]string{}
	stores := map[string]*Store{}
	for _, prefix := range []string{"a*", "ab", "a[b]", "a*:x"} {
		stores[prefix] = must(Open(t.Context(), Options{URL: url, Prefix: prefix, Keys: [][]byte{key(1)}}))
		defer stores[prefix].Close()
		ids[prefix] = NewID("test", 9)
		commit(t, stores[prefix], Commit{ID: ids[prefix], Head: 1, TakeName: "name"})
	}
	for prefix, s := range stores {
		if got := must(s.RecordIDs(t.Context())); len(got) != 2 || got[0] != rootID || got[1] != ids[prefix] {
			t.Errorf("under %q: got %v, want the root and %s", prefix, got, ids[prefix])
		}
		if peers := must(s.Peers(t.Context())); len(peers) != 0 {
			t.Errorf("under %q there are the peers %v", prefix, peers)
		}
	}
}

func TestDamageIsToldFromAMissingKey(t *testing.T) {
	ctx, url := t.Context(), testenv.Redis(t)
	s, other := open(t, url, key(1)), open(t, url, key(2), key(1))
	locked, broken := NewID("test", 1), NewID("test", 1)
	commit(t, other, Commit{ID: locked, Head: 1})
	commit(t, s, Commit{ID: broken, Head: 1})
	redisOf(s).HSet(ctx, s.recordKey(1, broken), headField, "garbage")
	for id, damaged := range map[string]bool{locked: false, broken: true} {
		if _, err := s.Load(ctx, id); !errors.Is(err, ErrUnreadable) || errors.Is(err, ErrDamaged) != damaged {
			t.Errorf("got %v, and want damage to be %v", err, damaged)
		}
	}
}
