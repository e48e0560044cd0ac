package store

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gatepost-bot/gatepost/internal/record/database"
)

// Rebuild brings one partition of Redis into line with the database. Meanwhile the partition is
// closed to all but the rebuild's own context. One that is cut short is begun again by any process.
type Rebuild struct {
	store     *Store
	partition Partition
	// closed is the value of the journal's field of that name: this attempt's token, then from, forced, ID and emptied.
	closed string
	steps  atomic.Int64
	// written counts this attempt's writes, which are made one after another. renewed is the time of the last.
	written int64
	renewed time.Time
	// ID stays the same when another process takes the rebuild over.
	ID string
	// from is the last mark that Redis and the database are known to share.
	from int64
	// forced means that the database may be the one that is behind.
	forced bool
	// emptied means that the partition had no journal, request or run, as after a flush.
	emptied bool
	// unwitnessed are the entries that the journal had after its mark.
	unwitnessed []database.Mark
}

type rebuildKey struct{}

// rebuildOf returns the rebuild of a partition under which ctx runs, or nil.
func rebuildOf(ctx context.Context, p Partition) *Rebuild {
	if r, ok := ctx.Value(rebuildKey{}).(*Rebuild); ok && r.partition == p {
		return r
	}
	return nil
}

// rebuildLease is how long after its last step a rebuild may be taken over.
const rebuildLease = 10 * time.Second

// KEYS: a record. ARGV: an entry.
var evictedScript = newJournalScript(`
if not journal_mark() then return behind() end
if redis.call('EXISTS', KEYS[1]) == 0 then
  even_if_full()
  append(ARGV[1])
  redis.call('HSET', journal, 'evicted', 1)
end
return {now}`)

// reportEvicted makes a record's partition count as behind, until a rebuild has put the record back.
func (s *Store) reportEvicted(ctx context.Context, id string) error {
	if behind, err := s.DatabaseIsBehind(ctx); behind || err != nil { // then its row says nothing
		return cmp.Or(err, ErrDatabaseBehind)
	}
	p, _ := PartitionOf(id) // the read has checked it
	_, err := s.runOnceInLine(ctx, p, evictedScript, []string{s.recordKey(p, id)}, newEntry(entryLost, id))
	return err
}

// ErrNoRebuild means that a partition is in line after all, or that another process is rebuilding it.
var ErrNoRebuild = errors.New("there is nothing for this process to rebuild")

// KEYS: the indexes of which one has each request and run.
// ARGV: a token, the lease's length, "1" to close even a journal that holds the mark, the mark's number and entry.
// It starts the journal anew, after every number that either side has used, with the entries that the
// database may lack. Returns nothing, or the value of "closed", the new mark's number and entry, and those entries.
var closeScript = newJournalScript(`
known, known_entry = ARGV[4], ARGV[5]
local state = redis.call('HMGET', journal, 'closed', 'lease', 'mark', 'last')
local mark, last = tonumber(state[3] or 0), tonumber(state[4] or 0)
local resent = state[1] and string.match(state[1], '%S+') == ARGV[1]
if state[1] and not resent and tonumber(state[2]) > now then return {now} end
if not state[1] and ARGV[3] ~= '1' and (journal_mark() or tonumber(known) < mark) then return {now} end
local entries = {}
for number = mark + 1, last do table.insert(entries, redis.call('HGET', journal, string.format('%.0f', number)) or '') end
local plan = state[1] and string.match(state[1], ' (.*)') -- a rebuild that is taken over keeps it
local from, forced = string.format('%.0f', mark), '0'
if plan then from, forced = string.match(plan, '(%S+) (%S+)') end
if ARGV[3] == '1' then from, forced = '0', '1' end
-- A snapshot can bring back a rebuild that has long ended. That is a new loss, of all since the same mark.
local ended = tonumber(known) >= mark and redis.call('HGET', journal, known) ~= known_entry
if not plan or ended or ARGV[3] == '1' then
  local emptied = from == '0' and redis.call('EXISTS', KEYS[1], KEYS[2]) == 0
  plan = string.format('%s %s %s %d', from, forced, ARGV[1], emptied and 1 or 0)
end
local start, entry = string.format('%.0f', math.max(last, tonumber(known)) + 1), ARGV[1] .. ' marker -'
local closed = ARGV[1] .. ' ' .. plan
redis.call('DEL', journal)
redis.call('HSET', journal, 'closed', closed, 'lease', now + ARGV[2], 'mark', start, 'last', start, 'start', start, start, entry)
watch_guards()
for _, text in ipairs(entries) do append(text) end
return {now, closed, start .. ' ' .. entry, entries}`)

