package keeper

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// The client resends a script whose reply was lost, so Redis runs it twice.
func TestARebuildLogsEachRowOnceIfItsScriptsAreResent(t *testing.T) {
	t.Parallel()
	w, ctx := newFileWorld(t), t.Context()
	k, id := w.replicas[0], store.NewID("call", partition)
	rows := map[string][]byte{audit.RowPart(1): []byte(`{}`)}
	w.must(k.Store.Commit(ctx, store.Commit{ID: id, Head: call{State: "open"}, Parts: rows, Witness: store.First}))
	w.must(w.redis.FlushAll(ctx).Err())
	w.must(k.Check(ctx, true)) // so that Redis knows the scripts
	w.must(w.redis.FlushAll(ctx).Err())

	conn, err := net.Dial("tcp", w.redis.Options().Addr)
	w.must(err)
	defer conn.Close()
	w.beforeScript.Store(new(func(script []byte) {
		_, _ = conn.Write(script)
		_, _ = conn.Read(make([]byte, 64<<10))
	}))
	_ = k.rebuild(ctx, partition, false) // a resent step may end the attempt
	w.beforeScript.Store(nil)
	w.must(k.Check(ctx, true))

	tail, err := k.Store.LogTail(ctx, partition, store.WholeLog)
	w.must(err)
	if own := slices.DeleteFunc(tail.Entries, func(entry string) bool { return !strings.HasPrefix(entry, id) }); len(own) != 1 {
		t.Fatalf("the log has %q", own)
	}
}

func TestASnapshotFromTheMiddleOfARebuildBringsNoFinishedCallBack(t *testing.T) {
	t.Parallel()
	w, ctx := newFileWorld(t), t.Context()
	k := w.replicas[0]
	_, err := w.ask(k.Store, "key")
	w.must(err)
	w.move(k.Store, "key", "open", "claimed")
	w.must(w.redis.FlushAll(ctx).Err())
	w.duringRebuild = func() error { return errors.New("cut short") }
	_ = k.rebuild(ctx, partition, false)
	loadSnapshot := w.snapshot()
	w.duringRebuild = func() error { return nil }
	w.must(k.Check(ctx, true))
	if !w.move(k.Store, "key", "claimed", "done") {
		t.Fatal("the call did not end")
	}
	w.archive(k.Store)

	loadSnapshot()
	w.must(k.Check(ctx, true))
	w.expect("key", "done")
}

func TestARestoreSendsNoScriptForAnArchivedRecordThatRedisLacks(t *testing.T) {
	t.Parallel()
	w, ctx := newFileWorld(t), t.Context()
	k := w.replicas[0]
	_, err := w.ask(k.Store, "open in the backup")
	w.must(err)
	loadBackup := w.snapshot()
	w.run(k.Store, "open in the backup")
	const archived = 60
	for i := range archived {
		w.run(k.Store, fmt.Sprint(i))
	}
	w.archive(k.Store)

	for _, force := range []bool{true, false} {
		loadBackup()
		if sent := w.interrupt(0, nil, func() { w.must(k.rebuild(ctx, partition, force)) }); sent >= archived {
			t.Errorf("with force %v, it sent %d scripts", force, sent)
		}
		w.must(k.Check(ctx, true))
		w.expect("open in the backup", "done")
	}
}
