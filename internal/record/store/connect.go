package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// The URL parsers quote the URL, password and all, so their errors are dropped.
func badURL(example string) error {
	return fmt.Errorf("GATEPOST_REDIS_URL is not a valid address; write it like %s", example)
}

const (
	// poolSize is twice the API calls that are worked on at once, so that a click always finds a connection.
	poolSize = 128
	// protocol is RESP2, because under RESP3 go-redis polls the socket before each command.
	protocol = 2
)

// shrinkBuffers sets the buffers that the URL does not. go-redis's own sizes come to 10 MiB for a full pool.
func shrinkBuffers(buffers ...*int) {
	for _, size := range buffers {
		*size = cmp.Or(*size, 16<<10)
	}
}

// go-redis has one logger for the whole process.
var redirectLog = sync.OnceFunc(func() { redis.SetLogger(debugLog{}) })

// debugLog takes go-redis's own messages, which repeat errors that it also returns.
type debugLog struct{}

func (debugLog) Printf(ctx context.Context, format string, args ...any) {
	slog.DebugContext(ctx, fmt.Sprintf(format, args...))
}

func connect(options Options) (redis.UniversalClient, error) {
	redirectLog()
	noMaintenance := &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	switch options.Mode {
	case "", "single":
		parsed, err := redis.ParseURL(options.URL)
		if err != nil {
			return nil, badURL("redis://:PASSWORD@HOST:6379/0")
		}
		parsed.ContextTimeoutEnabled, parsed.MaintNotificationsConfig = true, noMaintenance
		parsed.PoolSize, parsed.Protocol = cmp.Or(parsed.PoolSize, poolSize), cmp.Or(parsed.Protocol, protocol)
		shrinkBuffers(&parsed.ReadBufferSize, &parsed.WriteBufferSize, &parsed.PipelineReadBufferSize, &parsed.PipelineWriteBufferSize)
		return redis.NewClient(parsed), nil
	case "sentinel":
		parsed, err := redis.ParseFailoverURL(options.URL)
		if err != nil || parsed.MasterName == "" {
			return nil, badURL("redis://HOST:26379?master_name=NAME&addr=HOST2:26379&password=PASSWORD")
		}
		parsed.ContextTimeoutEnabled = true
		parsed.PoolSize, parsed.Protocol = cmp.Or(parsed.PoolSize, poolSize), cmp.Or(parsed.Protocol, protocol)
		shrinkBuffers(&parsed.ReadBufferSize, &parsed.WriteBufferSize, &parsed.PipelineReadBufferSize, &parsed.PipelineWriteBufferSize)
		return redis.NewFailoverClient(parsed), nil
	case "cluster":
		parsed, err := redis.ParseClusterURL(options.URL)
		if err != nil {
			return nil, badURL("redis://:PASSWORD@HOST:6379?addr=HOST2:6379")
		}
		parsed.ContextTimeoutEnabled, parsed.MaintNotificationsConfig = true, noMaintenance
		parsed.PoolSize, parsed.Protocol = cmp.Or(parsed.PoolSize, poolSize), cmp.Or(parsed.Protocol, protocol)
		shrinkBuffers(&parsed.ReadBufferSize, &parsed.WriteBufferSize, &parsed.PipelineReadBufferSize, &parsed.PipelineWriteBufferSize)
		return redis.NewClusterClient(parsed), nil
	default:
		return nil, errors.New("GATEPOST_REDIS_MODE must be single, sentinel or cluster")
	}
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
