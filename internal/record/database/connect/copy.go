package connect

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/gatepost-bot/gatepost/internal/record/database"
)

// ErrNotSQLite means that an address which must name a file does not.
var ErrNotSQLite = errors.New("the database is not SQLite")

// existingFile returns the path of a SQLite database that has today's tables.
func existingFile(ctx context.Context, address string) (string, error) {
	path, ok := strings.CutPrefix(address, "sqlite:")
	if !ok {
		return "", ErrNotSQLite
	}
	db, err := Open(ctx, address, false)
	if err != nil {
		return "", err
	}
	path, err = filepath.Abs(strings.TrimSuffix(path, "?synchronous=normal"))
	return path, errors.Join(err, db.Close())
}

// CopyToPostgres copies a SQLite database to an unused PostgreSQL, all or nothing, and then
// marks the file as moved. Nobody can write to the file meanwhile. It returns the number of rows.
func CopyToPostgres(ctx context.Context, from, to string) (rows int64, err error) {
	path, err := existingFile(ctx, from)
	if err != nil {
		return 0, err
	}
	db, err := openPostgres(ctx, to, true)
	if err != nil {
		return 0, fmt.Errorf("cannot use that PostgreSQL: %w", err)
	}
	_ = db.Close()
	target, err := pgx.Connect(ctx, to)
	if err != nil {
		return 0, err
	}
	defer target.Close(ctx)
	file := sqlitePool(path, 1, "_txlock=immediate&_pragma=synchronous(FULL)")
	defer file.Close()
	source, err := file.BeginTx(ctx, nil)
	if err != nil {
		return 0, err
	}
	defer func() { _ = source.Rollback() }()
	err = pgx.BeginFunc(ctx, target, func(tx pgx.Tx) error {
		rows, err = copyTables(ctx, source, tx)
		return err
	})
	if err != nil {
		return 0, err
	}
	if _, err := source.ExecContext(ctx, `INSERT INTO settings (name, value) VALUES ($1, 'yes')`, database.MovedSetting); err != nil {
		return 0, err
	}
	return rows, source.Commit()
}

func copyTables(ctx context.Context, source *sql.Tx, target pgx.Tx) (rows int64, err error) {
	// A host that was refused has left settings there, but no record.
	var used bool
	if _, err := target.Exec(ctx, `LOCK TABLE records`); err != nil {
		return 0, err
	}
	if err := target.QueryRow(ctx, `SELECT EXISTS (SELECT FROM records)`).Scan(&used); err != nil {
		return 0, err
	}
	if used {
		return 0, errors.New("that PostgreSQL already holds a record of Gatepost; give an empty database")
	}
	var tables string
	err = source.QueryRowContext(ctx, `
		SELECT group_concat(name, ' ' ORDER BY rowid) FROM sqlite_schema
		WHERE type = 'table' AND name NOT LIKE 'sqlite%' AND name <> $1`, schemaTable).Scan(&tables)
	if err != nil {
		return 0, err
	}
	for table := range strings.FieldsSeq(tables) {
		copied, err := copyTable(ctx, source, target, pgx.Identifier{table})
		if err != nil {
			return 0, fmt.Errorf("copy the table %s: %w", table, err)
		}
		rows += copied
	}
	return rows, nil
}

func copyTable(ctx context.Context, source *sql.Tx, target pgx.Tx, table pgx.Identifier) (int64, error) {
	if _, err := target.Exec(ctx, `DELETE FROM `+table.Sanitize()); err != nil {
		return 0, err
	}
	described, err := target.Prepare(ctx, "", `SELECT * FROM `+table.Sanitize())
	if err != nil {
		return 0, err
	}
	var columns []string
	var values, into []any
	for _, field := range described.Fields {
		columns, values = append(columns, field.Name), append(values, nil)
	}
	for i := range values {
		into = append(into, &values[i])
	}
	rows, err := source.QueryContext(ctx, `SELECT `+strings.Join(columns, ", ")+` FROM `+table.Sanitize())
	if err != nil {
		return 0, err
	}
	defer rows.Close()
	return target.CopyFrom(ctx, table, columns, pgx.CopyFromFunc(func() ([]any, error) {
		if !rows.Next() {
			return nil, rows.Err()
		}
		err := rows.Scan(into...)
		for i, field := range described.Fields {
			if number, ok := values[i].(int64); ok && field.DataTypeOID == pgtype.BoolOID { // SQLite has no booleans
				values[i] = number != 0
			}
		}
		return values, err
	}))
}
