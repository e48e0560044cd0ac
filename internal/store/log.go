package store

import "context"

// LogTail is the end of a partition's audit record.
type LogTail struct {
	// Checkpoints counts the checkpoints, and Last is the newest of them.
	Checkpoints int64
	Last        []byte
	// Entries are the oldest log entries that no checkpoint holds yet.
	Entries []string
}

// KEYS: checkpoints, log. ARGV: the most entries to return.
var tailScript = newScript(`
return {now, redis.call('LLEN', KEYS[1]), redis.call('LINDEX', KEYS[1], -1) or '', redis.call('LRANGE', KEYS[2], 0, ARGV[1] - 1)}`)

// WholeLog is the limit with which LogTail returns every entry.
const WholeLog = 0

// LogTail reads what the next checkpoint of a partition is made from.
func (s *Store) LogTail(ctx context.Context, p Partition, limit int) (LogTail, error) {
	_, reply, err := s.run(ctx, tailScript, []string{s.checkpointsKey(p), s.logKey(p)}, limit)
	if err != nil {
		return LogTail{}, err
	}
	tail := LogTail{Checkpoints: reply[0].(int64), Last: []byte(reply[1].(string))}
	for _, entry := range reply[2].([]any) {
		tail.Entries = append(tail.Entries, entry.(string))
	}
	return tail, nil
}

// KEYS: checkpoints, log. ARGV: the checkpoints seen, the new one, the entries that it holds.
var foldScript = newScript(`
if redis.call('LLEN', KEYS[1]) == tonumber(ARGV[1]) then
  redis.call('RPUSH', KEYS[1], ARGV[2])
  redis.call('LTRIM', KEYS[2], ARGV[3], -1)
end
return {now}`)

// FoldLog replaces the tail's entries with their checkpoint, unless that has been done.
func (s *Store) FoldLog(ctx context.Context, p Partition, tail LogTail, checkpoint []byte) error {
	_, _, err := s.run(ctx, foldScript, []string{s.checkpointsKey(p), s.logKey(p)}, tail.Checkpoints, checkpoint, len(tail.Entries))
	return err
}

// Checkpoints returns up to limit of a partition's checkpoints, from the one numbered first.
func (s *Store) Checkpoints(ctx context.Context, p Partition, first, limit int64) ([]string, error) {
	checkpoints, err := redisOf(s).LRange(ctx, s.checkpointsKey(p), first, first+limit-1).Result()
	if err != nil {
		return nil, unavailable(err)
	}
	return checkpoints, nil
}
