package database

import "context"

// Checkpoint is one row of the table "checkpoints": a signed stretch of a partition's audit log.
type Checkpoint struct {
	Number int64
	Signed string
}

// Checkpoints returns up to limit of a partition's checkpoints, from the number first up to, but without, end.
func (db *DB) Checkpoints(ctx context.Context, partition int, first, end int64, limit int) (found []Checkpoint, err error) {
	err = db.query(ctx, `SELECT number, signed FROM checkpoints WHERE part = $1 AND number >= $2 AND number < $3 ORDER BY number LIMIT $4`,
		[]any{partition, first, end, limit}, func(scan func(...any) error) error {
			found = append(found, Checkpoint{})
			return scan(&found[len(found)-1].Number, &found[len(found)-1].Signed)
		})
	return found, err
}

// LastCheckpoint returns a partition's newest checkpoint. If it has none, that is empty and has the number -1.
func (db *DB) LastCheckpoint(ctx context.Context, partition int) (Checkpoint, error) {
	last := Checkpoint{Number: -1}
	err := db.queryRow(ctx, `SELECT number, signed FROM checkpoints WHERE part = $1 ORDER BY number DESC LIMIT 1`, []any{partition}, &last.Number, &last.Signed)
	return last, err
}

// ShortenLog puts a note in the place of a checkpoint, if that is still there, and removes all before it.
func (db *DB) ShortenLog(ctx context.Context, partition int, last Checkpoint, note []byte) error {
	return db.write(ctx, func(tx *transaction) {
		if tx.exec(`UPDATE checkpoints SET signed = $1 WHERE part = $2 AND number = $3 AND signed = $4`, note, partition, last.Number, []byte(last.Signed)) {
			tx.exec(`DELETE FROM checkpoints WHERE part = $1 AND number < $2`, partition, last.Number)
		}
	})
}
