package store

import (
	"context"
	"iter"
	"math"
	"time"

	"github.com/gatepost-bot/gatepost/internal/record/database"
)

// LogTail is the end of a partition's audit record.
type LogTail struct {
	// Checkpoints counts the checkpoints, and Last is the newest of them.
	Checkpoints int64
	Last        []byte
	// Entries are the oldest log entries that no checkpoint holds yet.
	Entries []string
	// OpenSince is when the oldest subject that is in Redis began, or now.
	OpenSince time.Time
	// Splice is the cursor of a splice that is under way, or "".
	Splice string
	// Removable counts the checkpoints, from the first, that ShortenLog can take.
	Removable int64

	replicas int64 // how many ConfirmCheckpoints must wait for
}

// KEYS: checkpoints, log, guards, the index of subjects, a splice's list. ARGV: the most entries to return.
// Returns how many checkpoints have left Redis and how many have not, and then the other fields of a LogTail.
var tailScript = newJournalScript(replicasSource + `
if not journal_mark() then return behind() end
return {now, tonumber(redis.call('HGET', KEYS[3], 'checkpoints') or 0), redis.call('LLEN', KEYS[1]), redis.call('LINDEX', KEYS[1], -1) or '',
  redis.call('LRANGE', KEYS[2], 0, ARGV[1] - 1), tonumber(redis.call('ZRANGE', KEYS[4], 0, 0, 'WITHSCORES')[2] or now),
  redis.call('LINDEX', KEYS[5], 0) or '', replicas_needed()}`)

// WholeLog is the limit with which LogTail returns every entry.
const WholeLog = 0

// LogTail reads what the next checkpoint of a partition is made from.
func (s *Store) LogTail(ctx context.Context, p Partition, limit int) (LogTail, error) {
	keys := []string{s.checkpointsKey(p), s.logKey(p), s.guardsKey(p), s.indexKey(p, AuditedIndex), s.spliceKey(p)}
	got, err := s.runInLine(ctx, p, tailScript, keys, limit)
	if err != nil {
		return LogTail{}, err
	}
	reply, gone := got.values, got.values[0].(int64)
	tail := LogTail{
		Checkpoints: gone + reply[1].(int64), Last: []byte(reply[2].(string)),
		OpenSince: time.UnixMilli(reply[4].(int64)).UTC(), Splice: reply[5].(string), replicas: reply[6].(int64),
	}
	switch {
	case s.named:
		tail.Removable = gone
	case s.sealer.format.Load() == Format: // an older release numbers a checkpoint by the length of the list
		tail.Removable = max(tail.Checkpoints-1, 0)
	}
	for _, entry := range reply[3].([]any) {
		tail.Entries = append(tail.Entries, entry.(string))
	}
	return tail, nil
}

// ARGV: a checkpoint, which must be there.
const rewriteCheckpointSource = evenIfFull + `
local place = redis.call('LPOS', KEYS[1], ARGV[1], 'RANK', -1)
if not place then return redis.error_reply('the log has lost that checkpoint') end
return redis.call('LSET', KEYS[1], place, ARGV[1])`

// ConfirmCheckpoints is Confirm for the checkpoints that a tail counts.
func (s *Store) ConfirmCheckpoints(ctx context.Context, p Partition, tail LogTail) error {
	if tail.Checkpoints == 0 {
		return nil
	}
	return s.replicate(ctx, s.checkpointsKey(p), tail.replicas, rewriteCheckpointSource, tail.Last)
}

// KEYS: checkpoints, log, a splice's list. ARGV: the last checkpoint that was read, the new one,
// how many entries that holds, and the last of them. Returns whether it replaced them.
// It compares contents and not counts: after a failover, as many other entries may be there.
var foldScript = newJournalScript(`
if not journal_mark() then return behind() end
if (redis.call('LINDEX', KEYS[1], -1) or '') ~= ARGV[1] or redis.call('LINDEX', KEYS[2], ARGV[3] - 1) ~= ARGV[4]
  or redis.call('EXISTS', KEYS[3]) == 1 then
  return {now, 0}
end
even_if_full()
redis.call('RPUSH', KEYS[1], ARGV[2])
redis.call('LTRIM', KEYS[2], ARGV[3], -1)
return {now, 1}`)

