package database

import (
	"context"
	"encoding/json"
	"errors"
	"time"
)

// Mark is a place in a partition's journal, which lists in Redis what the database is to have.
type Mark struct {
	Number int64
	// Entry is the journal's text at that place. After Redis has lost writes, the same number can have another.
	Entry string
}

// Marks returns how far the database has got in each partition's journal.
func (db *DB) Marks(ctx context.Context) (marks []Mark, err error) {
	err = db.query(ctx, `SELECT mark, entry FROM partitions ORDER BY part`, nil, func(scan func(...any) error) error {
		marks = append(marks, Mark{})
		last := &marks[len(marks)-1]
		return scan(&last.Number, &last.Entry)
	})
	return marks, err
}

// Guards returns a partition's freezes and revocations, as Redis last had them.
func (db *DB) Guards(ctx context.Context, partition int) (guards map[string]string, err error) {
	var stored []byte
	if err = db.queryRow(ctx, `SELECT guards FROM partitions WHERE part = $1`, []any{partition}, &stored); err == nil {
		err = json.Unmarshal(stored, &guards)
	}
	return guards, err
}

// ErrOtherMark means that the database is not at the mark from which a write starts. Nothing was written.
var ErrOtherMark = errors.New("the database is at another place in the journal")

// Stretch is what the entries between two marks of a partition's journal stand for.
type Stretch struct {
	Partition int
	From, To  Mark
	At        time.Time
	// Records are Live or Purged.
	Records []Record
	// Guards replaces the partition's, unless it is nil.
	Guards map[string]string
}

// Witness stores a stretch, if the database is at its start. So the database follows
// one unbroken history of each partition, and takes nothing from a Redis that has left it.
func (db *DB) Witness(ctx context.Context, s Stretch) error {
	guards, err := json.Marshal(s.Guards)
	if err != nil {
		return err
	}
	return db.advance(ctx, s.Partition, s.From, s.To, func(tx *transaction) {
		if s.Guards != nil {
			tx.exec(`UPDATE partitions SET guards = $1 WHERE part = $2`, string(guards), s.Partition)
		}
		for _, record := range s.Records {
			tx.putRecord(s.Partition, s.To.Number, s.At, record)
		}
	})
}

// BeginRebuild moves a partition to a new mark, and so refuses every write that was prepared before.
func (db *DB) BeginRebuild(ctx context.Context, partition int, from, to Mark) error {
	return db.advance(ctx, partition, from, to, func(tx *transaction) {
		tx.exec(`UPDATE partitions SET rebuilt = mark WHERE part = $1`, partition)
	})
}

func (db *DB) advance(ctx context.Context, partition int, from, to Mark, do func(*transaction)) error {
	var advanced bool
	err := db.write(ctx, func(tx *transaction) {
		advanced = tx.exec(`UPDATE partitions SET mark = $1, entry = $2 WHERE part = $3 AND mark = $4 AND entry = $5`,
			to.Number, to.Entry, partition, from.Number, from.Entry)
		if advanced {
			do(tx)
		}
	})
	if err == nil && !advanced {
		return ErrOtherMark
	}
	return err
}
