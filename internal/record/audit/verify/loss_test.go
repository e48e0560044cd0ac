package verify_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/audit/export"
	"github.com/gatepost-bot/gatepost/internal/record/audit/verify"
	"github.com/gatepost-bot/gatepost/internal/record/database"
	"github.com/gatepost-bot/gatepost/internal/record/database/connect"
	"github.com/gatepost-bot/gatepost/internal/record/keeper"
	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/testkit/audittest"
	"github.com/gatepost-bot/gatepost/internal/testkit/gatetest"
	"github.com/gatepost-bot/gatepost/internal/testkit/storetest"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

// site is a replica on a real Redis and database, whose keeper and jobs run only when a test says so.
type site struct {
	*audittest.Fixture
	keeper           *keeper.Keeper
	url, databaseURL string
	named            bool
	lost             chan int
}

func fileIn(dir string) string { return "sqlite:" + filepath.Join(dir, "record.db") }

func newSite(t testing.TB, databaseURL string, named bool) *site {
	s := openSite(t, testenv.RealRedis(t), databaseURL, named)
	s.Check(s.keeper.Start(t.Context()))
	s.Check(s.Store.Upgrade(t.Context(), approvals.Kinds))
	return s
}

func openSite(t testing.TB, url, databaseURL string, named bool) *site {
	db, err := connect.Open(t.Context(), databaseURL, true)
	if err != nil {
		t.Fatal(err)
	}
	opened, err := store.Open(t.Context(), store.Options{URL: url, Keys: [][]byte{make([]byte, 32)}, Database: db, Named: named})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = opened.Close() })
	s := &site{Fixture: audittest.On(t, opened), url: url, databaseURL: databaseURL, named: named, lost: make(chan int, 1000)}
	s.Redis = storetest.Client(t, url)
	s.keeper = &keeper.Keeper{Store: opened, Log: slog.New(slog.DiscardHandler), Owners: keeper.Owners{
		Kinds: approvals.Kinds,
		Place: func(record store.Record) (store.Placement, error) {
			if !store.IsKind(record.ID, audit.RequestKind) && !store.IsKind(record.ID, "event") {
				return store.Placement{}, nil
			}
			return approvals.Place(record)
		},
		Rebuilt: func(_ context.Context, loss keeper.Loss) error {
			s.lost <- loss.LostRequests
			return nil
		},
	}}
	_, err = opened.ReadUpgrade(t.Context())
	s.Check(err)
	return s
}

func (s *site) pending() string { return s.Ask("", gatetest.Call("refund", `{"amount":40}`)) }

// archive moves all that has finished, and every checkpoint.
func (s *site) archive() {
	ctx := s.T.Context()
	for _, key := range s.Redis.Keys(ctx, "*:index:finished").Val() {
		for _, id := range s.Redis.ZRange(ctx, key, 0, -1).Val() {
			s.Redis.ZAdd(ctx, key, redis.Z{Member: id, Score: 1})
		}
	}
	for p := store.Partition(0); s.named && p < store.Partitions; p++ {
		_, err := s.keeper.ArchiveJob().Do(ctx, store.DerivedID("archive", p))
		s.Check(err)
	}
}

func (s *site) snapshot() (rollBack func()) { return storetest.Snapshot(s.T, s.Redis) }

func (s *site) flush() { s.Check(s.Redis.FlushAll(s.T.Context()).Err()) }

func (s *site) rebuild() { s.Check(s.keeper.Check(s.T.Context(), true)) }

func (s *site) head() audit.Head {
	head, err := audit.ReadHead(s.T.Context(), s.Store)
	s.Check(err)
	return head
}

// whole checks that the record verifies, and that a full export has each stored row once.
func (s *site) whole(heads ...audit.Head) verify.Report {
	s.T.Helper()
	report := s.Intact(heads...)
	shown := strings.Count(s.Export(export.Options{}), `{"kind":"row"`)
	if stored := strings.Count(s.Export(export.Options{CSV: true}), "\n") - 1; shown != stored || report.Rows != stored {
		s.T.Fatalf("%d rows are stored, but the export has %d, and %d verify", stored, shown, report.Rows)
	}
	return report
}

