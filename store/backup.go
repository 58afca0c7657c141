package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// Pace is how long a backup rests after each step, as a multiple of the step's own time.
type Pace int

const (
	// FullSpeed is for when nothing is being answered.
	FullSpeed Pace = 0
	// Gently leaves the disk to the answers for most of the time.
	Gently Pace = 4
)

const (
	// partialPattern names a backup until it is whole.
	partialPattern = ".cmsgate-partial-*"
	// abandonedAfter is how long a partial backup is untouched before its process counts as killed.
	abandonedAfter = time.Hour
)

// Backup copies the database in dataDir, as of one moment, to a file that
// appears whole or not at all. It takes no lock, so a gateway may be running.
func Backup(ctx context.Context, dataDir, target string, pace Pace) (err error) {
	source := filepath.Join(dataDir, FileName)
	if _, err := os.Stat(source); err != nil {
		return fmt.Errorf("there is no database to back up: %w", err)
	}
	dir := filepath.Dir(target)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	removeAbandoned(dir)
	partial, err := os.CreateTemp(dir, partialPattern)
	if err != nil {
		return err
	}
	defer os.Remove(partial.Name())
	defer partial.Close()
	if err := copyDatabase(ctx, source, partial, pace); err != nil {
		return fmt.Errorf("writing %s: %w", target, err)
	}
	if err := partial.Sync(); err != nil {
		return err
	}
	return rename(partial.Name(), target)
}

func removeAbandoned(dir string) {
	entries, _ := os.ReadDir(dir) // Creating the backup reports what is wrong with the folder.
	for _, entry := range entries {
		partial, _ := filepath.Match(partialPattern, entry.Name())
		if info, err := entry.Info(); partial && err == nil && time.Since(info.ModTime()) > abandonedAfter {
			_ = os.Remove(filepath.Join(dir, entry.Name())) // The next backup tries again.
		}
	}
}

func withPool(path, options string, use func(*sql.DB) error) error {
	pool, err := open(path, options)
	if err != nil {
		return err
	}
	return errors.Join(use(pool), pool.Close())
}

// rename is on disk when it returns.
func rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(to))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// backUpBeforeMigrating keeps one file per format, so a migration that fails
// at every start cannot fill the disk.
func (db *DB) backUpBeforeMigrating(ctx context.Context, format int64) error {
	dir := filepath.Dir(db.path)
	target := filepath.Join(dir, "backups", fmt.Sprintf("cmsgate-format-%d.db", format))
	db.log.Info("backing up before the database is migrated", "file", target)
	if err := Backup(ctx, dir, target, FullSpeed); err != nil {
		return fmt.Errorf("backing up before a migration: %w", err)
	}
	return nil
}
