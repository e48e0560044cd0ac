// Package store holds everything that Gatepost keeps in Redis.
//
// It has one way to write: commit a record if its version is still the one that
// was read. The same script updates the record's indexes, appends to the audit
// log, schedules its jobs and wakes whoever waits for it. The store never looks
// inside a record, and seals all of it. docs/architecture.md gives the format.
package store

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

// Options say where the data lives and how it is sealed.
type Options struct {
	URL    string
	Mode   string // single (the default), sentinel or cluster
	Prefix string // "gatepost" by default
	// Keys are 32 bytes each. The first seals, and all of them open.
	Keys [][]byte
}

// Store is a connection to Redis. It is safe for concurrent use.
type Store struct {
	client any // see redisOf
	send   sender
	prefix string
	// sentinels is the URL in that mode.
	sentinels string
	sealer    *sealer
	wakes     *wakes
	root      []byte
	kept      kept

	clock  sync.RWMutex
	synced time.Time // when, by this process's monotonic clock,
	remote time.Time // Redis last said that it was this time
}

// redisOf returns a store's client. No field or method here names a type of
// go-redis: Go would compile that library's generic code anew in every package
// that can reach a Store, which made a cold build two fifths longer.
func redisOf(s *Store) redis.UniversalClient { return s.client.(redis.UniversalClient) }

// ErrUnavailable wraps every failure to get an answer from Redis. After one, a
// commit may or may not have happened.
var ErrUnavailable = errors.New("redis is unavailable")

func unavailable(err error) error { return fmt.Errorf("%w: %w", ErrUnavailable, err) }

// Open connects to Redis, and checks that the keys fit what is stored there.
func Open(ctx context.Context, options Options) (*Store, error) {
	sealer, err := newSealer(options.Keys)
	if err != nil {
		return nil, err
	}
	client, err := connect(options)
	if err != nil {
		return nil, err
	}
	s := &Store{client: client, prefix: options.Prefix, sealer: sealer, kept: kept{byID: map[string]*list.Element{}}}
	if s.send, err = newSender(client); err != nil {
		return nil, errors.Join(err, client.Close())
	}
	if options.Mode == "sentinel" {
		s.sentinels = options.URL
	}
	if s.prefix == "" {
		s.prefix = "gatepost"
	}
	if err = s.Ping(ctx); err == nil {
		s.wakes, err = subscribe(ctx, client, s.wakeChannel(), s.presenceChannel())
	}
	if err != nil {
		_ = client.Close()
		return nil, err
	}
	if s.root, err = s.loadRoot(ctx); err != nil {
		_ = s.Close()
		return nil, err
	}
	return s, nil
}

// Close ends the connection.
func (s *Store) Close() error {
	s.wakes.close()
	return redisOf(s).Close()
}

// Ping checks that Redis answers, and sets Now by its clock.
func (s *Store) Ping(ctx context.Context) error {
	sent := time.Now()
	now, err := redisOf(s).Time(ctx).Result()
	if err != nil {
		return unavailable(err)
	}
	s.observe(now.UnixMilli(), sent)
	return nil
}

// Now estimates Redis's clock, to the millisecond. A replica's own wall clock
// plays no part in it.
func (s *Store) Now() time.Time {
	s.clock.RLock()
	defer s.clock.RUnlock()
	return s.remote.Add(time.Since(s.synced)).Truncate(time.Millisecond)
}

// observe corrects Now by a time that Redis read after sent. The reply may have
// been long on its way, so an estimate that it does not contradict stands.
func (s *Store) observe(milliseconds int64, sent time.Time) time.Time {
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
