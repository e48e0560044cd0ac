// Package database is the SQL half of the record: copies of what Redis must not
// forget, and the archive of what has finished. It stores sealed bytes, and never opens them.
//
// The same statements run on SQLite and on PostgreSQL. Package connect opens
// either, and holds the schema. docs/internals/storage.md describes the tables.
package database

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// ErrUnavailable wraps every failure of the database. After one, a write may or may not have happened.
var ErrUnavailable = errors.New("the database is unavailable")

func unavailable(err error) error {
	if err == nil || errors.Is(err, ErrUnavailable) {
		return err
	}
	if isFull(err) {
		err = fmt.Errorf("%w: %w", ErrFull, err)
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, err)
}

// DB is an open database. It is safe for concurrent use.
type DB struct {
	reads, writes *pool
	name          string
	// file and group are set for SQLite, which has one writer at a time.
	file  string
	group *group
	// foundFull is when a write last failed with ErrFull.
	foundFull atomic.Pointer[time.Time]
	outOfRoom atomic.Bool
}

// New returns a database that takes any number of transactions at once, as PostgreSQL does.
func New(db *sql.DB, name string) *DB {
	both := &pool{DB: db}
	return &DB{reads: both, writes: both, name: name}
}

// NewWithOneWriter returns a database whose writes share one connection, as SQLite's must.
func NewWithOneWriter(reader, writer *sql.DB, file string) *DB {
	return &DB{reads: &pool{DB: reader}, writes: &pool{DB: writer}, name: "SQLite at " + file, file: file, group: &group{}}
}

// String says which database it is, without a password.
func (db *DB) String() string { return db.name }

// Close ends the connections.
func (db *DB) Close() error { return errors.Join(db.reads.Close(), db.writes.Close()) }

// pool keeps its statements prepared, since SQLite takes longer to parse one than to run it.
type pool struct {
	*sql.DB
	statements sync.Map // of *sql.Stmt, by text
}

func (p *pool) prepared(ctx context.Context, query string) (*sql.Stmt, error) {
	if statement, ok := p.statements.Load(query); ok {
		return statement.(*sql.Stmt), nil
	}
	statement, err := p.PrepareContext(ctx, query)
	if err == nil {
		p.statements.Store(query, statement)
	}
	return statement, err
}

// query calls each for every row of a result. each reads the row with scan.
func (db *DB) query(ctx context.Context, query string, args []any, each func(scan func(...any) error) error) error {
	statement, err := db.reads.prepared(ctx, query)
	if err != nil {
		return unavailable(err)
	}
	rows, err := statement.QueryContext(ctx, args...)
	if err != nil {
		return unavailable(err)
	}
	return eachRow(rows, each)
}

func eachRow(rows *sql.Rows, each func(scan func(...any) error) error) error {
	defer rows.Close()
	for rows.Next() {
		if err := each(func(into ...any) error { return unavailable(rows.Scan(into...)) }); err != nil {
			return err
		}
	}
	return unavailable(rows.Err())
}

// rowTimeout ends the wait for one row from a database that no longer answers.
const rowTimeout = 10 * time.Second

// queryRow reads a result of at most one row, and leaves into as it is if there is none.
func (db *DB) queryRow(ctx context.Context, query string, args []any, into ...any) error {
	ctx, cancel := context.WithTimeout(ctx, rowTimeout)
	defer cancel()
	return db.query(ctx, query, args, func(scan func(...any) error) error { return scan(into...) })
}

// oneOf appends values to args, and returns their placeholders as a list for IN.
func oneOf(args *[]any, values []string) string {
	places := make([]string, len(values))
	for i, value := range values {
		*args = append(*args, value)
		places[i] = "$" + strconv.Itoa(len(*args))
	}
	return "(" + strings.Join(places, ", ") + ")"
}

// MovedSetting is set in a database whose record has been copied to another, and which must not be used again.
const MovedSetting = "moved"

// Setting returns one of the facts that the database keeps about itself, or "".
func (db *DB) Setting(ctx context.Context, name string) (value string, err error) {
	err = db.queryRow(ctx, `SELECT value FROM settings WHERE name = $1`, []any{name}, &value)
	return value, err
}

// Set stores a setting.
func (db *DB) Set(ctx context.Context, name, value string) error {
	return db.write(ctx, func(tx *transaction) {
		tx.exec(`INSERT INTO settings (name, value) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = excluded.value`, name, value)
	})
}

// SetOnce stores a setting unless it has a value, and returns the value that it has then.
func (db *DB) SetOnce(ctx context.Context, name, value string) (string, error) {
	err := db.write(ctx, func(tx *transaction) {
		tx.exec(`INSERT INTO settings (name, value) VALUES ($1, $2) ON CONFLICT (name) DO NOTHING`, name, value)
	})
	if err != nil {
		return "", err
	}
	return db.Setting(ctx, name)
}

// Empty removes all that the database holds. It is for a file that is to be built again from Redis.
func (db *DB) Empty(ctx context.Context) error {
	return db.write(ctx, func(tx *transaction) {
		for _, table := range []string{"settings", "records", "entries", "checkpoints"} {
			tx.exec(`DELETE FROM ` + table)
		}
		tx.exec(`UPDATE partitions SET mark = 0, entry = '', rebuilt = 0, guards = '{}'`)
	})
}

// Scrub empties SQLite's write-ahead log, which has pages as they were before. Pages that are freed in the file
// itself are always overwritten. PostgreSQL gives a client no say in what its files keep.
func (db *DB) Scrub(ctx context.Context) error {
	if db.group == nil {
		return nil
	}
	var busy, pages, moved int
	if err := db.writes.QueryRowContext(ctx, `PRAGMA wal_checkpoint(TRUNCATE)`).Scan(&busy, &pages, &moved); err != nil || busy == 0 {
		return unavailable(err)
	}
	return errors.New("another process is reading the database, so its write-ahead log still has the old contents; run this again once that has finished")
}
