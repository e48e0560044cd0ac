package verify_test

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/audit/export"
	"github.com/gatepost-bot/gatepost/internal/record/audit/verify"
	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/testkit/audittest"
	"github.com/gatepost-bot/gatepost/internal/testkit/gatetest"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

func found(report verify.Report, kind verify.Kind, subject string) bool {
	return slices.ContainsFunc(report.Findings, func(f verify.Finding) bool { return f.Kind == kind && f.Subject == subject })
}

// scene is a request whose rows are under three checkpoints.
type scene struct {
	*audittest.Fixture
	id, record, log, checkpoints, index string
	// pending is the record as it was before the decision.
	pending map[string]string
	head    audit.Head
}

func newScene(t *testing.T, w *audittest.Fixture) scene {
	s := scene{Fixture: w, id: w.Ask("", gatetest.Call("refund", `{"amount":40}`))}
	s.record, s.index = w.Key(s.id, "r:"+s.id), w.Key(s.id, "index:all")
	s.log, s.checkpoints = w.Key(s.id, "audit:log"), w.Key(s.id, "audit:checkpoints")
	s.pending = w.Redis.HGetAll(t.Context(), s.record).Val()
	w.Fold()
	w.Must(w.Gate.Approve(t.Context(), audittest.Click(audittest.Ana, s.id, "")))
	w.Fold()
	w.Run(s.id)
	w.Fold()
	var err error
	s.head, err = audit.ReadHead(t.Context(), w.Store)
	w.Check(err)
	return s
}

func (s scene) do(args ...any) string {
	s.T.Helper()
	reply, err := s.Redis.Do(s.T.Context(), args...).Result()
	s.Check(err)
	return fmt.Sprint(reply)
}

// rewrite changes a part as only someone with the encryption key can.
func (s scene) rewrite(part, old, replacement string) {
	record, err := s.Store.Load(s.T.Context(), s.id, part, "row:1")
	s.Check(err)
	var head json.RawMessage
	s.Check(record.Decode(&head))
	text := record.Parts[part]
	if text == nil {
		text = record.Parts["row:1"]
	}
	parts := map[string][]byte{part: bytes.Replace(text, []byte(old), []byte(replacement), 1)}
	s.Check(s.Store.Commit(s.T.Context(), store.Commit{ID: s.id, Version: record.Version, Head: head, Parts: parts}))
}

func TestTamperingInRedisShows(t *testing.T) {
	testenv.SkipIfShort(t, "a whole record for each kind of tampering")
	t.Parallel()
	url := testenv.Redis(t)
	const record, request = false, true
	for name, c := range map[string]struct {
		tamper func(scene)
		want   verify.Kind
		about  bool
		// liveOnly is for what an export leaves out.
		liveOnly bool
	}{
		"a row changed with the key":     {func(s scene) { s.rewrite("row:2", "U0ANA", "U0ZED") }, verify.Changed, request, false},
		"a call changed with the key":    {func(s scene) { s.rewrite("call", "40", "41") }, verify.Changed, request, false},
		"a content changed with the key": {func(s scene) { s.rewrite("content:3", `"digest":"`, `"digest":"x`) }, verify.Changed, request, false},
		"a content removed":              {func(s scene) { s.do("HDEL", s.record, ".content:3") }, verify.Removed, request, false},
		"a row inserted with the key":    {func(s scene) { s.rewrite("row:9", `"seq":1`, `"seq":9`) }, verify.Inserted, request, true},
		"a row overwritten":              {func(s scene) { s.do("HSET", s.record, ".row:2", "junk") }, verify.Unreadable, request, false},
		"a row removed":                  {func(s scene) { s.do("HDEL", s.record, ".row:2") }, verify.Removed, request, false},
		"a call removed":                 {func(s scene) { s.do("HDEL", s.record, ".call") }, verify.Removed, request, false},
		"a record of another type":       {func(s scene) { s.do("SET", s.record, "junk") }, verify.Removed, request, false},
		"a head put back":                {func(s scene) { s.do("HSET", s.record, "head", s.pending["head"]) }, verify.Inserted, request, true},
		"a request hidden":               {func(s scene) { s.do("ZREM", s.index, s.id) }, verify.Removed, request, true},
		"a request postdated":            {func(s scene) { s.do("ZINCRBY", s.index, 86_400_000, s.id) }, verify.Reordered, request, true},
		"two rows swapped": {func(s scene) {
			s.do("HSET", s.record, ".row:2", s.do("HGET", s.record, ".row:3"), ".row:3", s.do("HGET", s.record, ".row:2"))
		}, verify.Unreadable, request, false},
		"a request removed": {func(s scene) {
			s.do("DEL", s.record)
			s.do("ZREM", s.index, s.id)
		}, verify.Removed, request, false},
		"a request inserted with the key": {func(s scene) {
			head := &struct {
				Chain audit.Chain `json:"chain"`
			}{}
			commit := store.Commit{ID: s.id, Head: head, Index: map[string]time.Time{audit.Index: s.Store.Now()}}
			s.do("DEL", s.record, s.checkpoints)
			s.Check(head.Chain.Append(&commit, s.Store.Now(), audit.Row{Type: "decided"}))
			commit.Log = nil
			s.Check(s.Store.Commit(s.T.Context(), commit))
		}, verify.Inserted, request, true},
		"a removal dressed as a purge": {func(s scene) {
			s.do("DEL", s.record)
			s.do("RPUSH", s.log, fmt.Sprintf("%s 9 purged decided %d %s", s.id, time.Now().UnixMilli(), strings.Repeat("A", 86)))
			s.Fold()
		}, verify.Forged, request, false},
		"a real purge of a request that was put back": {func(s scene) {
			s.do("DEL", s.record)
			s.Check(s.Redis.HSet(s.T.Context(), s.record, s.pending).Err())
			s.Check((&audit.Chain{Rows: 1}).Purge(s.T.Context(), s.Store, store.Purge{ID: s.id, Version: s.version()}, "decided"))
		}, verify.Removed, request, false},
		"a checkpoint changed": {func(s scene) {
			s.do("LSET", s.checkpoints, 1, strings.Replace(s.do("LINDEX", s.checkpoints, 1), `"at":"2`, `"at":"1`, 1))
		}, verify.Forged, record, false},
		"a checkpoint overwritten": {func(s scene) { s.do("LSET", s.checkpoints, 1, "junk") }, verify.Unreadable, record, false},
		"a checkpoint removed":     {func(s scene) { s.do("LREM", s.checkpoints, 1, s.do("LINDEX", s.checkpoints, 1)) }, verify.Removed, record, false},
		"checkpoints reordered":    {func(s scene) { s.do("RPUSH", s.checkpoints, s.do("LPOP", s.checkpoints)) }, verify.Reordered, record, false},
		"junk in the log":          {func(s scene) { s.do("RPUSH", s.log, "junk") }, verify.Inserted, record, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, emptyWorld(t, url))
			s.Intact(s.head)
			c.tamper(s)
			subject := ""
			if c.about == request {
				subject = s.id
			}
			live, file := s.reports(verify.Options{})
			if !found(live, c.want, subject) || !c.liveOnly && !found(file, c.want, subject) {
				t.Errorf("want %s of %q\nlive: %+v\nfile: %+v", c.want, subject, live.Findings, file.Findings)
			}
		})
	}
}

