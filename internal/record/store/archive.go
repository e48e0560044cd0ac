package store

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/gatepost-bot/gatepost/internal/record/database"
	"github.com/gatepost-bot/gatepost/internal/record/jobs"
)

// A finished record moves to a named database, and nobody outside this package can tell.
// A read finds it there, and a commit first takes it back into Redis. Each partition has
// a token, "moved", that changes whenever a record leaves it. A script that relies on
// what the database said a moment ago checks that the token is still the same.

const (
	// finishedIndex holds the records that may move, by the time from which they may.
	finishedIndex = "finished"
	// ArchiveAfter is how long a finished record usually stays in Redis, where its last jobs read it.
	ArchiveAfter = 5 * time.Second
)

func archiveJob(p Partition, due time.Time) Job {
	return Job{Kind: jobs.Archive, Subject: DerivedID("archive", p), Due: due, KeepEarlier: true}
}

// Placement is what a record has in Redis outside its own hash, as its owner derives that from its state.
type Placement struct {
	Index map[string]time.Time
	// Jobs are all that it could still need.
	Jobs []Job
	// ArchiveAt is as in a Commit.
	ArchiveAt time.Time
	// Members are the records that stand or fall with this one, as a batch's requests do.
	Members []string
}

// Placer derives the placement of a record that has all of its parts.
type Placer func(Record) (Placement, error)

// harmlessTimeout is how long a Harmless commit waits for the database.
const harmlessTimeout = time.Second

// findArchived looks in the database for the record that a new one would repeat. It returns
// the owner of the commit's name, or "". For an id that is in use it returns ErrConflict.
func (s *Store) findArchived(ctx context.Context, c Commit) (owner string, err error) {
	if err = s.Trouble(); err == nil {
		if c.Harmless {
			var cancel func()
			ctx, cancel = context.WithTimeout(ctx, harmlessTimeout)
			defer cancel()
		}
		var state database.State
		if c.TakeName != "" {
			owner, err = s.db.Owner(ctx, c.TakeName)
		} else if state, err = s.db.StateOf(ctx, c.ID); state == database.Archived {
			return "", ErrConflict
		} else if state == database.Live { // Redis should have it too, and a read has it put back if not
			if _, err := s.Load(ctx, c.ID); !errors.Is(err, ErrNotFound) {
				return "", cmp.Or(err, ErrConflict)
			}
		}
		err = s.fromDatabase(err)
	}
	if c.Harmless {
		return owner, nil
	}
	return owner, err
}

// archived returns the fields of a record that is not in Redis, or nil if the archive lacks it too.
// back means that it may have come into Redis since the caller looked there.
func (s *Store) archived(ctx context.Context, p Partition, id string) (f fields, back bool, err error) {
	if !s.named {
		return nil, false, nil
	}
	if err := s.hanging(); err != nil {
		return nil, false, err
	}
	row, err := s.db.Record(ctx, id)
	switch {
	case err != nil:
		return nil, false, s.fromDatabase(err)
	case row.State == database.Archived:
		f, err = fieldsIn(row)
		return f, false, err
	case row.State != database.Live || rebuildOf(ctx, p) != nil:
		return nil, false, nil
	}
	// Either it was made, taken back or purged a moment ago, or Redis has lost it.
	if err = s.ReadMarks(ctx); err == nil {
		err = s.DrainJournal(ctx, p)
	}
	return nil, true, err
}

// KEYS: the record, the guards, then writes. ARGV: the token "moved", then writes. Returns whether the record is in Redis now.
var takeBackScript = newWritesScript(`
if not journal_mark() then return behind() end
if redis.call('EXISTS', KEYS[1]) == 1 then return {now, 1} end
if (redis.call('HGET', KEYS[2], 'moved') or '') ~= ARGV[1] then return {now, 0} end
even_if_full()
run_writes(3, 2)
return {now, 1}`)

// takeBack puts an archived record into Redis, so that it can be changed. It returns
// ErrConflict unless the archive has that version. The archive keeps it meanwhile.
func (s *Store) takeBack(ctx context.Context, p Partition, id string, version int64) error {
	moved, err := redisOf(s).HMGet(ctx, s.guardsKey(p), movedField).Result()
	if err != nil {
		return unavailable(err)
	}
	if err := s.DrainJournal(ctx, p); err != nil { // the database may have yet to hear of its purge
		return err
	}
	f, _, err := s.archived(ctx, p, id)
	if err != nil {
		return err
	}
	if f[versionField] != strconv.FormatInt(version, 10) {
		return ErrConflict
	}
	indexes, err := s.db.IndexesOf(ctx, id)
	if err != nil {
		return s.fromDatabase(err)
	}
	token, _ := moved[0].(string)
	w := s.newWrites(p, []string{s.recordKey(p, id), s.guardsKey(p)}, token)
	indexes[finishedIndex] = s.Now().Add(ArchiveAfter)
	w.put(id, f)
	w.index(id, indexes)
	w.schedule(archiveJob(p, indexes[finishedIndex]))
	_, err = s.runInLine(ctx, p, takeBackScript, w.keys, w.args...)
	return err
}
