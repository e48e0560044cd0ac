package store

import (
	"cmp"
	"context"
	_ "embed" // the scripts
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"time"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
)

//go:embed commit.lua
var commitSource string

var commitScript = newScript(replicasSource + scheduleSource + commitSource)

// ErrConflict means that the record changed, or the commit's deadline passed,
// since it was read. Nothing was written: read it and decide again.
var ErrConflict = errors.New("the record changed since it was read")

// TakenError means that a commit's unique name belongs to another record. Redis's replicas have confirmed that.
type TakenError struct{ ID string }

func (e TakenError) Error() string { return "the name belongs to " + e.ID }

// GuardedError means that one of a commit's guards is up.
type GuardedError struct{ Guard string }

func (e GuardedError) Error() string { return "stopped by the guard " + e.Guard }

// Commit is one atomic change to a record and to its name, indexes, log entries and jobs.
type Commit struct {
	ID string
	// Version is the version that was read, or 0 for a new record.
	Version int64
	// Head is stored as JSON. An Encoded is stored as it is.
	Head  any
	Parts map[string][]byte

	// Before is a deadline by Redis's clock.
	Before time.Time
	// Unless names guards, any of which stops the commit.
	Unless []string
	// Config, if set, is the id with which the partition must be stamped.
	Config string
	// TakeName reserves a Name within the partition, and FreeName gives one up.
	TakeName, FreeName string

	// Index adds the record to indexes, with a score in each. Unindex removes it.
	Index   map[string]time.Time
	Unindex []string
	// Log is appended to the partition's audit log.
	Log []string
	// Jobs must have subjects in the record's partition.
	Jobs []Job

	// Quiet leaves out the wake-up, for a change that no watcher waits for. Jobs still get theirs.
	Quiet bool
	// Cache puts the record in this process's cache.
	Cache bool
	// Evict names parts to drop from the cache, since they will not be read again soon.
	Evict []string
	// Decoded, if set, is cached in place of the parts.
	Decoded Decoded
}

// Encoded is a head as JSON.
type Encoded []byte

func encodeHead(head any) (Encoded, error) {
	if encoded, ok := head.(Encoded); ok {
		return encoded, nil
	}
	return jsonarg.Marshal(head)
}

// Commit writes c entirely or not at all, and waits for Redis's replicas if it has any.
func (s *Store) Commit(ctx context.Context, c Commit) error {
	p, err := PartitionOf(c.ID)
	if err != nil {
		return err
	}
	head, err := encodeHead(c.Head)
	if err != nil {
		return err
	}
	version := newVersion()
	keys, args, err := s.scriptInput(p, c, version, head)
	if err != nil {
		return err
	}
	_, reply, err := s.run(ctx, commitScript, keys, args...)
	if err == nil {
		err = refusalIn(reply)
	}
	if taken, ok := errors.AsType[TakenError](err); ok {
		err = cmp.Or(s.confirmName(ctx, p, c.TakeName, taken.ID, reply[2].(int64)), err)
	}
	if err == nil {
		err = s.confirm(ctx, c.ID, version, reply[1].(int64))
	}
	if err != nil {
		s.cache.evict(c.ID)
		return err
	}
	if s.cache.applyCommit(c, version, head); !c.Quiet {
		s.wakes.deliver(Wake{Subject: c.ID}) // sooner than by way of Redis
	}
	return nil
}

// Retry calls attempt, which reads, decides and commits, until it returns anything but
// ErrConflict. From the second conflict on it pauses for a random few milliseconds,
// so that writers who keep colliding spread out.
func Retry(attempt func() error) error {
	for conflicts := 0; ; conflicts++ {
		if err := attempt(); !errors.Is(err, ErrConflict) {
			return err
		}
		if conflicts > 0 {
			time.Sleep(rand.N(time.Millisecond << min(conflicts, 5)))
		}
	}
}

// Update changes a record that is nothing but a head, starting from the zero T if it
// does not exist or cannot be read. So it is for bookkeeping that can start afresh, never
// for a request or a run. change returns the jobs to schedule with the commit. It is
// called again whenever another writer came first.
func Update[T any](ctx context.Context, s *Store, id string, change func(head *T) []Job) error {
	return Retry(func() error {
		var head T
		record, err := s.Load(ctx, id)
		if err == nil {
			err = record.Decode(&head)
		}
		if errors.Is(err, ErrUnreadable) && record.Version != 0 {
			slog.WarnContext(ctx, "a record of Gatepost's own bookkeeping starts afresh", "error", err)
			head = *new(T)
		} else if err != nil && !errors.Is(err, ErrNotFound) {
			return err
		}
		jobs := change(&head)
		return s.Commit(ctx, Commit{ID: id, Version: record.Version, Head: head, Jobs: jobs})
	})
}

// newVersion is random, not one more than the last. After a failover that lost
// a commit, a count would reach the same number with other contents.
func newVersion() int64 { return 1 + rand.Int64N(math.MaxInt64) }

// historyEntry is a version as a record lists it among its last ones, in the field "ops".
func historyEntry(version int64) []byte { return binary.BigEndian.AppendUint64(nil, uint64(version)) }

