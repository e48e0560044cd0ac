package store

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/redis/go-redis/v9"
)

// giveUp returns the version with which to write over a record that cannot be
// read. It is for bookkeeping that can start afresh, never for a request or a run.
func (s *Store) giveUp(ctx context.Context, id string, cause error) (version int64, err error) {
	p, err := PartitionOf(id)
	if err != nil {
		return 0, err
	}
	reply := redisOf(s).HGet(ctx, s.recordKey(p, id), "v")
	if err := reply.Err(); err != nil && !errors.Is(err, redis.Nil) {
		return 0, unavailable(err)
	}
	if version, _ = reply.Int64(); version == 0 {
		return 0, cause // no commit could replace it
	}
	slog.WarnContext(ctx, "a record of Gatepost's own bookkeeping starts afresh", "error", cause)
	return version, nil
}

// Score returns a record's score in an index, which needs no key to read.
func (s *Store) Score(ctx context.Context, index, id string) (time.Time, error) {
	p, err := PartitionOf(id)
	if err != nil {
		return time.Time{}, err
	}
	score, err := redisOf(s).ZScore(ctx, s.indexKey(p, index), id).Result()
	if errors.Is(err, redis.Nil) {
		return time.Time{}, ErrNotFound
	}
	if err != nil {
		return time.Time{}, unavailable(err)
	}
	return time.UnixMilli(int64(score)).UTC(), nil
}
