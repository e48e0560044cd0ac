package store

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/gatepost-bot/gatepost/internal/record/database"
)

// A move has three steps: read finished records at a place in the journal, store them in
// the database, and remove from Redis those that have not changed since. Each is safe to repeat.

// A move ends at either limit, or at that for a stretch's bytes.
const (
	moveRecords     = 256
	moveCheckpoints = 64
)

// KEYS: the index of finished records, the checkpoints, the guards, the log, then records. ARGV: a marker, its token, the latest
// score to take, the limits of bytes and of checkpoints, then the records' ids. Returns the marker's mark, the number of
// the first checkpoint, the checkpoints, and then each record's id and fields. Records wait until all checkpoints fit.
// So does one with an entry that no checkpoint holds, as it has if Redis has gone back since the log was folded.
var readMoveScript = newJournalScript(`
local function extend_lineage_in(fields, record)
  local at = 1
  while at < #fields and fields[at] ~= 'lineage' do at = at + 2 end
  fields[at] = 'lineage'
  fields[at + 1] = (fields[at + 1] or '') .. ARGV[2]
  redis.call('HSET', record, 'lineage', fields[at + 1])
end
if not journal_mark() then return behind() end
even_if_full()
local first = tonumber(redis.call('HGET', KEYS[3], 'checkpoints') or 0)
local reply = {now, append(ARGV[1]), first, redis.call('LRANGE', KEYS[2], 0, ARGV[5] - 1)}
local room = redis.call('LLEN', KEYS[2]) > #reply[4] and 0 or tonumber(ARGV[4])
local scores, unfolded = {}, {}
if #KEYS > 4 then
  scores = redis.call('ZMSCORE', KEYS[1], unpack(ARGV, 6))
  for _, entry in ipairs(redis.call('LRANGE', KEYS[4], 0, -1)) do unfolded[string.match(entry, '%S*')] = true end
end
for i, score in ipairs(scores) do
  if room > 0 and score and tonumber(score) <= tonumber(ARGV[3]) and not unfolded[ARGV[i + 5]] then
    local fields = redis.pcall('HGETALL', KEYS[i + 4])
    if fields.err then fields = {} end
    if #fields > 0 then extend_lineage_in(fields, KEYS[i + 4]) end
    for _, text in ipairs(fields) do room = room - #text end
    table.insert(reply, ARGV[i + 5])
    table.insert(reply, fields)
  end
end
return reply`)

// ARGV: an entry. Returns its mark.
var appendScript = newJournalScript(`
if not journal_mark() then return behind() end
even_if_full()
return {now, append(ARGV[1])}`)

// KEYS: the guards, the checkpoints, the index of finished records, then for each record its key, its name's and its other indexes'.
// ARGV: a new token "moved", the number of the first checkpoint to keep, the move's mark and its latest score, the number of
// records and their ids, then for each its version, the number of its keys, and "moved" or "stays". Returns the first score
// that is left or 0, and how many records are due. A rebuild or CopyAll since the mark may have made a record's row Live again.
var removeMovedScript = newJournalScript(`
local function what_is_left()
  return {now, tonumber(redis.call('ZRANGE', KEYS[3], 0, 0, 'WITHSCORES')[2] or 0), redis.call('ZCOUNT', KEYS[3], '-inf', now)}
end
if not journal_mark() then return behind() end
if tonumber(redis.call('HGET', journal, 'start') or 0) > tonumber(ARGV[3]) then return what_is_left() end
even_if_full()
local first = tonumber(redis.call('HGET', KEYS[1], 'checkpoints') or 0)
if tonumber(ARGV[2]) > first then
  redis.call('LTRIM', KEYS[2], ARGV[2] - first, -1)
  redis.call('HSET', KEYS[1], 'checkpoints', ARGV[2])
end
redis.call('HSET', KEYS[1], 'moved', ARGV[1])

local leaving, deleted = {}, {}
local function leave(index, id)
  leaving[index] = leaving[index] or {}
  table.insert(leaving[index], id)
end
local key, arg = 4, 6 + ARGV[5]
for i, score in ipairs(arg > 6 and redis.call('ZMSCORE', KEYS[3], unpack(ARGV, 6, arg - 1)) or {}) do
  local id, version, count = ARGV[5 + i], ARGV[arg], tonumber(ARGV[arg + 1])
  local stored = redis.pcall('HGET', KEYS[key], 'v')
  if tonumber(score or 0) <= tonumber(ARGV[4]) and (type(stored) == 'string' and stored or '') == version then
    leave(KEYS[3], id)
    for index = key + 2, key + count - 1 do leave(KEYS[index], id) end
    if ARGV[arg + 2] == 'moved' then
      table.insert(deleted, KEYS[key])
      if redis.call('GET', KEYS[key + 1]) == id then table.insert(deleted, KEYS[key + 1]) end
    end
  end
  key, arg = key + count, arg + 3
end
for index, ids in pairs(leaving) do redis.call('ZREM', index, unpack(ids)) end
if #deleted > 0 then redis.call('DEL', unpack(deleted)) end
return what_is_left()`)

