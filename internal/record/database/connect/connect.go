// Package connect opens SQLite or PostgreSQL by its URL, and brings the schema up to date.
// It stands apart from package database so that only what opens one links the drivers.
package connect

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"
	_ "modernc.org/sqlite" // the driver

	"github.com/gatepost-bot/gatepost/internal/base/pause"
	"github.com/gatepost-bot/gatepost/internal/record/database"
)

//go:embed sqlite postgres
var migrations embed.FS

// ErrNoDatabase means that no replica has set this database up.
var ErrNoDatabase = errors.New("it holds none of Gatepost's tables")

// Open connects to sqlite:PATH or postgres://…. Only with setUp does it create or change a file or a table.
// No error quotes the URL, which may hold a password.
func Open(ctx context.Context, address string, setUp bool) (*database.DB, error) {
	if rest, ok := strings.CutPrefix(address, "sqlite:"); ok {
		return openSQLite(ctx, rest, setUp)
	}
	return openPostgres(ctx, address, setUp)
}

// postgresConnections is one for each partition's writer, and a few to read.
const postgresConnections = 20

func openPostgres(ctx context.Context, address string, setUp bool) (*database.DB, error) {
	config, err := pgx.ParseConfig(address)
	if err != nil {
		return nil, errors.New("its address is not valid; write it like postgres://USER:PASSWORD@HOST:5432/DATABASE, and percent-encode any punctuation in the password")
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = 10 * time.Second
	}
	// A replica that is paused inside a transaction must not hold a partition's row for long.
	// One that has waited for a row must then see what the other wrote, whatever the server's default isolation.
	db := stdlib.OpenDB(*config, stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, `SET idle_in_transaction_session_timeout = '5s'; SET default_transaction_isolation = 'read committed'`)
		return err
	}))
	db.SetMaxOpenConns(postgresConnections)
	db.SetMaxIdleConns(postgresConnections)
	db.SetConnMaxIdleTime(time.Minute)
	locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(1, 300))
	if err == nil {
		err = migrate(ctx, db, goose.DialectPostgres, "postgres", setUp, goose.WithSessionLocker(locker))
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return database.New(db, fmt.Sprintf("PostgreSQL at %s:%d/%s", config.Host, config.Port, config.Database)), nil
}

// sqliteReaders bounds memory, since each connection has a cache of its own.
const sqliteReaders = 4

// openSQLite takes a path, which may end in ?synchronous=normal.
func openSQLite(ctx context.Context, address string, setUp bool) (*database.DB, error) {
	// Under FULL a commit outlasts a power cut, and under NORMAL only a crash of the process.
	synchronous := "FULL"
	path, relaxed := strings.CutSuffix(address, "?synchronous=normal")
	if relaxed {
		synchronous = "NORMAL"
	}
	path, err := filepath.Abs(path)
	if err == nil {
		err = checkFile(path, setUp)
	}
	if err != nil {
		return nil, err
	}
	// secure_delete overwrites what is freed, or a record's earlier copies would outlast its erasure.
	writer := sqlitePool(path, 1, fmt.Sprintf(
		"_txlock=immediate&_pragma=secure_delete(1)&_pragma=journal_mode(WAL)&_pragma=synchronous(%s)&_pragma=wal_autocheckpoint(%d)", synchronous, database.LogPages(path)))
	// SQLite has no lock for migrations, so of two replicas that start together one may have to try again.
	for attempt := 1; ; attempt++ {
		if err = migrate(ctx, writer, goose.DialectSQLite3, "sqlite", setUp); err == nil {
			return database.NewWithOneWriter(sqlitePool(path, sqliteReaders, "_pragma=query_only(1)"), writer, path), nil
		}
		if !setUp || attempt == 5 || !pause.For(ctx, 100*time.Millisecond) {
			return nil, errors.Join(err, writer.Close())
		}
	}
}

func sqlitePool(path string, connections int, settings string) *sql.DB {
	file := url.URL{Scheme: "file", Path: filepath.ToSlash(path), RawQuery: "_pragma=busy_timeout(10000)&" + settings}
	db, _ := sql.Open("sqlite", file.String()) // it fails only for a driver that is not linked
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	return db
}

// checkFile makes a new file for its owner alone, and words a missing folder or permission better than SQLite does.
func checkFile(path string, create bool) error {
	_, err := os.Stat(path)
	switch {
	case !errors.Is(err, fs.ErrNotExist):
		return err // an existing file is not opened here, since closing it would drop SQLite's locks on it
	case !create:
		return fmt.Errorf("%s does not exist, so %w", path, ErrNoDatabase)
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return err
	}
	return file.Close()
}

// schemaTable lists the migrations that have run.
const schemaTable = "gatepost_schema"

func migrate(ctx context.Context, db *sql.DB, dialect goose.Dialect, folder string, setUp bool, options ...goose.ProviderOption) error {
	files, _ := fs.Sub(migrations, folder) // the name is valid
	provider, err := goose.NewProvider(dialect, db, files, append(options, goose.WithTableName(schemaTable), goose.WithDisableGlobalRegistry(true))...)
	if err != nil {
		return err
	}
	if err := db.PingContext(ctx); err != nil {
		return fmt.Errorf("%w: %w", database.ErrUnavailable, err)
	}
	if setUp {
		if _, err := provider.Up(ctx); err != nil {
			return err
		}
	}
	var has int64
	if err := db.QueryRowContext(ctx, `SELECT max(version_id) FROM `+schemaTable).Scan(&has); err != nil {
		return fmt.Errorf("%w (%w)", ErrNoDatabase, err)
	}
	sources := provider.ListSources()
	switch wanted := sources[len(sources)-1].Version; {
	case has > wanted:
		return errors.New("a later release has changed its tables; upgrade Gatepost")
	case has < wanted:
		return errors.New("its tables are those of an earlier release; start gatepost serve once, which brings them up to date")
	default:
		return nil
	}
}
