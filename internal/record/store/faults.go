package store

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/gatepost-bot/gatepost/internal/record/database"
)

// ErrRedisFull means that Redis has reached maxmemory, and refused a write.
var ErrRedisFull error = unavailableError{errors.New("Redis is full; raise its maxmemory, or shorten retention")} //nolint:staticcheck // a name

// evenIfFull is Lua that lets the rest of a script write to a full Redis, which refuses only a script's
// first write and takes this for one. The script's first key must be one that never expires.
const evenIfFull = `
redis.call('PERSIST', KEYS[1])`

// Fault is a reason why a replica that reaches Redis refuses new work.
type Fault struct {
	// Cause names it for programs.
	Cause string `json:"cause"`
	// Detail has the cause and the fix in words that anyone may read.
	Detail string `json:"detail"`

	err error
}

// An error counts as the first of these that it matches.
var knownFaults = []Fault{
	{"redis_full", "Gatepost's Redis is full, so it takes no new work. Whoever runs Gatepost can raise maxmemory, or shorten retention.", ErrRedisFull},
	{"redis_behind", "Gatepost's Redis has lost writes, which Gatepost is putting back from its database. That needs nobody's help.", ErrRedisBehind},
	{"database_full", "The disk of Gatepost's database is full, so it takes no new work. Whoever runs Gatepost can add room, or shorten retention.", database.ErrFull},
	{"database_behind", "Gatepost's database has gone back in time, so every agent is frozen. Whoever runs Gatepost must stop it and run gatepost restore.", ErrDatabaseBehind},
	{"database_away", "Gatepost cannot use its database. Whoever runs Gatepost must bring that back; gatepost doctor names the cause.", database.ErrUnavailable},
}

// FaultOf returns the fault behind an error, if it is one of those.
func FaultOf(err error) (Fault, bool) {
	for _, fault := range knownFaults {
		if errors.Is(err, fault.err) {
			return fault, true
		}
	}
	return Fault{}, false
}

// FaultToldBy returns the fault with whose Detail another process's answer begins.
func FaultToldBy(answer string) (Fault, bool) {
	for _, fault := range knownFaults {
		if strings.HasPrefix(answer, fault.Detail) {
			return fault, true
		}
	}
	return Fault{}, false
}

// PresentFaults are a full Redis and the database's Trouble, as far as either holds now.
func (s *Store) PresentFaults(ctx context.Context) (faults []Fault) {
	for _, err := range []error{s.CheckRedisRoom(ctx), s.Trouble()} {
		if fault, ok := FaultOf(err); ok {
			faults = append(faults, fault)
		}
	}
	return faults
}

// CheckRedisRoom returns ErrRedisFull if any master refuses writes for lack of memory. It asks with a write that changes nothing.
func (s *Store) CheckRedisRoom(ctx context.Context) error {
	partitions := Partition(1)
	if _, clustered := redisOf(s).(*redis.ClusterClient); clustered {
		partitions = Partitions
	}
	pipe := redisOf(s).Pipeline()
	for p := range partitions {
		pipe.SetXX(ctx, s.key(p, "mark", "room"), "", 0)
	}
	replies, _ := pipe.Exec(ctx) // any other failure says nothing about room
	for _, reply := range replies {
		if redis.IsOOMError(reply.Err()) {
			return ErrRedisFull
		}
	}
	return nil
}

// Memory is a Redis master's, in bytes. Used is 0 where INFO hides it, and Limit where there is none.
type Memory struct{ Used, Limit int64 }

// Share is the part of the limit that is used, or 0.
func (m Memory) Share() float64 {
	if m.Limit == 0 {
		return 0
	}
	return float64(m.Used) / float64(m.Limit)
}

// Memory returns that of the master which is nearest to its limit.
func (s *Store) Memory(ctx context.Context) (fullest Memory, err error) {
	var mu sync.Mutex
	err = eachNode(ctx, s, (*redis.ClusterClient).ForEachMaster, func(ctx context.Context, master *redis.Client) error {
		info, err := infoOf(ctx, master, "memory")
		var memory Memory
		memory.Used, _ = strconv.ParseInt(info["used_memory"], 10, 64)
		memory.Limit, _ = strconv.ParseInt(info["maxmemory"], 10, 64)
		mu.Lock()
		defer mu.Unlock()
		if cmp.Or(cmp.Compare(memory.Share(), fullest.Share()), cmp.Compare(memory.Used, fullest.Used)) > 0 {
			fullest = memory
		}
		return err
	})
	return fullest, err
}

var inLineScript = newJournalScript(`
if not journal_mark() then return behind() end
return {now}`)

// CheckInLine returns ErrRedisBehind or ErrDatabaseBehind if either lacks what the other knows it to have had. It writes nothing.
func (s *Store) CheckInLine(ctx context.Context) error {
	if behind, err := s.DatabaseIsBehind(ctx); err != nil || behind {
		return cmp.Or(err, ErrDatabaseBehind)
	}
	return s.checkRedisInLine(ctx)
}

func (s *Store) checkRedisInLine(ctx context.Context) error {
	for p := range Partition(Partitions) {
		if _, err := s.runInLine(ctx, p, inLineScript, nil); err != nil {
			return err
		}
	}
	return nil
}
