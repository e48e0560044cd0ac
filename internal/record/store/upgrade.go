package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"
)

// An older release checks barrierGuard, the freeze of every agent, before each claim, and heeds any value.
// This release ignores the value barrier. So an older process that comes back after an upgrade can claim nothing.
const (
	barrierGuard = "frozen:"
	barrier      = "older releases"
)

// KeepBarrier puts the barrier back wherever an older process has taken it for a freeze, and lifted it.
func (s *Store) KeepBarrier(ctx context.Context) error {
	if !s.upgraded.Load() {
		return nil
	}
	pipe := redisOf(s).Pipeline()
	for p := range Partition(Partitions) {
		pipe.HSetNX(ctx, s.guardsKey(p), barrierGuard, barrier)
	}
	_, err := pipe.Exec(ctx)
	return unavailable(err)
}

// refusesOlder reports whether a commit must not go on with a record that an older process has made since the upgrade.
// Nothing can stop that process from making one, and it cannot see the archive, so the record may repeat a call that
// has run. It may only be ended.
func (s *Store) refusesOlder(c Commit) bool {
	return s.Archiving() && (c.ArchiveAt.IsZero() || c.Witness == Claim)
}

func madeByOlderRelease(id string) error {
	return fmt.Errorf("%s %w: a replica of an older release made it after the upgrade, so it may repeat an earlier call; stop that replica", id, ErrUnreadable)
}

// Archiving reports whether finished records leave Redis. Only then may anything else rest on the database.
func (s *Store) Archiving() bool { return s.named && s.upgraded.Load() }

// ErrStrangers means that the upgrade waits for other processes to stop. See Strangers.
var ErrStrangers = errors.New("a process of an older release, or one without this database, is still connected")

// ReadUpgrade reports whether the installation has been through Upgrade with this database, on any replica.
func (s *Store) ReadUpgrade(ctx context.Context) (done bool, err error) {
	if s.upgraded.Load() {
		return true, nil
	}
	if done = s.sealer.format.Load() == Format; s.db != nil {
		copied, err := s.db.Setting(ctx, copiedSetting)
		if err != nil {
			return false, s.fromDatabase(err)
		}
		done = copied == s.copiedAs()
	}
	if done {
		s.sealer.format.Store(Format)
		s.upgraded.Store(true)
	}
	return done, nil
}

func (s *Store) copiedAs() string {
	if s.named {
		return "named"
	}
	return "file"
}

// Upgrade takes an installation into this format, and gives a new database a copy of each record
// whose kind is among kinds. It is safe to repeat, and to run on several replicas while they serve.
func (s *Store) Upgrade(ctx context.Context, kinds []string) error {
	if done, err := s.ReadUpgrade(ctx); done || err != nil {
		return err
	}
	if err := s.shutOutStrangers(ctx); err != nil {
		return err
	}
	if s.db != nil {
		if err := s.CopyAll(ctx, kinds); err != nil {
			return err
		}
		if err := s.db.Set(ctx, copiedSetting, s.copiedAs()); err != nil {
			return s.fromDatabase(err)
		}
	}
	_, err := s.ReadUpgrade(ctx)
	return err
}

// shutOutStrangers waits for them to go, and keeps them from coming back.
func (s *Store) shutOutStrangers(ctx context.Context) error {
	_, format, err := s.rootInRedis(ctx)
	if err != nil {
		return err
	}
	if format == Format {
		if s.sealer.format.Store(Format); !s.named {
			return nil
		}
	}
	// A Redis that withholds PUBSUB cannot tell. A stranger that is shut out fails closed.
	strangers, err := s.Strangers(ctx)
	if _, withheld := errors.AsType[redis.Error](err); err != nil && !withheld {
		return err
	}
	if strangers > 0 {
		return ErrStrangers
	}
	if s.named {
		if err := s.setGuard(ctx, databaseField, s.databaseID, false); err != nil {
			return err
		}
	}
	if format == Format {
		return nil
	}
	if err := s.setGuard(ctx, barrierGuard, barrier, false); err != nil {
		return err
	}
	s.sealer.format.Store(Format)
	_, err = s.updateRoot(ctx, func(*rootHead) bool { return true }) // an older release cannot open it, and so cannot start
	return err
}

