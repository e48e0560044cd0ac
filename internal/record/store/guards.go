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
	return s.changeGuards(ctx, raiseScript, guard, Format)
}

// changeGuards runs a script, which must be safe to repeat, on each partition's guards, and waits for Redis's replicas.
func (s *Store) changeGuards(ctx context.Context, change script, args ...any) error {
	var changing errgroup.Group
	for p := range Partition(Partitions) {
		changing.Go(func() error {
			key := s.guardsKey(p)
			_, reply, err := s.run(ctx, change, []string{key}, args...)
			if err != nil {
				return err
			}
			return s.touch(ctx, key, reply[0].(int64), change.source, args...)
		})
	}
	return changing.Wait()
}

// LowerGuard undoes RaiseGuard.
func (s *Store) LowerGuard(ctx context.Context, guard string) error {
	_, err := eachPartition(ctx, s, func(pipe redis.Pipeliner, p Partition) { pipe.HDel(ctx, s.guardsKey(p), guard) })
	return err
}

// Guards lists the guards that are up in any partition, and the fields of its stamp.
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
