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

// KEYS: checkpoints, log. ARGV: the most entries to return.
var tailScript = newScript(replicasSource + `
return {now, redis.call('LLEN', KEYS[1]), redis.call('LINDEX', KEYS[1], -1) or '',
  redis.call('LRANGE', KEYS[2], 0, ARGV[1] - 1), replicas_needed()}`)

// WholeLog is the limit with which LogTail returns every entry.
const WholeLog = 0

// LogTail reads what the next checkpoint of a partition is made from.
func (s *Store) LogTail(ctx context.Context, p Partition, limit int) (LogTail, error) {
	_, reply, err := s.run(ctx, tailScript, []string{s.checkpointsKey(p), s.logKey(p)}, limit)
	if err != nil {
		return LogTail{}, err
	}
	tail := LogTail{Checkpoints: reply[0].(int64), Last: []byte(reply[1].(string)), replicas: reply[3].(int64)}
	for _, entry := range reply[2].([]any) {
		tail.Entries = append(tail.Entries, entry.(string))
	}
	return tail, nil
}

// ARGV: a checkpoint's number, and what it must be.
const rewriteCheckpointSource = `
if redis.call('LINDEX', KEYS[1], ARGV[1]) ~= ARGV[2] then return redis.error_reply('the log has lost that checkpoint') end
return redis.call('LSET', KEYS[1], ARGV[1], ARGV[2])`

// ConfirmCheckpoints is Confirm for the checkpoints that a tail counts.
func (s *Store) ConfirmCheckpoints(ctx context.Context, p Partition, tail LogTail) error {
	if tail.Checkpoints == 0 {
		return nil
	}
	return s.replicate(ctx, s.checkpointsKey(p), tail.replicas, rewriteCheckpointSource, tail.Checkpoints-1, tail.Last)
}

// KEYS: checkpoints, log. ARGV: the last checkpoint that was read, the new one,
// how many entries that holds, and the last of them. Returns whether it replaced them.
// It compares contents and not counts: after a failover, as many other entries may be there.
var foldScript = newScript(`
if (redis.call('LINDEX', KEYS[1], -1) or '') ~= ARGV[1] or redis.call('LINDEX', KEYS[2], ARGV[3] - 1) ~= ARGV[4] then
  return {now, 0}
end
redis.call('RPUSH', KEYS[1], ARGV[2])
redis.call('LTRIM', KEYS[2], ARGV[3], -1)
return {now, 1}`)

// FoldLog replaces the tail's entries, of which it must have some, with their
// checkpoint. It returns ErrConflict if the log no longer starts with them.
func (s *Store) FoldLog(ctx context.Context, p Partition, tail LogTail, checkpoint []byte) error {
	count := len(tail.Entries)
	return s.runIf(ctx, foldScript, []string{s.checkpointsKey(p), s.logKey(p)}, tail.Last, checkpoint, count, tail.Entries[count-1])
}

// Checkpoints returns up to limit of a partition's checkpoints, from the one numbered first.
func (s *Store) Checkpoints(ctx context.Context, p Partition, first, limit int64) ([]string, error) {
	checkpoints, err := redisOf(s).LRange(ctx, s.checkpointsKey(p), first, first+limit-1).Result()
	return checkpoints, unavailable(err)
}
