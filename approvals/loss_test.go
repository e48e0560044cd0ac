package approvals

import (
	"context"
	"errors"
	"log/slog"
	"testing"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/keeper"
	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/testkit/storetest"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

// keptReplica has a named database, and a keeper that acts only when a test says so.
func keptReplica(t *testing.T, url, database string) *keeper.Keeper {
	k := &keeper.Keeper{Store: storetest.OpenNamed(t, url, database), Log: slog.New(slog.DiscardHandler), Owners: keeper.Owners{
		Kinds: Kinds, Place: Place, Rebuilt: func(context.Context, keeper.Loss) error { return nil },
	}}
	if err := errors.Join(k.Start(t.Context()), k.Store.Upgrade(t.Context(), Kinds)); err != nil {
		t.Fatal(err)
	}
	return k
}

func TestWhatStaysOpenWithAKeyDoesNotBelieveARedisThatForgotItsRevocation(t *testing.T) {
	ctx, url, database := t.Context(), testenv.RealRedis(t), "sqlite:"+t.TempDir()+"/record.db"
	settings := Settings{Policy: mustPolicy("[]\nagents: {coding: {users: U0ANA}}")}
	replica := func() office {
		return office{NewService(keptReplica(t, url, database).Store, &team{}, func() Settings { return settings }), t}
	}
	d, other := loginDesk{office: replica(), ana: request.Person{ID: "U0ANA"}}, replica()
	login := d.logIn()
	_, holder, err := other.Authenticate(ctx, login.Secret)
	d.must(nil, errors.Join(err, other.CheckKey(ctx, holder)))

	rollBack := storetest.Snapshot(t, storetest.Client(t, url))
	d.must(nil, d.Logout(ctx, login.Secret))
	rollBack()
	if err := other.CheckKey(ctx, holder); !errors.Is(err, store.ErrRedisBehind) {
		t.Errorf("the revoked key's check gave %v", err)
	}
}

func TestAKeyFindsItsBatchThoughRedisWasFlushedBetweenItsCalls(t *testing.T) {
	ctx, url := t.Context(), testenv.RealRedis(t)
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	k := keptReplica(t, url, "sqlite:"+t.TempDir()+"/record.db")
	flushed := false
	settings := Settings{Policy: mustPolicy(`[]`), PendingPerAgent: 9, Observe: func(context.Context, *request.Request, audit.Row) {
		if !flushed {
			flushed = true
			must(errors.Join(storetest.Client(t, url).FlushAll(ctx).Err(), k.Check(ctx, true)))
		}
	}}
	s := NewService(k.Store, &team{}, func() Settings { return settings })
	call := request.Call{Agent: "agent", Tool: "refund", Args: []byte(`{"amount":5}`)}
	first, _, err := s.AskBatch(ctx, "key", []request.Call{call, call})
	must(err)
	again, _, err := s.AskBatch(ctx, "key", []request.Call{call, call})
	must(err)
	for i, r := range again {
		if r.ID != first[i].ID {
			t.Errorf("call %d is both %s and %s, and each could run", i, first[i].ID, r.ID)
		}
	}
}
