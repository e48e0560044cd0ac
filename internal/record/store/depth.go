package store

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"
)

// Depth is the size of an index, and its earliest score, which is zero if it is empty.
type Depth struct {
	Count    int
	Earliest time.Time
}

// Depths measures indexes in one round trip, at a cost that does not depend on their size.
func (s *Store) Depths(ctx context.Context, indexes []string) ([]Depth, error) {
	var counts []*redis.IntCmd
	var firsts []*redis.ZSliceCmd
	_, err := redisOf(s).Pipelined(ctx, func(pipe redis.Pipeliner) error {
		for _, name := range indexes {
			for p := range Partition(Partitions) {
				key := s.indexKey(p, name)
				counts, firsts = append(counts, pipe.ZCard(ctx, key)), append(firsts, pipe.ZRangeWithScores(ctx, key, 0, 0))
			}
		}
		return nil
	})
	if err != nil {
		return nil, unavailable(err)
	}
	depths := make([]Depth, len(indexes))
	for i, count := range counts {
		depth := &depths[i/Partitions]
		depth.Count += int(count.Val())
		for _, first := range firsts[i].Val() {
			if score := time.UnixMilli(int64(first.Score)); depth.Earliest.IsZero() || score.Before(depth.Earliest) {
				depth.Earliest = score
			}
		}
	}
	return depths, nil
}
