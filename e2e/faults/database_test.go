//go:build linux

package faults

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib" // the driver
	"golang.org/x/sys/unix"
	_ "modernc.org/sqlite" // the driver

	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

// database is a round's, with the ways in which it can fail. Each failure lasts as long as hold does.
type database interface {
	url() string
	beAway(hold func()) error
	beFull(replicas []*replica, hold func()) error
	// backUp returns a function that goes back to the backup, while no replica runs.
	backUp() (load func() error, err error)
}

type engine struct {
	name  string
	start func(*testing.T) database
}

var engines = [2]engine{
	{"postgres", func(t *testing.T) database { return postgres{testenv.StartPostgres(t)} }},
	{"sqlite", func(t *testing.T) database { return sqlite(filepath.Join(t.TempDir(), "record.db")) }},
}

// inSession runs statements on one connection, which stays open until hold returns.
func inSession(driver, address string, hold func(), statements ...string) error {
	db, err := sql.Open(driver, address)
	if err != nil {
		return err
	}
	defer db.Close()
	db.SetMaxOpenConns(1)
	for _, statement := range statements {
		if _, err := db.ExecContext(context.Background(), statement); err != nil {
			return fmt.Errorf("%s: %w", statement, err)
		}
	}
	hold()
	return nil
}

func execute(command *exec.Cmd) error {
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%v: %w\n%s", command, err, output)
	}
	return nil
}

// sqlite is the path of a file that the replicas share.
type sqlite string

// busyTimeout is how long a replica waits for SQLite's lock.
const busyTimeout = 10 * time.Second

func (file sqlite) url() string { return "sqlite:" + string(file) }

func (file sqlite) exec(hold func(), statement string) error {
	return inSession("sqlite", fmt.Sprintf("file:%s?_pragma=busy_timeout(%d)", file, testenv.WaitLimit.Milliseconds()), hold, statement)
}

// beAway holds the lock until the replicas give up on it.
func (file sqlite) beAway(hold func()) error {
	return file.exec(func() {
		time.Sleep(busyTimeout)
		hold()
	}, "BEGIN IMMEDIATE")
}

// beFull lets no replica write to a file.
func (sqlite) beFull(replicas []*replica, hold func()) (err error) {
	limit := func(bytes uint64) {
		for _, r := range replicas {
			err = errors.Join(err, r.limitFiles(bytes))
		}
	}
	limit(0)
	hold()
	limit(unix.RLIM_INFINITY)
	return err
}

func (file sqlite) backUp() (func() error, error) {
	path := string(file)
	load := func() error {
		return errors.Join(os.RemoveAll(path+"-wal"), os.RemoveAll(path+"-shm"), os.Rename(path+".backup", path))
	}
	return load, file.exec(func() {}, "VACUUM INTO '"+path+".backup'")
}

type postgres struct{ *testenv.Postgres }

func (p postgres) url() string { return p.URL }

func (p postgres) beAway(hold func()) error {
	p.Kill()
	hold()
	p.Start()
	return nil
}

// beFull makes the server read-only, which fails every write as a full disk would, and no read.
func (p postgres) beFull(_ []*replica, hold func()) error {
	readOnly := func(value string, hold func()) error {
		return inSession("pgx", p.URL, hold, "ALTER SYSTEM SET default_transaction_read_only = "+value, "SELECT pg_reload_conf()")
	}
	return errors.Join(readOnly("on", hold), readOnly("off", func() {}))
}

func (p postgres) backUp() (func() error, error) {
	load := func() error {
		return execute(p.Command("pg_restore", "--clean", "--single-transaction", "--dbname", p.URL, "backup"))
	}
	return load, execute(p.Command("pg_dump", "--format", "custom", "--compress", "0", "--file", "backup", p.URL))
}
