package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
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

// Inspect returns an error unless the server is Redis 7 or later, or Valkey,
// and a warning with its fix for each setting under which it may lose data.
func (s *Store) Inspect(ctx context.Context) (warnings []string, err error) {
	info := map[string]string{}
	// INFO works where a managed service has withdrawn CONFIG.
	for _, section := range []string{"server", "persistence", "memory", "replication"} {
		text, err := redisOf(s).Info(ctx, section).Result()
		if refusal := redis.Error(nil); err != nil && !errors.As(err, &refusal) {
			return nil, unavailable(err)
		}
		for line := range strings.Lines(text) {
			if name, value, ok := strings.Cut(strings.TrimSpace(line), ":"); ok {
				info[name] = value
			}
		}
	}
	return judge(info)
}

func judge(info map[string]string) (warnings []string, err error) {
	version := info["redis_version"]
	if version == "" {
		return nil, errors.New("the store does not report a version: use Redis 7 or later, or Valkey, and let this user run INFO")
	}
	major, _, _ := strings.Cut(version, ".")
	if number, _ := strconv.Atoi(major); number < 7 {
		return nil, fmt.Errorf("the store is Redis %s: use Redis 7 or later, or Valkey", version)
	}
	if info["aof_enabled"] != "1" {
		warnings = append(warnings,
			"Redis's append-only persistence is off, so its restart can lose requests and forget that a call ran: set appendonly yes")
	}
	if policy := info["maxmemory_policy"]; policy != "noeviction" {
		warnings = append(warnings,
			fmt.Sprintf("Redis's eviction is on (%s), so it can drop requests when it is full: set maxmemory-policy noeviction", policy))
	}
	if _, insists := info["min_slaves_good_slaves"]; !insists && info["role"] == "master" && info["connected_slaves"] != "0" {
		warnings = append(warnings,
			"Redis has replicas but takes writes without them, so a failover can forget that a call ran: set min-replicas-to-write 1")
	}
	return warnings, nil
}
