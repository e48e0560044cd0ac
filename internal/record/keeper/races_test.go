package keeper

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// tap listens for a replica, and passes all on to Redis. It calls w.beforeScript before each script.
func (w *world) tap() (addr string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	w.must(err)
	w.Cleanup(func() { _ = listener.Close() })
	pass := func(client net.Conn) {
		defer client.Close()
		server, err := net.Dial("tcp", w.redis.Options().Addr)
		if err != nil {
			return
		}
		defer server.Close()
		go func() { _, _ = io.Copy(client, server) }()
		buffer := make([]byte, 64<<10)
		for n, err := client.Read(buffer); err == nil; n, err = client.Read(buffer) {
			if hook := w.beforeScript.Load(); hook != nil && bytes.Contains(buffer[:n], []byte("evalsha")) {
				(*hook)(buffer[:n])
			}
			_, _ = server.Write(buffer[:n])
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go pass(client)
		}
	}()
	return listener.Addr().String()
}

// interrupt calls between before the nth script that the first replica sends during do, and returns how many it sent.
func (w *world) interrupt(n int, between, do func()) int {
	var sent atomic.Int32
	w.beforeScript.Store(new(func([]byte) {
		if int(sent.Add(1)) == n {
			between()
		}
	}))
	defer w.beforeScript.Store(nil)
	do()
	return int(sent.Load())
}

func (w *world) run(s *store.Store, key string) {
	w.Helper()
	if !w.move(s, key, "open", "claimed") || !w.move(s, key, "claimed", "done") {
		w.Fatalf("%s did not run", key)
	}
}

func TestAScriptThatIsResentAfterAFailoverHidesNoLoss(t *testing.T) {
	t.Parallel()
	w := newFileWorld(t)
	k, other := w.replicas[0], w.replicas[1].Store
	for _, key := range []string{"first", "second"} {
		_, err := w.ask(k.Store, key)
		w.must(err)
	}
	failOver := w.snapshot()
	var lastClaim atomic.Pointer[[]byte]
	w.beforeScript.Store(new(func(script []byte) {
		if bytes.Contains(script, []byte("\nclaim\r")) {
			lastClaim.Store(new(bytes.Clone(script)))
		}
	}))
	if !w.move(other, "first", "open", "claimed") || !w.move(k.Store, "second", "open", "claimed") {
		t.Fatal("no claim")
	}

	// Another write takes the first claim's place in the journal, and the second claim lands where it was.
	failOver()
	w.must(other.RaiseGuard(t.Context(), "unrelated"))
	conn, err := net.Dial("tcp", w.redis.Options().Addr)
	w.must(err)
	defer conn.Close()
	_, err = conn.Write(*lastClaim.Load())
	w.must(err)
	_, err = conn.Read(make([]byte, 1))
	w.must(err)

	if w.move(k.Store, "first", "open", "claimed") {
		t.Fatal("a call was claimed twice")
	}
	w.must(k.Check(t.Context(), true))
	w.expect("first", "claimed")
}

func TestNothingThatInterruptsAMoveLosesItsRecord(t *testing.T) {
	t.Parallel()
	w, ctx := newFileWorld(t), t.Context()
	mover, other := w.replicas[0], w.replicas[1]
	interruptions := map[string]func() error{
		"a late upgrade": func() error { return other.Store.CopyAll(ctx, other.Owners.Kinds) },
		"a flush":        func() error { return errors.Join(w.redis.FlushAll(ctx).Err(), other.Check(ctx, true)) },
	}
	for name, interruption := range interruptions {
		for n, sent := 1, 1; n <= sent; n++ {
			key := fmt.Sprint(name, n)
			w.run(mover.Store, key)
			w.must(mover.Store.DrainJournal(ctx, partition))
			sent = w.interrupt(n, func() { _ = interruption() }, func() {
				_, _ = mover.Store.Archive(ctx, partition, place, func() error { return nil })
			})
			w.expect(key, "done")
		}
	}
}

func TestARecordStaysInRedisIfItsCheckpointIsLostJustBeforeTheMove(t *testing.T) {
	t.Parallel()
	w, ctx := newFileWorld(t), t.Context()
	s, id := w.replicas[0].Store, store.NewID("call", partition)
	w.must(s.Commit(ctx, store.Commit{ID: id, Head: call{State: "done"}, ArchiveAt: longAgo, Log: []string{id + " 1 hash"}}))
	rollBack := w.snapshot()
	for _, afterFolding := range []func(){rollBack, func() {}} {
		if gone, err := s.ArchivedOrPurged(ctx, []string{id}); err != nil || gone[id] {
			t.Fatalf("the archive has the record without its checkpoint (%v)", err)
		}
		_, err := s.Archive(ctx, partition, place, func() error {
			defer afterFolding()
			return audit.FoldAll(ctx, s, partition)
		})
		w.must(err)
	}
	if gone, err := s.ArchivedOrPurged(ctx, []string{id}); !gone[id] {
		t.Fatalf("the record never moves (%v)", err)
	}
}

func TestDrainingTheJournalEndsIfRedisLosesItsEntries(t *testing.T) {
	t.Parallel()
	w := newFileWorld(t)
	s := w.replicas[0].Store
	rollBack := w.snapshot()
	w.must(s.Commit(t.Context(), store.Commit{ID: store.NewID("call", partition), Head: call{State: "open"}, Witness: store.Soon}))
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
	defer cancel()
	if sent := w.interrupt(2, rollBack, func() { _ = s.DrainJournal(ctx, partition) }); sent > 3 {
		t.Fatalf("it read the journal %d times", sent)
	}
}

func TestARebuildAfterAFlushNeverReadsTheArchive(t *testing.T) {
	t.Parallel()
	w, ctx := newFileWorld(t), t.Context()
	k := w.replicas[0]
	const archived = 40
	for i := range archived {
		w.run(k.Store, fmt.Sprint(i))
	}
	w.archive(k.Store)
	w.move(k.Store, "running", "open", "claimed")
	w.must(w.redis.FlushAll(ctx).Err())

	w.duringRebuild = func() error { return errors.New("cut short") }
	_ = k.rebuild(ctx, partition, false)
	w.duringRebuild = func() error { return nil }
	if sent := w.interrupt(0, nil, func() { w.must(k.rebuild(ctx, partition, false)) }); sent >= archived {
		t.Fatalf("the second attempt sent %d scripts", sent)
	}
	w.expect("running", "claimed")
}
