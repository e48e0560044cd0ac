package store

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/gatepost-bot/gatepost/internal/record/database"
)

// Beside the guards, a partition's hash of them has the fields of its Stamp, and these.
const (
	movedField       = "moved"       // see archive.go
	checkpointsField = "checkpoints" // how many of the audit log's have left Redis
	identityField    = "identity"    // see journal.lua
	databaseField    = "database"    // the id of the only database with which a process may commit
)

// witnessedGuards leaves out the fields that describe Redis's own state.
func witnessedGuards(all fields) map[string]string {
	maps.DeleteFunc(all, func(name, _ string) bool {
		return name == movedField || name == checkpointsField || name == identityField || strings.HasPrefix(name, "config")
	})
	return all
}

// guardsChanged is announced so that every process learns the database's marks at once.
const guardsChanged = "guards"

// ShareMarks has every process learn how far the database has got, so that none reads a revocation's record from a Redis that has lost it.
func (s *Store) ShareMarks(ctx context.Context) error { return s.Announce(ctx, guardsChanged) }

// KEYS: guards. ARGV: a guard, its value or "" to remove it, a journal entry, "1" to do so only if Redis is in line,
// and the field and the time with which to note that it was raised, or 0. Returns how many replicas to wait for, and the entry.
var guardScript = newJournalScript(replicasSource + `
if ARGV[4] == '1' and not journal_mark() then return behind() end
even_if_full()
local was = redis.call('HGET', KEYS[1], ARGV[1])
if ARGV[2] == '' then
  if not was then return {now, 0, ''} end
  redis.call('HDEL', KEYS[1], ARGV[1])
elseif ARGV[2] ~= 'older releases' or ARGV[4] == '1' or not was then
  redis.call('HSET', KEYS[1], ARGV[1], ARGV[2])
end
if tonumber(ARGV[6]) > tonumber(redis.call('HGET', KEYS[1], ARGV[5]) or 0) then redis.call('HSET', KEYS[1], ARGV[5], ARGV[6]) end
return {now, replicas_needed(), known == '' and '' or append(ARGV[3])}`)

// setGuard changes a guard in every partition, and waits for Redis's replicas and the database.
// A guard that is raised binds without the database, which hears of it once it can.
func (s *Store) setGuard(ctx context.Context, guard, value string, lowering bool) error {
	_, err := s.changeGuard(ctx, guard, value, lowering, 0)
	return err
}

// changeGuard is setGuard, and reports whether the database has the change. See held.go for raised.
func (s *Store) changeGuard(ctx context.Context, guard, value string, lowering bool, raised int64) (witnessed bool, err error) {
	if err := s.Trouble(); err != nil && lowering {
		return false, fmt.Errorf("%w, so %w", err, ErrNotWritten)
	}
	var partitions errgroup.Group
	var unwitnessed atomic.Bool
	for p := range Partition(Partitions) {
		partitions.Go(func() error {
			got, err := s.runInLine(ctx, p, guardScript, []string{s.guardsKey(p)}, guard, value, newEntry(entryGuards, "-"), lowering, raisedPrefix+guard, raised)
			if err == nil && !lowering {
				err = s.replicate(ctx, s.guardsKey(p), got.values[0].(int64), rewriteGuardSource, guard)
			}
			if err != nil || got.values[1] == "" {
				return err
			}
			if lowering {
				return s.witness(ctx, p, markOf(got.values[1].(string)))
			}
			if s.Trouble() != nil {
				unwitnessed.Store(true)
				return nil
			}
			waiting, cancel := context.WithTimeout(ctx, harmlessTimeout) // a database that hangs must not hold up the answer
			defer cancel()
			err = s.witness(waiting, p, markOf(got.values[1].(string)))
			if waiting.Err() != nil || errors.Is(err, database.ErrUnavailable) || errors.Is(err, ErrDatabaseBehind) || errors.Is(err, ErrRedisBehind) {
				unwitnessed.Store(true)
				return nil
			}
			return err
		})
	}
	if err := partitions.Wait(); err != nil || s.db == nil {
		return false, err
	}
	return !unwitnessed.Load(), s.Announce(ctx, guardsChanged)
}

