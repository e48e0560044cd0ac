package store

import (
	"context"
	_ "embed" // the scripts
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"
)

//go:embed replicas.lua
var replicasSource string

// replicateWithin leaves time to answer a click within Slack's three seconds.
const replicateWithin = time.Second

// Confirm returns once what was read in record is on Redis's replicas, if it
// has any. Whoever acts on another's commit calls it first, since a failover
// may yet undo a commit that is still waiting for them.
func (s *Store) Confirm(ctx context.Context, record Record) error {
	return s.confirm(ctx, record.ID, record.Version, record.replicas)
}

// WAIT covers only its own connection's writes, so this rewrites the record's
// version as it is. ARGV: a version in 8 bytes, which the record must have had.
const touchSource = `
local stored = redis.call('HMGET', KEYS[1], 'v', 'ops')
if not string.find(stored[2] or '', ARGV[1], 1, true) then return redis.error_reply('the record has lost that commit') end
return redis.call('HSET', KEYS[1], 'v', stored[1])`

func (s *Store) confirm(ctx context.Context, id string, version, replicas int64) error {
	p, err := PartitionOf(id)
	if err != nil {
		return err
	}
	return s.touch(ctx, s.recordKey(p, id), replicas, touchSource, operationOf(version))
}

// ARGV: the owner that the name must have.
const touchNameSource = `
if redis.call('GET', KEYS[1]) ~= ARGV[1] then return redis.error_reply('the name has lost its owner') end
return redis.call('SET', KEYS[1], ARGV[1], 'KEEPTTL')`

// confirmName is Confirm for the commit that took a name. A repeat answers for
// that commit, and takes a name without its record for one that was purged.
func (s *Store) confirmName(ctx context.Context, p Partition, name, owner string, replicas int64) error {
	return s.touch(ctx, s.nameKey(p, name), replicas, touchNameSource, owner)
}

// touch runs a script that writes key again as it was read, or fails, and waits for replicas to have that.
func (s *Store) touch(ctx context.Context, key string, replicas int64, source string, args ...any) error {
	if replicas == 0 {
		return nil
	}
	return replicate(ctx, s, key, replicas, func(pipe redis.Pipeliner) { pipe.Eval(ctx, source, []string{key}, args...) })
}

// replicate sends a write to the master of key, and waits for replicas to have
// it, and so all that the master wrote before it.
func replicate(ctx context.Context, s *Store, key string, replicas int64, write func(redis.Pipeliner)) (err error) {
	var master redis.Cmdable = redisOf(s)
	cluster, clustered := redisOf(s).(*redis.ClusterClient)
	if clustered {
		// WAIT names no key, so the cluster's client would send it anywhere.
		if master, err = cluster.MasterForKey(ctx, key); err != nil {
			return unavailable(err)
		}
	}
	var wait *redis.Cmd
	_, err = master.Pipelined(ctx, func(pipe redis.Pipeliner) error {
		write(pipe)
		wait = pipe.Do(ctx, "WAIT", replicas, replicateWithin.Milliseconds())
		return nil
	})
	if err != nil {
		if clustered {
			cluster.ReloadState(ctx)
		}
		return unavailable(err)
	}
	if holders, _ := wait.Int64(); holders < replicas {
		return unavailable(fmt.Errorf("%w (%d of %d answered); check their link to the master", errNotReplicated, holders, replicas))
	}
	return nil
}

var errNotReplicated = errors.New("its replicas did not confirm a write in time")
