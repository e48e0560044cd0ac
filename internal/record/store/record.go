package store

import (
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"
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
	// Decoded is that of the commit which made this version, if this process kept it.
	Decoded Decoded

	head       []byte
	operations string
	replicas   int64 // how many Confirm must wait for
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

// loadScript reads fields of the record KEYS[1], with "" for a missing one. ARGV: a
// version that the caller has, for which it reads nothing; the fields, "v" first.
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
	fields := slices.Grow([]any{known.Version, "v", headField, "ops"}, len(parts))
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
	if values[0] == "" {
		return Record{}, ErrNotFound
	}
	record := Record{ID: id, Now: now, Parts: make(map[string][]byte, len(parts)), operations: values[2].(string), replicas: reply[0].(int64)}
	if record.Version, err = strconv.ParseInt(values[0].(string), 10, 64); err != nil {
		return Record{}, damaged(id, "v")
	}
	if record.head, err = s.sealer.open(id, headField, []byte(values[1].(string))); err != nil {
		return Record{}, err
	}
	for i, name := range parts {
		if sealed := values[3+i].(string); sealed != "" {
			if record.Parts[name], err = s.sealer.open(id, partPrefix+name, []byte(sealed)); err != nil {
				return Record{}, err
			}
		}
	}
	return record, nil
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
// does not exist or cannot be read. change returns the jobs to schedule with the
// commit. It is called again whenever another writer came first.
func Update[T any](ctx context.Context, s *Store, id string, change func(head *T) []Job) error {
	return Retry(func() error {
		var head T
		record, err := s.Load(ctx, id)
		if err == nil {
			err = record.Decode(&head)
		}
		if errors.Is(err, ErrUnreadable) {
			head = *new(T)
			record.Version, err = s.giveUp(ctx, id, err)
		}
		if err != nil && !errors.Is(err, ErrNotFound) {
			return err
		}
		jobs := change(&head)
		return s.Commit(ctx, Commit{ID: id, Version: record.Version, Head: head, Jobs: jobs})
	})
}
