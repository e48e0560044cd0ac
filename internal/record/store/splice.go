package store

import (
	"context"
	"math"
	"time"

	"github.com/gatepost-bot/gatepost/internal/record/database"
)

// After a rebuild, Redis's audit log may have to be joined to the archive's again. Package
// audit decides how. While it works, a list holds its cursor and then the entries that it has
// set aside, and no checkpoint is made.

// Partition is the one that is being rebuilt.
func (r *Rebuild) Partition() Partition { return r.partition }

// Forced reports whether the database may be the one that is behind.
func (r *Rebuild) Forced() bool { return r.forced }

// Fork is how Redis's audit log and the archive's stand to each other.
type Fork struct {
	Tail LogTail
	// Archived is the archive's last checkpoint, as database.LastCheckpoint returns it.
	Archived Checkpoint
	// Shared is the number of the first checkpoint that is not known to be the same in both, and Own are Redis's from there on.
	Shared int64
	Own    []Checkpoint
}

// Fork compares the two.
func (r *Rebuild) Fork(ctx context.Context) (fork Fork, err error) {
	s, p := r.store, r.partition
	if fork.Archived, err = s.db.LastCheckpoint(ctx, int(p)); err != nil {
		return fork, s.fromDatabase(err)
	}
	if fork.Tail, err = s.LogTail(ctx, p, WholeLog); err != nil || !s.named {
		return fork, err
	}
	if fork.Shared, fork.Own, err = s.checkpointsInRedis(ctx, p, 0, math.MaxInt32); err != nil {
		return fork, err
	}
	for ; len(fork.Own) > 0; fork.Shared, fork.Own = fork.Shared+1, fork.Own[1:] {
		archived, err := s.db.Checkpoints(ctx, int(p), fork.Shared, fork.Shared+1, 1)
		if len(archived) == 0 || archived[0] != fork.Own[0] {
			return fork, s.fromDatabase(err)
		}
	}
	return fork, nil
}

// PurgedSince lists the records that were purged since a time, as far as Redis may have forgotten that.
func (r *Rebuild) PurgedSince(ctx context.Context, since time.Time) ([]string, error) {
	ids, err := r.store.db.PurgedSince(ctx, int(r.partition), r.from, since)
	return ids, r.store.fromDatabase(err)
}

// LogRestart is how Redis's audit log goes on after a rebuild.
type LogRestart struct {
	// Last, unless it is empty, takes the place of all of Redis's checkpoints.
	Last Checkpoint
	// Entries take the place of those that no checkpoint holds yet.
	Entries []string
	// Cursor, unless it is "", begins a splice.
	Cursor string
	Job    Job
}

// RestartLog does all of a restart at once.
func (r *Rebuild) RestartLog(ctx context.Context, restart LogRestart) error {
	s, p, w := r.store, r.partition, r.newWrites()
	if restart.Last.Signed != "" {
		w.add("DEL", s.checkpointsKey(p))
		w.add("RPUSH", s.checkpointsKey(p), restart.Last.Signed)
		w.add("HSET", s.guardsKey(p), checkpointsField, restart.Last.Number)
	}
	w.add("DEL", s.logKey(p))
	w.log(restart.Entries)
	if w.add("DEL", s.spliceKey(p)); restart.Cursor != "" {
		w.add("RPUSH", s.spliceKey(p), restart.Cursor)
	}
	w.schedule(restart.Job)
	return r.run(ctx, w)
}

// KEYS: the splice's list, the log. ARGV: the cursor that was read, the next or "" to end, how many of the log's entries
// were read, the last of those, then entries: to set aside or, at the end, to take their place. Returns whether it wrote.
var spliceScript = newJournalScript(`
if not journal_mark() then return behind() end
if redis.call('LINDEX', KEYS[1], 0) ~= ARGV[1] or ARGV[3] ~= '0' and redis.call('LINDEX', KEYS[2], ARGV[3] - 1) ~= ARGV[4] then
  return {now, 0}
end
even_if_full()
if ARGV[2] == '' then
  redis.call('DEL', KEYS[1])
  redis.call('LTRIM', KEYS[2], ARGV[3], -1)
  for i = #ARGV, 5, -1 do redis.call('LPUSH', KEYS[2], ARGV[i]) end
else
  redis.call('LSET', KEYS[1], 0, ARGV[2])
  for i = 5, #ARGV do redis.call('RPUSH', KEYS[1], ARGV[i]) end
end
return {now, 1}`)

// AdvanceSplice moves the cursor that a tail has, and sets entries aside. It returns ErrConflict if the log has moved on.
func (s *Store) AdvanceSplice(ctx context.Context, p Partition, tail LogTail, cursor string, entries []string) error {
	last := ""
	if len(tail.Entries) > 0 {
		last = tail.Entries[len(tail.Entries)-1]
	}
	got, err := s.runInLine(ctx, p, spliceScript, []string{s.spliceKey(p), s.logKey(p)}, appendAnys([]any{tail.Splice, cursor, len(tail.Entries), last}, entries)...)
	if err == nil && got.values[0] != int64(1) {
		return ErrConflict
	}
	return err
}

// EndSplice is the last step of a splice. The entries take the place of the tail's.
func (s *Store) EndSplice(ctx context.Context, p Partition, tail LogTail, entries []string) error {
	return s.AdvanceSplice(ctx, p, tail, "", entries)
}

// SetAside returns the entries that a splice has set aside.
func (s *Store) SetAside(ctx context.Context, p Partition) ([]string, error) {
	entries, err := redisOf(s).LRange(ctx, s.spliceKey(p), 1, -1).Result()
	return entries, unavailable(err)
}

// ArchivedOrPurged returns those of the records that the database has archived or purged.
func (s *Store) ArchivedOrPurged(ctx context.Context, ids []string) (map[string]bool, error) {
	gone := map[string]bool{}
	err := s.db.States(ctx, ids, func(id string, state database.State) { gone[id] = state != database.Live })
	return gone, s.fromDatabase(err)
}
