package keeper

import (
	"testing"

	"github.com/gatepost-bot/gatepost/internal/record/database"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

func TestAGuardThatTheDatabaseHasYetToHearOfOutlastsALoss(t *testing.T) {
	t.Parallel()
	for _, loss := range []string{"a rollback that no mark shows", "a flush"} {
		t.Run(loss, func(t *testing.T) {
			t.Parallel()
			w, ctx := newFileWorld(t), t.Context()
			taker, other := w.replicas[0], w.replicas[1]
			flush := func() { w.must(w.redis.FlushAll(ctx).Err()) }
			forget := w.snapshot()
			if loss == "a flush" {
				forget = flush
			}
			mustNotClaim := func(when string) {
				t.Helper()
				if w.move(other.Store, "key", "open", "claimed") {
					t.Fatal("a call was claimed " + when)
				}
			}

			taker.Store.SetTrouble(database.ErrUnavailable)
			w.must(taker.Store.HoldGuard(ctx, "stop"))
			testenv.Eventually(t, "the other replica to hold the guard", func() bool { return other.Store.HoldsGuard("stop") })
			forget() // and the replica that took the guard does nothing more
			mustNotClaim("right after the loss")
			w.must(other.Check(ctx, true))
			if other.Store.HoldsGuard("stop") {
				t.Fatal("the guard is still held")
			}
			flush()
			w.must(other.Check(ctx, true))
			mustNotClaim("after a second loss")

			// The first replica still holds the guard, but must not undo its lifting.
			w.must(other.Store.LowerGuard(ctx, "stop"))
			flush()
			w.must(other.Check(ctx, true))
			w.must(taker.Store.RepeatHeldGuards(ctx))
			w.must(taker.Check(ctx, true))
			w.run(taker.Store, "key")
		})
	}
}
