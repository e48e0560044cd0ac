package store

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/gatepost-bot/gatepost/internal/record/database"
)

// Scan is a pass over the records of one kind in some indexes, merged by score.
type Scan struct {
	Indexes []string
	Kind    string
	// Their scores are from Since up to, but without, Until. Either may be zero.
	Since, Until time.Time
	Descending   bool
	// Archived is as in a Query.
	Archived bool
}

const (
	scanPage = 256
	// scanBatch bounds the records in memory, each of which may hold megabytes.
	scanBatch = 32
)

// Scan reads records with all of their parts, a batch at a time. It goes on after ErrNotFound and
// ErrUnreadable, with which the Record still has its id and whatever did open. Unlike Load,
// it does not wait until the database has witnessed a commit, so nothing may act on what it yields.
func (s *Store) Scan(ctx context.Context, scan Scan) iter.Seq2[Record, error] {
	query := Query{Indexes: scan.Indexes, Descending: scan.Descending, Archived: scan.Archived, Limit: scanPage}
	start, isPast := scan.Since, func(e Entry) bool { return !scan.Until.IsZero() && !e.Score.Before(scan.Until) }
	if scan.Descending {
		start, isPast = scan.Until, func(e Entry) bool { return e.Score.Before(scan.Since) }
	}
	if !start.IsZero() {
		query.After.Score = start.Add(time.Millisecond - 1).Truncate(time.Millisecond)
	}
	return func(yield func(Record, error) bool) {
		if err := s.checkRedisInLine(ctx); err != nil {
			yield(Record{}, err)
			return
		}
		for page, err := range s.Pages(ctx, query) {
			if err != nil {
				yield(Record{}, err)
				return
			}
			last := isPast(page[len(page)-1])
			page = slices.DeleteFunc(page, func(e Entry) bool { return isPast(e) || !IsKind(e.ID, scan.Kind) })
			for batch := range slices.Chunk(page, scanBatch) {
				found, err := s.readBatch(ctx, batch)
				if err != nil {
					yield(Record{}, err)
					return
				}
				for _, entry := range batch {
					if !yield(s.openWhatOpens(entry.ID, found[entry.ID])) {
						return
					}
				}
			}
			if last {
				return
			}
		}
	}
}

// readBatch returns the fields of those of the records that exist, in one round trip to Redis and one to the database.
func (s *Store) readBatch(ctx context.Context, batch []Entry) (map[string]fields, error) {
	pipe, hashes := redisOf(s).Pipeline(), make([]*redis.MapStringStringCmd, len(batch))
	for i, entry := range batch {
		p, _ := PartitionOf(entry.ID) // a malformed id is simply not found
		hashes[i] = pipe.HGetAll(ctx, s.recordKey(p, entry.ID))
	}
	_, _ = pipe.Exec(ctx) // each command has its own error
	found := make(map[string]fields, len(batch))
	var missing, takenBack []string
	for i, hash := range hashes {
		if err := hash.Err(); err != nil && !redis.HasErrorPrefix(err, "WRONGTYPE") {
			return nil, unavailable(err)
		}
		if found[batch[i].ID] = hash.Val(); len(hash.Val()) == 0 && s.named {
			missing = append(missing, batch[i].ID)
		}
	}
	if len(missing) == 0 {
		return found, nil
	}
	err := s.fromDatabase(s.db.Records(ctx, missing, func(row database.Record) {
		if row.State == database.Live {
			takenBack = append(takenBack, row.ID)
		} else if f, err := fieldsIn(row); err == nil {
			found[row.ID] = f
		} else if row.State == database.Archived {
			found[row.ID] = fields{versionField: "damaged"}
		}
	}))
	for i := 0; i < len(takenBack) && err == nil; i++ {
		p, _ := PartitionOf(takenBack[i])
		found[takenBack[i]], err = s.readFields(ctx, p, takenBack[i])
	}
	return found, err
}

// openWhatOpens is openWhole, but leaves out only the parts that are unreadable.
func (s *Store) openWhatOpens(id string, f fields) (Record, error) {
	record, failure := s.openRecord(id, f[versionField], f[headField])
	if failure != nil {
		return Record{ID: id}, failure
	}
	record.Now, record.Parts = s.Now(), make(map[string][]byte, len(f))
	for _, name := range f.partNames() {
		if part, err := s.sealer.open(id, partPrefix+name, []byte(f[partPrefix+name])); err == nil {
			record.Parts[name] = part
		} else {
			failure = cmp.Or(failure, err)
		}
	}
	return record, failure
}
