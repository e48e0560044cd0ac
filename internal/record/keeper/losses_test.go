package keeper

import (
	"errors"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/record/store"
)

func TestNoEvictedKeyLetsACallRunAgainOrLiftsAGuard(t *testing.T) {
	t.Parallel()
	for _, pattern := range []string{"*:name:key", "*:r:call_*", "*:guards:all", "*:journal:*"} {
		t.Run(pattern, func(t *testing.T) {
			t.Parallel()
			w, ctx := newFileWorld(t), t.Context()
			k := w.replicas[0]
			if !w.move(k.Store, "key", "open", "claimed") {
				t.Fatal("no claim")
			}
			w.must(k.Store.RaiseGuard(ctx, "stop"))
			w.must(w.redis.Del(ctx, w.redis.Keys(ctx, pattern).Val()...).Err())
			for range 2 {
				if w.move(k.Store, "other", "open", "claimed") {
					t.Fatal("the guard was lifted")
				}
				if w.move(k.Store, "key", "open", "rejected") {
					t.Fatal("the key made a second call")
				}
				w.must(k.Check(ctx, true))
			}
			w.expect("key", "claimed")
		})
	}
}

func TestABatchThatRepeatsAnotherIsDroppedWithItsCalls(t *testing.T) {
	t.Parallel()
	w, ctx := newFileWorld(t), t.Context()
	k := w.replicas[0]
	askBatch := func() (member string) {
		member = store.NewID("call", partition)
		batch := call{State: "open", Members: []string{member}}
		w.must(k.Store.Commit(ctx, store.Commit{ID: store.NewID("call", partition), Head: batch, TakeName: "key", Witness: store.Soon}))
		w.must(k.Store.Commit(ctx, store.Commit{ID: member, Head: call{State: "open"}}))
		return member
	}
	first := askBatch()
	loadBackup := w.snapshot()
	w.must(w.redis.FlushAll(ctx).Err())
	w.must(k.Check(ctx, true))
	askBatch()
	w.must(k.Check(ctx, true))

	loadBackup()
	w.must(k.Check(ctx, true))
	if _, state, err := w.state(k.Store, first); !errors.Is(err, store.ErrNotFound) {
		t.Fatalf("the first batch's call is %q (%v)", state, err)
	}
}
