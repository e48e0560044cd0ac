package store

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// KEYS: a name, the guards, and the record that has the name by the database. ARGV: that record's id or "", and the name.
// Returns the name's owner or "", how many replicas to wait for, and the token "moved".
var ownerScript = newJournalScript(replicasSource + `
if not journal_mark() then return behind() end
local owner, moved = redis.call('GET', KEYS[1]), redis.call('HGET', KEYS[2], 'moved') or ''
if ARGV[1] ~= '' and still_has_name(KEYS[3], ARGV[2]) then return {now, ARGV[1], 0, moved} end
return {now, owner or '', owner and replicas_needed() or 0, moved}`)

// Owner returns the record that has a unique name, once Redis's replicas have that too.
func (s *Store) Owner(ctx context.Context, p Partition, name string) (archived string, err error) {
	for {
		moved := s.journals[p].moved.Load()
		if s.named {
			if archived, err = s.findArchived(ctx, Commit{TakeName: name}); err != nil {
				return "", err
			}
		}
		got, err := s.runOnceInLine(ctx, p, ownerScript, []string{s.nameKey(p, name), s.guardsKey(p), s.recordKey(p, archived)}, archived, name)
		switch {
		case err != nil:
			return "", err
		case s.named && got.values[2] != *moved:
			s.journals[p].moved.Store(new(got.values[2].(string)))
		case got.values[0] == "":
			return "", ErrNotFound
		default:
			owner := got.values[0].(string)
			return owner, s.confirmName(ctx, p, name, owner, got.values[1].(int64))
		}
	}
}

// ARGV: the owner that the name must have.
const rewriteNameSource = `
if redis.call('GET', KEYS[1]) ~= ARGV[1] then return redis.error_reply('the name has lost its owner') end
return redis.call('SET', KEYS[1], ARGV[1], 'KEEPTTL')`

// confirmName is Confirm for the commit that took a name. A retry is answered on the
// strength of that commit, and a name whose record is missing counts as purged.
func (s *Store) confirmName(ctx context.Context, p Partition, name, owner string, replicas int64) error {
	return s.replicate(ctx, s.nameKey(p, name), replicas, rewriteNameSource, owner)
}

// NameCursor is how far a pass over the names has got. The zero value starts one.
type NameCursor struct {
	// Partition is the first that lives on the server being scanned.
	Partition Partition `json:"partition,omitempty"`
	Scan      uint64    `json:"scan,omitempty"`
}

// KEYS: a name and its owner's record, in turn. ARGV: the time to live in ms, then the owners.
var expireNamesScript = newScript(`
for i = 1, #KEYS, 2 do
  local orphan = redis.call('GET', KEYS[i]) == ARGV[(i + 3) / 2] and redis.call('EXISTS', KEYS[i + 1]) == 0
  if orphan and redis.call('PTTL', KEYS[i]) == -1 then redis.call('PEXPIRE', KEYS[i], ARGV[1]) end
end
return {now}`)

// ExpireOrphanNames looks at about a thousand keys, and lets each name whose
// record is gone live only for keep. It returns the zero cursor at the end of a
// pass. With an archive, the database keeps such names instead.
func (s *Store) ExpireOrphanNames(ctx context.Context, at NameCursor, keep time.Duration) (_ NameCursor, err error) {
	servers := make([]redis.Cmdable, Partitions)
	for p := range Partition(Partitions) {
		if servers[p], err = masterOf(ctx, s, s.logKey(p)); err != nil {
			return at, err
		}
	}
	names, next, err := servers[at.Partition].Scan(ctx, at.Scan, escapePattern(s.prefix)+":{*}:name:*", 1000).Result()
	if err != nil {
		return at, unavailable(err)
	}
	if err := s.expireOrphans(ctx, names, keep); err != nil {
		return at, err
	}
	if next != 0 {
		return NameCursor{Partition: at.Partition, Scan: next}, nil
	}
	for p := at.Partition + 1; p < Partitions; p++ {
		if slices.Index(servers, servers[p]) == int(p) {
			return NameCursor{Partition: p}, nil
		}
	}
	return NameCursor{}, nil
}

func (s *Store) expireOrphans(ctx context.Context, names []string, keep time.Duration) error {
	pipe := redisOf(s).Pipeline()
	for _, name := range names {
		pipe.Get(ctx, name)
	}
	owners, err := pipe.Exec(ctx)
	if err != nil && !errors.Is(err, redis.Nil) {
		return unavailable(err)
	}
	keys, ids := map[Partition][]string{}, map[Partition][]any{}
	for i, owner := range owners {
		id := owner.(*redis.StringCmd).Val()
		if p, err := PartitionOf(id); err == nil && strings.HasPrefix(names[i], s.nameKey(p, "")) {
			keys[p], ids[p] = append(keys[p], names[i], s.recordKey(p, id)), append(ids[p], id)
		}
	}
	for p := range keys {
		if _, _, err := s.run(ctx, expireNamesScript, keys[p], append([]any{keep.Milliseconds()}, ids[p]...)...); err != nil {
			return err
		}
	}
	return nil
}
