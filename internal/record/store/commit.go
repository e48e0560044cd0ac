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
	"time"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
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
	// Head is stored as JSON, which an Encoded is already.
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

	// Quiet spares the wake-up where no watcher could care. Jobs still get theirs.
	Quiet bool
	// Keep keeps the record in this process's memory, for Recall.
	Keep bool
	// Unkeep names kept parts that will not be read again soon.
	Unkeep []string
	// Decoded, if set, is kept in place of the parts.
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
	keys, args = make([]string, 0, 16), make([]any, 0, 64)
	keys = append(keys, s.recordKey(p, c.ID), s.guardsKey(p), s.logKey(p))
	naming := ""
	switch {
	case c.TakeName != "" && c.FreeName != "":
		return nil, nil, fmt.Errorf("a commit of %s both takes a name and frees one", c.ID)
	case c.TakeName != "":
		naming, keys = "take", append(keys, s.nameKey(p, c.TakeName))
	case c.FreeName != "":
		naming, keys = "free", append(keys, s.nameKey(p, c.FreeName))
	}
	args = append(args, c.Version, version, operationOf(version), milliseconds(c.Before), c.ID, s.wakeChannel(), c.Quiet, naming,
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
