package audit

import (
	"context"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"slices"
	"sort"
	"time"

	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// Relog is the audit log's part in the rebuild of a partition. All of it is safe to repeat.
type Relog struct {
	store     *store.Store
	rebuild   *store.Rebuild
	partition store.Partition
	key       ed25519.PrivateKey
	cause     string
	// LostRequests counts the requests that are known to be lost with all of their rows. There may be
	// more: those that no archived checkpoint names, and those that the background finds in a long archive.
	LostRequests int
}

// NewRelog begins it.
func NewRelog(ctx context.Context, s *store.Store, r *store.Rebuild) (*Relog, error) {
	key, err := s.SigningKey(ctx)
	l := &Relog{store: s, rebuild: r, partition: r.Partition(), key: key, cause: LostWithRedis}
	if r.Forced() {
		l.cause = LostInRestore
	}
	return l, err
}

// Entries returns what to log when a record is replaced: which rows go, and which come.
func (l *Relog) Entries(d store.Difference) (entries []string) {
	was, is := rowHashes(d.Was), rowHashes(d.Is)
	shared := 0
	for shared < min(len(was), len(is)) && was[shared] == is[shared] {
		shared++
	}
	unreadable := func(r store.Record) bool { return r.Version != 0 && r.Head() == nil }
	switch {
	case d.Purged && len(was) > 0:
		return []string{l.purgeAgain(d.ID)}
	case unreadable(d.Is): // that is damage, which no note may excuse
	case shared < len(was), unreadable(d.Was) && len(is) > 0:
		entries = append(entries, signNote(l.key, Loss{Subject: d.ID, Rows: shared, Cause: l.cause, At: l.store.Now()}.statement()))
		if len(is) == 0 && store.IsKind(d.ID, RequestKind) {
			l.LostRequests++
		}
	}
	return append(entries, rowEntries(d.ID, is)[shared:]...)
}

func (l *Relog) purgeAgain(id string) string {
	return signNote(l.key, Purge{Subject: id, Retention: NotedAgain, At: l.store.Now()}.statement())
}

func rowHashes(record store.Record) (hashes []string) {
	for seq := 1; record.Parts[RowPart(seq)] != nil; seq++ {
		var row Row
		_ = record.DecodePart(RowPart(seq), &row) // one that is no row has a hash all the same
		hashes = append(hashes, hashOf(record.Parts[RowPart(seq)], &row))
	}
	return hashes
}

func rowEntries(id string, hashes []string) (entries []string) {
	for i, hash := range hashes {
		entries = append(entries, rowEntry(id, i+1, hash))
	}
	return entries
}

// End joins the log to the archive's, once the records have been replaced. It leaves a long splice to the checkpoint job.
func (l *Relog) End(ctx context.Context) error {
	restart, err := l.plan(ctx)
	if err == nil {
		err = l.rebuild.RestartLog(ctx, restart)
	}
	for steps, done := 0, restart.Cursor == ""; err == nil && !done && steps < 2; steps++ {
		var tail store.LogTail
		var lost int
		if tail, err = l.store.LogTail(ctx, l.partition, 1); err == nil {
			done, lost, err = splice(ctx, l.store, l.partition, tail)
		}
		l.LostRequests += lost
		err = errors.Join(err, l.rebuild.Renew(ctx))
	}
	return err
}

// clockSlack allows for the clocks of two replicas, and for the time that a checkpoint takes to make.
const clockSlack = time.Minute

func (l *Relog) plan(ctx context.Context) (restart store.LogRestart, err error) {
	fork, err := l.rebuild.Fork(ctx)
	restart = store.LogRestart{Entries: fork.Tail.Entries, Job: foldJob(l.partition, l.store.Now())}
	if _, named := l.store.Database(); err != nil || !named {
		return restart, err
	}
	forgotten := fork.Shared <= fork.Archived.Number
	if forgotten { // Redis's own checkpoints since then become entries again
		var entries []string
		for _, stored := range fork.Own {
			_, checkpoint, _ := ParseCheckpoint([]byte(stored.Signed)) // verifying reports the rows of one that is damaged
			entries = append(entries, checkpoint.Entries...)
		}
		restart.Last, restart.Entries = fork.Archived, append(entries, restart.Entries...)
	} else if l.rebuild.Forced() {
		if restart.Last, err = l.bridge(fork); err != nil {
			return restart, err
		}
	}
	if l.rebuild.Forced() { // either side may be any age, so only the records can be trusted
		if restart.Entries, err = l.allEntries(ctx); err != nil {
			return restart, err
		}
	}
	archivedUntil, err := l.archivedUntil(ctx, fork.Archived)
	if err == nil {
		restart.Entries, err = l.addPurges(ctx, restart.Entries, archivedUntil)
	}
	if err != nil {
		return restart, err
	}
	// A record that was put back can have rows from long before the two parted, if it had returned from the archive.
	first, err := l.firstUnsettled(ctx, fork, archivedUntil)
	if !l.rebuild.Forced() && (fork.Shared > 0 || len(fork.Own) > 0) { // Redis can say where they parted
		first = min(first, fork.Shared)
	}
	var unfinished spliceCursor
	if json.Unmarshal([]byte(fork.Tail.Splice), &unfinished) == nil {
		first = min(first, unfinished.First)
	}
	restart.Cursor = newSpliceCursor(first, l.cause).String()
	return restart, err
}

// bridge returns a note for the checkpoints that a restored database lacks, if Redis no longer has them all. It
// stands for Redis's own too, since the rows of those are logged again. So the head of this moment still holds.
func (l *Relog) bridge(fork store.Fork) (note store.Checkpoint, err error) {
	if len(fork.Own) == 0 {
		return note, nil
	}
	_, oldest, _ := ParseCheckpoint([]byte(fork.Own[0].Signed))
	first := fork.Archived.Number + 1
	if fork.Shared == first || oldest.StandsFor != nil && oldest.StandsFor.First <= first {
		return note, nil
	}
	note.Number = fork.Tail.Checkpoints - 1
	signed, err := Checkpoint{
		Partition: l.partition, Number: note.Number, At: l.store.Now(), Prev: Link([]byte(fork.Archived.Signed)), Entries: []string{},
		StandsFor: &Run{First: first, Tip: Link(fork.Tail.Last), Lost: true},
	}.sign(l.key)
	note.Signed = string(signed)
	return note, err
}

// allEntries returns an entry for each row of each record in Redis.
func (l *Relog) allEntries(ctx context.Context) (entries []string, err error) {
	for page, err := range l.store.Pages(ctx, store.Query{Indexes: []string{Index}, Within: []store.Partition{l.partition}, Limit: 256}) {
		for i := 0; i < len(page) && err == nil; i++ {
			var hashes []string
			hashes, err = storedHashes(ctx, l.store, page[i].ID)
			entries = append(entries, rowEntries(page[i].ID, hashes)...)
		}
		if err = errors.Join(err, l.rebuild.Renew(ctx)); err != nil {
			return nil, err
		}
	}
	return entries, nil
}

// storedHashes returns none for a record that is gone or cannot be read.
func storedHashes(ctx context.Context, s *store.Store, id string) ([]string, error) {
	var chain Chain
	record, err := s.Load(ctx, id)
	if err == nil {
		chain, err = ChainOf(record)
	}
	if err == nil {
		record, err = s.Load(ctx, id, chain.Parts()...)
	}
	if errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrUnreadable) {
		return nil, nil
	}
	return rowHashes(record), err
}

