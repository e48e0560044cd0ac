package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// The URL parsers quote the URL, password and all, so their errors are dropped.
func badURL(example string) error {
	return fmt.Errorf("GATEPOST_REDIS_URL is not a valid address; write it like %s", example)
}

// poolSize is twice the API calls that are worked on at once, so that they cannot take every connection from a click.
const poolSize = 128

// protocol is RESP2, because under RESP3 go-redis polls the socket before each command.
const protocol = 2

// shrink sets the buffers that the URL does not. go-redis's own sizes come to 10 MiB for a full pool.
func shrink(buffers ...*int) {
	for _, size := range buffers {
		*size = cmp.Or(*size, 16<<10)
	}
}

var redirectLog sync.Once

// debugLog takes go-redis's own messages, which repeat errors that it also returns.
type debugLog struct{}

func (debugLog) Printf(ctx context.Context, format string, args ...any) {
	slog.DebugContext(ctx, fmt.Sprintf(format, args...))
}

func connect(options Options) (redis.UniversalClient, error) {
	redirectLog.Do(func() { redis.SetLogger(debugLog{}) })
	noMaintenance := &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	switch options.Mode {
	case "", "single":
		parsed, err := redis.ParseURL(options.URL)
		if err != nil {
			return nil, badURL("redis://:PASSWORD@HOST:6379/0")
		}
		parsed.ContextTimeoutEnabled, parsed.MaintNotificationsConfig = true, noMaintenance
		parsed.PoolSize, parsed.Protocol = cmp.Or(parsed.PoolSize, poolSize), cmp.Or(parsed.Protocol, protocol)
		shrink(&parsed.ReadBufferSize, &parsed.WriteBufferSize, &parsed.PipelineReadBufferSize, &parsed.PipelineWriteBufferSize)
		return redis.NewClient(parsed), nil
	case "sentinel":
		parsed, err := redis.ParseFailoverURL(options.URL)
		if err != nil || parsed.MasterName == "" {
			return nil, badURL("redis://HOST:26379?master_name=NAME&addr=HOST2:26379&password=PASSWORD")
		}
		parsed.ContextTimeoutEnabled = true
		parsed.PoolSize, parsed.Protocol = cmp.Or(parsed.PoolSize, poolSize), cmp.Or(parsed.Protocol, protocol)
		shrink(&parsed.ReadBufferSize, &parsed.WriteBufferSize, &parsed.PipelineReadBufferSize, &parsed.PipelineWriteBufferSize)
		return redis.NewFailoverClient(parsed), nil
	case "cluster":
		parsed, err := redis.ParseClusterURL(options.URL)
		if err != nil {
			return nil, badURL("redis://:PASSWORD@HOST:6379?addr=HOST2:6379")
		}
		parsed.ContextTimeoutEnabled, parsed.MaintNotificationsConfig = true, noMaintenance
		parsed.PoolSize, parsed.Protocol = cmp.Or(parsed.PoolSize, poolSize), cmp.Or(parsed.Protocol, protocol)
		shrink(&parsed.ReadBufferSize, &parsed.WriteBufferSize, &parsed.PipelineReadBufferSize, &parsed.PipelineWriteBufferSize)
		return redis.NewClusterClient(parsed), nil
	default:
		return nil, errors.New("GATEPOST_REDIS_MODE must be single, sentinel or cluster")
	}
}
