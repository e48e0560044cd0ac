package store

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/gatepost-bot/gatepost/internal/record/database"
)

// Often this process has appended every entry after the database's mark, and made every commit of
// their records. It then knows the next stretch without reading the journal or those records back.

const (
	// sealedBytes are kept for each partition.
	sealedBytes = 128 << 10
	// sealedRecordBytes keeps a long run, or large arguments, from pushing out many requests.
	sealedRecordBytes = 32 << 10
	// maxOwnEntries bounds those that wait for the database, in each partition.
	maxOwnEntries = 32
)

// sealedFields are a record's head and parts, by their fields in its hash.
type sealedFields = map[string][]byte

func (s *Store) sealFields(c Commit, head []byte) sealedFields {
	sealed := make(sealedFields, 1+len(c.Parts))
	sealed[headField] = s.sealer.seal(c.ID, headField, head)
	for name, part := range c.Parts {
		field := partPrefix + name
		sealed[field] = s.sealer.seal(c.ID, field, part)
	}
	return sealed
}

// keepSealed returns all of a record's sealed fields after a commit, and keeps them for the next.
// It returns nil unless it has those of the version that the commit has replaced.
func (s *Store) keepSealed(p Partition, c Commit, version int64, written sealedFields) sealedFields {
	if s.db == nil || c.Harmless {
		return nil // it is unlikely to be witnessed
	}
	kept := &s.journals[p].sealed
	before, _ := kept.get(c.ID)
	after := Record{ID: c.ID, Version: version, Parts: make(sealedFields, len(before.Parts)+len(written))}
	maps.Copy(after.Parts, before.Parts)
	maps.Copy(after.Parts, written)
	if before.Version != c.Version || after.size() > sealedRecordBytes {
		kept.evict(c.ID)
		return nil
	}
	kept.put(after, sealedBytes)
	return after.Parts
}

// ownEntry is one that a commit of this process has appended, with the record as that commit left it.
type ownEntry struct {
	database.Mark
	// previous is the entry before it. No two are alike, so it shows which history of Redis this one belongs to.
	previous string
	row      database.Record
	at       time.Time
	replicas int64
}

// ownEntryOf reads the reply to a commit that has appended an entry.
func ownEntryOf(id string, got reply, sealed sealedFields) ownEntry {
	return ownEntry{
		Mark: markOf(got.values[2].(string)), previous: got.values[3].(string), at: got.now, replicas: got.values[1].(int64),
		row: fieldsOf(got.values[4].([]any)).rowWith(sealed, id, database.Live),
	}
}

// ownEntries are those that the database may lack, in any order.
type ownEntries struct {
	mu      sync.Mutex
	entries []ownEntry
}

func (o *ownEntries) add(entry ownEntry) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.entries) < maxOwnEntries {
		o.entries = append(o.entries, entry)
	}
}

// stretch returns the unbroken run of entries after the database's mark, and reports whether the wanted one is among them.
func (o *ownEntries) stretch(p Partition, from, wanted database.Mark) (next stretch, ok bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.entries = slices.DeleteFunc(o.entries, func(e ownEntry) bool { return e.Number <= from.Number })
	next.Stretch = database.Stretch{Partition: int(p), From: from, To: from}
	for {
		i := slices.IndexFunc(o.entries, func(e ownEntry) bool { return e.Number == next.To.Number+1 && e.previous == next.To.Entry })
		if i < 0 {
			return next, slices.Contains(next.entries, wanted)
		}
		e := o.entries[i]
		next.Records = append(slices.DeleteFunc(next.Records, func(earlier database.Record) bool { return earlier.ID == e.row.ID }), e.row)
		next.entries, next.covered = append(next.entries, e.Mark), next.covered+1
		next.To, next.At, next.replicas = e.Mark, e.at, max(next.replicas, e.replicas)
	}
}
