package recovery

import (
	"errors"
	"log/slog"
	"net"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/gatepost-bot/gatepost/agent"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/testkit/audittest"
	"github.com/gatepost-bot/gatepost/internal/testkit/gatetest"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

// replica is a real replica of a Redis.
type replica struct {
	*redis.Client
	t   *testing.T
	url string
}

func client(t *testing.T, url string) *redis.Client {
	c := redis.NewClient(&redis.Options{Addr: strings.TrimPrefix(url, "redis://"), MaxRetries: -1})
	t.Cleanup(func() { _ = c.Close() })
	return c
}

// replicate starts a replica, and waits until it has all that its master holds.
func replicate(t *testing.T, masterURL string) replica {
	ctx, master := t.Context(), client(t, masterURL)
	check(t, master.ConfigSet(ctx, "repl-diskless-sync-delay", "0").Err())
	host, port, _ := net.SplitHostPort(master.Options().Addr)
	url := testenv.RealRedis(t, "--replicaof", host, port)
	r := replica{Client: client(t, url), t: t, url: url}
	testenv.Eventually(t, "the replica", func() bool {
		check(t, master.Incr(ctx, "probe").Err())
		return strings.Contains(master.Info(ctx, "replication").Val(), "state=online") && r.Exists(ctx, "probe").Val() == 1
	})
	return r
}

// stall keeps the replica connected, but from applying what it is sent.
func (r replica) stall() (resume func()) {
	check(r.t, r.Do(r.t.Context(), "CLIENT", "PAUSE", testenv.WaitLimit.Milliseconds(), "WRITE").Err())
	return func() { check(r.t, r.ClientUnpause(r.t.Context()).Err()) }
}

func (r replica) promote() store.Options {
	check(r.t, r.Do(r.t.Context(), "REPLICAOF", "NO", "ONE").Err())
	return store.Options{URL: r.url}
}

func wantUnconfirmed(t *testing.T, err error) {
	t.Helper()
	if !errors.Is(err, store.ErrUnavailable) || !strings.Contains(err.Error(), "replicas did not confirm") {
		t.Fatalf("while the replica is behind, got %v", err)
	}
}

func TestTheOldKeyIsNeededUntilReplicasHoldTheReseal(t *testing.T) {
	if testing.Short() {
		t.Skip("waits for Redis's replicas")
	}
	t.Parallel()
	ctx, where := t.Context(), store.Options{URL: testenv.RealRedis(t)}
	before := open(t, where, oldKey)
	ids, parts := fill(t, before, 20)
	db := open(t, where, newKey, oldKey)
	leave(t, before, db)
	standby := replicate(t, where.URL)

	resume := standby.stall()
	for range 2 { // the repeat finds nothing to write, and must wait all the same
		_, err := Reseal(ctx, db, quietly)
		wantUnconfirmed(t, err)
	}
	where.Keys = [][]byte{newKey}
	if _, err := store.Open(ctx, where); !errors.Is(err, store.ErrUnreadable) {
		t.Fatalf("without the old key, a store opens with %v", err)
	}

	resume()
	testenv.Eventually(t, "the reseal", func() bool {
		_, err := Reseal(ctx, db, quietly)
		return err == nil
	})
	after := open(t, standby.promote(), newKey)
	for _, id := range ids {
		_, err := after.Load(ctx, id, parts...)
		check(t, err)
	}
}

func TestARestoreIsNotCompleteUntilReplicasHoldIt(t *testing.T) {
	if testing.Short() {
		t.Skip("waits for Redis's replicas")
	}
	t.Parallel()
	ctx, url := t.Context(), testenv.RealRedis(t)
	w := audittest.On(t, open(t, store.Options{URL: url}, newKey))
	id := w.Ask("", gatetest.Call("refund", `{}`))
	standby := replicate(t, url)
	restore := func() error {
		_, err := Restore(ctx, w.Store, w.Gate, agent.NewHost(w.Store, w.Gate, nil, nil, slog.Default()), nil)
		return err
	}

	resume := standby.stall()
	wantUnconfirmed(t, restore())
	resume()
	testenv.Eventually(t, "the restore", func() bool { return restore() == nil })

	after := audittest.On(t, open(t, standby.promote(), newKey))
	frozen, err := after.Gate.FrozenAgents(ctx)
	check(t, err)
	if r := after.Must(after.Gate.GetStored(ctx, id)); r.Status != request.Unknown || len(frozen) != 1 {
		t.Errorf("after a failover the request is %s, under the freezes %q", r.Status, frozen)
	}
}
