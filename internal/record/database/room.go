package database

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"time"
)

// ErrFull is an ErrUnavailable, and means that the database's disk has no room for new work.
var ErrFull = errors.New("its disk is full")

// isFull recognises SQLite's SQLITE_FULL and PostgreSQL's disk_full.
func isFull(err error) bool {
	var sqlite interface{ Code() int }
	var postgres interface{ SQLState() string }
	return errors.As(err, &sqlite) && sqlite.Code() == 13 || errors.As(err, &postgres) && postgres.SQLState() == "53100"
}

// Size is how large the database is, in bytes.
func (db *DB) Size(ctx context.Context) (size int64, err error) {
	query := `SELECT pg_database_size(current_database())`
	if db.file != "" {
		query = `SELECT page_count * page_size FROM pragma_page_count(), pragma_page_size()`
	}
	err = db.queryRow(ctx, query, nil, &size)
	return size, err
}

// reserve is the part of a disk that new work leaves free, since SQLite needs room even
// to delete. Of a small disk, it is a quarter.
const reserve = 64 << 20

// LogPages is how long SQLite's write-ahead log may grow for a file, in pages of 4 KiB. A longer log is copied
// into the file less often, and each page once however often it has changed. It must fit well within the reserve.
func LogPages(file string) int {
	if _, total := diskSpace(file); total/4 < reserve {
		return 1000 // SQLite's default
	}
	return reserve / 4 / 4096
}

// Room is how many more bytes of new work fit. It is known only for SQLite.
func (db *DB) Room(ctx context.Context) (room int64, known bool, err error) {
	if db.file == "" {
		return 0, false, nil
	}
	free, total := diskSpace(db.file)
	if total == 0 {
		return 0, false, nil
	}
	var reusable int64 // the file never shrinks, but fills its free pages first
	err = db.queryRow(ctx, `SELECT freelist_count * page_size FROM pragma_freelist_count(), pragma_page_size()`, nil, &reusable)
	return max(free+reusable-min(reserve, total/4), 0), err == nil, err
}

// TryGrowing checks that the database takes a write that needs new room, which a full disk
// can refuse while it takes small ones. It leaves PostgreSQL a dead row, so it is not for a loop.
func (db *DB) TryGrowing(ctx context.Context) error {
	if err := db.checkReserve(ctx); err != nil {
		return err
	}
	noise := make([]byte, 256<<10) // which PostgreSQL cannot compress
	_, _ = rand.Read(noise)        // never fails
	name := "trial " + rand.Text()
	return db.write(ctx, func(tx *transaction) {
		tx.exec(`INSERT INTO settings (name, value) VALUES ($1, $2)`, name, base64.StdEncoding.EncodeToString(noise))
		tx.exec(`DELETE FROM settings WHERE name = $1`, name)
	})
}

// fullFor is how long the disk counts as full after a write did not fit. A smaller one that does fit proves little.
const fullFor = 5 * time.Second

// EnoughRoom is what a full disk must regain to take new work again. Room varies
// by about this much with SQLite's log, and the service should not stop and start with that.
const EnoughRoom = 4 << 20

// CheckRoom returns ErrFull if there is no Room, a write has just failed for lack of it, or PostgreSQL's reserve has been given up.
func (db *DB) CheckRoom(ctx context.Context) error {
	room, known, err := db.Room(ctx)
	if known && (room == 0 || room >= EnoughRoom) {
		db.outOfRoom.Store(room == 0)
	}
	if failed := db.foundFull.Load(); db.outOfRoom.Load() || failed != nil && time.Since(*failed) < fullFor {
		return fmt.Errorf("%w: %w", ErrUnavailable, ErrFull)
	}
	return cmp.Or(err, db.checkReserve(ctx))
}
