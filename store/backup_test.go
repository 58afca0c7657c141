package store

import (
	"bytes"
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/pressly/goose/v3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// withNotes opens a database of some notes, a few pages each.
func withNotes(t *testing.T, dir string, notes int) *DB {
	t.Helper()
	db := openIn(t, dir)
	run(t, db, `CREATE TABLE notes (text BLOB)`)
	run(t, db, `WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?) INSERT INTO notes SELECT randomblob(10000) FROM n`, notes)
	return db
}

func backupOf(t *testing.T, notes int) string {
	t.Helper()
	dir, file := t.TempDir(), filepath.Join(t.TempDir(), "backup.db")
	withNotes(t, dir, notes)
	require.NoError(t, Backup(t.Context(), dir, file, Gently))
	return file
}

func unchanged(*Tx, Querier) error { return nil }

func namesIn(t *testing.T, dir string) []string {
	t.Helper()
	names, err := fs.Glob(os.DirFS(dir), "*")
	require.NoError(t, err)
	return names
}

func TestABackupUnderSteadyWritesIsOnePrivateFile(t *testing.T) {
	dir, file := t.TempDir(), filepath.Join(t.TempDir(), "new", "odd name?#%.db")
	db := withNotes(t, dir, 200)
	writing, stop := context.WithCancel(t.Context())
	var writer sync.WaitGroup
	writer.Go(func() {
		for writing.Err() == nil {
			assert.NoError(t, db.Write(t.Context(), func(tx *Tx) error { return tx.Exec(`INSERT INTO notes VALUES (x'00'), (x'01')`) }))
		}
	})
	err := Backup(t.Context(), dir, file, Gently)
	stop()
	writer.Wait()
	require.NoError(t, err)
	info, err := os.Stat(file)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())
	assert.Len(t, namesIn(t, filepath.Dir(file)), 1)

	elsewhere := t.TempDir()
	kept, err := Restore(t.Context(), elsewhere, file, unchanged)
	require.NoError(t, err)
	assert.Empty(t, kept)
	notes := count(t, openIn(t, elsewhere))
	assert.GreaterOrEqual(t, notes, 200)
	assert.Zero(t, notes%2, "a transaction is in it whole or not at all")
}

func TestAnInterruptedBackupLeavesNothing(t *testing.T) {
	dir, target := t.TempDir(), t.TempDir()
	withNotes(t, dir, 1)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	assert.ErrorIs(t, Backup(ctx, dir, filepath.Join(target, "backup.db"), Gently), context.Canceled)
	assert.Empty(t, namesIn(t, target))
}

func TestAMigrationIsPrecededByABackup(t *testing.T) {
	dir := t.TempDir()
	pool, err := open(filepath.Join(dir, FileName), "")
	require.NoError(t, err)
	provider, err := goose.NewProvider(goose.DialectSQLite3, pool, os.DirFS("migrations"))
	require.NoError(t, err)
	_, err = provider.UpTo(t.Context(), 1)
	require.NoError(t, err)
	require.NoError(t, provider.Close())

	openIn(t, dir)
	require.Equal(t, []string{"cmsgate-format-1.db"}, namesIn(t, filepath.Join(dir, "backups")))
	_, err = Restore(t.Context(), t.TempDir(), filepath.Join(dir, "backups", "cmsgate-format-1.db"), unchanged)
	assert.NoError(t, err, "a backup of an older format can be restored")
}

func TestRestoreRefusesABadFileAndChangesNothing(t *testing.T) {
	good, err := os.ReadFile(backupOf(t, 20))
	require.NoError(t, err)
	dir := t.TempDir()
	require.NoError(t, withNotes(t, dir, 3).Close())
	for _, bad := range []struct {
		content []byte
		cause   string
	}{
		{nil, "not a cmsgate database"},
		{bytes.Repeat([]byte("text\n"), 200), "not a database"},
		{good[:len(good)/2], "damaged"},
		{append(bytes.Clone(good[:len(good)-40000]), make([]byte, 40000)...), "damaged"},
	} {
		file := filepath.Join(t.TempDir(), "bad.db")
		require.NoError(t, os.WriteFile(file, bad.content, 0o600))
		_, err := Restore(t.Context(), dir, file, unchanged)
		assert.ErrorContains(t, err, bad.cause)
	}
	assert.Equal(t, []string{FileName, "cmsgate.lock"}, namesIn(t, dir))
	assert.Equal(t, 3, count(t, openIn(t, dir)))
}

// killedWith returns a folder as a killed gateway leaves it, with its notes only in the WAL.
func killedWith(t *testing.T, notes int) string {
	t.Helper()
	live, dir := t.TempDir(), t.TempDir()
	withNotes(t, live, notes)
	require.NoError(t, os.CopyFS(dir, os.DirFS(live)))
	return dir
}

func TestWhatARestoreReplacedCanBeRestored(t *testing.T) {
	dir := killedWith(t, 3)
	kept, err := Restore(t.Context(), dir, backupOf(t, 5), unchanged)
	require.NoError(t, err)
	db := openIn(t, dir)
	assert.Equal(t, 5, count(t, db))
	_, err = Restore(t.Context(), dir, filepath.Join(kept, FileName), unchanged)
	assert.ErrorIs(t, err, ErrLocked)

	require.NoError(t, db.Close())
	_, err = Restore(t.Context(), dir, filepath.Join(kept, FileName), unchanged)
	require.NoError(t, err)
	assert.Equal(t, 3, count(t, openIn(t, dir)))
}

func TestTheNextStartCompletesARestoreThatWasKilled(t *testing.T) {
	files := []string{FileName, FileName + "-wal", FileName + "-shm"}
	for moved := range len(files) + 1 {
		dir := killedWith(t, 3)
		require.NoError(t, copyFile(backupOf(t, 5), filepath.Join(dir, pendingName)))
		for _, name := range files[:moved] {
			require.NoError(t, os.Remove(filepath.Join(dir, name)))
		}
		assert.Equal(t, 5, count(t, openIn(t, dir)), "after %d files were moved aside", moved)
	}
}
