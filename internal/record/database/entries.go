package database

import (
	"context"
	"fmt"
	"math"
	"time"
)

// The table "entries" is the archive's part of Redis's indexes. A record's own entries
// come and go with it. The others are in a queue, such as retention's.

// Entry is a record's place in an index.
type Entry struct {
	ID    string
	Score time.Time
}

func (t *transaction) addEntry(partition int, index string, score time.Time, id string, own bool) {
	t.exec(`INSERT INTO entries (name, score, id, part, own) VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING`,
		index, score.UnixMilli(), id, partition, own)
}

// Page asks for the entries of an index that follow After, by score and then id.
type Page struct {
	Index string
	// Partitions has a bit set for each partition to read.
	Partitions uint16
	Descending bool
	// After is the zero Entry for the first page.
	After Entry
	Limit int
}

// Entries returns a page.
func (db *DB) Entries(ctx context.Context, p Page) (entries []Entry, err error) {
	beyond, order, after := ">", "ASC", int64(math.MinInt64)
	if p.Descending {
		beyond, order, after = "<", "DESC", math.MaxInt64
	}
	if !p.After.Score.IsZero() {
		after = p.After.Score.UnixMilli()
	}
	query := fmt.Sprintf(`
		SELECT id, score FROM entries WHERE name = $1 AND (score, id) %s ($2, $3) AND (1 << part) & $4 <> 0
		ORDER BY score %s, id %[2]s LIMIT $5`, beyond, order)
	err = db.query(ctx, query, []any{p.Index, after, p.After.ID, int(p.Partitions), p.Limit}, func(scan func(...any) error) error {
		var id string
		var score int64
		err := scan(&id, &score)
		entries = append(entries, Entry{ID: id, Score: time.UnixMilli(score).UTC()})
		return err
	})
	return entries, err
}

// CountEntries returns the size of an index. It reads all of it.
func (db *DB) CountEntries(ctx context.Context, index string) (count int, err error) {
	err = db.queryRow(ctx, `SELECT count(*) FROM entries WHERE name = $1`, []any{index}, &count)
	return count, err
}

// IndexesOf returns an archived record's own score in each index.
func (db *DB) IndexesOf(ctx context.Context, id string) (map[string]time.Time, error) {
	indexes := map[string]time.Time{}
	err := db.query(ctx, `SELECT name, score FROM entries WHERE id = $1 AND own`, []any{id}, func(scan func(...any) error) error {
		var name string
		var score int64
		err := scan(&name, &score)
		indexes[name] = time.UnixMilli(score).UTC()
		return err
	})
	return indexes, err
}

// Enqueue takes an id out of its queue, and puts it in another unless that is "".
func (db *DB) Enqueue(ctx context.Context, partition int, id, queue string, score time.Time) error {
	return db.write(ctx, func(tx *transaction) {
		if tx.exec(`DELETE FROM entries WHERE id = $1 AND NOT own`, id); queue != "" {
			tx.addEntry(partition, queue, score, id, false)
		}
	})
}