// BeginRebuild closes a partition that is behind the database, and returns the context under which to rebuild
// it. With force it closes any partition, and takes the database for what it is even if that is behind.
func (s *Store) BeginRebuild(ctx context.Context, p Partition, force bool) (context.Context, *Rebuild, error) {
	marks, err := s.db.Marks(ctx)
	if err != nil {
		return ctx, nil, s.fromDatabase(err)
	}
	indexes := []string{s.indexKey(p, AuditedIndex), s.indexKey(p, RunsIndex)}
	got, err := s.runInLine(ctx, p, closeScript, indexes, newToken(), rebuildLease.Milliseconds(), force, marks[p].Number, marks[p].Entry)
	if err != nil {
		return ctx, nil, err
	}
	if len(got.values) == 0 {
		return ctx, nil, ErrNoRebuild
	}
	r, start := &Rebuild{store: s, partition: p, closed: got.values[0].(string)}, markOf(got.values[1].(string))
	words := strings.Fields(r.closed)
	r.from, _ = strconv.ParseInt(words[1], 10, 64)
	r.forced, r.ID, r.emptied = words[2] == "1", words[3], words[4] == "1"
	for _, entry := range got.values[2].([]any) {
		r.unwitnessed = append(r.unwitnessed, database.Mark{Entry: entry.(string)})
	}
	ctx = context.WithValue(ctx, rebuildKey{}, r)
	// A write that was on its way may have moved the database on. It can do so only up to the journal's old end.
	for err = database.ErrOtherMark; errors.Is(err, database.ErrOtherMark) && marks[p].Number < start.Number; {
		if err = s.db.BeginRebuild(ctx, int(p), marks[p], start); errors.Is(err, database.ErrOtherMark) {
			if marks, _ = s.db.Marks(ctx); len(marks) != Partitions {
				break
			}
		}
	}
	if err != nil {
		r.Abandon(ctx)
		return ctx, nil, s.fromDatabase(err)
	}
	s.journals[p].known.Store(&start)
	return ctx, r, nil
}

// KEYS and ARGV: writes, after the length of the rebuild's lease and the number of this call.
// The client resends a script whose reply was lost, and a second run would log the same rows again.
var rebuildScript = newWritesScript(`
if tonumber(redis.call('HGET', journal, 'written') or 0) >= tonumber(ARGV[2]) then return {now} end
redis.call('HSET', journal, 'lease', now + ARGV[1], 'written', ARGV[2])
run_writes(1, 3)
return {now}`)

func (r *Rebuild) newWrites() *writes { return r.store.newWrites(r.partition, nil) }

func (r *Rebuild) run(ctx context.Context, w *writes) error {
	return r.runWithLease(ctx, w, rebuildLease)
}

func (r *Rebuild) runWithLease(ctx context.Context, w *writes, lease time.Duration) error {
	r.written, r.renewed = r.written+1, time.Now()
	_, err := r.store.runInLine(ctx, r.partition, rebuildScript, w.keys, append([]any{lease.Milliseconds(), r.written}, w.args...)...)
	return err
}

// Abandon lets the next attempt begin without waiting for the lease. The partition stays closed.
func (r *Rebuild) Abandon(ctx context.Context) { _ = r.runWithLease(ctx, r.newWrites(), 0) }

// Renew keeps the rebuild from being taken over during a long step. It costs nothing to call often.
func (r *Rebuild) Renew(ctx context.Context) error {
	if time.Since(r.renewed) < rebuildLease/10 {
		return nil
	}
	return r.run(ctx, r.newWrites())
}

// RestoreGuards raises each guard that the database has and Redis lacks, and returns those. It lowers
// none: a freeze that only Redis has may be an old one, but may also have come while the database was away.
func (r *Rebuild) RestoreGuards(ctx context.Context) (raised []string, err error) {
	s, p, w := r.store, r.partition, r.newWrites()
	wanted, err := s.db.Guards(ctx, int(p))
	if err != nil {
		return nil, s.fromDatabase(err)
	}
	has, err := redisOf(s).HGetAll(ctx, s.guardsKey(p)).Result()
	if err != nil {
		return nil, unavailable(err)
	}
	for guard, value := range wanted {
		if has[guard] != value && (has[guard] == "" || value != barrier) {
			if w.add("HSET", s.guardsKey(p), guard, value); value != barrier && guard != databaseField && !strings.HasPrefix(guard, raisedPrefix) {
				raised = append(raised, guard)
			}
		}
	}
	w.add("HSET", s.guardsKey(p), movedField, newToken())
	return raised, r.run(ctx, w)
}

// End opens the partition, and takes to the database what it now holds beyond that.
func (r *Rebuild) End(ctx context.Context) error {
	s, p := r.store, r.partition
	if err := r.restoreHeldGuards(ctx); err != nil {
		return err
	}
	if _, err := s.runInLine(ctx, p, appendScript, nil, newEntry(entryGuards, "-")); err != nil {
		return err
	}
	w := r.newWrites()
	w.add("DEL", s.replacedKey(p))
	w.add("HDEL", s.journalKey(p), "closed", "lease", "steps", "written")
	if err := r.run(ctx, w); err != nil {
		return err
	}
	ctx = context.WithValue(ctx, rebuildKey{}, nil)
	return cmp.Or(s.Announce(ctx, ""), s.DrainJournal(ctx, p)) // whoever waits for a record reads it again
}
