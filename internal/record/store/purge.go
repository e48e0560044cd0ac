package store

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"
)

// Purge is the atomic removal of a record, or of some of its parts, and of what hangs on it.
type Purge struct {
	ID string
	// Version is the version that was read.
	Version int64
	// Head, if set, keeps the record: it gets this head, and loses only Parts.
	Head  any
	Parts []string

	FreeName string
	Unindex  []string
	// Jobs are removed even if they are leased. Their subjects must be in the record's partition.
	Jobs []Job
	// Log is appended to the partition's audit log.
	Log []string
}

// writes collects commands for purgeScript.
type writes struct {
	keys []string
	args []any
}

// key declares a key, and returns its number.
func (w *writes) key(name string) int {
	w.keys = append(w.keys, name)
	return len(w.keys)
}

func (w *writes) add(command string, key int, args ...any) {
	w.args = append(append(w.args, command, key, len(args)), args...)
}

// KEYS: the record, then whatever the writes name. ARGV: the version that was read,
// then for each write its command, the number of its key, the number of its
// arguments, and those. Returns whether it was that version.
var purgeScript = newScript(`
if redis.call('HGET', KEYS[1], 'v') ~= ARGV[1] then return {now, 0} end
local i = 2
while i <= #ARGV do
  local count = tonumber(ARGV[i + 2])
  redis.call(ARGV[i], KEYS[tonumber(ARGV[i + 1])], unpack(ARGV, i + 3, i + 2 + count))
  i = i + 3 + count
end
return {now, 1}`)

// Purge does all of p, or returns ErrConflict, as does a purge that was resent.
// It compares no sealed bytes, so a reseal does not get in its way.
func (s *Store) Purge(ctx context.Context, p Purge) error {
	home, err := PartitionOf(p.ID)
	if err != nil {
		return err
	}
	const record = 1
	w := &writes{keys: []string{s.recordKey(home, p.ID)}, args: []any{p.Version}}
	// Removals come first, because a full Redis lets a script go on once it has written.
	if p.Head == nil {
		w.add("DEL", record)
	} else {
		head, err := encodeHead(p.Head)
		if err != nil {
			return err
		}
		for _, name := range p.Parts {
			w.add("HDEL", record, partPrefix+name)
		}
		// Without its earlier versions, the record is not filled in from any process's memory.
		version := newVersion()
		w.add("HSET", record, "v", version, "ops", operationOf(version), headField, s.sealer.seal(p.ID, headField, head))
	}
	if p.FreeName != "" {
		w.add("DEL", w.key(s.nameKey(home, p.FreeName)))
	}
	for _, name := range p.Unindex {
		w.add("ZREM", w.key(s.indexKey(home, name)), p.ID)
	}
	for _, job := range p.Jobs {
		w.add("ZREM", w.key(s.jobsKey(home, job.Kind)), job.Subject)
		w.add("HDEL", w.key(s.leaseKey(home, job.Kind)), job.Subject)
	}
	for _, entry := range p.Log {
		w.add("RPUSH", w.key(s.logKey(home)), entry)
	}
	_, reply, err := s.run(ctx, purgeScript, w.keys, w.args...)
	s.kept.forget(p.ID)
	if err == nil && reply[0] != int64(1) {
		return ErrConflict
	}
	return err
}

// Refile puts an id in the index to, unless that is "", and takes it out of the
// others among indexes. It does not touch the record.
func (s *Store) Refile(ctx context.Context, id string, indexes []string, to string, score time.Time) error {
	p, err := PartitionOf(id)
	if err != nil {
		return err
	}
	_, err = redisOf(s).TxPipelined(ctx, func(pipe redis.Pipeliner) error {
		for _, name := range indexes {
			if name == to {
				pipe.ZAdd(ctx, s.indexKey(p, name), redis.Z{Member: id, Score: float64(score.UnixMilli())})
			} else {
				pipe.ZRem(ctx, s.indexKey(p, name), id)
			}
		}
		return nil
	})
	if err != nil {
		return unavailable(err)
	}
	return nil
}