// FoldLog replaces the tail's entries, of which it must have some, with their
// checkpoint. It returns ErrConflict if the log no longer starts with them.
func (s *Store) FoldLog(ctx context.Context, p Partition, tail LogTail, checkpoint []byte) error {
	count := len(tail.Entries)
	got, err := s.runInLine(ctx, p, foldScript, []string{s.checkpointsKey(p), s.logKey(p), s.spliceKey(p)}, tail.Last, checkpoint, count, tail.Entries[count-1])
	switch {
	case err != nil:
		return err
	case got.values[0] != int64(1):
		return ErrConflict
	case s.named:
		return s.Schedule(ctx, archiveJob(p, got.now.Add(moveEvery)))
	default:
		return nil
	}
}

// KEYS: checkpoints, guards. ARGV: the numbers of the first and the last to read. Returns how many have left Redis, and those that have not.
var checkpointsScript = newScript(`
local gone = tonumber(redis.call('HGET', KEYS[2], 'checkpoints') or 0)
if tonumber(ARGV[2]) < gone then return {now, gone, {}} end
return {now, gone, redis.call('LRANGE', KEYS[1], math.max(ARGV[1] - gone, 0), ARGV[2] - gone)}`)

// Checkpoint is one as it is stored.
type Checkpoint = database.Checkpoint

func (s *Store) checkpointsInRedis(ctx context.Context, p Partition, first, end int64) (gone int64, checkpoints []Checkpoint, err error) {
	_, reply, err := s.run(ctx, checkpointsScript, []string{s.checkpointsKey(p), s.guardsKey(p)}, first, end-1)
	if err != nil {
		return 0, nil, err
	}
	gone = reply[0].(int64)
	for i, signed := range reply[1].([]any) {
		checkpoints = append(checkpoints, Checkpoint{Number: max(first, gone) + int64(i), Signed: signed.(string)})
	}
	return gone, checkpoints, nil
}

const checkpointsPerRead = 16

// Checkpoints yields those that a partition has from the number first up to, but without, end. An error is the last that it yields.
func (s *Store) Checkpoints(ctx context.Context, p Partition, first, end int64) iter.Seq2[Checkpoint, error] {
	return func(yield func(Checkpoint, error) bool) {
		for next := first; next < end; {
			gone, page, err := s.checkpointsInRedis(ctx, p, next, min(end, next+checkpointsPerRead))
			if err == nil && next < gone && s.named {
				page, err = s.db.Checkpoints(ctx, int(p), next, min(gone, end), checkpointsPerRead)
				err = s.fromDatabase(err)
			}
			switch {
			case err != nil:
				yield(Checkpoint{}, err)
				return
			case len(page) == 0 && next >= gone:
				return
			}
			next = gone
			for _, checkpoint := range page {
				if next = checkpoint.Number + 1; !yield(checkpoint, nil) {
					return
				}
			}
		}
	}
}

// ArchivedCheckpoint returns the first in the archive that has at least this number, or an empty one.
func (s *Store) ArchivedCheckpoint(ctx context.Context, p Partition, number int64) (Checkpoint, error) {
	found, err := s.db.Checkpoints(ctx, int(p), number, math.MaxInt64, 1)
	return append(found, Checkpoint{})[0], s.fromDatabase(err)
}

// KEYS: checkpoints, guards. ARGV: a checkpoint's number, that checkpoint, and the note to put in its place.
var shortenScript = newJournalScript(`
if not journal_mark() then return behind() end
local place = ARGV[1] - (redis.call('HGET', KEYS[2], 'checkpoints') or 0)
if place < 0 or redis.call('LINDEX', KEYS[1], place) ~= ARGV[2] then return {now} end
even_if_full()
redis.call('LTRIM', KEYS[1], place, -1)
redis.call('LSET', KEYS[1], 0, ARGV[3])
redis.call('HSET', KEYS[2], 'checkpoints', ARGV[1])
return {now}`)

// ShortenLog puts a note in the place of a checkpoint, if that is still there, and removes all before it.
func (s *Store) ShortenLog(ctx context.Context, p Partition, last Checkpoint, note []byte) error {
	if s.named {
		return s.fromDatabase(s.db.ShortenLog(ctx, int(p), last, note))
	}
	_, err := s.runInLine(ctx, p, shortenScript, []string{s.checkpointsKey(p), s.guardsKey(p)}, last.Number, last.Signed, note)
	return err
}
