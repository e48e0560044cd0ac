package store

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gatepost-bot/gatepost/internal/record/database"
)

// This file takes a journal to the database, one stretch at a time. journal.go says why.

// A stretch of the journal is taken to the database at once, and ends at either limit.
const (
	stretchEntries = 256
	stretchBytes   = 8 << 20
)

// KEYS: the guards, then records. ARGV: the number of an entry to look up, the two limits, then the records' ids.
// It first moves the journal's mark up to the caller's. Returns the mark, its entry, the last number, the entry
// looked up, the entries after the mark, how many of them the stretch covers, the guards, how many replicas
// to wait for, and then each record's id and fields. The stretch ends before an entry whose record is not among the keys.
var stretchScript = newJournalScript(replicasSource + `
local mark = journal_mark()
if not mark then return behind() end
local function field_of(number) return string.format('%.0f', number) end
local learned = step and mark or tonumber(known)
if learned > mark then
  even_if_full()
  redis.call('HSET', journal, 'mark', known)
  -- Some entries stay, so that whoever waits for one can still find it.
  for number = math.max(mark - 128, 1), learned - 129 do redis.call('HDEL', journal, field_of(number)) end
  mark = learned
end
local state = redis.call('HMGET', journal, 'last', field_of(mark), ARGV[1])
local last, entries = tonumber(state[1] or 0), {}
for number = mark + 1, math.min(last, mark + ARGV[2]) do table.insert(entries, field_of(number)) end
if #entries > 0 then entries = redis.call('HMGET', journal, unpack(entries)) end
local unread, room = {}, tonumber(ARGV[3])
for i = 2, #KEYS do unread[ARGV[i + 2]] = KEYS[i] end
local reply = {now, mark, state[2] or '', last, state[3] or '', entries, 0, {}, 0}
for i = 1, #entries do
  entries[i] = entries[i] or ''
  local kind, id = string.match(entries[i], '^%S+ (%S+) (%S+)')
  local key = (kind == 'copy' or kind == 'claim') and unread[id]
  if reply[7] == i - 1 and key ~= nil and room > 0 then
    reply[7] = i
    if kind == 'guards' then
      even_if_full()
      watch_guards()
      reply[8] = redis.call('HGETALL', KEYS[1])
    end
    if key then
      local fields = redis.pcall('HGETALL', key)
      if fields.err then fields = {} end
      for _, text in ipairs(fields) do room = room - #text end
      table.insert(reply, id)
      table.insert(reply, fields)
      unread[id] = false
    end
  end
end
if reply[7] > 0 then reply[9] = replicas_needed() end
return reply`)

// KEYS: a journal. ARGV: a number, and the entry that it must have unless the database has passed that.
const rewriteEntrySource = evenIfFull + `
local state = redis.call('HMGET', KEYS[1], ARGV[1], 'mark', 'last')
if state[1] ~= ARGV[2] and tonumber(state[2] or 0) <= tonumber(ARGV[1]) then return redis.error_reply('the journal has lost that entry') end
return redis.call('HSET', KEYS[1], 'last', state[3])`

// stretch is what the journal holds after its mark.
type stretch struct {
	database.Stretch
	last    int64
	sought  string
	entries []database.Mark
	// covered counts the entries that the Stretch stands for.
	covered int
	// replicas is how many of Redis's must have it first.
	replicas int64
}

func (s *Store) readStretch(ctx context.Context, p Partition, sought int64, ids []string) (stretch, error) {
	keys, args := []string{s.guardsKey(p)}, []any{sought, stretchEntries, stretchBytes}
	for _, id := range ids {
		keys, args = append(keys, s.recordKey(p, id)), append(args, id)
	}
	got, err := s.runInLine(ctx, p, stretchScript, keys, args...)
	if err != nil {
		return stretch{}, err
	}
	v := got.values
	found := stretch{last: v[2].(int64), sought: v[3].(string), covered: int(v[5].(int64)), replicas: v[7].(int64)}
	found.Stretch = database.Stretch{Partition: int(p), At: got.now, From: database.Mark{Number: v[0].(int64), Entry: v[1].(string)}}
	for i, entry := range v[4].([]any) {
		found.entries = append(found.entries, database.Mark{Number: found.From.Number + int64(i) + 1, Entry: entry.(string)})
	}
	if guards := v[6].([]any); len(guards) > 0 || slices.ContainsFunc(found.entries[:found.covered], isGuardsEntry) {
		found.Guards = witnessedGuards(fieldsOf(guards))
	}
	for i := 8; i < len(v); i += 2 {
		if copied := fieldsOf(v[i+1].([]any)); len(copied) > 0 { // otherwise it has been purged or archived
			found.Records = append(found.Records, copied.row(v[i].(string), database.Live))
		}
	}
	for _, found.To = range found.entries[:found.covered] {
		if kind, id, name := entryWords(found.To.Entry); kind == entryPurge {
			// Of two rows for one id the first counts, so a record that was made anew stays.
			found.Records = append(found.Records, database.Record{ID: id, State: database.Purged, Name: name})
		}
	}
	return found, nil
}

