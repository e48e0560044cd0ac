package store

import (
	"context"
	"slices"
	"strings"

	"github.com/gatepost-bot/gatepost/internal/record/database"
)

// One read is bounded, so that it holds up neither Redis nor the reader's memory.
const (
	partsPerRead = 256
	bytesPerRead = 4 << 20
)

// Reader reads from many records of one partition. The archive gives out only whole
// records, so it fetches those several at a time, and keeps a few megabytes of them until Forget.
type Reader struct {
	store     *Store
	partition Partition
	// archived has nil for a record that is nowhere.
	archived map[string]fields
	size     int
	// largest is the size of the largest record so far, by which it guesses how many fit.
	largest int
}

// NewReader returns a reader for a partition.
func (s *Store) NewReader(p Partition) *Reader {
	return &Reader{store: s, partition: p, archived: map[string]fields{}, largest: 1}
}

// Forget drops the archived records that the reader has.
func (r *Reader) Forget() {
	clear(r.archived)
	r.size = 0
}

// fetch reads the first of some records that Redis lacks, and as many of the others as there is room for.
func (r *Reader) fetch(ctx context.Context, ids []string) error {
	if r.size >= bytesPerRead {
		r.Forget()
	}
	ids = ids[:min(len(ids), max(1, (bytesPerRead-r.size)/r.largest))]
	for _, id := range ids {
		r.archived[id] = nil
	}
	if !r.store.named {
		return nil
	}
	// A Live copy is of a record that Redis has taken back since it was asked.
	err := r.store.db.Records(ctx, ids, func(row database.Record) {
		r.largest = max(r.largest, len(row.Fields))
		if row.State == database.Purged {
			return
		}
		if r.size >= bytesPerRead && row.ID != ids[0] {
			delete(r.archived, row.ID)
			return
		}
		f, err := fieldsIn(row)
		if err != nil {
			f = fields{}
		}
		r.archived[row.ID], r.size = f, r.size+len(row.Fields)
	})
	if err != nil {
		r.Forget()
	}
	return r.store.fromDatabase(err)
}

// Outlines is Store.Outlines, but for what the reader has at hand.
func (r *Reader) Outlines(ctx context.Context, ids ...string) ([]Outline, error) {
	atHand := func(id string) bool { return len(r.archived[id]) > 0 }
	others, err := r.store.Outlines(ctx, slices.DeleteFunc(slices.Clone(ids), atHand)...)
	if err != nil {
		return nil, err
	}
	outlines := make([]Outline, len(ids))
	for i, id := range ids {
		if atHand(id) {
			outlines[i] = r.store.outlineOf(id, r.archived[id])
		} else {
			outlines[i], others = others[0], others[1:]
		}
	}
	return outlines, nil
}

func (s *Store) outlineOf(id string, f fields) (o Outline) {
	o.Record, o.Err = s.openRecord(id, f[versionField], f[headField])
	for _, name := range f.partNames() {
		o.PartNames = append(o.PartNames, strings.Clone(name)) // or it would keep the whole record in memory
	}
	return o
}

// PartRef is the address of a part.
type PartRef struct{ ID, Name string }

// PartReader reads parts in order, a few megabytes at a time.
type PartReader struct {
	reader *Reader
	refs   []PartRef
	sealed []any // the values of the first refs
}

// Parts returns a reader of these parts.
func (r *Reader) Parts(refs []PartRef) *PartReader { return &PartReader{reader: r, refs: refs} }

// notInRedis is what readPartsScript gives for each part of a record that Redis lacks.
const notInRedis = "-"

// KEYS: records. ARGV: a field of each, then the bytes after which to stop. Returns the values, with "" for a missing one and "-" for a missing record.
var readPartsScript = newScript(`
local reply, room = {now}, tonumber(ARGV[#ARGV])
for i, key in ipairs(KEYS) do
  local value = redis.pcall('HGET', key, ARGV[i])
  if type(value) ~= 'string' then value = redis.call('EXISTS', key) == 0 and '-' or '' end
  reply[i + 1], room = value, room - #value
  if room <= 0 then break end
end
return reply`)

// Next returns the next part. The reader goes on after ErrNotFound and ErrUnreadable.
func (p *PartReader) Next(ctx context.Context) ([]byte, error) {
	if len(p.sealed) == 0 {
		if err := p.askRedis(ctx); err != nil {
			return nil, err
		}
	}
	r, ref, sealed := p.reader, p.refs[0], p.sealed[0].(string)
	if _, fetched := r.archived[ref.ID]; sealed == notInRedis && !fetched {
		if err := r.fetch(ctx, p.unfetched()); err != nil {
			return nil, err
		}
	}
	if p.refs, p.sealed = p.refs[1:], p.sealed[1:]; sealed == notInRedis {
		f := r.archived[ref.ID]
		if sealed = f[partPrefix+ref.Name]; f != nil && len(f) == 0 {
			return nil, damaged(ref.ID, "fields")
		}
	}
	if sealed == "" {
		return nil, ErrNotFound
	}
	return r.store.sealer.open(ref.ID, partPrefix+ref.Name, []byte(sealed))
}

// askRedis reads the next parts, unless their records are all known not to be there.
func (p *PartReader) askRedis(ctx context.Context) (err error) {
	r, refs := p.reader, p.refs[:min(len(p.refs), partsPerRead)]
	var keys []string
	var args []any
	fetched := true
	for _, ref := range refs {
		_, ok := r.archived[ref.ID]
		keys, args, fetched = append(keys, r.store.recordKey(r.partition, ref.ID)), append(args, partPrefix+ref.Name), fetched && ok
	}
	if fetched {
		p.sealed = slices.Repeat([]any{notInRedis}, len(refs))
		return nil
	}
	_, p.sealed, err = r.store.run(ctx, readPartsScript, keys, append(args, bytesPerRead)...)
	return err
}

// unfetched lists, in order, the records that the next parts need from the archive.
func (p *PartReader) unfetched() (ids []string) {
	for i, sealed := range p.sealed {
		if _, fetched := p.reader.archived[p.refs[i].ID]; sealed == notInRedis && !fetched && !slices.Contains(ids, p.refs[i].ID) {
			ids = append(ids, p.refs[i].ID)
		}
	}
	return ids
}
