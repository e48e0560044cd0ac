package database

import (
	"context"
	"database/sql"
	"slices"
	"time"
)

// State says where a record is.
type State int

const (
	// Live is a copy of a record that is in Redis.
	Live State = iota + 1
	// Archived is the record itself, unless Redis has taken it back to change it.
	Archived
	// Purged keeps only the id and the name of a record, so that neither comes back.
	Purged
)

// Record is one row of the table "records".
type Record struct {
	ID    string
	State State
	// Name is the digest of its idempotency key, or "".
	Name string
	// Fields is its hash in Redis, sealed as it is there.
	Fields []byte
	// Mark is the place in the journal at which it was written.
	Mark int64
}

// putRecord writes a row and leaves it no entries of its own, unless it has been written at that mark or a later one.
func (t *transaction) putRecord(partition int, mark int64, at time.Time, r Record) bool {
	args := []any{r.ID, partition, int(r.State), mark, at.UnixMilli(), sql.NullString{String: r.Name, Valid: r.Name != ""}, r.Fields}
	// The usual row is Live or new. Neither has entries, and the first need not touch the index of names.
	if t.exec(`
		UPDATE records SET state = $3, mark = $4, written = $5, fields = $7
		WHERE id = $1 AND part = $2 AND name IS NOT DISTINCT FROM $6 AND mark < $4 AND state = $8`, append(args, int(Live))...) ||
		t.exec(`INSERT INTO records (id, part, state, mark, written, name, fields) VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING`, args...) {
		return true
	}
	written := t.exec(`UPDATE records SET part = $2, state = $3, mark = $4, written = $5, name = $6, fields = $7 WHERE id = $1 AND mark < $4`, args...)
	if written {
		t.exec(`DELETE FROM entries WHERE id = $1 AND own`, r.ID)
	}
	return written
}

const selectRecords = `SELECT id, state, COALESCE(name, ''), fields, mark FROM records `

func (db *DB) eachRecord(ctx context.Context, where string, args []any, visit func(Record)) error {
	return db.query(ctx, selectRecords+where, args, func(scan func(...any) error) error {
		var r Record
		err := scan(&r.ID, &r.State, &r.Name, &r.Fields, &r.Mark)
		if err == nil {
			visit(r)
		}
		return err
	})
}

// Record returns a row, or the zero Record if there is none.
func (db *DB) Record(ctx context.Context, id string) (found Record, err error) {
	err = db.eachRecord(ctx, `WHERE id = $1`, []any{id}, func(r Record) { found = r })
	return found, err
}

// idsPerQuery keeps the number of different statements small.
const idsPerQuery = 32

// Records visits those of the rows that exist, in any order. Only one is in memory at a time.
func (db *DB) Records(ctx context.Context, ids []string, visit func(Record)) error {
	for some := range slices.Chunk(ids, idsPerQuery) {
		var args []any
		if err := db.eachRecord(ctx, `WHERE id IN `+oneOf(&args, some), args, visit); err != nil {
			return err
		}
	}
	return nil
}

// StateOf returns a record's state, or 0 if it has no row.
func (db *DB) StateOf(ctx context.Context, id string) (state State, err error) {
	err = db.queryRow(ctx, `SELECT state FROM records WHERE id = $1`, []any{id}, &state)
	return state, err
}