// archivedUntil returns a time before which all that was logged is in the archive's checkpoints.
func (l *Relog) archivedUntil(ctx context.Context, last store.Checkpoint) (time.Time, error) {
	for number := last.Number; number >= 0; number-- {
		checkpoint, err := l.checkpointFrom(ctx, number)
		if err != nil || len(checkpoint.Entries) < foldLimit { // a full one may have left entries behind
			return checkpoint.At.Add(-clockSlack), err
		}
	}
	return time.Time{}, nil
}

// checkpointFrom returns the first checkpoint that has at least this number. It is empty if that is damaged.
func (l *Relog) checkpointFrom(ctx context.Context, number int64) (Checkpoint, error) {
	stored, err := l.store.ArchivedCheckpoint(ctx, l.partition, number)
	_, checkpoint, _ := ParseCheckpoint([]byte(stored.Signed))
	return checkpoint, err
}

// addPurges notes again each purge that the database has witnessed, and whose note only Redis may have had.
func (l *Relog) addPurges(ctx context.Context, entries []string, since time.Time) ([]string, error) {
	ids, err := l.rebuild.PurgedSince(ctx, since)
	histories := historiesOf(entries, l.key)
	for _, id := range ids {
		if h := histories[id]; h == nil || h.purge == nil {
			entries = append(entries, l.purgeAgain(id))
		}
	}
	return entries, err
}

// firstUnsettled returns the number of a checkpoint before which all subjects had been archived, and are still.
func (l *Relog) firstUnsettled(ctx context.Context, fork store.Fork, since time.Time) (first int64, failure error) {
	_, last, _ := ParseCheckpoint([]byte(fork.Archived.Signed))
	since = slices.MinFunc([]time.Time{since, last.OpenSince, fork.Tail.OpenSince}, time.Time.Compare).Add(-clockSlack)
	found := sort.Search(int(fork.Archived.Number+1), func(number int) bool {
		checkpoint, err := l.checkpointFrom(ctx, int64(number))
		failure = errors.Join(failure, err)
		return checkpoint.At.IsZero() || !checkpoint.At.Before(since)
	})
	return int64(found), failure
}
