package store

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	jsonv1 "github.com/go-json-experiment/json/v1"
	"github.com/redis/go-redis/v9"

	"github.com/gatepost-bot/gatepost/internal/record/database"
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
	if jsonv1.Unmarshal(r.head, v) != nil {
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
	if jsonv1.Unmarshal(r.Parts[name], v) != nil {
		return damaged(r.ID, name)
	}
	return nil
}

// KEYS: a record. ARGV: its field with the entry to await, the version that the caller has,
// then the other fields to read. Returns how many replicas to wait for, the journal's mark, that entry and,
// unless that version is current, the stored one and the values, with "" for a missing one.
var loadScript = newJournalScript(replicasSource + `
local mark = journal_mark()
if not mark then return behind() end
local stored = redis.call('HMGET', KEYS[1], ARGV[1], 'v')
local reply = {now, replicas_needed(), mark, stored[1] or ''}
if stored[2] == ARGV[2] then return reply end
reply[5] = stored[2] or ''
-- Lua unpacks only some thousands of values at once.
for i = 3, #ARGV, 1000 do
  for _, value in ipairs(redis.call('HMGET', KEYS[1], unpack(ARGV, i, math.min(i + 999, #ARGV)))) do table.insert(reply, value or '') end
end
return reply`)

// Load reads a record's head and the named parts, from Redis or the archive.
// It never returns a witnessed commit that the database does not have yet.
func (s *Store) Load(ctx context.Context, id string, parts ...string) (Record, error) {
	return s.loadUnless(ctx, Record{ID: id}, parts)
}

// loadUnless is Load, but returns known if that is still the stored version.
func (s *Store) loadUnless(ctx context.Context, known Record, parts []string) (record Record, err error) {
	for range looks {
		if record, err = s.lookFor(ctx, known, parts); !errors.Is(err, errLookAgain) {
			return record, err
		}
	}
	// The database still has it as Live, so Redis has evicted it.
	if err := s.reportEvicted(ctx, known.ID); err != nil {
		return Record{}, err
	}
	if record, err = s.lookFor(ctx, known, parts); errors.Is(err, errLookAgain) {
		err = ErrRedisBehind
	}
	return record, err
}

// errLookAgain means that a record was not in Redis, and a moment later not in the archive, since it may have moved back.
var errLookAgain = errors.New("the record has moved")

const looks = 5

func (s *Store) lookFor(ctx context.Context, known Record, parts []string) (Record, error) {
	id := known.ID
	p, err := PartitionOf(id)
	if err != nil {
		return Record{}, err
	}
	names := []string{versionField, headField, historyField}
	for _, name := range parts {
		names = append(names, partPrefix+name)
	}
	args := appendAnys([]any{s.awaitedField(), known.Version}, names[1:])
	got, err := s.runOnceInLine(ctx, p, loadScript, []string{s.recordKey(p, id)}, args...)
	if err != nil {
		return Record{}, err
	}
	replicas, values := got.values[0].(int64), got.values[3:]
	if awaited := markOf(got.values[2].(string)); awaited.Number > max(got.known.Number, got.values[1].(int64)) {
		if err := s.hanging(); err != nil {
			return Record{}, err
		}
		if err := s.witness(ctx, p, awaited); err != nil {
			return Record{}, err
		}
	}
	if len(values) == 0 && known.Version == 0 { // no commit stores that version
		return Record{}, damaged(id, versionField)
	}
	if len(values) == 0 {
		known.Now, known.replicas = got.now, replicas
		return known, nil
	}
	f := make(fields, len(names))
	for i, name := range names {
		f[name] = values[i].(string)
	}
	if f[versionField] == "" {
		var back bool
		if f, back, err = s.archived(ctx, p, id); err != nil || back {
			return Record{}, cmp.Or(err, errLookAgain)
		}
		if replicas = 0; known.Version != 0 && f[versionField] == strconv.FormatInt(known.Version, 10) {
			known.Now, known.replicas = got.now, 0
			return known, nil
		}
	}
	record, err := s.open(id, f, parts)
	if err == nil {
		record.Now, record.replicas = got.now, replicas
	}
	return record, err
}

func (s *Store) awaitedField() string { return awaitedPrefix + s.databaseID }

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
	return outlines, s.addArchived(ctx, outlines)
}

// addArchived completes the outlines that Redis did not have.
func (s *Store) addArchived(ctx context.Context, outlines []Outline) error {
	places := map[string][]int{}
	for i, o := range outlines {
		if s.named && errors.Is(o.Err, ErrNotFound) {
			places[o.ID] = append(places[o.ID], i)
		}
	}
	if len(places) == 0 {
		return nil
	}
	return s.fromDatabase(s.db.Records(ctx, slices.Collect(maps.Keys(places)), func(row database.Record) {
		if row.State != database.Archived {
			return
		}
		o := Outline{Record: Record{ID: row.ID}}
		f, err := fieldsIn(row)
		if o.Err = err; err == nil {
			o = s.outlineOf(row.ID, f)
		}
		for _, i := range places[row.ID] {
			outlines[i] = o
		}
	}))
}
