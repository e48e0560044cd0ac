package store

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/redis/go-redis/v9"
)

// KEYS: guards. ARGV: the guard, the format. Returns how many replicas to wait for.
var raiseScript = newScript(replicasSource + `
redis.call('HSET', KEYS[1], ARGV[1], ARGV[2])
return {now, replicas_needed()}`)

// RaiseGuard stops every commit that names the guard in its Unless. When it returns,
// the guard is up in every partition, and on Redis's replicas.
func (s *Store) RaiseGuard(ctx context.Context, guard string) error {
	return s.replicateEverywhere(ctx, s.guardsKey, raiseScript, raiseScript.source, guard, Format)
}

// LowerGuard undoes RaiseGuard.
func (s *Store) LowerGuard(ctx context.Context, guard string) error {
	pipe := redisOf(s).Pipeline()
	for p := range Partition(Partitions) {
		pipe.HDel(ctx, s.guardsKey(p), guard)
	}
	_, err := pipe.Exec(ctx)
	return unavailable(err)
}

// Guards lists the guards that are up in any partition, and the fields of its stamp.
func (s *Store) Guards(ctx context.Context) (guards []string, err error) {
	pipe := redisOf(s).Pipeline()
	for p := range Partition(Partitions) {
		pipe.HKeys(ctx, s.guardsKey(p))
	}
	replies, err := pipe.Exec(ctx)
	for _, reply := range replies {
		guards = append(guards, reply.(*redis.StringSliceCmd).Val()...)
	}
	slices.Sort(guards)
	return slices.Compact(guards), unavailable(err)
}

// Stamp names the config in force. Each partition has a copy among its guards, for its commits to check.
type Stamp struct {
	ID string `json:"id"`
	// Since is when the config was loaded, in milliseconds. A later stamp replaces an earlier one.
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
	return s.replicateEverywhere(ctx, s.guardsKey, stampScript, stampScript.source, stamp.ID, stamp.Since)
}

// ConfigID returns the id in one partition's stamp, or "".
func (s *Store) ConfigID(ctx context.Context, p Partition) (string, error) {
	id, err := redisOf(s).HGet(ctx, s.guardsKey(p), "config").Result()
	if errors.Is(err, redis.Nil) {
		return "", nil
	}
	return id, unavailable(err)
}

// StampTimes returns each partition's Since, which is 0 where there is no stamp.
func (s *Store) StampTimes(ctx context.Context) (times []int64, err error) {
	pipe := redisOf(s).Pipeline()
	for p := range Partition(Partitions) {
		pipe.HMGet(ctx, s.guardsKey(p), "config:since")
	}
	replies, err := pipe.Exec(ctx)
	if err != nil {
		return nil, unavailable(err)
	}
	for _, reply := range replies {
		text, _ := reply.(*redis.SliceCmd).Val()[0].(string)
		since, _ := strconv.ParseInt(text, 10, 64)
		times = append(times, since)
	}
	return times, nil
}
