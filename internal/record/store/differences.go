package store

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/record/database"
)

// A rebuild compares each record that the database has written since the last mark that it shares
// with Redis. Redis keeps a record whose lineage has all of the copy's, and otherwise gets the copy.

// Difference is a record that Redis has in another state than the database has witnessed.
type Difference struct {
	ID string
	// Was is the record in Redis, and Is what is to take its place. Either has no version
	// where there is none, and no head where it cannot be read.
	Was, Is Record
	// Purged means that retention had removed the record, so that it is no loss.
	Purged bool

	was, is fields
	rowName string // its name in the database, which even a purged record keeps
}

// Differences visits the records in which Redis differs from the database. visit is to call Replace.
func (r *Rebuild) Differences(ctx context.Context, visit func(Difference) error) error {
	err := r.compareWritten(ctx, database.Live, visit)
	switch {
	case err != nil, r.emptied: // no older state of a finished record is there to remove
	case r.forced:
		err = r.compareRedisWithArchive(ctx, visit)
	default:
		if err = r.compareWritten(ctx, database.Archived, visit); err == nil {
			err = r.compareWritten(ctx, database.Purged, visit)
		}
	}
	if err != nil {
		return err
	}
	for _, mark := range r.unwitnessed {
		var err error
		switch kind, id, _ := entryWords(mark.Entry); {
		case kind == entryClaim && !r.forced:
			err = r.compare(ctx, id, mark.Entry[:tokenLength], visit)
		case kind == entryLost:
			err = r.Compare(ctx, id, visit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// comparePage is how many records are looked up at once.
const comparePage = 256

// compareWritten compares the rows in one state that the database has written since the shared mark.
func (r *Rebuild) compareWritten(ctx context.Context, state database.State, visit func(Difference) error) error {
	for after := (database.Written{Mark: r.from}); ; {
		page, err := r.store.db.WrittenAfter(ctx, int(r.partition), state, after, comparePage)
		if err != nil || len(page) == 0 {
			return r.store.fromDatabase(err)
		}
		after = page[len(page)-1]
		ids := lists.Map(page, func(row database.Written) string { return row.ID })
		if state != database.Live {
			ids, err = r.knownToRedis(ctx, ids)
		}
		for i := 0; i < len(ids) && err == nil; i++ {
			err = r.Compare(ctx, ids[i], visit)
		}
		if err = cmp.Or(err, r.Renew(ctx)); err != nil {
			return err
		}
	}
}

// knownToRedis keeps the ids of the rows whose record or name Redis has. Of the finished ones, no other can differ.
func (r *Rebuild) knownToRedis(ctx context.Context, ids []string) ([]string, error) {
	s, pipe, found := r.store, redisOf(r.store).Pipeline(), map[string]*redis.IntCmd{}
	err := s.db.Records(ctx, ids, func(row database.Record) {
		found[row.ID] = pipe.Exists(ctx, s.recordKey(r.partition, row.ID), s.nameKey(r.partition, row.Name))
	})
	if err != nil {
		return nil, s.fromDatabase(err)
	}
	_, err = pipe.Exec(ctx)
	return slices.DeleteFunc(ids, func(id string) bool { return found[id] == nil || found[id].Val() == 0 }), unavailable(err)
}

// compareRedisWithArchive compares the records in Redis that the database has archived or purged.
// A forced rebuild shares no mark with the database, so starting from that side would read all of history.
func (r *Rebuild) compareRedisWithArchive(ctx context.Context, visit func(Difference) error) error {
	ids, err := r.store.recordIDsUnder(ctx, tags[r.partition])
	if err != nil {
		return err
	}
	for some := range slices.Chunk(ids, comparePage) {
		gone, err := r.store.ArchivedOrPurged(ctx, some)
		for _, id := range some {
			if gone[id] && err == nil {
				err = r.Compare(ctx, id, visit)
			}
		}
		if err = cmp.Or(err, r.Renew(ctx)); err != nil {
			return err
		}
	}
	return nil
}

// Compare visits one record if Redis lacks any of what the database has of it, or the database does not have it.
func (r *Rebuild) Compare(ctx context.Context, id string, visit func(Difference) error) error {
	return r.compare(ctx, id, "", visit)
}

// compare is Compare, but also visits a record whose copy lacks the entry with the token claim.
// Nobody was granted that claim, and it may have missed a freeze or repeated a key.
func (r *Rebuild) compare(ctx context.Context, id, claim string, visit func(Difference) error) error {
	if err := r.Renew(ctx); err != nil {
		return err
	}
	s := r.store
	row, err := s.db.Record(ctx, id)
	if err != nil {
		return s.fromDatabase(err)
	}
	d := Difference{ID: id, Purged: row.State == database.Purged, rowName: row.Name}
	if d.was, err = s.readFields(ctx, r.partition, id); err != nil {
		return err
	}
	if row.State == database.Live || row.State == database.Archived {
		if d.is, err = fieldsIn(row); err != nil {
			d.is = fields{versionField: "1", lineageField: "damaged", nameField: row.Name} // so that it can never run
		}
	}
	has, wanted := d.was[lineageField], d.is[lineageField]
	switch {
	case len(d.was) == 0 && row.State != database.Live:
		return r.dropRival(ctx, d, visit)
	case len(d.was) > 0 && d.is != nil && strings.HasPrefix(has, wanted) && strings.Contains(wanted, claim):
		return nil
	}
	d.Was, _ = s.openWhole(id, d.was) // its owner cannot place one that does not open
	d.Is, _ = s.openWhole(id, d.is)
	if err := r.dropRival(ctx, d, visit); err != nil {
		return err
	}
	return visit(d)
}

// dropRival visits another record that has d's name in Redis, and so repeats d's call. It has taken
// the name since Redis forgot d, or it had the name first, was lost, and has come back with a backup.
func (r *Rebuild) dropRival(ctx context.Context, d Difference, visit func(Difference) error) error {
	s, name := r.store, d.rowName
	if name == "" {
		return nil
	}
	owner, err := redisOf(s).MGet(ctx, s.nameKey(r.partition, name)).Result()
	if err != nil {
		return unavailable(err)
	}
	rival, _ := owner[0].(string)
	if rival == "" || rival == d.ID {
		return nil
	}
	if r.forced { // the other may be the rightful owner by now
		delete(d.is, nameField)
		return nil
	}
	// One that the database knows had the name earlier, and is compared in its own turn.
	if state, err := s.db.StateOf(ctx, rival); state != 0 || err != nil {
		return s.fromDatabase(err)
	}
	return r.Compare(ctx, rival, visit)
}

// readFields returns a record's hash, which is empty if there is none.
func (s *Store) readFields(ctx context.Context, p Partition, id string) (fields, error) {
	_, reply, err := s.run(ctx, readFieldsScript, []string{s.recordKey(p, id)})
	if err != nil {
		return nil, err
	}
	return fieldsOf(reply[0].([]any)), nil
}

var readFieldsScript = newScript(`
return {now, redis.call('TYPE', KEYS[1]).ok == 'hash' and redis.call('HGETALL', KEYS[1]) or {}}`)

// Replace puts the database's state of a record in place of Redis's, appends to the
// audit log, and notes the record as Replaced unless its version stays the same.
func (r *Rebuild) Replace(ctx context.Context, d Difference, was, is Placement, log []string) error {
	s, p, w := r.store, r.partition, r.newWrites()
	w.add("DEL", s.recordKey(p, d.ID))
	w.unindex(d.ID, slices.AppendSeq([]string{finishedIndex}, maps.Keys(was.Index))...)
	if name := d.was[nameField]; name != "" && name != d.is[nameField] && name != d.rowName {
		if owner, err := redisOf(s).MGet(ctx, s.nameKey(p, name)).Result(); err != nil {
			return unavailable(err)
		} else if owner[0] == d.ID {
			w.add("DEL", s.nameKey(p, name))
		}
	}
	w.put(d.ID, d.is)
	w.index(d.ID, is.Index)
	for _, job := range is.Jobs {
		w.schedule(job)
	}
	if s.named && !is.ArchiveAt.IsZero() {
		w.index(d.ID, map[string]time.Time{finishedIndex: is.ArchiveAt})
		w.schedule(archiveJob(p, is.ArchiveAt))
	}
	w.log(log)
	if d.Was.Version != d.Is.Version && !d.Purged {
		w.add("SADD", s.replacedKey(p), d.ID)
	}
	s.cache.evict(d.ID)
	return r.run(ctx, w)
}

// Replaced lists the records that this rebuild, or one that it took over, has put back or dropped.
func (r *Rebuild) Replaced(ctx context.Context) ([]string, error) {
	ids, err := redisOf(r.store).SMembers(ctx, r.store.replacedKey(r.partition)).Result()
	slices.Sort(ids)
	return ids, unavailable(err)
}
