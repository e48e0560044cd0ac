package store

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

func key(fill byte) []byte { return bytes.Repeat([]byte{fill}, 32) }

func open(t *testing.T, url string, keys ...[]byte) *Store {
	t.Helper()
	if len(keys) == 0 {
		keys = [][]byte{key(1)}
	}
	s, err := Open(t.Context(), Options{URL: url, Keys: keys})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func commit(t *testing.T, s *Store, c Commit) {
	t.Helper()
	if err := s.Commit(t.Context(), c); err != nil {
		t.Fatal(err)
	}
}

func TestOneOfManyRacingCommitsWins(t *testing.T) {
	s, id := open(t, testenv.Redis(t)), NewID("test", 3)
	commit(t, s, Commit{ID: id, Head: -1})
	read := must(s.Load(t.Context(), id))
	var winners atomic.Int32
	var racers sync.WaitGroup
	for i := range 50 {
		racers.Go(func() {
			err := s.Commit(t.Context(), Commit{ID: id, Version: read.Version, Head: i, Log: []string{"won"}})
			if err == nil {
				winners.Add(1)
			} else if !errors.Is(err, ErrConflict) {
				t.Error(err)
			}
		})
	}
	racers.Wait()
	if log := must(s.LogTail(t.Context(), 3, 100)).Entries; winners.Load() != 1 || len(log) != 1 {
		t.Errorf("%d winners and the log %v, want one of each", winners.Load(), log)
	}
}

func TestARefusedCommitWritesNothing(t *testing.T) {
	s := open(t, testenv.Redis(t))
	owner := NewID("test", 0)
	commit(t, s, Commit{ID: owner, TakeName: "name"})
	if err := s.RaiseGuard(t.Context(), "stop"); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		commit Commit
		want   error
	}{
		{Commit{Version: 4}, ErrConflict},
		{Commit{Before: s.Now().Add(-time.Second)}, ErrConflict},
		{Commit{TakeName: "name"}, TakenError{ID: owner}},
		{Commit{Unless: []string{"other", "stop"}}, GuardedError{Guard: "stop"}},
	} {
		c.commit.ID = NewID("test", 0)
		c.commit.Index, c.commit.Log = map[string]time.Time{"index": s.Now()}, []string{"entry"}
		c.commit.Jobs = []Job{{Kind: "kind", Subject: c.commit.ID}}
		if err := s.Commit(t.Context(), c.commit); !errors.Is(err, c.want) {
			t.Errorf("got %v, want %v", err, c.want)
		}
		if _, err := s.Load(t.Context(), c.commit.ID); !errors.Is(err, ErrNotFound) {
			t.Errorf("after %v, loading gives %v", c.want, err)
		}
	}
	left := must(s.Count(t.Context(), "index")) + len(must(s.LogTail(t.Context(), 0, 9)).Entries) +
		len(must(s.LeaseJobs(t.Context(), 0, "kind", 9, time.Minute)))
	if left != 0 {
		t.Errorf("the refused commits left %d things behind", left)
	}
}

// loseReply relays to Redis. Once armed, it cuts the connection in place of the
// next reply to a script, after calling meanwhile.
func loseReply(t *testing.T, url string, armed *atomic.Bool, meanwhile func()) string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = listener.Close() })
	relay := func(client net.Conn) {
		defer client.Close()
		server := must(net.Dial("tcp", strings.TrimPrefix(url, "redis://")))
		defer server.Close()
		go func() { _, _ = io.Copy(server, client); _ = server.Close() }()
		for buffer := make([]byte, 1<<16); ; {
			n, err := server.Read(buffer)
			if err != nil {
				return
			}
			if bytes.Contains(buffer[:n], []byte("$2\r\nok")) && armed.Swap(false) {
				meanwhile()
				return
			}
			_, _ = client.Write(buffer[:n])
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go relay(client)
		}
	}()
	return "redis://" + listener.Addr().String()
}

func TestACommitWhoseReplyIsLostCountsOnce(t *testing.T) {
	url, id := testenv.Redis(t), NewID("test", 5)
	direct := open(t, url)
	var armed atomic.Bool
	s := open(t, loseReply(t, url, &armed, func() {
		if err := direct.Commit(t.Context(), Commit{ID: id, Version: must(direct.Load(t.Context(), id)).Version, Head: "second"}); err != nil {
			t.Error(err)
		}
	}))
	armed.Store(true)
	commit(t, s, Commit{ID: id, Head: "first", TakeName: "name", Log: []string{"entry"}})
	if armed.Load() {
		t.Fatal("no reply was lost")
	}
	if record, log := must(s.Load(t.Context(), id)), must(s.LogTail(t.Context(), 5, 9)); string(record.head) != `"second"` || len(log.Entries) != 1 {
		t.Errorf("the head %s and the log %v, want the second and one entry", record.head, log.Entries)
	}
}