var (
	seeds      = flag.Uint64("seeds", 3, "how many histories TestTheRecordVerifiesWhateverRedisForgets tries")
	lossesEach = flag.Int("losses", 3, "how often Redis forgets in each of those")
)

func TestTheRecordVerifiesWhateverRedisForgets(t *testing.T) {
	testenv.SkipIfShort(t, "many rebuilds")
	t.Parallel()
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random, s := rand.New(rand.NewPCG(seed, 1)), newSite(t, fileIn(t.TempDir()), seed > 0)
			var open []string
			var heads []audit.Head
			pick := func() string { return open[random.IntN(len(open))] }
			work := func() {
				for range 15 {
					switch n := random.IntN(14) - 2; {
					case n < 0 && len(open) > 0:
						run := approvals.Execution{RequestID: pick(), Agent: "billing", Claimant: "worker"}
						if _, err := s.Gate.Claim(t.Context(), run, false); err == nil && n == -1 {
							_, _ = s.Gate.Report(t.Context(), run, true, []byte(`{}`))
						}
					case n < 2 || len(open) == 0: // agents repeat their keys, also those of lost requests
						ask := approvals.Ask{Key: fmt.Sprint("key-", random.IntN(6)), Call: gatetest.Call("refund", `{"amount":40}`)}
						if r, _, err := s.Gate.Ask(t.Context(), ask); err == nil {
							open = append(open, r.ID)
						}
					case n < 5: // a refusal is not witnessed
						_, _ = s.Gate.Approve(t.Context(), audittest.Click(audittest.Zed, pick(), ""))
					case n < 7:
						_, _ = s.Gate.Approve(t.Context(), audittest.Click(audittest.Ana, pick(), ""))
					case n == 7:
						s.Allowed()
					case n == 8:
						s.Edited()
					case n == 9:
						s.Fold()
					case n == 10:
						s.Sweep(audittest.Due, audittest.Kept)
					case s.named:
						s.archive()
						heads = append(heads, s.head())
					}
				}
			}
			var backups []func()
			returned := false // a full export shows the rows that an older backup brings back in both of their places
			for range *lossesEach {
				work()
				s.rebuild()
				rollBack, unaware := s.snapshot(), openSite(t, s.url, s.databaseURL, s.named)
				work()
				switch n := random.IntN(5); {
				case n == 0:
					s.flush()
				case n < 4 && len(backups) > 0 && s.named:
					backups[random.IntN(len(backups))]()
					returned = true
				default:
					// A replica that has not heard of the database's later marks goes on from the old state.
					rollBack()
					for _, id := range open {
						_, _ = unaware.Gate.Approve(t.Context(), audittest.Click(audittest.Zed, id, ""))
						_, _ = unaware.Gate.Claim(t.Context(), approvals.Execution{RequestID: id, Agent: "billing", Claimant: "other"}, false)
					}
					for p := range store.Partition(store.Partitions / 2) {
						_ = audit.FoldAll(t.Context(), unaware.Store, p)
					}
				}
				backups = append(backups, rollBack)
				s.rebuild()
				s.Intact(heads...)
				s.Sweep(audittest.Due, audittest.Kept) // a purge that the database never heard of is done again
				if returned {
					s.Intact(heads...)
				} else {
					s.whole(heads...)
				}
			}
		})
	}
}

