package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
)

const (
	stagingDir = "restoring"
	// pendingName is a restored database that is ready. From the moment that it
	// exists the restore counts as done, and whoever comes next completes it.
	pendingName = FileName + ".restored"
)

// Restore replaces the database in dir with a checked copy of file, after
// prepare has changed that copy. prepare may read the old database, as far as
// that is readable. A kill at any point leaves the old one or the prepared one.
//
// It returns the folder that the old database went to; empty if there was none.
func Restore(ctx context.Context, dir, file string, prepare func(restored *Tx, old Querier) error) (kept string, err error) {
	lock, err := Lock(dir)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if _, err := completeRestore(dir); err != nil {
		return "", err
	}
	staging := filepath.Join(dir, stagingDir)
	if err := os.RemoveAll(staging); err != nil {
		return "", err
	}
	defer os.RemoveAll(staging)
	if err := stage(ctx, file, staging); err != nil {
		return "", fmt.Errorf("%s cannot be restored: %w", file, err)
	}
	db, err := Open(ctx, staging, slog.New(slog.DiscardHandler))
	if err != nil {
		return "", fmt.Errorf("%s cannot be restored: %w", file, err)
	}
	err = withPool(filepath.Join(dir, FileName), "mode=ro", func(old *sql.DB) error {
		return db.Write(ctx, func(tx *Tx) error { return prepare(tx, reader{ctx: ctx, pool: old}) })
	})
	if err := errors.Join(err, db.Close()); err != nil {
		return "", err
	}
	// Closing moves the WAL into the file, but says nothing if the disk is too full for that.
	if db.WALSize() > 0 {
		return "", fmt.Errorf("the restored database could not be written whole; free some space in %s", dir)
	}
	if err := rename(db.path, filepath.Join(dir, pendingName)); err != nil {
		return "", err
	}
	return completeRestore(dir)
}

// stage copies a backup, and checks the copy.
func stage(ctx context.Context, file, staging string) error {
	if err := os.Mkdir(staging, 0o700); err != nil {
		return err
	}
	path := filepath.Join(staging, FileName)
	if err := copyFile(file, path); err != nil {
		return err
	}
	// A database that was not closed cleanly has its newest events in its WAL.
	if err := copyFile(file+"-wal", path+"-wal"); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return withPool(path, "", func(pool *sql.DB) error {
		q := reader{ctx: ctx, pool: pool}
		verdict, _, err := One(q, Value[string], `PRAGMA integrity_check(1)`)
		if err != nil {
			return fmt.Errorf("it is damaged, or not a database: %w", err)
		}
		if verdict != "ok" {
			return fmt.Errorf("it is damaged: %s", verdict)
		}
		if _, _, err := One(q, Value[int], `SELECT 1 FROM goose_db_version, seen, lanes LIMIT 0`); err != nil {
			return errors.New("it is not a cmsgate database")
		}
		return nil
	})
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.OpenFile(to, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Sync(), target.Close())
}

// completeRestore moves the old database aside and a pending one into its
// place. Each step can be repeated. The caller holds the lock.
func completeRestore(dir string) (kept string, err error) {
	pending := filepath.Join(dir, pendingName)
	info, err := os.Stat(pending)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	aside := filepath.Join(dir, "replaced-"+info.ModTime().UTC().Format("20060102T150405.000Z"))
	for _, name := range []string{FileName, FileName + "-wal", FileName + "-shm"} {
		if _, err := os.Stat(filepath.Join(dir, name)); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err := os.MkdirAll(aside, 0o700); err != nil {
			return "", err
		}
		if err := rename(filepath.Join(dir, name), filepath.Join(aside, name)); err != nil {
			return "", err
		}
		kept = aside
	}
	return kept, rename(pending, filepath.Join(dir, FileName))
}
