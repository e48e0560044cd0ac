// Package store holds everything that Gatepost keeps, in Redis and in the database.
//
// It has one way to change a record: commit it if its version is still the one
// that was read. The same script updates the record's indexes, appends to the audit
// log, schedules its jobs and wakes whoever waits for it. The store never looks
// inside a record, and seals (encrypts) all of it. docs/internals/storage.md gives the format.
//
// The database witnesses the commits that Redis must not forget (journal.go), from which a
// partition is rebuilt if it does (rebuild.go), and archives what has finished (archive.go).
//
// In this package a replica is one of Redis's own, and not a Gatepost process.
package store

import (
	"cmp"
	"container/list"
	"context"
	"crypto/sha1"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
	"golang.org/x/sync/semaphore"

	"github.com/gatepost-bot/gatepost/internal/record/database"
)

// Options say where the data lives and how it is sealed.
type Options struct {
	URL    string
	Mode   string // single (the default), sentinel or cluster
	Prefix string // "gatepost" by default
	// Keys are 32 bytes each. The first seals, and all of them open.
	Keys [][]byte

	// Database may be nil, and then all rests on Redis. The store closes it.
	Database *database.DB
	// Named means that the operator named the database, so that it can be trusted to last.
	Named bool
	// Command marks an operator's command, which sets nothing up. Restoring lets it take another database for the named one.
	Command, Restoring bool
}

// Store is a connection to Redis. It is safe for concurrent use.
type Store struct {
	client    any // see redisOf
	send      sender
	prefix    string
	sentinels string // the URL in sentinel mode, and otherwise ""
	sealer    *sealer
	wakes     *wakes
	root      []byte
	cache     cache

	db         *database.DB
	databaseID string
	named      bool
	command    bool
	journals   [Partitions]journal
	doubts     chan struct{}
	kept       atomic.Bool // whether anyone reads doubts
	trouble    atomic.Pointer[error]
	upgraded   atomic.Bool

	clock  sync.RWMutex
	remote time.Time // the time that Redis last gave
	synced time.Time // when it did, by this process's monotonic clock
}

// redisOf returns a store's client. No field or method here names a type of
// go-redis: Go would compile that library's generic code anew in every package
// that can reach a Store, which made a cold build two fifths longer.
func redisOf(s *Store) redis.UniversalClient { return s.client.(redis.UniversalClient) }

// ErrUnavailable wraps every failure to get an answer from Redis or the database.
// After one, a commit may or may not have happened.
var ErrUnavailable = errors.New("redis is unavailable")

// unavailable marks an error of go-redis, and leaves nil as it is.
func unavailable(err error) error {
	if err == nil {
		return nil
	}
	if redis.IsOOMError(err) {
		return ErrRedisFull
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, err)
}

// Open connects to Redis, and checks that the keys and the database fit what is stored there.
func Open(ctx context.Context, options Options) (s *Store, err error) {
	s = &Store{
		prefix: cmp.Or(options.Prefix, "gatepost"), cache: cache{byID: map[string]*list.Element{}},
		db: options.Database, named: options.Named, command: options.Command, doubts: make(chan struct{}, 1),
	}
	if options.Mode == "sentinel" {
		s.sentinels = options.URL
	}
	for p := range s.journals {
		s.journals[p].turn = semaphore.NewWeighted(1)
		s.journals[p].known.Store(&database.Mark{})
		s.journals[p].moved.Store(new(""))
	}
	if err := s.start(ctx, options); err != nil {
		_ = s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Store) start(ctx context.Context, options Options) (err error) {
	if s.sealer, err = newSealer(options.Keys); err != nil {
		return err
	}
	client, err := connect(options)
	if err != nil {
		return err
	}
	s.client = client
	if s.send, err = newSender(client); err != nil {
		return err
	}
	if err := s.Ping(ctx); err != nil {
		return err
	}
	if err := s.identify(ctx, options.Restoring); err != nil {
		return err
	}
	if s.wakes, err = subscribe(ctx, client, s.wakeChannel(), s.presenceChannel(), s.formatChannel(), s.databaseChannel()); err != nil {
		return err
	}
	s.Listen(func(wake Wake) {
		if wake.Subject == "" || wake.Subject == guardsChanged {
			s.raiseDoubt()
		}
	})
	if err := s.settleRoot(ctx); err != nil {
		return err
	}
	_, err = s.ReadUpgrade(ctx)
	return err
}

// Close ends the connections.
func (s *Store) Close() (err error) {
	if s.wakes != nil {
		s.wakes.close()
	}
	if s.client != nil {
		err = redisOf(s).Close()
	}
	if s.db != nil {
		err = errors.Join(err, s.db.Close())
	}
	return err
}

// Database is the store's, or nil. Named reports whether the operator named it.
func (s *Store) Database() (db *database.DB, named bool) { return s.db, s.named }

// Ping checks that Redis answers, and sets Now by its clock.
func (s *Store) Ping(ctx context.Context) error {
	sent := time.Now()
	now, err := redisOf(s).Time(ctx).Result()
	if err == nil {
		s.syncClock(now.UnixMilli(), sent)
	}
	return unavailable(err)
}

// Now estimates Redis's clock, to the millisecond. This machine's wall clock
// plays no part in it.
func (s *Store) Now() time.Time {
	s.clock.RLock()
	defer s.clock.RUnlock()
	return s.remote.Add(time.Since(s.synced)).Truncate(time.Millisecond)
}

// syncClock corrects Now by the time in a reply to a command that went out at sent. The reply
// may have been long on its way, so the estimate changes only if the reply contradicts it.
func (s *Store) syncClock(milliseconds int64, sent time.Time) time.Time {
	now := time.UnixMilli(milliseconds).UTC()
	s.clock.Lock()
	defer s.clock.Unlock()
	received := time.Now()
	ahead := s.remote.Add(received.Sub(s.synced)).Sub(now)
	if ahead < 0 || ahead > received.Sub(sent)+time.Millisecond {
		s.synced, s.remote = received, now
	}
	return now
}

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
