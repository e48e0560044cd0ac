package store

import (
	"container/list"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
)

// keptBytes bounds the records that a process keeps in memory.
const keptBytes = 4 << 20

// kept holds the records that this process last worked on. They may be out of
// date, which the version check of the next commit finds out.
type kept struct {
	mu     sync.Mutex
	byID   map[string]*list.Element
	recent list.List // of Record, the most recently kept first
	bytes  int
}

// Decoded is a whole record in its owner's form, which spares the next reader
// the decoding. Nothing may change it once it is kept.
type Decoded interface {
	// Size is about how many bytes it holds.
	Size() int
}

func (r Record) size() int {
	const overhead = 64
	size := 4*overhead + len(r.head)
	for _, part := range r.Parts {
		size += overhead + len(part)
	}
	if r.Decoded != nil {
		size += r.Decoded.Size()
	}
	return size
}

func (k *kept) get(id string) (Record, bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	element, ok := k.byID[id]
	if !ok {
		return Record{}, false
	}
	return element.Value.(Record), true
}

func (k *kept) put(record Record) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.remove(record.ID)
	size := record.size()
	if size > keptBytes {
		return
	}
	for k.bytes += size; k.bytes > keptBytes; {
		k.remove(k.recent.Back().Value.(Record).ID)
	}
	k.byID[record.ID] = k.recent.PushFront(record)
}

func (k *kept) forget(id string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.remove(id)
}

func (k *kept) remove(id string) {
	if element, ok := k.byID[id]; ok {
		k.bytes -= k.recent.Remove(element).(Record).size()
		delete(k.byID, id)
	}
}

// advance applies a commit that succeeded to the kept record.
func (k *kept) advance(c Commit, version int64, head []byte) {
	if !c.Keep {
		k.forget(c.ID)
		return
	}
	record := Record{ID: c.ID, Version: version, Decoded: c.Decoded, head: head}
	if c.Decoded == nil {
		record.Parts = map[string][]byte{}
		if before, ok := k.get(c.ID); ok && before.Version == c.Version {
			maps.Copy(record.Parts, before.Parts)
		}
		maps.Copy(record.Parts, c.Parts)
		for _, name := range c.Unkeep {
			delete(record.Parts, name)
		}
	}
	k.put(record)
}

// Recall returns a record as this process last saw it, without asking Redis, if
// it was kept decoded or with the named parts. Only a commit on its version shows
// that it was current. Its parts are shared: do not change them.
func (s *Store) Recall(id string, parts ...string) (Record, bool) {
	record, ok := s.kept.get(id)
	if !ok || record.Decoded == nil && len(record.lacks(parts)) > 0 {
		return Record{}, false
	}
	record.Now = s.Now()
	return record, true
}

// Refresh is Load, but returns what Recall would if Redis says that it is
// current. Otherwise it forgets that, as a failover may have undone it.
func (s *Store) Refresh(ctx context.Context, id string, parts ...string) (Record, error) {
	known, _ := s.Recall(id, parts...)
	known.ID = id
	record, err := s.loadUnless(ctx, known, parts)
	if known.Version != 0 && record.Version != known.Version {
		s.kept.forget(id)
	}
	return record, err
}

// LoadAndKeep is Load for a record that this process will soon work on again.
// It reads only the parts that it has not kept, and they are shared as in Recall.
func (s *Store) LoadAndKeep(ctx context.Context, id string, parts ...string) (Record, error) {
	before, known := s.kept.get(id)
	missing := before.lacks(parts)
	complete := Record{ID: id}
	if known && len(missing) == 0 {
		complete = before
	}
	record, err := s.loadUnless(ctx, complete, missing)
	switch {
	case err != nil, record.Version == complete.Version:
	case known && strings.Contains(record.operations, string(operationOf(before.Version))):
		maps.Copy(record.Parts, before.Parts)
	case len(missing) < len(parts):
		// After a failover or a restore, even a part that is written once may differ.
		record, err = s.Load(ctx, id, parts...)
	}
	if err != nil {
		s.kept.forget(id)
		return Record{}, err
	}
	s.kept.put(record)
	return record, nil
}

func (r Record) lacks(parts []string) []string {
	return slices.DeleteFunc(slices.Clone(parts), func(name string) bool { return r.Parts[name] != nil })
}
