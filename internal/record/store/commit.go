package store

import (
	"cmp"
	"context"
	_ "embed" // the scripts
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
)

//go:embed commit.lua
var commitSource string

var commitScript = newJournalScript(replicasSource + scheduleSource + commitSource)

// ErrConflict means that the record changed, or the commit's deadline passed,
// since it was read. Nothing was written: read it and decide again.
var ErrConflict = errors.New("the record changed since it was read")

// ErrNotWritten comes with an ErrUnavailable after which it is certain that nothing has changed.
var ErrNotWritten = errors.New("nothing was written")

// TakenError means that a commit's unique name belongs to another record. Redis's replicas have confirmed that.
type TakenError struct{ ID string }

func (e TakenError) Error() string { return "the name belongs to " + e.ID }

// GuardedError means that one of a commit's guards is up.
type GuardedError struct{ Guard string }

func (e GuardedError) Error() string { return "stopped by the guard " + e.Guard }

// Witness says how a commit reaches the database.
type Witness string

const (
	// Soon gives the database a copy of the record within a moment, and before any later commit of its partition.
	// Once it has one, that also happens unasked when the record finishes or frees its name.
	Soon Witness = "soon"
	// First makes the commit, and every reader, wait until the database has the copy.
	First Witness = entryCopy
	// Claim is First for a commit that lets a call run. If Redis turns out to have been behind, it is taken back.
	Claim Witness = entryClaim
)

// Commit is one atomic change to a record and to its name, indexes, log entries and jobs.
type Commit struct {
	ID string
	// Version is the version that was read, or 0 for a new record.
	Version int64
	// Head is stored as JSON. An Encoded is stored as it is.
	Head  any
	Parts map[string][]byte

	// Witness is "" for a commit that Redis may forget.
	Witness Witness
	// ArchiveAt, if set, says that the record has finished, and from when it may leave Redis.
	ArchiveAt time.Time
	// Harmless lets a new record be made even while the database cannot say whether it repeats an archived one.
	Harmless bool
	// EvenIfFull lets the commit into a full Redis. It is never for new work, only for what a start or a clean-up needs.
	EvenIfFull bool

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

// Commit writes c entirely or not at all. It waits for Redis's replicas if it has any, and for the database if c asks.
func (s *Store) Commit(ctx context.Context, c Commit) error {
	p, err := PartitionOf(c.ID)
	if err != nil {
		return err
	}
	head, err := encodeHead(c.Head)
	if err != nil {
		return err
	}
	if err := s.Trouble(); err != nil && (c.Witness == First || c.Witness == Claim) && rebuildOf(ctx, p) == nil {
		return fmt.Errorf("%w, so %w", err, ErrNotWritten)
	}
	if err := s.checkHeldGuards(ctx, p, c.Unless); err != nil {
		return err
	}
	if !c.Quiet {
		defer s.wakes.hold(c.ID)()
	}
	version := newVersion()
	reply, err := s.write(ctx, p, c, version, head)
	if err == nil {
		err = refusalIn(reply)
	}
	if taken, ok := errors.AsType[TakenError](err); ok {
		err = cmp.Or(s.confirmName(ctx, p, c.TakeName, taken.ID, reply[2].(int64)), err)
	}
	if err == nil {
		err = s.confirm(ctx, c.ID, version, reply[1].(int64))
	}
	if err == nil && (c.Witness == First || c.Witness == Claim) {
		err = s.witness(ctx, p, markOf(reply[2].(string)))
	}
	if err != nil {
		s.cache.evict(c.ID)
		return err
	}
	s.cache.applyCommit(c, version, head)
	return nil
}

// write runs the commit's script, and does what the archive needs before it.
func (s *Store) write(ctx context.Context, p Partition, c Commit, version int64, head []byte) (reply []any, err error) {
	j := &s.journals[p]
	c.EvenIfFull = c.EvenIfFull || rebuildOf(ctx, p) != nil // nothing is cleaned up in a partition until its rebuild ends
	sealed := s.sealFields(c, head)
	for {
		var found archiveLookup
		if s.named && c.Version == 0 {
			found.moved = j.moved.Load()
			if found.owner, err = s.findArchived(ctx, c); err != nil {
				return nil, err
			}
		}
		keys, args, err := s.scriptInput(p, c, version, sealed, found)
		if err != nil {
			return nil, err
		}
		got, err := s.runOnceInLine(ctx, p, commitScript, keys, args...)
		switch {
		case err != nil:
			return nil, err
		case got.values[0] == "moved":
			j.moved.Store(new(got.values[1].(string)))
		case got.values[0] == "absent" && s.named:
			if err := s.takeBack(ctx, p, c.ID, c.Version); err != nil {
				return nil, err
			}
		case got.values[0] != "ok":
			return got.values, nil
		default:
			if whole := s.keepSealed(p, c, version, sealed); whole != nil && len(got.values) > 3 {
				j.own.add(ownEntryOf(c.ID, got, whole))
			}
			if got.values[2] != "" {
				j.needsDraining.Store(true)
				select {
				case j.changed <- c.ID:
				default:
				}
			}
			return got.values, nil
		}
	}
}

// archiveLookup is what the database said of a new record's name. The commit
// is refused if any record has left Redis since then, which the token "moved" shows.
type archiveLookup struct {
	moved *string
	owner string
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
	return UpdateWitnessed(ctx, s, id, "", change)
}

// UpdateWitnessed is Update for a record of which the database keeps a copy.
func UpdateWitnessed[T any](ctx context.Context, s *Store, id string, witness Witness, change func(head *T) []Job) error {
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
		return s.Commit(ctx, Commit{ID: id, Version: record.Version, Head: head, Jobs: jobs, Witness: witness, Harmless: true, EvenIfFull: true})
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
	case "database":
		return unavailableError{ErrOtherDatabase}
	case "older":
		return madeByOlderRelease(reply[1].(string))
	case "guarded":
		return GuardedError{Guard: reply[1].(string)}
	default:
		return ErrConflict
	}
}

