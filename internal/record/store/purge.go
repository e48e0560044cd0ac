package store

import (
	"context"
	"errors"
	"time"
)

// Purge is the atomic removal of a record, or of some of its parts, with its name, index entries and jobs.
type Purge struct {
	ID string
	// Version is the version that was read.
	Version int64
	// Head, if set, keeps the record: it gets this head, loses only Parts, and has those in Replace written anew.
	Head    any
	Parts   []string
	Replace map[string][]byte

	FreeName string
	Unindex  []string
	// Jobs are removed even if they are leased. Their subjects must be in the record's partition.
	Jobs []Job
	// Log is appended to the partition's audit log.
	Log []string
}

// KEYS: the record, the guards, then writes. ARGV: the version that was read, the record's id, a token, the kind of entry for a
// record that the database has, "1" to free the record's name there, then writes. Returns "ok" and that entry, "absent" or "conflict".
var purgeScript = newWritesScript(`
if not journal_mark() then return behind() end
local stored = redis.call('HMGET', KEYS[1], 'v', 'lineage', 'name')
if stored[1] ~= ARGV[1] then return {now, stored[1] and 'conflict' or 'absent'} end
even_if_full()
run_writes(3, 6)
if known == '' or not stored[2] then return {now, 'ok', ''} end
local entry = ARGV[3] .. ' ' .. ARGV[4] .. ' ' .. ARGV[2]
if ARGV[4] == 'copy' then
  extend_lineage(KEYS[1], ARGV[3])
else
  redis.call('HSET', KEYS[2], 'moved', ARGV[3])
  if stored[3] and ARGV[5] ~= '1' then entry = entry .. ' ' .. stored[3] end
end
return {now, 'ok', append(entry)}`)

// Purge does all of p, in Redis and the database, or returns ErrConflict, as does a purge
// that was resent. It compares no sealed bytes, so a reseal does not get in its way.
func (s *Store) Purge(ctx context.Context, p Purge) error {
	home, err := PartitionOf(p.ID)
	if err != nil {
		return err
	}
	defer s.cache.evict(p.ID)
	for {
		w, err := s.purgeWrites(ctx, home, p)
		if err != nil {
			return err
		}
		got, err := s.runInLine(ctx, home, purgeScript, w.keys, w.args...)
		switch {
		case err != nil:
			return err
		case got.values[0] == "absent" && s.named:
			if err := s.takeBack(ctx, home, p.ID, p.Version); err != nil {
				return err
			}
		case got.values[0] != "ok":
			return ErrConflict
		case got.values[1] == "":
			return nil
		default:
			return s.witness(ctx, home, markOf(got.values[1].(string)))
		}
	}
}

func (s *Store) purgeWrites(ctx context.Context, home Partition, p Purge) (*writes, error) {
	record, kind := s.recordKey(home, p.ID), entryPurge
	if p.Head != nil {
		kind = entryCopy
	}
	w := s.newWrites(home, []string{record, s.guardsKey(home)}, p.Version, p.ID, newToken(), kind, p.FreeName != "")
	if p.Head == nil {
		w.add("DEL", record)
		w.unindex(p.ID, finishedIndex)
	} else {
		head, err := encodeHead(p.Head)
		if err != nil {
			return nil, err
		}
		for _, name := range p.Parts {
			w.add("HDEL", record, partPrefix+name)
		}
		// The history starts anew, so that no process takes the removed parts from its cache.
		version := newVersion()
		w.add("HSET", record, versionField, version, historyField, historyEntry(version), headField, s.sealer.seal(p.ID, headField, head))
		for name, part := range p.Replace {
			w.add("HSET", record, partPrefix+name, s.sealer.seal(p.ID, partPrefix+name, part))
		}
	}
	freed := p.FreeName
	if freed == "" && p.Head == nil && s.Archiving() { // the database refuses the key from now on
		has, err := redisOf(s).HMGet(ctx, record, lineageField, nameField).Result()
		if err != nil {
			return nil, unavailable(err)
		}
		if has[0] != nil {
			freed, _ = has[1].(string)
		}
	}
	if freed != "" {
		w.add("DEL", s.nameKey(home, freed))
		w.add("HDEL", record, nameField)
	}
	w.unindex(p.ID, p.Unindex...)
	for _, job := range p.Jobs {
		w.add("ZREM", s.jobsKey(home, job.Kind), job.Subject)
		w.add("HDEL", s.leaseKey(home, job.Kind), job.Subject)
	}
	w.log(p.Log)
	return w, nil
}

// ForgetPurged lets the ids and names go that the database has kept of records purged over keep ago. It reports whether there may be more.
func (s *Store) ForgetPurged(ctx context.Context, p Partition, keep time.Duration) (more bool, err error) {
	more, err = s.db.ForgetPurged(ctx, int(p), s.Now().Add(-keep))
	return more, s.fromDatabase(err)
}

// CheckErasable returns an error unless what this process erases would stay erased.
func (s *Store) CheckErasable(ctx context.Context) error {
	upgraded, err := s.ReadUpgrade(ctx)
	if err != nil {
		return err
	}
	if !upgraded {
		return errors.New("nothing can be erased until the upgrade is complete; start gatepost serve of this release, stop every older replica, and try again")
	}
	for p := Partition(0); p < Partitions && s.db == nil; p++ {
		if journals, err := redisOf(s).Exists(ctx, s.journalKey(p)).Result(); err != nil {
			return unavailable(err)
		} else if journals > 0 {
			return errors.New("the service keeps copies in gatepost.db, which cannot be opened from here; run this command in the service's working directory")
		}
	}
	return nil
}

// Scrub removes the earlier states of records from the database's files, as far as a client can.
func (s *Store) Scrub(ctx context.Context) error {
	if s.db == nil {
		return nil
	}
	return s.db.Scrub(ctx)
}