// A backup can bring back what an earlier loss took, and what the log has since noted as lost.
func TestTheRecordVerifiesOnABackupFromBeforeAnEarlierLoss(t *testing.T) {
	t.Parallel()
	ctx, s := t.Context(), newSite(t, fileIn(t.TempDir()), true)
	refuse := func(id string) { _, _ = s.Gate.Approve(ctx, audittest.Click(audittest.Zed, id, "")) } // which is not witnessed
	parted := s.pending()
	s.archive()
	earlier := s.snapshot()
	refuse(parted)
	lost, goesOn := s.pending(), s.pending()
	s.archive()
	refuse(goesOn)
	later := s.snapshot()

	for _, rollBack := range []func(){earlier, later, s.flush, later} {
		rollBack()
		s.rebuild()
		s.Intact()
		refuse(parted)
		s.archive()
		s.Intact(s.head())
	}
	s.Must(s.Gate.Get(ctx, lost))
}

// The second backup has rows that the database's copy lacks, after rows that the log has noted as lost.
func TestTheRecordVerifiesWhenALostRequestReturnsTwice(t *testing.T) {
	t.Parallel()
	ctx, s := t.Context(), newSite(t, fileIn(t.TempDir()), true)
	without := s.snapshot()
	id := s.pending()
	refuse := func() { _, _ = s.Gate.Approve(ctx, audittest.Click(audittest.Zed, id, "")) }
	earlier := s.snapshot()
	refuse()
	s.archive()
	_, _ = s.Gate.Approve(ctx, audittest.Click(request.Person{ID: "U0OTHER"}, id, ""))
	later := s.snapshot()

	without()
	s.rebuild()
	s.archive()
	earlier()
	s.rebuild()
	s.Must(s.Gate.Approve(ctx, audittest.Click(audittest.Ana, id, "")))
	later()
	s.rebuild()
	s.Intact()
}

// A flush takes the config's stamp, so its load is audited again.
func TestAnArchivedEventIsNotWrittenAgainWhileTheDatabaseIsAway(t *testing.T) {
	t.Parallel()
	s := newSite(t, fileIn(t.TempDir()), true)
	load := func(stamp store.Stamp) error {
		return s.Gate.RecordLoad(t.Context(), stamp, audit.Row{Message: "Loaded."})
	}
	earlier := store.Stamp{ID: "earlier", Since: s.Store.Now().Add(-store.ArchiveAfter).UnixMilli()}
	s.Check(load(earlier))
	s.rebuild()
	s.archive()

	s.Store.SetTrouble(database.ErrUnavailable)
	if err := load(earlier); !errors.Is(err, database.ErrUnavailable) {
		t.Errorf("got %v", err)
	}
	s.Check(load(store.Stamp{ID: "new", Since: s.Store.Now().UnixMilli()}))
	s.rebuild()
	s.Check(load(earlier))
	if report := s.whole(); report.Rows != 2 {
		t.Errorf("got %+v", report)
	}
}

func TestALossIsCountedAndExcusesNothingElse(t *testing.T) {
	t.Parallel()
	s := newSite(t, fileIn(t.TempDir()), true)
	archived, edited := s.Edited(), s.pending()
	s.pending()
	s.Must(s.Gate.Edit(t.Context(), audittest.Click(audittest.Ana, edited, ""), []byte(`{"amount":41}`), false))
	_, _ = s.Gate.Approve(t.Context(), request.Click{By: audittest.Zed, RequestID: edited, Revision: 2})
	s.archive()
	head := s.head()
	s.flush()
	s.rebuild()

	lost := 0
	for len(s.lost) > 0 {
		lost += <-s.lost
	}
	if losses := s.whole(head).Losses; len(losses) != 1 || losses[0].Subjects != 2 || losses[0].Whole != 1 || lost != 1 {
		t.Fatalf("got %+v, and %d lost requests", losses, lost)
	}

	record, err := s.Store.Load(t.Context(), archived)
	s.Check(err)
	s.Check(s.Store.Purge(t.Context(), store.Purge{ID: archived, Version: record.Version, Unindex: []string{audit.Index}}))
	s.Redis.HDel(t.Context(), s.Key(edited, "r:"+edited), ".row:2")
	s.Redis.RPush(t.Context(), s.Key(edited, "audit:log"), edited+" 1 lost redis 1 "+strings.Repeat("A", 86))
	live, file := scene{Fixture: s.Fixture}.reports(verify.Options{})
	for _, report := range []verify.Report{live, file} {
		if !found(report, verify.Removed, archived) || !found(report, verify.Removed, edited) || !found(report, verify.Forged, edited) {
			t.Errorf("got %+v", report.Findings)
		}
	}
}

