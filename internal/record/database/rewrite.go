package database

import "context"

// RecordsAfter returns the rows that follow an id, in the order of their ids. Purged ones are left out.
func (db *DB) RecordsAfter(ctx context.Context, id string, limit int) (page []Record, err error) {
	err = db.eachRecord(ctx, `WHERE id > $1 AND state <> $2 ORDER BY id LIMIT $3`, []any{id, int(Purged), limit},
		func(r Record) { page = append(page, r) })
	return page, err
}

// Rewrite stores the Fields of each record, unless its row has been written since it was read.
func (db *DB) Rewrite(ctx context.Context, records []Record) error {
	return db.write(ctx, func(tx *transaction) {
		for _, r := range records {
			tx.exec(`UPDATE records SET fields = $1 WHERE id = $2 AND mark = $3`, r.Fields, r.ID, r.Mark)
		}
	})
}

// RefuseEarlierMoves makes Archive refuse every move that was read up to the partition's mark, as a rebuild does.
func (db *DB) RefuseEarlierMoves(ctx context.Context, partition int) error {
	return db.write(ctx, func(tx *transaction) { tx.exec(`UPDATE partitions SET rebuilt = mark WHERE part = $1`, partition) })
}
