package store

import (
	"context"
	"slices"
	"strings"

	"github.com/gatepost-bot/gatepost/internal/record/database"
)

// resealPage bounds the fields that are read, and swapped, at once. A part may be a megabyte.
const resealPage = 32

// KEYS: the record. ARGV, in threes: a field, the header and nonce that it was
// read with, and its new value. A field that has changed or gone since then is
// left alone, and so is the version: no reader or writer can tell that this ran.
var swapScript = newScript(`
for i = 1, #ARGV, 3 do
  local value = redis.call('HGET', KEYS[1], ARGV[i])
  if value and string.sub(value, 1, #ARGV[i + 1]) == ARGV[i + 1] then
    redis.call('HSET', KEYS[1], ARGV[i], ARGV[i + 2])
  end
end
return {now}`)

// Reseal seals with the first key whatever of a record another key sealed, and
// reports whether there was any. It does all that it can, even if it returns
// an ErrUnreadable for the rest. It does not wait for Redis's replicas: see Durably.
func (s *Store) Reseal(ctx context.Context, id string) (stale bool, err error) {
	p, err := PartitionOf(id)
	if err != nil {
		return false, err
	}
	key := s.recordKey(p, id)
	var unreadable error
	for cursor := uint64(0); ; {
		var page []string
		if page, cursor, err = redisOf(s).HScan(ctx, key, cursor, "", resealPage).Result(); err != nil {
			return stale, unavailable(err)
		}
		swaps, err := s.swapsFor(id, page)
		if err != nil {
			unreadable = err
		}
		if len(swaps) > 0 {
			stale = true
			if _, _, err := s.run(ctx, swapScript, []string{key}, swaps...); err != nil {
				return stale, err
			}
		}
		if cursor == 0 {
			return stale, unreadable
		}
	}
}

// swapsFor turns fields and their values into swapScript's arguments.
func (s *Store) swapsFor(id string, page []string) (swaps []any, unreadable error) {
	for i := 0; i < len(page); i += 2 {
		field, sealed := page[i], []byte(page[i+1])
		if !s.isStale(field, sealed) {
			continue
		}
		if plain, err := s.sealer.open(id, field, sealed); err != nil {
			unreadable = err
		} else {
			swaps = append(swaps, field, sealed[:bodyAt], s.sealer.seal(id, field, plain))
		}
	}
	return swaps, unreadable
}

// isStale reports whether a field is one of the sealed ones, and another key than the first sealed it.
func (s *Store) isStale(field string, value []byte) bool {
	return (field == headField || strings.HasPrefix(field, partPrefix)) && !s.sealer.isCurrent(value)
}

// RefuseCopiesUnderWay makes whatever has been read from Redis for the database, or from the archive
// for Redis, be read again. Otherwise a slow process could write back what has been resealed since.
func (s *Store) RefuseCopiesUnderWay(ctx context.Context) error {
	for p := Partition(0); s.db != nil && p < Partitions; p++ {
		if _, err := s.runInLine(ctx, p, appendScript, nil, newEntry(entryMarker, "-")); err != nil {
			return err
		}
		if err := s.DrainJournal(ctx, p); err != nil {
			return err
		}
		if err := s.db.RefuseEarlierMoves(ctx, int(p)); err != nil {
			return s.fromDatabase(err)
		}
		if err := redisOf(s).HSet(ctx, s.guardsKey(p), movedField, newToken()).Err(); err != nil {
			return unavailable(err)
		}
	}
	return nil
}

// ResealedRow is what became of one of the database's rows.
type ResealedRow struct {
	// Archived is false for the copy of a record that is in Redis.
	Archived, Stale bool
	Unreadable      error
}

// ResealDatabase is Reseal for every row of the database but the root's.
func (s *Store) ResealDatabase(ctx context.Context, visit func(ResealedRow)) error {
	for after := ""; s.db != nil; {
		page, err := s.db.RecordsAfter(ctx, after, resealPage)
		if len(page) == 0 || err != nil {
			return s.fromDatabase(err)
		}
		after = page[len(page)-1].ID
		page = slices.DeleteFunc(page, func(row database.Record) bool { return row.ID == rootID })
		if err := s.resealRows(ctx, page, visit); err != nil {
			return err
		}
	}
	return nil
}

// ResealRoot is Reseal for the root, in Redis and in the database.
func (s *Store) ResealRoot(ctx context.Context) (stale bool, err error) {
	if stale, err = s.Reseal(ctx, rootID); err != nil || s.db == nil {
		return stale, err
	}
	// The copy is made anew, since a key that has left the list may have sealed it.
	if _, err := s.runInLine(ctx, 0, appendScript, nil, newEntry(entryCopy, rootID)); err != nil {
		return stale, err
	}
	return stale, s.DrainJournal(ctx, 0)
}

func (s *Store) resealRows(ctx context.Context, rows []database.Record, visit func(ResealedRow)) error {
	var changed []database.Record
	for _, row := range rows {
		f, err := fieldsIn(row)
		done := ResealedRow{Archived: row.State == database.Archived, Unreadable: err}
		for field, value := range f {
			if sealed := []byte(value); !s.isStale(field, sealed) {
				continue
			} else if plain, err := s.sealer.open(row.ID, field, sealed); err != nil {
				done.Unreadable = err
			} else {
				f[field], done.Stale = string(s.sealer.seal(row.ID, field, plain)), true
			}
		}
		if visit(done); done.Stale {
			row.Fields = f.row(row.ID, row.State).Fields
			changed = append(changed, row)
		}
	}
	if len(changed) == 0 {
		return nil
	}
	return s.fromDatabase(s.db.Rewrite(ctx, changed))
}

// noticeReseal has an unnamed file filled again if a reseal has finished without it, as one on another host does.
func (s *Store) noticeReseal(ctx context.Context, copiedRoot fields) error {
	root, err := s.readFields(ctx, 0, rootID)
	if err != nil || !s.sealer.isCurrent([]byte(root[headField])) || s.sealer.isCurrent([]byte(copiedRoot[headField])) {
		return err
	}
	return s.fromDatabase(s.db.Set(ctx, copiedSetting, ""))
}