// KEYS: the index of finished records, then each record and its name. ARGV: a token, "1" to put the records into that index,
// then each id and name. A record gets the name if it has that still, and the journal gets an entry for it.
var copyScript = newJournalScript(`
if not journal_mark() then return behind() end
even_if_full()
for key = 2, #KEYS, 2 do
  local id, name = ARGV[key + 1], ARGV[key + 2]
  if redis.call('TYPE', KEYS[key]).ok == 'hash' then
    if redis.call('GET', KEYS[key + 1]) == id then
      redis.call('HSET', KEYS[key], 'name', name)
    else
      redis.call('HDEL', KEYS[key], 'name')
    end
    -- An older release may have changed it since its last copy. A token made of the version is added only once.
    local stored = redis.call('HMGET', KEYS[key], 'v', 'lineage')
    local token = string.sub(stored[1] or '', -10)
    if not string.find(stored[2] or '', token, 1, true) then extend_lineage(KEYS[key], token) end
    append(ARGV[1] .. ' copy ' .. id)
    -- The later score also keeps a move that is under way from removing a record whose row this copy makes Live.
    if ARGV[2] == '1' then redis.call('ZADD', KEYS[1], 'GT', now + 5000, id) end
  end
end
return {now}`)

// CopyAll gives the database a copy of each record of these kinds, with its name, and of the guards.
// With an archive, each is then looked at once for whether it has finished.
func (s *Store) CopyAll(ctx context.Context, kinds []string) error {
	// The ids are listed first, so each name that one of them still has is in the second list.
	ids, err := s.RecordIDs(ctx)
	if err != nil {
		return err
	}
	names, err := s.namesByOwner(ctx)
	if err != nil {
		return err
	}
	var within [Partitions][]string
	for _, id := range ids {
		if kind, _, _ := strings.Cut(id, "_"); id == rootID || slices.Contains(kinds, kind) {
			p, _ := PartitionOf(id) // RecordIDs has checked it
			within[p] = append(within[p], id)
		}
	}
	for p := range Partition(Partitions) {
		for some := range slices.Chunk(within[p], stretchEntries) {
			keys, args := []string{s.indexKey(p, finishedIndex)}, []any{newToken(), s.named}
			for _, id := range some {
				keys, args = append(keys, s.recordKey(p, id), s.nameKey(p, names[id])), append(args, id, names[id])
			}
			if _, err := s.runInLine(ctx, p, copyScript, keys, args...); err != nil {
				return err
			}
			if err := s.DrainJournal(ctx, p); err != nil {
				return err
			}
		}
		_, err := s.runInLine(ctx, p, appendScript, nil, newEntry(entryGuards, "-"))
		if err == nil && s.named {
			err = s.Schedule(ctx, archiveJob(p, s.Now().Add(ArchiveAfter)))
		}
		if err = errors.Join(err, s.DrainJournal(ctx, p)); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) namesByOwner(ctx context.Context) (map[string]string, error) {
	keys, err := s.keysOf(ctx, "name")
	if err != nil {
		return nil, err
	}
	names := map[string]string{}
	for some := range slices.Chunk(keys, 1000) {
		pipe := redisOf(s).Pipeline()
		for _, key := range some {
			pipe.MGet(ctx, key)
		}
		owners, err := pipe.Exec(ctx)
		if err != nil {
			return nil, unavailable(err)
		}
		for i, key := range some {
			if owner, ok := owners[i].(*redis.SliceCmd).Val()[0].(string); ok {
				names[owner] = key[strings.LastIndexByte(key, ':')+1:]
			}
		}
	}
	return names, nil
}