// States visits the state of each of the records that has a row.
func (db *DB) States(ctx context.Context, ids []string, visit func(id string, state State)) error {
	for some := range slices.Chunk(ids, idsPerQuery) {
		var args []any
		query := `SELECT id, state FROM records WHERE id IN ` + oneOf(&args, some)
		err := db.query(ctx, query, args, func(scan func(...any) error) error {
			var r Record
			err := scan(&r.ID, &r.State)
			if err == nil {
				visit(r.ID, r.State)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Owner returns the id of the record that has a name, or "".
func (db *DB) Owner(ctx context.Context, name string) (id string, err error) {
	err = db.queryRow(ctx, `SELECT id FROM records WHERE name = $1 ORDER BY mark LIMIT 1`, []any{name}, &id)
	return id, err
}

// Written is where a row stands among those of its partition and state.
type Written struct {
	Mark int64
	ID   string
}

// WrittenAfter returns a page of a partition's rows in one state, in the order of their marks.
func (db *DB) WrittenAfter(ctx context.Context, partition int, state State, after Written, limit int) (page []Written, err error) {
	err = db.query(ctx, `SELECT mark, id FROM records WHERE part = $1 AND state = $2 AND (mark, id) > ($3, $4) ORDER BY mark, id LIMIT $5`,
		[]any{partition, int(state), after.Mark, after.ID, limit}, func(scan func(...any) error) error {
			page = append(page, Written{})
			return scan(&page[len(page)-1].Mark, &page[len(page)-1].ID)
		})
	return page, err
}

// PurgedSince returns the ids of a partition's rows that were purged after a mark, and since a time.
func (db *DB) PurgedSince(ctx context.Context, partition int, mark int64, since time.Time) (ids []string, err error) {
	// Only the marks are indexed, so the time is turned into one.
	err = db.query(ctx, `
		SELECT id FROM records WHERE part = $1 AND state = $2 AND mark > $3 AND mark > COALESCE(
			(SELECT mark FROM records WHERE part = $1 AND state = $2 AND written < $4 ORDER BY mark DESC LIMIT 1), 0)
		ORDER BY mark, id`,
		[]any{partition, int(Purged), mark, since.UnixMilli()}, func(scan func(...any) error) error {
			ids = append(ids, "")
			return scan(&ids[len(ids)-1])
		})
	return ids, err
}

// ForgetPurged removes some of the rows that were purged before a time, and reports whether there were any.
func (db *DB) ForgetPurged(ctx context.Context, partition int, before time.Time) (found bool, err error) {
	var removed bool
	err = db.write(ctx, func(tx *transaction) {
		removed = tx.exec(`
			DELETE FROM records WHERE written < $3 AND id IN (SELECT id FROM records WHERE part = $1 AND state = $2 ORDER BY mark, id LIMIT 1000)`,
			partition, int(Purged), before.UnixMilli())
	})
	return err == nil && removed, err
}

// Move is what leaves one partition of Redis in one step.
type Move struct {
	Partition int
	// Mark is the place in the journal at which all of this was read. The database has passed it.
	Mark    int64
	At      time.Time
	Records []Moved
	// Checkpoints are the audit log's, of which the first has the number FirstCheckpoint.
	Checkpoints     []string
	FirstCheckpoint int64
}

// Moved is an Archived record, with its score in each index.
type Moved struct {
	Record
	Index map[string]time.Time
}

// Archive stores a move, and returns the ids of its records but for those that have a later copy.
// It returns ErrOtherMark if the partition was rebuilt after the move was read.
func (db *DB) Archive(ctx context.Context, m Move) ([]string, error) {
	var current bool
	var archived []string
	err := db.write(ctx, func(tx *transaction) {
		// The update changes nothing, but locks the row against a rebuild.
		if current = tx.exec(`UPDATE partitions SET rebuilt = rebuilt WHERE part = $1 AND rebuilt < $2 AND mark >= $2`, m.Partition, m.Mark); !current {
			return
		}
		for i, signed := range m.Checkpoints {
			tx.exec(`INSERT INTO checkpoints (part, number, signed) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, m.Partition, m.FirstCheckpoint+int64(i), []byte(signed))
		}
		for _, r := range m.Records {
			if !tx.putRecord(m.Partition, m.Mark, m.At, r.Record) {
				continue
			}
			for index, score := range r.Index {
				tx.addEntry(m.Partition, index, score, r.ID, true)
			}
			archived = append(archived, r.ID)
		}
	})
	switch {
	case err != nil:
		return nil, err
	case !current:
		return nil, ErrOtherMark
	default:
		return archived, nil
	}
}
