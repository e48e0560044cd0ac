package store

import (
	"cmp"
	"context"
	_ "embed" // the scripts
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/gatepost-bot/gatepost/internal/jsonarg"
)

//go:embed commit.lua
var commitSource string

var commitScript = newScript(replicasSource + scheduleSource + commitSource)

// ErrConflict means that the record changed, or the commit's deadline passed,
// since it was read. Nothing was written: read it and decide again.
var ErrConflict = errors.New("the record changed since it was read")

// TakenError means that a commit's unique name belongs to another record, after a failover too.
type TakenError struct{ ID string }

func (e TakenError) Error() string { return "the name belongs to " + e.ID }

// GuardedError means that one of a commit's guards is up.
type GuardedError struct{ Guard string }

func (e GuardedError) Error() string { return "stopped by the guard " + e.Guard }

// Commit is one atomic change to a record and to all that hangs on it.
type Commit struct {
	ID string
	// Version is the version that was read, or 0 for a new record.
	Version int64
	// Head is stored as JSON.
	Head  any
	Parts map[string][]byte

	// Before is a deadline by Redis's clock.
	Before time.Time
	// Unless names guards, any of which stops the commit.
	Unless []string
	// TakeName reserves a Name within the partition, and FreeName gives one up.
	TakeName, FreeName string

	// Index adds the record to indexes, with a score in each. Unindex removes it.
	Index   map[string]time.Time
	Unindex []string
	// Log is appended to the partition's audit log.
	Log []string
	// Jobs must have subjects in the record's partition.
	Jobs []Job

	// Quiet spares the wake-up where no watcher could care. Jobs still get theirs.
	Quiet bool
	// Keep keeps the record in this process's memory, for Recall.
	Keep bool
}

// Commit writes c entirely or not at all, and waits for Redis's replicas if it has any.
func (s *Store) Commit(ctx context.Context, c Commit) error {
	p, err := PartitionOf(c.ID)
	if err != nil {
		return err
	}
	head, err := jsonarg.Marshal(c.Head)
	if err != nil {
		return err
	}
	w, err := s.writesOf(p, c, head)
	if err != nil {
		return err
	}
	version, unique := newVersion(), 0
	if c.TakeName != "" {
		unique = w.key(s.nameKey(p, c.TakeName))
	}
	args := []any{c.Version, version, operationOf(version), milliseconds(c.Before), unique, c.ID, s.wakeChannel(), c.Quiet, len(c.Unless)}
	_, reply, err := s.run(ctx, commitScript, w.keys, slices.Concat(args, anys(c.Unless), w.args)...)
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
		s.kept.forget(c.ID)
		return err
	}
	if s.kept.advance(c, version, head); !c.Quiet {
		s.wakes.deliver(Wake{Subject: c.ID}) // sooner than by way of Redis
	}
	return nil
}

// newVersion is random, not one more than the last. After a failover that lost
// a commit, a count would reach the same number with other contents.
func newVersion() int64 { return 1 + rand.Int64N(math.MaxInt64) }

// operationOf is a version as a record lists it among its last commits.
func operationOf(version int64) []byte { return binary.BigEndian.AppendUint64(nil, uint64(version)) }

func refusalIn(reply []any) error {
	switch reply[0] {
	case "ok":
		return nil
	case "taken":
		return TakenError{ID: reply[1].(string)}
	case "guarded":
		return GuardedError{Guard: reply[1].(string)}
	default:
		return ErrConflict
	}
}

func (s *Store) writesOf(p Partition, c Commit, head []byte) (*writes, error) {
	const record = 1
	w := &writes{keys: []string{s.recordKey(p, c.ID), s.guardsKey(p)}, args: make([]any, 0, 64)}
	fields := []any{headField, s.sealer.seal(c.ID, headField, head)}
	for name, part := range c.Parts {
		fields = append(fields, partPrefix+name, s.sealer.seal(c.ID, partPrefix+name, part))
	}
	w.addAll("HSET", record, fields)
	if c.FreeName != "" {
		w.add("DEL", w.key(s.nameKey(p, c.FreeName)))
	}
	for _, name := range c.Unindex {
		w.add("ZREM", w.key(s.indexKey(p, name)), c.ID)
	}
	for name, score := range c.Index {
		w.add("ZADD", w.key(s.indexKey(p, name)), milliseconds(score), c.ID)
	}
	if len(c.Log) > 0 {
		w.addAll("RPUSH", w.key(s.logKey(p)), anys(c.Log))
	}
	for _, job := range c.Jobs {
		if home, err := PartitionOf(job.Subject); err != nil || home != p {
			return nil, fmt.Errorf("the job for %q is outside the partition of %s", job.Subject, c.ID)
		}
		jobs := w.key(s.jobsKey(p, job.Kind))
		w.key(s.leaseKey(p, job.Kind))
		w.add("JOB", jobs, job.Kind, job.Subject, job.due(), job.KeepEarlier)
	}
	return w, nil
}

// writes collects commands in the form that commit.lua reads.
type writes struct {
	keys []string
	args []any
}

// key declares a key, and returns its number.
func (w *writes) key(name string) int {
	w.keys = append(w.keys, name)
	return len(w.keys)
}

func (w *writes) add(command string, key int, args ...any) {
	w.args = append(append(w.args, command, key, len(args)), args...)
}

// addAll adds a command that takes any number of values or pairs. Lua unpacks only some thousands at once.
func (w *writes) addAll(command string, key int, args []any) {
	for chunk := range slices.Chunk(args, 1000) {
		w.add(command, key, chunk...)
	}
}

func anys(words []string) []any {
	values := make([]any, len(words))
	for i, word := range words {
		values[i] = word
	}
	return values
}

func milliseconds(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}
