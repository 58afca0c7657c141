package store

import (
	"context"
	"embed"
	"fmt"
	"io/fs"

	"github.com/pressly/goose/v3"
)

// A released migration is never edited: a change is a new file.
//
//go:embed migrations/*.sql
var migrations embed.FS

func (db *DB) migrate(ctx context.Context) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectSQLite3, db.writable, files)
	if err != nil {
		return err
	}
	stored, newest, err := provider.GetVersions(ctx)
	if err != nil {
		return err
	}
	if stored > newest {
		return fmt.Errorf("it was written by a newer cmsgate (format %d; this release reads up to %d); upgrade, or restore a backup from before", stored, newest)
	}
	if 0 < stored && stored < newest {
		if err := db.backUpBeforeMigrating(ctx, stored); err != nil {
			return err
		}
	}
	_, err = provider.Up(ctx)
	return err
}
