package approvals

import (
	"context"
	"errors"
	"log/slog"
	"testing"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/database/connect"
	"github.com/gatepost-bot/gatepost/internal/record/keeper"
	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/testkit/storetest"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

func TestAKeyFindsItsBatchThoughRedisWasFlushedBetweenItsCalls(t *testing.T) {
	ctx, url := t.Context(), testenv.RealRedis(t)
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	db, err := connect.Open(ctx, "sqlite:"+t.TempDir()+"/record.db", true)
	must(err)
	record, err := store.Open(ctx, store.Options{URL: url, Keys: [][]byte{make([]byte, 32)}, Database: db, Named: true})
	must(err)
	t.Cleanup(func() { _ = record.Close() })
	k := &keeper.Keeper{Store: record, Log: slog.New(slog.DiscardHandler), Owners: keeper.Owners{
		Kinds: Kinds, Place: Place, Rebuilt: func(context.Context, keeper.Loss) error { return nil },
	}}
	must(errors.Join(k.Start(ctx), record.Upgrade(ctx, Kinds)))

	flushed := false
	settings := Settings{Policy: mustPolicy(`[]`), PendingPerAgent: 9, Observe: func(context.Context, *request.Request, audit.Row) {
		if !flushed {
			flushed = true
			must(errors.Join(storetest.Client(t, url).FlushAll(ctx).Err(), k.Check(ctx, true)))
		}
	}}
	s := NewService(record, &team{}, func() Settings { return settings })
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
