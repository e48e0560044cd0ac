package store

import (
	"context"
	"crypto/sha1"
	"encoding/hex"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

// script is Lua for Redis, and the name by which Redis knows it.
type script struct{ source, sha string }

// newScript gives a script the variable now: Redis's time in milliseconds.
func newScript(source string) script {
	source = `
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
` + source
	sum := sha1.Sum([]byte(source))
	return script{source: source, sha: hex.EncodeToString(sum[:])}
}

// run calls a script whose reply is Redis's time followed by its own results.
func (s *Store) run(ctx context.Context, call script, keys []string, args ...any) (time.Time, []any, error) {
	sent := time.Now()
	reply, err := s.send(ctx, call.sha, keys, args)
	if redis.HasErrorPrefix(err, "NOSCRIPT") {
		reply, err = redisOf(s).Eval(ctx, call.source, keys, args...).Slice()
	}
	if err != nil {
		return time.Time{}, nil, unavailable(err)
	}
	return s.syncClock(reply[0].(int64), sent), reply[1:], nil
}

// runIf runs a script that returns whether its condition held, and returns ErrConflict if it did not.
func (s *Store) runIf(ctx context.Context, call script, keys []string, args ...any) error {
	_, reply, err := s.run(ctx, call, keys, args...)
	if err == nil && reply[0] != int64(1) {
		return ErrConflict
	}
	return err
}

// fewScripts is how many may be under way before the next goes into a pipeline.
const fewScripts = 3

// sender calls a script that Redis already has.
type sender func(ctx context.Context, sha string, keys []string, args []any) ([]any, error)

// newSender sends a script at once while there are few, and otherwise in a
// pipeline with the others, which spares both sides most of their system calls.
// Not so on Cluster, where one node that is down would hold up the rest.
func newSender(client redis.UniversalClient) (sender, error) {
	alone := func(ctx context.Context, sha string, keys []string, args []any) ([]any, error) {
		return client.EvalSha(ctx, sha, keys, args...).Slice()
	}
	if _, clustered := client.(*redis.ClusterClient); clustered {
		return alone, nil
	}
	pipe, err := client.AsyncAutoPipelineWithOptions(&redis.AutoPipelineOptions{
		MaxConcurrentBatches: 2, Unordered: true, MaxQueuedCommands: 20_000,
	})
	var underWay atomic.Int32
	return func(ctx context.Context, sha string, keys []string, args []any) ([]any, error) {
		defer underWay.Add(-1)
		if underWay.Add(1) <= fewScripts || ctx.Err() != nil {
			return alone(ctx, sha, keys, args)
		}
		words := append(make([]any, 0, 3+len(keys)+len(args)), "evalsha", sha, len(keys))
		command := redis.NewCmd(ctx, append(appendAnys(words, keys), args...)...)
		if err := pipe.Submit(ctx, command).WaitContext(ctx); err != nil {
			return nil, err
		}
		return command.Slice()
	}, err
}

// fromEachMaster returns the sorted union of what read finds on each master.
func fromEachMaster(ctx context.Context, s *Store, read func(context.Context, *redis.Client) ([]string, error)) ([]string, error) {
	var mu sync.Mutex
	var all []string
	err := eachNode(ctx, s, (*redis.ClusterClient).ForEachMaster, func(ctx context.Context, node *redis.Client) error {
		found, err := read(ctx, node)
		mu.Lock()
		defer mu.Unlock()
		all = append(all, found...)
		return err
	})
	slices.Sort(all)
	return slices.Compact(all), err
}

type nodeVisitor = func(context.Context, *redis.Client) error

// eachNode visits the nodes of a cluster that walk picks, all at once, or else the one server.
func eachNode(ctx context.Context, s *Store, walk func(*redis.ClusterClient, context.Context, nodeVisitor) error, visit nodeVisitor) error {
	if cluster, ok := redisOf(s).(*redis.ClusterClient); ok {
		return unavailable(walk(cluster, ctx, visit))
	}
	return unavailable(visit(ctx, redisOf(s).(*redis.Client)))
}

// masterOf returns the server that holds a key.
func masterOf(ctx context.Context, s *Store, key string) (redis.Cmdable, error) {
	if cluster, ok := redisOf(s).(*redis.ClusterClient); ok {
		master, err := cluster.MasterForKey(ctx, key)
		return master, unavailable(err)
	}
	return redisOf(s), nil
}

// escapePattern escapes text for one of Redis's patterns.
var escapePattern = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`).Replace