// Archive moves some of a partition's finished records to the database, with its audit checkpoints. It returns
// when there will be more to move, or zero. fold must put all of the log into checkpoints,
// so that no record's rows are in the archive while only Redis has their entries.
func (s *Store) Archive(ctx context.Context, p Partition, place Placer, fold func() error) (next time.Time, err error) {
	began := s.Now()
	due, err := s.List(ctx, Query{Indexes: []string{finishedIndex}, Within: []Partition{p}, Limit: moveRecords})
	if err == nil {
		err = fold()
	}
	if err != nil {
		return next, err
	}
	keys := []string{s.indexKey(p, finishedIndex), s.checkpointsKey(p), s.guardsKey(p), s.logKey(p)}
	args := []any{newEntry(entryMarker, "-"), newToken(), began.UnixMilli(), stretchBytes, moveCheckpoints}
	for _, entry := range due {
		if !entry.Score.After(began) {
			keys, args = append(keys, s.recordKey(p, entry.ID)), append(args, entry.ID)
		}
	}
	got, err := s.runInLine(ctx, p, readMoveScript, keys, args...)
	if err != nil {
		return next, err
	}
	mark := markOf(got.values[0].(string))
	move := database.Move{Partition: int(p), Mark: mark.Number, At: got.now, FirstCheckpoint: got.values[1].(int64)}
	for _, signed := range got.values[2].([]any) {
		move.Checkpoints = append(move.Checkpoints, signed.(string))
	}
	removal := s.newRemoval(p, move, began)
	versions := map[string]string{}
	for i := 3; i < len(got.values); i += 2 {
		id, f := got.values[i].(string), fieldsOf(got.values[i+1].([]any))
		versions[id] = f[versionField]
		if placement, ok := s.placeFinished(id, f, place); ok {
			move.Records = append(move.Records, database.Moved{Record: f.row(id, database.Archived), Index: placement.Index})
		} else {
			removal.remove(id, versions[id], nil)
		}
	}
	archived, err := s.storeMove(ctx, p, mark, move)
	if err != nil {
		return next, err
	}
	for _, moved := range move.Records {
		if slices.Contains(archived, moved.ID) {
			removal.remove(moved.ID, versions[moved.ID], &moved)
		}
	}
	left, err := removal.run(ctx)
	switch {
	case err != nil:
		return next, err
	case len(move.Checkpoints) == moveCheckpoints, left.due >= moveRecords:
		return s.Now(), nil
	case left.first.IsZero():
		return next, nil
	default:
		return slices.MaxFunc([]time.Time{left.first, s.Now().Add(moveEvery)}, time.Time.Compare), nil
	}
}

// moveEvery lets records gather, since most of a move's cost does not depend on their number.
const moveEvery = 2 * time.Second

// placeFinished reports false for a record that stays in Redis: it is under way again, or cannot be read.
func (s *Store) placeFinished(id string, f fields, place Placer) (placement Placement, ok bool) {
	record, err := s.openWhole(id, f)
	if err == nil {
		placement, err = place(record)
	}
	return placement, err == nil && !placement.ArchiveAt.IsZero()
}

// storeMove writes a move between two marks. The first shows that it was read from a Redis that is in line
// with the database. The second is past it, so that a backup of the database from before it is known for one.
func (s *Store) storeMove(ctx context.Context, p Partition, read database.Mark, move database.Move) (archived []string, err error) {
	if err := s.witness(ctx, p, read); err != nil {
		return nil, err
	}
	if archived, err = s.db.Archive(ctx, move); errors.Is(err, database.ErrOtherMark) {
		return nil, ErrRedisBehind
	} else if err != nil {
		return nil, s.fromDatabase(err)
	}
	if _, err := s.runInLine(ctx, p, appendScript, nil, newEntry(entryMarker, "-")); err != nil {
		return nil, err
	}
	return archived, s.DrainJournal(ctx, p)
}

// removal is the input of removeMovedScript.
type removal struct {
	*writes
	ids, details []any
}

func (s *Store) newRemoval(p Partition, move database.Move, latest time.Time) *removal {
	// The last checkpoint stays, since the next is chained to it.
	keepFrom := move.FirstCheckpoint + int64(max(len(move.Checkpoints)-1, 0))
	keys := []string{s.guardsKey(p), s.checkpointsKey(p), s.indexKey(p, finishedIndex)}
	return &removal{writes: s.newWrites(p, keys, newToken(), keepFrom, move.Mark, latest.UnixMilli())}
}

// remove takes a record that still has this version out of the finished ones, and out of Redis if it has moved.
func (r *removal) remove(id, version string, moved *database.Moved) {
	outcome := "moved"
	if moved == nil {
		moved, outcome = &database.Moved{}, "stays"
	}
	r.store.cache.evict(id)
	r.keys = append(r.keys, r.store.recordKey(r.partition, id), r.store.nameKey(r.partition, moved.Name))
	for index := range moved.Index {
		r.keys = append(r.keys, r.store.indexKey(r.partition, index))
	}
	r.ids, r.details = append(r.ids, id), append(r.details, version, 2+len(moved.Index), outcome)
}

// unmoved is what a partition has left to move: when the first record may leave, or zero, and how many may already.
type unmoved struct {
	first time.Time
	due   int64
}

func (r *removal) run(ctx context.Context) (left unmoved, err error) {
	got, err := r.store.runInLine(ctx, r.partition, removeMovedScript, r.keys, slices.Concat(r.args, []any{len(r.ids)}, r.ids, r.details)...)
	if err != nil {
		return left, err
	}
	if first := got.values[0].(int64); first != 0 {
		left.first = time.UnixMilli(first).UTC()
	}
	left.due = got.values[1].(int64)
	return left, nil
}