func emptyWorld(t *testing.T, url string) *audittest.Fixture {
	options, err := redis.ParseURL(url)
	if err != nil {
		t.Fatal(err)
	}
	client := redis.NewClient(options)
	defer client.Close()
	client.FlushDB(t.Context())
	return audittest.New(t, url)
}

func (s scene) version() int64 {
	record, err := s.Store.Load(s.T.Context(), s.id)
	s.Check(err)
	return record.Version
}

func (s scene) reports(o verify.Options) (live, file verify.Report) {
	live, err := verify.Live(s.T.Context(), s.Store, o)
	s.Check(err)
	var out bytes.Buffer
	_, err = export.Write(s.T.Context(), s.Store, &out, export.Options{})
	s.Check(err)
	file, err = verify.File(s.T.Context(), &out, o)
	s.Check(err)
	return live, file
}

func TestOnlyAHeadShowsACutTail(t *testing.T) {
	t.Parallel()
	s := newScene(t, audittest.New(t, testenv.Redis(t)))
	wantCut := func(when string) {
		t.Helper()
		s.Intact()
		if live, file := s.reports(verify.Options{Heads: []audit.Head{s.head}}); !found(live, verify.Cut, "") || !found(file, verify.Cut, "") {
			t.Errorf("%s\nlive: %+v\nfile: %+v", when, live.Findings, file.Findings)
		}
	}
	s.do("LTRIM", s.checkpoints, 0, 0)
	s.do("DEL", s.record)
	s.Check(s.Redis.HSet(t.Context(), s.record, s.pending).Err())
	wantCut("after the cut")

	for range 3 {
		_, _ = s.Gate.Approve(t.Context(), audittest.Click(request.Person{ID: "U0" + rand.Text()}, s.id, ""))
		s.Fold()
	}
	if s.Redis.LLen(t.Context(), s.checkpoints).Val() < 3 {
		t.Fatal("the log did not grow back")
	}
	wantCut("after the log grew back")
}

func TestWhatCameAfterTheHeadsIsCounted(t *testing.T) {
	t.Parallel()
	s := newScene(t, audittest.New(t, testenv.Redis(t)))
	want := func(beyond int, heads ...audit.Head) {
		t.Helper()
		if live, file := s.reports(verify.Options{Heads: heads}); live.BeyondHeads != beyond || file.BeyondHeads != beyond {
			t.Errorf("got %d in Redis and %d in a file, want %d", live.BeyondHeads, file.BeyondHeads, beyond)
		}
	}
	want(0, s.head)
	s.Ask("", gatetest.Call("refund", `{}`))
	s.Fold()
	later, err := audit.ReadHead(t.Context(), s.Store)
	s.Check(err)
	s.Ask("", gatetest.Call("refund", `{}`))
	want(2, s.head)
	want(1, later, s.head)
	want(s.Intact().Rows)
}

func TestTheRecordVerifiesWhileItIsWrittenAndPurged(t *testing.T) {
	testenv.SkipIfShort(t, "seconds of concurrent writes")
	t.Parallel()
	w := audittest.New(t, testenv.Redis(t))
	const rounds = 6
	var writing sync.WaitGroup
	done := make(chan struct{})
	writing.Go(func() {
		defer close(done)
		for range rounds {
			for range 8 {
				w.Allowed()
				w.Edited()
			}
			w.Fold()
			w.Sweep(audittest.Due, audittest.Kept)
		}
	})
	defer writing.Wait()
	var heads []audit.Head
	for running := true; running; {
		select {
		case <-done:
			running = false
		default:
		}
		head, err := audit.ParseHead(w.Intact(heads...).Head)
		w.Check(err)
		heads = append(heads, head)
		w.Export(export.Options{CSV: true})
	}
	if report := w.Intact(); report.Purged != 8*rounds || report.Subjects != 8*rounds {
		t.Errorf("got %+v", report)
	}
}
