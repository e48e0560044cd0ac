package store

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// NameCursor is how far a pass over the names has got. The zero value starts one.
type NameCursor struct {
	// Partition is the first that lives on the server being scanned.
	Partition Partition `json:"partition,omitempty"`
	Scan      uint64    `json:"scan,omitempty"`
}

// KEYS: a name and its owner's record, in turn. ARGV: the time to live in ms, then the owners.
var expireNamesScript = newScript(`
for i = 1, #KEYS, 2 do
  local orphan = redis.call('GET', KEYS[i]) == ARGV[(i + 3) / 2] and redis.call('EXISTS', KEYS[i + 1]) == 0
  if orphan and redis.call('PTTL', KEYS[i]) == -1 then redis.call('PEXPIRE', KEYS[i], ARGV[1]) end
end
return {now}`)

// ExpireOrphanNames looks at about a thousand keys, and lets each name whose
// record is gone live only for keep. It returns the zero cursor at the end of a
// pass. A record does not know its name, so that a request need not store it.
func (s *Store) ExpireOrphanNames(ctx context.Context, at NameCursor, keep time.Duration) (NameCursor, error) {
	servers, err := serversByPartition(ctx, s)
	if err != nil {
		return at, unavailable(err)
	}
	server := servers[at.Partition]
	names, next, err := server.Scan(ctx, at.Scan, literal(s.prefix)+":{*}:name:*", 1000).Result()
	if err != nil {
		return at, unavailable(err)
	}
	if err := s.expireOrphans(ctx, names, keep); err != nil {
		return at, err
	}
	if next != 0 {
		return NameCursor{Partition: at.Partition, Scan: next}, nil
	}
	for p := at.Partition + 1; p < Partitions; p++ {
		if slices.Index(servers, servers[p]) == int(p) {
			return NameCursor{Partition: p}, nil
		}
	}
	return NameCursor{}, nil
}

func serversByPartition(ctx context.Context, s *Store) (servers []redis.UniversalClient, err error) {
	for p := range Partition(Partitions) {
		server := redisOf(s)
		if cluster, ok := redisOf(s).(*redis.ClusterClient); ok {
			if server, err = cluster.MasterForKey(ctx, s.logKey(p)); err != nil {
				return nil, err
			}
		}
		servers = append(servers, server)
	}
	return servers, nil
}

func (s *Store) expireOrphans(ctx context.Context, names []string, keep time.Duration) error {
	owners, err := redisOf(s).Pipelined(ctx, func(pipe redis.Pipeliner) error {
		for _, name := range names {
			pipe.Get(ctx, name)
		}
		return nil
	})
	if err != nil && !errors.Is(err, redis.Nil) {
		return unavailable(err)
	}
	keys, ids := map[Partition][]string{}, map[Partition][]any{}
	for i, owner := range owners {
		id := owner.(*redis.StringCmd).Val()
		if p, err := PartitionOf(id); err == nil && strings.HasPrefix(names[i], s.nameKey(p, "")) {
			keys[p], ids[p] = append(keys[p], names[i], s.recordKey(p, id)), append(ids[p], id)
		}
	}
	for p := range keys {
		if _, _, err := s.run(ctx, expireNamesScript, keys[p], append([]any{keep.Milliseconds()}, ids[p]...)...); err != nil {
			return err
		}
	}
	return nil
}
