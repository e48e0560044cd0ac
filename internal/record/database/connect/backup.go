package connect

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// Backup writes a SQLite database, as it is at one moment, to a new file. Others may write to it meanwhile.
func Backup(ctx context.Context, address, to string) error {
	if to == "" {
		return errors.New("the backup's name is empty; name a new file")
	}
	if _, err := os.Lstat(to); err == nil {
		return fmt.Errorf("%s exists, and a backup overwrites nothing; choose another name", to)
	}
	return withSnapshot(ctx, address, filepath.Dir(to), func(snapshot *os.File) error {
		if err := errors.Join(snapshot.Sync(), snapshot.Close()); err != nil {
			return err
		}
		return os.Rename(snapshot.Name(), to)
	})
}

// StreamBackup is Backup to a stream. For that time it needs room beside the database.
func StreamBackup(ctx context.Context, address string, to io.Writer) error {
	return withSnapshot(ctx, address, "", func(snapshot *os.File) error {
		_ = os.Remove(snapshot.Name()) // now, since a broken pipe ends the process
		_, err := io.Copy(to, snapshot)
		return err
	})
}

// withSnapshot makes a temporary copy in dir, or else in the database's own folder.
func withSnapshot(ctx context.Context, address, dir string, use func(*os.File) error) error {
	path, err := existingFile(ctx, address)
	if err != nil {
		return err
	}
	if dir == "" {
		dir = filepath.Dir(path)
	}
	if dir, err = filepath.Abs(dir); err != nil { // or SQLite could take the name for a URL
		return err
	}
	snapshot, err := os.CreateTemp(dir, "gatepost-backup-*.partial")
	if err != nil {
		return fmt.Errorf("cannot write the backup in %s: %w", dir, errors.Unwrap(err))
	}
	defer os.Remove(snapshot.Name())
	defer snapshot.Close()
	source := sqlitePool(path, 1, "")
	defer source.Close()
	if _, err := source.ExecContext(ctx, `VACUUM INTO $1`, snapshot.Name()); err != nil {
		return err
	}
	return use(snapshot)
}