func refusalIn(reply []any) error {
	switch reply[0] {
	case "ok":
		return nil
	case "taken":
		return TakenError{ID: reply[1].(string)}
	case "config":
		return ErrOtherConfig
	case "guarded":
		return GuardedError{Guard: reply[1].(string)}
	default:
		return ErrConflict
	}
}

// scriptInput lays a commit out as commit.lua reads it.
func (s *Store) scriptInput(p Partition, c Commit, version int64, head []byte) (keys []string, args []any, err error) {
	keys = []string{s.recordKey(p, c.ID), s.guardsKey(p), s.logKey(p)}
	naming := ""
	switch {
	case c.TakeName != "" && c.FreeName != "":
		return nil, nil, fmt.Errorf("a commit of %s both takes a name and frees one", c.ID)
	case c.TakeName != "":
		naming, keys = "take", append(keys, s.nameKey(p, c.TakeName))
	case c.FreeName != "":
		naming, keys = "free", append(keys, s.nameKey(p, c.FreeName))
	}
	args = append(args, c.Version, version, historyEntry(version), milliseconds(c.Before), c.ID, s.wakeChannel(), c.Quiet, naming,
		len(c.Unless), len(c.Parts)+1, len(c.Log), len(c.Unindex), len(c.Index), c.Config)
	args = appendAnys(args, c.Unless)
	args = append(args, headField, s.sealer.seal(c.ID, headField, head))
	for name, part := range c.Parts {
		field := partPrefix + name
		args = append(args, field, s.sealer.seal(c.ID, field, part))
	}
	args = appendAnys(args, c.Log)
	for _, name := range c.Unindex {
		keys = append(keys, s.indexKey(p, name))
	}
	for name, score := range c.Index {
		keys, args = append(keys, s.indexKey(p, name)), append(args, milliseconds(score))
	}
	for _, job := range c.Jobs {
		if home, err := PartitionOf(job.Subject); err != nil || home != p {
			return nil, nil, fmt.Errorf("the job for %q is outside the partition of %s", job.Subject, c.ID)
		}
		keys = append(keys, s.jobsKey(p, job.Kind), s.leaseKey(p, job.Kind))
		args = append(args, job.Kind, job.Subject, job.due(), job.KeepEarlier)
	}
	return keys, args, nil
}

func appendAnys(values []any, words []string) []any {
	for _, word := range words {
		values = append(values, word)
	}
	return values
}

func milliseconds(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}

// Purge is the atomic removal of a record, or of some of its parts, with its name, index entries and jobs.
type Purge struct {
	ID string
	// Version is the version that was read.
	Version int64
	// Head, if set, keeps the record: it gets this head, and loses only Parts.
	Head  any
	Parts []string

	FreeName string
	Unindex  []string
	// Jobs are removed even if they are leased. Their subjects must be in the record's partition.
	Jobs []Job
	// Log is appended to the partition's audit log.
	Log []string
}

// KEYS: the record, then the key of each write. ARGV: the version that was read, then
// for each write its command, the number of its arguments, and those.
// Returns whether the record had that version.
var purgeScript = newScript(`
if redis.call('HGET', KEYS[1], 'v') ~= ARGV[1] then return {now, 0} end
local i = 2
for key = 2, #KEYS do
  local count = tonumber(ARGV[i + 1])
  redis.call(ARGV[i], KEYS[key], unpack(ARGV, i + 2, i + 1 + count))
  i = i + 2 + count
end
return {now, 1}`)

// Purge does all of p, or returns ErrConflict, as does a purge that was resent.
// It compares no sealed bytes, so a reseal does not get in its way.
func (s *Store) Purge(ctx context.Context, p Purge) error {
	home, err := PartitionOf(p.ID)
	if err != nil {
		return err
	}
	record := s.recordKey(home, p.ID)
	keys, args := []string{record}, []any{p.Version}
	write := func(command, key string, values ...any) {
		keys, args = append(keys, key), append(append(args, command, len(values)), values...)
	}
	// Removals come first, because a full Redis lets a script go on once it has written.
	if p.Head == nil {
		write("DEL", record)
	} else {
		head, err := encodeHead(p.Head)
		if err != nil {
			return err
		}
		for _, name := range p.Parts {
			write("HDEL", record, partPrefix+name)
		}
		// The history starts anew, so that no process takes the removed parts from its cache.
		version := newVersion()
		write("HSET", record, "v", version, "ops", historyEntry(version), headField, s.sealer.seal(p.ID, headField, head))
	}
	if p.FreeName != "" {
		write("DEL", s.nameKey(home, p.FreeName))
	}
	for _, name := range p.Unindex {
		write("ZREM", s.indexKey(home, name), p.ID)
	}
	for _, job := range p.Jobs {
		write("ZREM", s.jobsKey(home, job.Kind), job.Subject)
		write("HDEL", s.leaseKey(home, job.Kind), job.Subject)
	}
	for _, entry := range p.Log {
		write("RPUSH", s.logKey(home), entry)
	}
	defer s.cache.evict(p.ID)
	return s.runIf(ctx, purgeScript, keys, args...)
}
