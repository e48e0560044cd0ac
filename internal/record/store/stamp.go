package store

import (
	"context"
	"errors"
	"strconv"

	"github.com/redis/go-redis/v9"
)

// Stamp names the config in force. Each partition has a copy among its guards, for its commits to check.
type Stamp struct {
	ID string `json:"id"`
	// Since is when the config was loaded, in milliseconds. Of two stamps the later holds.
	Since int64 `json:"since"`
}

// ErrOtherConfig means that a commit's partition is not stamped with its config. Nothing was written.
var ErrOtherConfig = errors.New("another config is in force")

// KEYS: guards. ARGV: the stamp's id and time. Returns how many replicas to wait for.
var stampScript = newScript(replicasSource + `
if tonumber(redis.call('HGET', KEYS[1], 'config:since') or 0) <= tonumber(ARGV[2]) then
  redis.call('HSET', KEYS[1], 'config', ARGV[1], 'config:since', ARGV[2])
end
return {now, replicas_needed()}`)

// SetStamp stamps each partition that has no later stamp, and waits for Redis's replicas.
func (s *Store) SetStamp(ctx context.Context, stamp Stamp) error {
	return s.changeGuards(ctx, stampScript, stamp.ID, stamp.Since)
}

// Stamped returns the id in one partition's stamp, or "".
func (s *Store) Stamped(ctx context.Context, p Partition) (string, error) {
	id, err := redisOf(s).HGet(ctx, s.guardsKey(p), "config").Result()
	if err != nil && !errors.Is(err, redis.Nil) {
		return "", unavailable(err)
	}
	return id, nil
}

// StampTimes returns each partition's Since, which is 0 where there is no stamp.
func (s *Store) StampTimes(ctx context.Context) (times []int64, err error) {
	replies, err := eachPartition(ctx, s, func(pipe redis.Pipeliner, p Partition) { pipe.HMGet(ctx, s.guardsKey(p), "config:since") })
	for _, reply := range replies {
		text, _ := reply.(*redis.SliceCmd).Val()[0].(string)
		since, _ := strconv.ParseInt(text, 10, 64)
		times = append(times, since)
	}
	return times, err
}