func isGuardsEntry(mark database.Mark) bool {
	kind, _, _ := entryWords(mark.Entry)
	return kind == entryGuards
}

// subjectsOf lists the records of which entries want a copy.
func subjectsOf(entries ...database.Mark) (ids []string) {
	for _, mark := range entries {
		if kind, id, _ := entryWords(mark.Entry); (kind == entryCopy || kind == entryClaim) && !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	return ids
}

// witness returns once the database has an entry, and so all before it. For the zero Mark, that is the journal's last.
func (s *Store) witness(ctx context.Context, p Partition, wanted database.Mark) error {
	if s.db == nil || rebuildOf(ctx, p) != nil { // a rebuild ends by taking all to the database
		return nil
	}
	j := &s.journals[p]
	defer j.needsDraining.Store(true)
	if err := j.writing.Acquire(ctx, 1); err != nil {
		return unavailableError{err}
	}
	defer j.writing.Release(1)
	for ids := subjectsOf(wanted); !slices.Contains(j.written, wanted); {
		for range len(j.changed) {
			ids = append(ids, <-j.changed)
		}
		if next, ok := j.own.stretch(p, *j.known.Load(), wanted); ok {
			if err := s.writeStretch(ctx, p, next); err != nil {
				return err
			}
			continue
		}
		// A script must be given its keys, so a first read may only show which records the next needs.
		next, err := s.readStretch(ctx, p, wanted.Number, ids)
		switch {
		case err != nil:
			return err
		case next.sought != wanted.Entry && wanted.Entry != "":
			return errEntryLost
		case wanted.Number == 0:
			wanted.Number = next.last
		}
		if wanted.Number <= next.From.Number {
			return nil
		}
		if wanted.Number > next.last {
			return errEntryLost
		}
		if ids = subjectsOf(next.entries...); next.covered == 0 {
			continue
		}
		if err := s.writeStretch(ctx, p, next); err != nil {
			return err
		}
	}
	return nil
}

// writeStretch moves the database past a stretch, or else learns where it is.
func (s *Store) writeStretch(ctx context.Context, p Partition, next stretch) error {
	// If the database were ahead of Redis's replicas, the rebuild after a failover would replace what the new master has acknowledged.
	if err := s.replicate(ctx, s.journalKey(p), next.replicas, rewriteEntrySource, next.To.Number, next.To.Entry); err != nil {
		return err
	}
	j := &s.journals[p]
	err := s.db.Witness(ctx, next.Stretch)
	if err == nil {
		j.learn(next.To)
		j.written = next.entries[:next.covered]
		return nil
	}
	if !errors.Is(err, database.ErrOtherMark) {
		return s.fromDatabase(err)
	}
	marks, err := s.db.Marks(ctx)
	switch {
	case err != nil:
		return s.fromDatabase(err)
	case marks[p].Number < next.From.Number:
		s.raiseDoubt()
		return ErrDatabaseBehind
	case marks[p].Number == next.From.Number:
		s.raiseDoubt()
		return ErrRedisBehind
	}
	j.learn(marks[p]) // the next script checks that Redis has it
	return nil
}

// ReadMarks learns how far the database has got, so that this process refuses a Redis that lacks any of it.
func (s *Store) ReadMarks(ctx context.Context) error {
	var before [Partitions]*database.Mark
	for p := range before {
		before[p] = s.journals[p].known.Load()
	}
	marks, err := s.db.Marks(ctx)
	if err != nil {
		return unavailableError{err}
	}
	if len(marks) != Partitions {
		return fmt.Errorf("the database's table partitions has %d rows in place of %d; restore it from a backup", len(marks), Partitions)
	}
	for p, mark := range marks {
		if mark.Number < before[p].Number {
			err = ErrDatabaseBehind
		}
		s.journals[p].learn(mark)
	}
	return err
}

// TryToReadMarks is ReadMarks for a read that must see what another replica has just had
// witnessed, even if Redis has lost it. Such reads go on while the database is away.
func (s *Store) TryToReadMarks(ctx context.Context) {
	if s.db == nil || s.Trouble() != nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, harmlessTimeout)
	defer cancel()
	_ = s.ReadMarks(ctx)
}

// DrainJournal takes all of a partition's journal to the database. It returns
// ErrRedisBehind or ErrDatabaseBehind if either lacks what the other knows it to have had.
func (s *Store) DrainJournal(ctx context.Context, p Partition) error {
	j := &s.journals[p]
	if err := s.witness(ctx, p, database.Mark{}); err != nil {
		return err
	}
	j.needsDraining.Store(false)
	return nil
}

// NeedsDraining reports whether this process has used a partition's journal since its last DrainJournal.
func (s *Store) NeedsDraining(p Partition) bool { return s.journals[p].needsDraining.Load() }
