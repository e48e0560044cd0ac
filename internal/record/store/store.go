// Package store holds everything that Gatepost keeps, in Redis and in the database.
//
// It has one way to change a record: commit it if its version is still the one
// that was read. The same script updates the record's indexes, appends to the audit
// log, schedules its jobs and wakes whoever waits for it. The store never looks
// inside a record, and seals (encrypts) all of it. docs/internals/storage.md gives the format.
//
// The database witnesses the commits that Redis must not forget (journal.go, witness.go). It is what a
// partition is rebuilt from if Redis does (rebuild.go), and archives what has finished (move.go, archive.go).
//
// In this package a replica is one of Redis's own, and not a Gatepost process.
package store

import (
	"cmp"
	"container/list"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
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
	hasKeeper  atomic.Bool // whether anyone reads doubts
	trouble    atomic.Pointer[error]
	upgraded   atomic.Bool
	held       heldGuards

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
		s.journals[p].changed = make(chan string, stretchEntries)
		s.journals[p].writing = semaphore.NewWeighted(1)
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
	s.listenForHeldGuards()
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
