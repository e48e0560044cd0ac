package store

import (
	"container/list"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
)

const cacheBytes = 4 << 20

// cache holds the records that this process last worked on, and drops the oldest
// beyond a limit. An entry may be out of date, which the version check of the
// next commit finds out.
//
// It saves a read and a decoding at most steps of a request. Without it, whole approval
// cycles measured about a sixth slower, which is below the bound in docs/internals/performance.md.
type cache struct {
	mu     sync.Mutex
	byID   map[string]*list.Element
	recent list.List // of Record, the newest first
	bytes  int
}

// Decoded is a whole record as its owner's own type, which spares the next reader
// the decoding. Nothing may change it once it is cached.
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

func (c *cache) get(id string) (Record, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	element, ok := c.byID[id]
	if !ok {
		return Record{}, false
	}
	return element.Value.(Record), true
}

func (c *cache) put(record Record, limit int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.remove(record.ID)
	size := record.size()
	if size > limit {
		return
	}
	for c.bytes += size; c.bytes > limit; {
		c.remove(c.recent.Back().Value.(Record).ID)
	}
	if c.byID == nil {
		c.byID = map[string]*list.Element{}
	}
	c.byID[record.ID] = c.recent.PushFront(record)
}

func (c *cache) evict(id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.remove(id)
}

func (c *cache) remove(id string) {
	if element, ok := c.byID[id]; ok {
		c.bytes -= c.recent.Remove(element).(Record).size()
		delete(c.byID, id)
	}
}

// applyCommit brings the cached record up to a commit that succeeded.
func (c *cache) applyCommit(commit Commit, version int64, head []byte) {
	if !commit.Cache {
		c.evict(commit.ID)
		return
	}
	record := Record{ID: commit.ID, Version: version, Decoded: commit.Decoded, head: head}
	if commit.Decoded == nil {
		record.Parts = map[string][]byte{}
		if before, ok := c.get(commit.ID); ok && before.Version == commit.Version {
			maps.Copy(record.Parts, before.Parts)
		}
		maps.Copy(record.Parts, commit.Parts)
		for _, name := range commit.Evict {
			delete(record.Parts, name)
		}
	}
	c.put(record, cacheBytes)
}

// Cached returns a record as this process last saw it, without asking Redis, if
// it is cached as Decoded or with the named parts. Only a commit on its version shows
// that it was current. Its parts are shared: do not change them.
func (s *Store) Cached(id string, parts ...string) (Record, bool) {
	record, ok := s.cache.get(id)
	if !ok || record.Decoded == nil && len(record.missingParts(parts)) > 0 {
		return Record{}, false
	}
	record.Now = s.Now()
	return record, true
}

// LoadIfChanged is Load, but returns the cached record if Redis still has that version.
// Otherwise it evicts the record, since a failover may have undone its commit.
func (s *Store) LoadIfChanged(ctx context.Context, id string, parts ...string) (Record, error) {
	known, _ := s.Cached(id, parts...)
	known.ID = id
	record, err := s.loadUnless(ctx, known, parts)
	// A commit of this process may have overtaken the read, and cached what it wrote.
	if latest, _ := s.cache.get(id); latest.Version == known.Version && record.Version != known.Version {
		s.cache.evict(id)
	}
	return record, err
}

// LoadAndCache is Load for a record that this process will soon work on again.
// It reads only the parts that are not cached. The parts are shared: do not change them.
func (s *Store) LoadAndCache(ctx context.Context, id string, parts ...string) (Record, error) {
	before, known := s.cache.get(id)
	missing := before.missingParts(parts)
	complete := Record{ID: id}
	if known && len(missing) == 0 {
		complete = before
	}
	record, err := s.loadUnless(ctx, complete, missing)
	switch {
	case err != nil, record.Version == complete.Version:
	case known && strings.Contains(record.history, string(historyEntry(before.Version))):
		maps.Copy(record.Parts, before.Parts)
	case len(missing) < len(parts):
		// After a failover or a restore, even a part that is written once may differ.
		record, err = s.Load(ctx, id, parts...)
	}
	if err != nil {
		s.cache.evict(id)
		return Record{}, err
	}
	s.cache.put(record, cacheBytes)
	return record, nil
}

func (r Record) missingParts(parts []string) []string {
	return slices.DeleteFunc(slices.Clone(parts), func(name string) bool { return r.Parts[name] != nil })
}
