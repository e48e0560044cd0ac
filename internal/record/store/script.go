package store

import (
	"context"
	"crypto/sha1"
	"encoding/hex"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/gatepost-bot/gatepost/internal/record/database"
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

// reply is a journal script's, with the mark that it was given.
type reply struct {
	now    time.Time
	values []any
	known  database.Mark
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
