package store

import (
	"context"
	"maps"
	"slices"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"
)

// KEYS: guards. ARGV: the guard, the format. Returns how many replicas to wait for.
var raiseScript = newScript(replicasSource + `
redis.call('HSET', KEYS[1], ARGV[1], ARGV[2])
return {now, replicas_needed()}`)

// RaiseGuard stops every commit that names the guard, in every partition and
// after a failover too, before it returns.
func (s *Store) RaiseGuard(ctx context.Context, guard string) error {
	var raising errgroup.Group
	for p := range Partition(Partitions) {
		raising.Go(func() error {
			key := s.guardsKey(p)
			_, reply, err := s.run(ctx, raiseScript, []string{key}, guard, Format)
			if err != nil || reply[0] == int64(0) {
				return err
			}
			return replicate(ctx, s, key, reply[0].(int64), func(pipe redis.Pipeliner) { pipe.HSet(ctx, key, guard, Format) })
		})
	}
	return raising.Wait()
}

// LowerGuard undoes RaiseGuard.
func (s *Store) LowerGuard(ctx context.Context, guard string) error {
	_, err := eachPartition(ctx, s, func(pipe redis.Pipeliner, p Partition) { pipe.HDel(ctx, s.guardsKey(p), guard) })
	return err
}

// Guards lists the guards that are up in any partition.
func (s *Store) Guards(ctx context.Context) ([]string, error) {
	replies, err := eachPartition(ctx, s, func(pipe redis.Pipeliner, p Partition) { pipe.HKeys(ctx, s.guardsKey(p)) })
	if err != nil {
		return nil, err
	}
	up := map[string]bool{}
	for _, reply := range replies {
		for _, guard := range reply.(*redis.StringSliceCmd).Val() {
			up[guard] = true
		}
	}
	return slices.Sorted(maps.Keys(up)), nil
}

func eachPartition(ctx context.Context, s *Store, queue func(redis.Pipeliner, Partition)) ([]redis.Cmder, error) {
	replies, err := redisOf(s).Pipelined(ctx, func(pipe redis.Pipeliner) error {
		for p := range Partition(Partitions) {
			queue(pipe, p)
		}
		return nil
	})
	if err != nil {
		return nil, unavailable(err)
	}
	return replies, nil
}