// Whoever can write to Redis can copy a true note to the log's end, and put back the record as it was then.
func TestACopyOfALossNoteExcusesNoLaterRow(t *testing.T) {
	t.Parallel()
	ctx, s := t.Context(), newSite(t, fileIn(t.TempDir()), true)
	id := s.pending()
	s.Must(s.Gate.Edit(ctx, audittest.Click(audittest.Ana, id, ""), []byte(`{"amount":41}`), false))
	_, _ = s.Gate.Approve(ctx, request.Click{By: audittest.Zed, RequestID: id, Revision: 2})
	s.archive()
	s.flush()
	s.rebuild()
	s.Fold()
	note := regexp.MustCompile(id + ` \d+ lost [^"]+`).FindString(s.Export(export.Options{}))
	key := s.Key(id, "r:"+id)
	undecided := s.Redis.Dump(ctx, key).Val()
	s.Must(s.Gate.Approve(ctx, request.Click{By: audittest.Ana, RequestID: id, Revision: 2}))
	s.Fold()
	head := s.head()
	if s.whole(head); note == "" {
		t.Fatal("nothing was lost")
	}

	s.Check(s.Redis.RestoreReplace(ctx, key, 0, undecided).Err())
	s.Redis.RPush(ctx, s.Key(id, "audit:log"), note)
	live, file := scene{Fixture: s.Fixture}.reports(verify.Options{Heads: []audit.Head{head}})
	for _, report := range []verify.Report{live, file} {
		if !found(report, verify.Removed, id) {
			t.Errorf("got %+v", report.Findings)
		}
	}
}

func TestAPurgeWhoseNoteWasLostIsNotedAgain(t *testing.T) {
	t.Parallel()
	s := newSite(t, fileIn(t.TempDir()), true)
	s.Allowed()
	s.archive()
	s.Sweep(audittest.Due, audittest.Kept)
	s.flush()
	s.rebuild()
	if report := s.whole(); report.Purged != 1 || report.Losses[0].Purges != 1 || report.Losses[0].Subjects != 0 {
		t.Errorf("got %+v", report)
	}
}

func TestADatabaseFromAnOldBackupLeavesAGapThatLaterHeadsSpan(t *testing.T) {
	t.Parallel()
	dir, backup := t.TempDir(), t.TempDir()
	s := newSite(t, fileIn(dir), true)
	s.Edited()
	late := s.pending()
	s.archive()
	before := s.head()
	s.Check(os.CopyFS(backup, os.DirFS(dir)))

	var between audit.Head
	for round := range 3 {
		_, _ = s.Gate.Approve(t.Context(), audittest.Click(audittest.Zed, late, ""))
		s.Edited()
		if s.archive(); round == 0 {
			between = s.head()
		}
	}
	last := s.head()

	restored := openSite(t, s.url, fileIn(backup), true)
	for range 2 {
		restored.Check(restored.keeper.Restore(t.Context()))
		restored.Edited()
		restored.archive()
		report := restored.whole(before, last, restored.head())
		if !slices.ContainsFunc(report.Losses, func(loss verify.Loss) bool { return loss.Checkpoints >= 3 }) {
			t.Errorf("got %+v", report.Losses)
		}
	}
	live, _ := scene{Fixture: restored.Fixture}.reports(verify.Options{Heads: []audit.Head{between}})
	if live.Faults != 1 || !strings.Contains(live.Findings[0].Message, "restored from an older backup") {
		t.Errorf("got %+v", live.Findings)
	}
}

