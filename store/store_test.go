package store

import (
	"errors"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func openIn(t *testing.T, dir string) *DB {
	t.Helper()
	db, err := Open(t.Context(), dir, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	return db
}

func run(t *testing.T, db *DB, query string, args ...any) {
	t.Helper()
	require.NoError(t, db.Write(t.Context(), func(tx *Tx) error { return tx.Exec(query, args...) }))
}

func count(t *testing.T, db *DB) int {
	t.Helper()
	rows, _, err := One(db.Reader(t.Context()), Value[int], `SELECT count(*) FROM notes`)
	require.NoError(t, err)
	return rows
}

func TestEveryCommitIsSynced(t *testing.T) {
	db := openIn(t, filepath.Join(t.TempDir(), "odd name?#%"))
	var mode, synchronous string
	require.NoError(t, db.Write(t.Context(), func(tx *Tx) (err error) {
		if mode, _, err = One(tx, Value[string], `PRAGMA journal_mode`); err == nil {
			synchronous, _, err = One(tx, Value[string], `PRAGMA synchronous`)
		}
		return err
	}))
	const full = "2"
	assert.Equal(t, []string{"wal", full}, []string{mode, synchronous})
	info, err := os.Stat(db.path + "-wal")
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())
}

func TestConcurrentWritesThatReadFirstAllSucceedAndABadOneFailsAlone(t *testing.T) {
	db := openIn(t, t.TempDir())
	run(t, db, `CREATE TABLE notes (n INTEGER PRIMARY KEY)`)
	refused := errors.New("refused")
	var writers sync.WaitGroup
	hooks := 0
	for n := range 200 {
		writers.Go(func() {
			err := db.Write(t.Context(), func(tx *Tx) error {
				next, _, err := One(tx, Value[int], `SELECT count(*) FROM notes`)
				err = errors.Join(err, tx.Exec(`INSERT INTO notes VALUES (?)`, next))
				tx.AfterCommit(func() { hooks++ })
				switch n % 20 {
				case 0:
					return refused
				case 1:
					panic("a bug")
				}
				return err
			})
			assert.Equal(t, n%20 < 2, err != nil, "write %d: %v", n, err)
		})
	}
	writers.Wait()
	assert.Equal(t, 180, count(t, db))
	assert.Equal(t, 180, hooks)
}

func TestAStatementThatLacksAValueIsRefused(t *testing.T) {
	db := openIn(t, t.TempDir())
	run(t, db, `CREATE TABLE notes (n INTEGER)`)
	err := db.Write(t.Context(), func(tx *Tx) error { return tx.Exec(`INSERT INTO notes VALUES (?)`) })
	assert.ErrorContains(t, err, "takes 1 values, not 0")
	assert.Zero(t, count(t, db))
}

func TestCloseKeepsExactlyTheWritesThatSucceeded(t *testing.T) {
	for _, callers := range []int{1, 16} {
		dir := t.TempDir()
		db := openIn(t, dir)
		run(t, db, `CREATE TABLE notes (n INTEGER PRIMARY KEY)`)
		var writers sync.WaitGroup
		var answered atomic.Int64
		busy := make(chan struct{})
		for range callers {
			writers.Go(func() {
				for {
					if err := db.Write(t.Context(), func(tx *Tx) error { return tx.Exec(`INSERT INTO notes DEFAULT VALUES`) }); err != nil {
						assert.ErrorIs(t, err, ErrClosed)
						return
					}
					if answered.Add(1) == 100 {
						close(busy)
					}
				}
			})
		}
		<-busy
		require.NoError(t, db.Close())
		writers.Wait()
		assert.EqualValues(t, answered.Load(), count(t, openIn(t, dir)))
	}
}

func TestAPanicAfterACommitEndsTheProcessThoughItsCallerRecovers(t *testing.T) {
	const variable = "STORE_TEST_PANIC_IN"
	if dir := os.Getenv(variable); dir != "" {
		db := openIn(t, dir)
		assert.NotPanics(t, func() {
			_ = db.Write(t.Context(), func(tx *Tx) error {
				tx.AfterCommit(func() { panic("a bug in a hook") })
				return nil
			})
		})
		return
	}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run", t.Name(), "-test.timeout", "20s")
	child.Env = append(os.Environ(), variable+"="+t.TempDir())
	output, err := child.CombinedOutput()
	require.Error(t, err)
	assert.Contains(t, string(output), "panic: a bug in a hook")
}

func TestTheWALReturnsToItsSizeAfterALongReader(t *testing.T) {
	db := openIn(t, t.TempDir())
	run(t, db, `CREATE TABLE notes (body BLOB)`)
	addMiB := func() { run(t, db, `INSERT INTO notes VALUES (zeroblob(1 << 20))`) }
	addMiB()
	export, err := db.readable.QueryContext(t.Context(), `SELECT 1 FROM notes`)
	require.NoError(t, err)
	require.True(t, export.Next())
	for range 8 + walTarget>>20 {
		addMiB()
	}
	require.Greater(t, db.WALSize(), int64(walTarget))
	require.NoError(t, errors.Join(export.Err(), export.Close()))

	for writes := 0; db.WALSize() > walTarget; writes++ {
		require.Less(t, writes, 100_000, "the WAL never shrank")
		run(t, db, `INSERT INTO notes VALUES (NULL)`)
	}
}

func TestADirectoryHasOneOwner(t *testing.T) {
	dir := t.TempDir()
	first := openIn(t, dir)
	_, err := Open(t.Context(), dir, first.log)
	require.ErrorIs(t, err, ErrLocked)
	require.NoError(t, first.Close())
	assert.ErrorIs(t, first.Write(t.Context(), func(*Tx) error { return nil }), ErrClosed)
	openIn(t, dir)
}

func TestADatabaseFromANewerReleaseIsRefused(t *testing.T) {
	dir := t.TempDir()
	db := openIn(t, dir)
	run(t, db, `INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, TRUE)`)
	require.NoError(t, db.Close())
	_, err := Open(t.Context(), dir, db.log)
	assert.ErrorContains(t, err, "written by a newer cmsgate (format 9999")
}