// ARGV: a guard, which must be up.
const rewriteGuardSource = evenIfFull + `
local value = redis.call('HGET', KEYS[1], ARGV[1])
if not value then return redis.error_reply('the guard has been lost') end
return redis.call('HSET', KEYS[1], ARGV[1], value)`

// RaiseGuard stops every commit that names the guard in its Unless. When it returns, the guard is
// up in every partition, on Redis's replicas and, unless that is away, in the database.
func (s *Store) RaiseGuard(ctx context.Context, guard string) error {
	return s.setGuard(ctx, guard, strconv.Itoa(Format), false)
}

// LowerGuard undoes RaiseGuard.
func (s *Store) LowerGuard(ctx context.Context, guard string) error {
	if guard == barrierGuard && s.sealer.format.Load() == Format {
		return s.setGuard(ctx, guard, barrier, true)
	}
	return s.setGuard(ctx, guard, "", true)
}

// Guards lists the guards that are up in any partition, and the other fields of their hash.
func (s *Store) Guards(ctx context.Context) (guards []string, err error) {
	pipe := redisOf(s).Pipeline()
	for p := range Partition(Partitions) {
		pipe.HGetAll(ctx, s.guardsKey(p))
	}
	replies, err := pipe.Exec(ctx)
	for _, reply := range replies {
		for guard, value := range reply.(*redis.MapStringStringCmd).Val() {
			if value != barrier {
				guards = append(guards, guard)
			}
		}
	}
	slices.Sort(guards)
	return slices.Compact(guards), unavailable(err)
}

// Stamp names the config in force. Each partition has a copy among its guards, for its commits to check.
type Stamp struct {
	ID string `json:"id"`
	// Since is when the config was loaded, in milliseconds. A later stamp replaces an earlier one.
	Since int64 `json:"since"`
}

// ErrOtherConfig means that a commit's partition is not stamped with its config. Nothing was written.
var ErrOtherConfig = errors.New("another config is in force")

// KEYS: guards. ARGV: the stamp's id and time. Returns how many replicas to wait for.
var stampScript = newScript(replicasSource + evenIfFull + `
if tonumber(redis.call('HGET', KEYS[1], 'config:since') or 0) <= tonumber(ARGV[2]) then
  redis.call('HSET', KEYS[1], 'config', ARGV[1], 'config:since', ARGV[2])
end
return {now, replicas_needed()}`)

// SetStamp stamps each partition that has no later stamp, and waits for Redis's replicas.
func (s *Store) SetStamp(ctx context.Context, stamp Stamp) error {
	return s.replicateEverywhere(ctx, s.guardsKey, stampScript, stampScript.source, stamp.ID, stamp.Since)
}

// ConfigID returns the id in one partition's stamp, or "".
func (s *Store) ConfigID(ctx context.Context, p Partition) (string, error) {
	id, err := redisOf(s).HGet(ctx, s.guardsKey(p), "config").Result()
	if errors.Is(err, redis.Nil) {
		return "", nil
	}
	return id, unavailable(err)
}

// StampTimes returns each partition's Since, which is 0 where there is no stamp.
func (s *Store) StampTimes(ctx context.Context) (times []int64, err error) {
	pipe := redisOf(s).Pipeline()
	for p := range Partition(Partitions) {
		pipe.HMGet(ctx, s.guardsKey(p), "config:since")
	}
	replies, err := pipe.Exec(ctx)
	if err != nil {
		return nil, unavailable(err)
	}
	for _, reply := range replies {
		text, _ := reply.(*redis.SliceCmd).Val()[0].(string)
		since, _ := strconv.ParseInt(text, 10, 64)
		times = append(times, since)
	}
	return times, nil
}
