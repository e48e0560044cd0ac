package store

import (
	"context"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
)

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
	replies, err := redisOf(s).Pipelined(ctx, func(pipe redis.Pipeliner) error {
		for _, id := range ids {
			p, _ := PartitionOf(id) // what is no id names no record
			outlineScript.Eval(ctx, pipe, []string{s.recordKey(p, id)})
		}
		return nil
	})
	if err != nil {
		return nil, unavailable(err)
	}
	outlines := make([]Outline, len(ids))
	for i, reply := range replies {
		outlines[i] = s.outlineOf(ids[i], reply.(*redis.Cmd).Val().([]any))
	}
	return outlines, nil
}

func (s *Store) outlineOf(id string, reply []any) (o Outline) {
	if o.ID = id; reply[0] == "" {
		o.Err = ErrNotFound
		return o
	}
	if o.Version, o.Err = strconv.ParseInt(reply[0].(string), 10, 64); o.Err != nil {
		o.Err = damaged(id, "v")
		return o
	}
	o.head, o.Err = s.sealer.open(id, headField, []byte(reply[1].(string)))
	for _, field := range reply[2].([]any) {
		if name, ok := strings.CutPrefix(field.(string), partPrefix); ok {
			o.PartNames = append(o.PartNames, name)
		}
	}
	return o
}
