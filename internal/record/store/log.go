package store

import (
	"context"
)

// LogTail is the end of a partition's audit record.
type LogTail struct {
	// Checkpoints counts the checkpoints, and Last is the newest of them.
	Checkpoints int64
	Last        []byte
	// Entries are the oldest log entries that no checkpoint holds yet.
	Entries []string

	replicas int64 // how many ConfirmCheckpoints must wait for
}

// KEYS: checkpoints, log, guards. ARGV: the most entries to return.
var tailScript = newJournalScript(replicasSource + `
if not journal_mark() then return behind() end
return {now, redis.call('LLEN', KEYS[1]) + (redis.call('HGET', KEYS[3], 'checkpoints') or 0), redis.call('LINDEX', KEYS[1], -1) or '',
  redis.call('LRANGE', KEYS[2], 0, ARGV[1] - 1), replicas_needed()}`)

// WholeLog is the limit with which LogTail returns every entry.
const WholeLog = 0

// LogTail reads what the next checkpoint of a partition is made from.
func (s *Store) LogTail(ctx context.Context, p Partition, limit int) (LogTail, error) {
	got, err := s.runInLine(ctx, p, tailScript, []string{s.checkpointsKey(p), s.logKey(p), s.guardsKey(p)}, limit)
	if err != nil {
		return LogTail{}, err
	}
	reply := got.values
	tail := LogTail{Checkpoints: reply[0].(int64), Last: []byte(reply[1].(string)), replicas: reply[3].(int64)}
	for _, entry := range reply[2].([]any) {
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

// KEYS: checkpoints, log. ARGV: the last checkpoint that was read, the new one,
// how many entries that holds, and the last of them. Returns whether it replaced them.
// It compares contents and not counts: after a failover, as many other entries may be there.
var foldScript = newJournalScript(`
if not journal_mark() then return behind() end
if (redis.call('LINDEX', KEYS[1], -1) or '') ~= ARGV[1] or redis.call('LINDEX', KEYS[2], ARGV[3] - 1) ~= ARGV[4] then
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
	got, err := s.runInLine(ctx, p, foldScript, []string{s.checkpointsKey(p), s.logKey(p)}, tail.Last, checkpoint, count, tail.Entries[count-1])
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

func (s *Store) checkpointsInRedis(ctx context.Context, p Partition, first, end int64) (gone int64, checkpoints []string, err error) {
	_, reply, err := s.run(ctx, checkpointsScript, []string{s.checkpointsKey(p), s.guardsKey(p)}, first, end-1)
	if err != nil {
		return 0, nil, err
	}
	for _, signed := range reply[1].([]any) {
		checkpoints = append(checkpoints, signed.(string))
	}
	return reply[0].(int64), checkpoints, nil
}

// Checkpoints returns up to limit of a partition's checkpoints, from the one numbered first. One that the archive has lost is "".
func (s *Store) Checkpoints(ctx context.Context, p Partition, first, limit int64) ([]string, error) {
	gone, recent, err := s.checkpointsInRedis(ctx, p, first, first+limit)
	if err != nil || gone <= first || !s.named {
		return recent, err
	}
	archived, err := s.db.Checkpoints(ctx, int(p), first, min(gone, first+limit))
	return append(archived, recent...), s.fromDatabase(err)
}
