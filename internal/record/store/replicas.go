package store

import (
	"context"
	_ "embed" // the scripts
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"
)

//go:embed replicas.lua
var replicasSource string

// replicateWithin leaves time to answer a click within Slack's three seconds.
const replicateWithin = time.Second

// Confirm returns once what was read in record is on Redis's replicas, if it
// has any. Call it before acting on a commit that another caller made, since
// a failover can undo a commit that has not reached the replicas yet.
func (s *Store) Confirm(ctx context.Context, record Record) error {
	return s.confirm(ctx, record.ID, record.Version, record.replicas)
}

// KEYS: a record. ARGV: a version in 8 bytes, which the record must have had.
const rewriteSource = evenIfFull + `
local stored = redis.call('HMGET', KEYS[1], 'v', 'ops')
if not string.find(stored[2] or '', ARGV[1], 1, true) then return redis.error_reply('the record has lost that commit') end
return redis.call('HSET', KEYS[1], 'v', stored[1])`

func (s *Store) confirm(ctx context.Context, id string, version, replicas int64) error {
	p, err := PartitionOf(id)
	if err != nil {
		return err
	}
	return s.replicate(ctx, s.recordKey(p, id), replicas, rewriteSource, historyEntry(version))
}

// replicate returns once Redis's replicas have all that key's master has written so far. WAIT
// covers only its own connection's writes, so the Lua in source comes first. That writes
// the key again as it was read, or fails if a failover has lost it.
func (s *Store) replicate(ctx context.Context, key string, replicas int64, source string, args ...any) error {
	if replicas == 0 {
		return nil
	}
	master, err := masterOf(ctx, s, key) // WAIT names no key, so a cluster's client would send it anywhere
	if err != nil {
		return err
	}
	pipe := master.Pipeline()
	rewrite := pipe.Eval(ctx, source, []string{key}, args...)
	wait := pipe.Do(ctx, "WAIT", replicas, replicateWithin.Milliseconds())
	if _, err := pipe.Exec(ctx); err != nil {
		if rewrite.Err() == nil && isWithheld(wait.Err()) && s.witnessesAll(ctx) {
			return nil
		}
		if cluster, ok := redisOf(s).(*redis.ClusterClient); ok {
			cluster.ReloadState(ctx)
		}
		return unavailable(err)
	}
	if holders, _ := wait.Int64(); holders < replicas {
		return unavailable(fmt.Errorf("%w (%d of %d answered); check their link to the master", errNotReplicated, holders, replicas))
	}
	return nil
}

// isWithheld reports whether Redis answered a command with a refusal. A failover that interrupts WAIT is none.
func isWithheld(err error) bool {
	_, refused := errors.AsType[redis.Error](err)
	return refused && !redis.HasErrorPrefix(err, "UNBLOCKED")
}

// witnessesAll reports whether the database hears of every host's decisions and claims, so that no failover can undo one.
func (s *Store) witnessesAll(ctx context.Context) bool {
	if s.db == nil || s.named {
		return s.named
	}
	shared, err := s.Shared(ctx)
	return err == nil && !shared
}

var errNotReplicated = errors.New("its replicas did not confirm a write in time")

// replicateEverywhere runs first on one key of each partition, and then replicates that key
// with the Lua in source. first must return how many replicas to wait for.
func (s *Store) replicateEverywhere(ctx context.Context, keyOf func(Partition) string, first script, source string, args ...any) error {
	var partitions errgroup.Group
	for p := range Partition(Partitions) {
		partitions.Go(func() error {
			_, reply, err := s.run(ctx, first, []string{keyOf(p)}, args...)
			if err != nil {
				return err
			}
			return s.replicate(ctx, keyOf(p), reply[0].(int64), source, args...)
		})
	}
	return partitions.Wait()
}

// Durably runs a pass over many records, and returns once Redis's replicas, if
// it has any, hold all that the pass wrote or read. It returns ErrMoved if a
// master changed meanwhile, since the new one may lack some of that.
func (s *Store) Durably(ctx context.Context, pass func() error) error {
	return s.withoutMoves(ctx, false, func() error {
		if err := pass(); err != nil {
			return err
		}
		markKey := func(p Partition) string { return s.key(p, "mark", "replicas") }
		return s.replicateEverywhere(ctx, markKey, replicasNeededScript, markSource)
	})
}

// KEYS: any key of the master to ask. Returns how many replicas to wait for.
var replicasNeededScript = newScript(replicasSource + `
return {now, replicas_needed()}`)

// A write for WAIT to cover, which leaves nothing behind.
const markSource = evenIfFull + `
redis.call('SET', KEYS[1], '')
return redis.call('DEL', KEYS[1])`
