package store

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// ErrNotFound means that no record has this id.
var ErrNotFound = errors.New("not found")

// A record is one Redis hash: its version, its last 16 versions, its
// head, and each part under its own name with a prefix.
const (
	headField  = "head"
	partPrefix = "."
)

// Record is a small head that changes, and parts that are written once.
type Record struct {
	ID string
	// Version differs after each commit, and has no order.
	Version int64
	// Parts holds those of the requested parts that exist.
	Parts map[string][]byte
	// Now is Redis's time when the record was read.
	Now time.Time
	// Decoded is set if the record comes from the cache, and its commit supplied one.
	Decoded Decoded

	head     []byte
	history  string // its last versions, as historyEntry spells them
	replicas int64  // how many Confirm must wait for
}

// Decode reads the head into v.
func (r Record) Decode(v any) error {
	if json.Unmarshal(r.head, v) != nil {
		return damaged(r.ID, headField)
	}
	return nil
}

// Head is the head as it is stored. Do not change it.
func (r Record) Head() Encoded { return r.head }

// Part returns a part that the record must have.
func (r Record) Part(name string) ([]byte, error) {
	part, ok := r.Parts[name]
	if !ok {
		return nil, damaged(r.ID, name)
	}
	return part, nil
}

// DecodePart reads a JSON part that the record must have into v.
func (r Record) DecodePart(name string, v any) error {
	if json.Unmarshal(r.Parts[name], v) != nil {
		return damaged(r.ID, name)
	}
	return nil
}

// KEYS: a record. ARGV: the version that the caller has, then the fields to read, "v" first. Returns
// how many replicas to wait for and, unless that version is current, the values, with "" for a missing one.
var loadScript = newScript(replicasSource + `
local reply = {now, replicas_needed()}
for i = 2, #ARGV do
  reply[i + 1] = redis.call('HGET', KEYS[1], ARGV[i]) or ''
  if i == 2 and reply[3] == ARGV[1] then return {now, reply[2]} end
end
return reply`)

// Load reads a record's head and the named parts.
func (s *Store) Load(ctx context.Context, id string, parts ...string) (Record, error) {
	return s.loadUnless(ctx, Record{ID: id}, parts)
}

// loadUnless is Load, but returns known if that is still the stored version.
func (s *Store) loadUnless(ctx context.Context, known Record, parts []string) (Record, error) {
	id := known.ID
	p, err := PartitionOf(id)
	if err != nil {
		return Record{}, err
	}
	fields := []any{known.Version, "v", headField, "ops"}
	for _, name := range parts {
		fields = append(fields, partPrefix+name)
	}
	now, reply, err := s.run(ctx, loadScript, []string{s.recordKey(p, id)}, fields...)
	if err != nil {
		return Record{}, err
	}
	values := reply[1:]
	if len(values) == 0 && known.Version == 0 { // no commit stores that version
		return Record{}, damaged(id, "v")
	}
	if len(values) == 0 {
		known.Now, known.replicas = now, reply[0].(int64)
		return known, nil
	}
	record, err := s.openRecord(id, values[0].(string), values[1].(string))
	record.Now, record.Parts, record.history, record.replicas = now, map[string][]byte{}, values[2].(string), reply[0].(int64)
	for i, name := range parts {
		if sealed := values[3+i].(string); sealed != "" && err == nil {
			record.Parts[name], err = s.sealer.open(id, partPrefix+name, []byte(sealed))
		}
	}
	if err != nil {
		return Record{Version: record.Version}, err
	}
	return record, nil
}

// openRecord reads the two fields that every record has. If only the head is
// unreadable, the result still has the version, so that a commit can replace it.
func (s *Store) openRecord(id, version, head string) (record Record, err error) {
	if record.ID = id; version == "" {
		return record, ErrNotFound
	}
	if record.Version, err = strconv.ParseInt(version, 10, 64); err != nil {
		return Record{ID: id}, damaged(id, "v")
	}
	record.head, err = s.sealer.open(id, headField, []byte(head))
	return record, err
}

// One read of parts is bounded, so that it holds up neither Redis nor the reader's memory.
const (
	partsPerRead = 256
	bytesPerRead = 4 << 20
)

// PartRef is the address of a part.
type PartRef struct{ ID, Name string }

// PartReader reads many parts of one partition in order, a few megabytes at a time.
type PartReader struct {
	store     *Store
	partition Partition
	refs      []PartRef
	sealed    []any // the values of the first refs
}

// ReadParts returns a reader of parts that are all in one partition.
func (s *Store) ReadParts(p Partition, refs []PartRef) *PartReader {
	return &PartReader{store: s, partition: p, refs: refs}
}

// KEYS: records. ARGV: a field of each, then the bytes after which to stop. Returns the values, with "" for a missing one.
var readPartsScript = newScript(`
local reply, room = {now}, tonumber(ARGV[#ARGV])
for i, key in ipairs(KEYS) do
  local value = redis.pcall('HGET', key, ARGV[i])
  if type(value) ~= 'string' then value = '' end
  reply[i + 1], room = value, room - #value
  if room <= 0 then break end
end
return reply`)

// Next returns the next part. The reader goes on after ErrNotFound and ErrUnreadable.
func (r *PartReader) Next(ctx context.Context) ([]byte, error) {
	if len(r.sealed) == 0 {
		var keys []string
		var args []any
		for _, ref := range r.refs[:min(len(r.refs), partsPerRead)] {
			keys, args = append(keys, r.store.recordKey(r.partition, ref.ID)), append(args, partPrefix+ref.Name)
		}
		var err error
		if _, r.sealed, err = r.store.run(ctx, readPartsScript, keys, append(args, bytesPerRead)...); err != nil {
			return nil, err
		}
	}
	ref, sealed := r.refs[0], r.sealed[0].(string)
	r.refs, r.sealed = r.refs[1:], r.sealed[1:]
	if sealed == "" {
		return nil, ErrNotFound
	}
	return r.store.sealer.open(ref.ID, partPrefix+ref.Name, []byte(sealed))
}

// Outline is a record's head, and the names of its parts at the same instant.
type Outline struct {
	Record
	PartNames []string
	// Err is ErrNotFound or ErrUnreadable, for this record alone.
	Err error
}

// KEYS: a record. Returns its version, its head and its fields.
var outlineScript = redis.NewScript(`
if redis.call('TYPE', KEYS[1]).ok ~= 'hash' then return {'', '', {}} end
return {redis.call('HGET', KEYS[1], 'v') or '', redis.call('HGET', KEYS[1], 'head') or '', redis.call('HKEYS', KEYS[1])}`)

// Outlines reads the outlines of records in any partitions, in one round trip.
func (s *Store) Outlines(ctx context.Context, ids ...string) ([]Outline, error) {
	pipe := redisOf(s).Pipeline()
	for _, id := range ids {
		p, _ := PartitionOf(id) // a malformed id is simply not found
		outlineScript.Eval(ctx, pipe, []string{s.recordKey(p, id)})
	}
	replies, err := pipe.Exec(ctx)
	if err != nil {
		return nil, unavailable(err)
	}
	outlines := make([]Outline, len(ids))
	for i, reply := range replies {
		o, values := &outlines[i], reply.(*redis.Cmd).Val().([]any)
		o.Record, o.Err = s.openRecord(ids[i], values[0].(string), values[1].(string))
		for _, field := range values[2].([]any) {
			if name, ok := strings.CutPrefix(field.(string), partPrefix); ok {
				o.PartNames = append(o.PartNames, name)
			}
		}
	}
	return outlines, nil
}