func TestValuesAreSealedToTheirPlace(t *testing.T) {
	s := open(t, testenv.Redis(t))
	a, b := NewID("test", 1), NewID("test", 1)
	for _, id := range []string{a, b} {
		commit(t, s, Commit{ID: id, Head: "secret head", Parts: map[string][]byte{"x": []byte("secret part"), "y": {}}})
	}
	stored := redisOf(s).HGetAll(t.Context(), s.recordKey(1, a)).Val()
	if strings.Contains(fmt.Sprint(stored), "secret") || stored["head"][0] != Format || stored[".x"][0] != Format {
		t.Errorf("stored as %q", stored)
	}
	for name, tamper := range map[string][3]string{
		"another record's": {b, ".x", stored[".x"]},
		"another field's":  {a, ".x", stored["head"]},
		"a cut":            {a, ".x", stored[".x"][:10]},
		"a later format":   {a, ".x", string(rune(Format+1)) + stored[".x"][1:]},
	} {
		redisOf(s).HSet(t.Context(), s.recordKey(1, tamper[0]), tamper[1], tamper[2])
		if _, err := s.Load(t.Context(), tamper[0], "x"); !errors.Is(err, ErrUnreadable) || !strings.Contains(err.Error(), tamper[0]) {
			t.Errorf("%s value gives %v", name, err)
		}
	}
	if empty, err := must(s.Load(t.Context(), a, "y")).Part("y"); err != nil || len(empty) != 0 {
		t.Errorf("the untouched empty part reads %q, %v", empty, err)
	}
}

func TestOldKeysOpenAndAMissingKeyIsNamed(t *testing.T) {
	url, id := testenv.Redis(t), NewID("test", 2)
	old := open(t, url, key(1))
	commit(t, old, Commit{ID: id, Head: "kept"})

	rotated := open(t, url, key(2), key(1))
	var head string
	if err := must(rotated.Load(t.Context(), id)).Decode(&head); err != nil || head != "kept" {
		t.Errorf("read %q, %v", head, err)
	}
	if !must(old.SigningKey(t.Context())).Equal(must(rotated.SigningKey(t.Context()))) || old.Blind("a") != rotated.Blind("a") {
		t.Error("the permanent keys changed with the rotation")
	}
	if _, err := Open(t.Context(), Options{URL: url, Keys: [][]byte{key(2)}}); err == nil || !strings.Contains(err.Error(), "GATEPOST_ENCRYPTION_KEYS lacks") {
		t.Errorf("opening without the old key gives %v", err)
	}
}

func TestPagesCoverAnIndexOnceDespiteTies(t *testing.T) {
	s := open(t, testenv.Redis(t))
	var want []Entry
	for i := range 60 {
		entry := Entry{ID: NewID("test", Partition(i%3)), Score: time.UnixMilli(int64(1000 + i/20)).UTC()}
		commit(t, s, Commit{ID: entry.ID, Index: map[string]time.Time{fmt.Sprint("index", i%2): entry.Score}})
		want = append(want, entry)
	}
	slices.SortFunc(want, Entry.compare)
	for _, descending := range []bool{false, true} {
		var got []Entry
		query := Query{Indexes: []string{"index0", "index1"}, Limit: 2, Descending: descending}
		for page := must(s.List(t.Context(), query)); len(page) > 0; page = must(s.List(t.Context(), query)) {
			got, query.After = append(got, page...), page[len(page)-1]
		}
		if descending {
			slices.Reverse(got)
		}
		if !slices.Equal(got, want) {
			t.Errorf("descending %v: got %v, want %v", descending, got, want)
		}
	}
}

func TestWatchersAreWokenByAnotherReplicasCommit(t *testing.T) {
	url, id := testenv.Redis(t), NewID("test", 9)
	changed, stop := open(t, url).Watch(id)
	defer stop()
	commit(t, open(t, url), Commit{ID: id})
	testenv.Eventually(t, "the wake-up", func() bool { return len(changed) == 1 })
}

func TestWatchersAreWokenAfterALostSubscription(t *testing.T) {
	s := open(t, testenv.RealRedis(t))
	changed, stop := s.Watch(NewID("test", 9))
	defer stop()
	redisOf(s).ClientKillByFilter(t.Context(), "TYPE", "pubsub")
	testenv.Eventually(t, "the wake-up", func() bool { return len(changed) == 1 })
}

func TestABadURLIsNotEchoed(t *testing.T) {
	for _, mode := range []string{"single", "sentinel", "cluster"} {
		_, err := Open(t.Context(), Options{URL: "redis://:hunter2@127.0.0.1:port", Mode: mode, Keys: [][]byte{key(1)}})
		if err == nil || strings.Contains(err.Error(), "hunter2") || !strings.Contains(err.Error(), "GATEPOST_REDIS_URL") {
			t.Errorf("%s: %v", mode, err)
		}
	}
}

func TestPartitionsAreEvenlySpacedOverARealClustersSlots(t *testing.T) {
	testenv.SkipIfShort(t, "a Redis Cluster")
	url := testenv.RealRedis(t, "--cluster-enabled", "yes")
	node := must(connect(Options{URL: url}))
	defer node.Close()
	node.ClusterAddSlotsRange(t.Context(), 0, 16383)
	testenv.Eventually(t, "the cluster", func() bool { return strings.Contains(node.ClusterInfo(t.Context()).Val(), "cluster_state:ok") })

	s := must(Open(t.Context(), Options{URL: url, Mode: "cluster", Keys: [][]byte{key(1)}}))
	defer s.Close()
	for p := range Partition(Partitions) {
		id := NewID("test", p)
		if slot := node.ClusterKeySlot(t.Context(), s.recordKey(p, id)).Val(); slot != 512+1024*int64(p) {
			t.Errorf("partition %d is in slot %d", p, slot)
		}
		commit(t, s, Commit{
			ID: id, TakeName: "name", Index: map[string]time.Time{"index": s.Now()},
			Log: []string{"entry"}, Jobs: []Job{{Kind: "kind", Subject: id}},
		})
	}
	if count := must(s.Count(t.Context(), "index")); count != Partitions {
		t.Errorf("the index has %d entries", count)
	}
}
