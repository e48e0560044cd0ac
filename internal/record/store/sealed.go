package store

import "maps"

// The database gets a record as Redis holds it. If this process made all of the record's commits,
// it still has the head and the parts as it sealed them, and need not read those back.

const (
	// sealedBytes are kept for each partition.
	sealedBytes = 128 << 10
	// sealedRecordBytes keeps a long run, or large arguments, from pushing out many requests.
	sealedRecordBytes = 32 << 10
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

// keepSealed notes all of a record's sealed fields after a commit, if those before it are known.
// They are used only while Redis has that version.
func (s *Store) keepSealed(p Partition, c Commit, version int64, written sealedFields) {
	if s.db == nil || c.Harmless {
		return // it is unlikely to be witnessed
	}
	kept := &s.journals[p].sealed
	before, _ := kept.get(c.ID)
	after := Record{ID: c.ID, Version: version, Parts: make(sealedFields, len(before.Parts)+len(written))}
	maps.Copy(after.Parts, before.Parts)
	maps.Copy(after.Parts, written)
	if before.Version == c.Version && after.size() <= sealedRecordBytes {
		kept.put(after, sealedBytes)
	} else {
		kept.evict(c.ID)
	}
}
