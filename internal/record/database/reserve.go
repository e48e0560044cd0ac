package database

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
)

// PostgreSQL needs room even to delete, and does not tell a client how much its disk has. So the table
// "reserve" takes up some. When a write does not fit, the table is emptied, and new work is refused so that
// purges have that room. New work goes on once the disk has more, or the purges have left enough within the tables.

const (
	// fullSetting is set from when the reserve is given up until new work may go on.
	fullSetting = "full"
	reserveSize = 8 << 20
	// leastReserve is never left to new work, however often the disk fills.
	leastReserve = 1 << 20
	// reserveRowSize is what a row of the reserve takes up, with its share of the page.
	reserveRowSize = 1 << 10
	// reusableSize is what the purges must have freed. indexRoom is left for the indexes while that is tried.
	reusableSize = 2 << 20
	indexRoom    = 256 << 10
	// reserveLock is the advisory lock that lets one replica at a time work on the reserve.
	reserveLock = 0x67617465706f7374
)

// KeepReserve fills PostgreSQL's reserve if it is empty, and on a full disk makes what room it can. It is to be called every few seconds.
func (db *DB) KeepReserve(ctx context.Context) error {
	if db.file != "" {
		return nil
	}
	conn, err := db.writes.Conn(ctx)
	if err != nil {
		return unavailable(err)
	}
	defer conn.Close()
	var locked bool
	if err := conn.QueryRowContext(ctx, `SELECT pg_try_advisory_lock($1)`, reserveLock).Scan(&locked); err != nil || !locked {
		return unavailable(err)
	}
	r := reserveTable{conn}
	defer func() { _ = r.exec(ctx, `SELECT pg_advisory_unlock($1)`, reserveLock) }() // it also ends with the connection

	if err = db.CheckRoom(ctx); err == nil {
		err = r.fillIfEmpty(ctx)
	}
	if errors.Is(err, ErrFull) {
		if err = r.regainRoom(ctx); err == nil {
			db.foundFull.Store(nil)
		}
	}
	return err
}

// checkReserve returns ErrFull while the reserve has been given up, on any replica.
func (db *DB) checkReserve(ctx context.Context) error {
	if db.file != "" {
		return nil
	}
	full, err := db.Setting(ctx, fullSetting)
	if full != "" {
		return fmt.Errorf("%w: %w", ErrUnavailable, ErrFull)
	}
	return err
}

// reserveTable works on the connection that has the lock.
type reserveTable struct{ conn *sql.Conn }

func (r reserveTable) exec(ctx context.Context, query string, args ...any) error {
	_, err := r.conn.ExecContext(ctx, query, args...)
	return unavailable(err)
}

func (r reserveTable) size(ctx context.Context) (size int64, err error) {
	err = r.conn.QueryRowContext(ctx, `SELECT pg_relation_size('reserve')`).Scan(&size)
	return size, unavailable(err)
}

// resize makes the reserve this large. If that does not fit, it has taken up all the room there was.
func (r reserveTable) resize(ctx context.Context, size int64) error {
	if err := r.exec(ctx, `TRUNCATE reserve`); err != nil {
		return err
	}
	return r.exec(ctx, `INSERT INTO reserve SELECT '' FROM generate_series(1, $1::integer)`, size/reserveRowSize)
}

// fillIfEmpty is for a new database, and for one that has restarted after a crash, which empties an unlogged table.
func (r reserveTable) fillIfEmpty(ctx context.Context) error {
	if size, err := r.size(ctx); err != nil || size > 0 {
		return err
	}
	return r.resize(ctx, reserveSize)
}

// regainRoom gives up the reserve, and ends the refusal of new work if there is room for some. The reserve
// then gets half of what the disk has free, since indexes grow even while the tables reuse their pages.
func (r reserveTable) regainRoom(ctx context.Context) error {
	err := r.resize(ctx, 0)
	if err == nil {
		err = r.exec(ctx, `INSERT INTO settings (name, value) VALUES ($1, 'yes') ON CONFLICT DO NOTHING`, fullSetting)
	}
	if err == nil {
		err = r.exec(ctx, `VACUUM (INDEX_CLEANUP ON) records, entries, checkpoints, shares, accounts, partitions, settings`)
	}
	if err != nil {
		return err
	}
	free := int64(2 * reserveSize)
	if err = r.resize(ctx, free); errors.Is(err, ErrFull) {
		if free, err = r.size(ctx); err == nil {
			err = r.tryReusing(ctx, free)
		}
	}
	if err != nil {
		return errors.Join(err, r.resize(ctx, 0))
	}
	if err := r.resize(ctx, max(free/2, leastReserve)); err != nil && !errors.Is(err, ErrFull) {
		return err
	}
	return r.exec(ctx, `DELETE FROM settings WHERE name = $1`, fullSetting)
}

// tryReusing checks that new records fit while the reserve takes up what the disk has free.
func (r reserveTable) tryReusing(ctx context.Context, free int64) error {
	if err := r.resize(ctx, free-indexRoom); err != nil {
		return err
	}
	tx, err := r.conn.BeginTx(ctx, nil)
	if err != nil {
		return unavailable(err)
	}
	const rows = 32
	_, err = tx.ExecContext(ctx, `
		INSERT INTO records (id, part, state, mark, written, fields)
		SELECT 'trial ' || n, 0, 0, 0, 0, $1 FROM generate_series(1, $2::integer) n`, make([]byte, reusableSize/rows), rows)
	if err = errors.Join(err, tx.Rollback()); err != nil {
		return unavailable(err)
	}
	return r.exec(ctx, `VACUUM records`)
}