// A request's commit fits within these.
const usualKeys, usualArgs = 24, 64

// scriptInput lays a commit out as commit.lua reads it.
func (s *Store) scriptInput(p Partition, c Commit, version int64, sealed sealedFields, found archiveLookup) (keys []string, args []any, err error) {
	keys = append(make([]string, 0, usualKeys), s.recordKey(p, c.ID), s.guardsKey(p), s.logKey(p))
	naming := ""
	switch {
	case c.TakeName != "" && c.FreeName != "":
		return nil, nil, fmt.Errorf("a commit of %s both takes a name and frees one", c.ID)
	case c.TakeName != "":
		naming, keys = "take", append(keys, s.nameKey(p, c.TakeName), s.recordKey(p, found.owner))
	case c.FreeName != "":
		naming, keys = "free", append(keys, s.nameKey(p, c.FreeName), keys[0])
	}
	witness, moved := string(c.Witness), "any"
	if witness == "" && (c.FreeName != "" || !c.ArchiveAt.IsZero()) {
		witness = "if copied"
	}
	if found.moved != nil {
		moved = *found.moved
	}
	if s.named && !c.ArchiveAt.IsZero() {
		c.Index, c.Jobs = maps.Collect(maps.All(c.Index)), append(slices.Clip(c.Jobs), archiveJob(p, c.ArchiveAt))
		c.Index[finishedIndex] = c.ArchiveAt
	}
	args = append(make([]any, 0, usualArgs), c.Version, version, historyEntry(version), milliseconds(c.Before), c.ID, s.wakeChannel(), c.Quiet, naming,
		len(c.Unless), len(sealed), len(c.Log), len(c.Unindex), len(c.Index), c.Config,
		c.TakeName, found.owner, moved, s.databaseID, witness, newToken(), c.EvenIfFull, s.refusesOlder(c))
	args = appendAnys(args, c.Unless)
	for field, value := range sealed {
		args = append(args, field, value)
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
		keys = append(keys, s.jobKeys(p, job.Kind)...)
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