func TestTheLogEndsWhereAllWasPurged(t *testing.T) {
	t.Parallel()
	t.Run("unnamed", func(t *testing.T) { testTheLogEnds(t, newSite(t, fileIn(t.TempDir()), false)) })
	testenv.EachDatabase(t, func(t *testing.T, url string) { testTheLogEnds(t, newSite(t, url, true)) })
}

func testTheLogEnds(t *testing.T, s *site) {
	kept := s.pending()
	var heads []audit.Head
	for range 3 {
		for range 24 {
			s.Allowed()
		}
		s.Fold()
		s.archive()
		heads = append(heads, s.head())
	}
	s.Sweep(audittest.Kept, audittest.Kept)
	before := s.whole(heads...)

	s.Sweep(audittest.Due, audittest.Kept)
	s.Fold()
	s.archive()
	if report := s.whole(heads...); !report.ShortenedUntil.IsZero() {
		t.Fatal("the log was shortened within the longest window")
	}
	head := s.head()
	s.Sweep(audittest.Due, audittest.Due)
	s.Must(s.Gate.Approve(t.Context(), audittest.Click(audittest.Ana, kept, "")))
	s.Fold()
	if after := s.whole(head, s.head()); after.Subjects != 1 || after.Checkpoints > 2*store.Partitions+1 {
		t.Errorf("got %+v after %+v", after, before)
	}
	if rowEntries := strings.Count(s.Export(export.Options{}), `"req_`) - strings.Count(s.Export(export.Options{}), `"`+kept); rowEntries > 2*3*24 {
		t.Errorf("the export names purged requests %d times, more than in their purges", rowEntries)
	}
	live, _ := scene{Fixture: s.Fixture}.reports(verify.Options{Heads: heads[:1]})
	if live.Faults != 1 || !strings.Contains(live.Findings[0].Message, "retention has removed") {
		t.Errorf("got %+v", live.Findings)
	}

	s.Redis.Del(t.Context(), s.Key(kept, "r:"+kept))
	if live, _ := (scene{Fixture: s.Fixture}).reports(verify.Options{}); !found(live, verify.Removed, kept) {
		t.Errorf("got %+v", live.Findings)
	}
}

func TestALongSpliceGoesOnBehindAnOpenPartitionAndOutlastsAnotherLoss(t *testing.T) {
	testenv.SkipIfShort(t, "hundreds of checkpoints")
	t.Parallel()
	s := newSite(t, fileIn(t.TempDir()), true)
	var head struct {
		Chain audit.Chain `json:"chain"`
	}
	id := store.NewID("event", 5)
	addRow := func(witness store.Witness) {
		record, _ := s.Store.Load(t.Context(), id) // at first there is none
		_ = record.Decode(&head)
		commit := store.Commit{ID: id, Version: record.Version, Head: &head, Witness: witness, Index: map[string]time.Time{audit.Index: s.Store.Now()}}
		s.Check(head.Chain.Append(&commit, s.Store.Now(), audit.Row{Type: "refused"}))
		s.Check(s.Store.Commit(t.Context(), commit))
	}
	addRow(store.First)
	for i := range 520 {
		addRow("")
		if s.Check(audit.FoldAll(t.Context(), s.Store, 5)); i%60 == 0 || i == 519 {
			_, err := s.keeper.ArchiveJob().Do(t.Context(), store.DerivedID("archive", 5))
			s.Check(err)
		}
	}
	before := s.head()
	for range 2 {
		s.flush()
		s.rebuild()
		addRow(store.First)
		if _, err := verify.Live(t.Context(), s.Store, verify.Options{}); !errors.Is(err, audit.ErrSplicing) {
			t.Fatalf("got %v", err)
		}
	}
	s.Fold()
	if report := s.whole(before); report.Rows != 3 || report.Losses[0].Subjects != 1 {
		t.Errorf("got %+v", report)
	}
}
