//go:build cgo

package store

import (
	"context"
	"database/sql"
	"errors"
	"os"
	"time"

	"github.com/mattn/go-sqlite3"
)

// stepPages are synced at a time. One large sync at the end would hold up the writer's.
const stepPages = 32

func copyDatabase(ctx context.Context, source string, target *os.File, pace Pace) error {
	return withConn(ctx, source, "mode=rw&_query_only=true", func(from *sqlite3.SQLiteConn) error {
		// Without a read transaction held throughout, each write would start the copy over.
		if _, err := from.Exec("BEGIN; SELECT count(*) FROM sqlite_schema", nil); err != nil {
			return err
		}
		return withConn(ctx, target.Name(), "_journal_mode=OFF&_synchronous=OFF&_cache_size=16", func(to *sqlite3.SQLiteConn) error {
			backup, err := to.Backup("main", from, "main")
			if err != nil {
				return err
			}
			return errors.Join(copyPages(ctx, backup, target, pace), backup.Finish())
		})
	})
}

func copyPages(ctx context.Context, backup *sqlite3.SQLiteBackup, target *os.File, pace Pace) error {
	for ctx.Err() == nil {
		began := time.Now()
		if done, err := backup.Step(stepPages); done || err != nil {
			return err
		}
		if pace == FullSpeed {
			continue
		}
		if err := target.Sync(); err != nil {
			return err
		}
		time.Sleep(time.Duration(pace) * time.Since(began))
	}
	return ctx.Err()
}

// withConn runs use on a connection of its own.
func withConn(ctx context.Context, path, options string, use func(*sqlite3.SQLiteConn) error) error {
	return withPool(path, options, func(pool *sql.DB) error {
		conn, err := pool.Conn(ctx)
		if err != nil {
			return err
		}
		defer conn.Close()
		return conn.Raw(func(raw any) error { return use(raw.(*sqlite3.SQLiteConn)) })
	})
}
