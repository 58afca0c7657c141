package backup_test

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/backup"
	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/dedupe"
	"github.com/cmsgate/cmsgate/ingest"
	"github.com/cmsgate/cmsgate/queue"
	"github.com/cmsgate/cmsgate/store"
)

var quiet = slog.New(slog.DiscardHandler)

func open(t *testing.T, dir string) *store.DB {
	t.Helper()
	db, err := store.Open(t.Context(), dir, quiet)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	return db
}

// backupAfter backs up a new database on which a statement has run.
func backupAfter(t *testing.T, statement string) (dataDir, file string) {
	t.Helper()
	dataDir, file = t.TempDir(), filepath.Join(t.TempDir(), "backup.db")
	db := open(t, dataDir)
	require.NoError(t, db.Write(t.Context(), func(tx *store.Tx) error { return tx.Exec(statement) }))
	require.NoError(t, store.Backup(t.Context(), dataDir, file, store.FullSpeed))
	require.NoError(t, db.Close())
	return dataDir, file
}

func TestTheScheduleRemovesOnlyItsOwnOldFiles(t *testing.T) {
	dataDir, settings := t.TempDir(), config.Backup{Every: 24 * time.Hour, Dir: t.TempDir(), Keep: 2}
	open(t, dataDir)
	start := time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	require.NoError(t, os.WriteFile(backup.ManualPath(settings.Dir, start), nil, 0o600))
	for _, hours := range []time.Duration{0, 23, 24, 47, 50, 51} {
		_, err := backup.MakeIfDue(t.Context(), dataDir, settings, start.Add(hours*time.Hour))
		require.NoError(t, err)
	}
	names, err := fs.Glob(os.DirFS(settings.Dir), "*")
	require.NoError(t, err)
	assert.Equal(t, []string{"cmsgate-manual-20260301T000000Z.db", "cmsgate-scheduled-20260302T000000Z.db", "cmsgate-scheduled-20260303T020000Z.db"}, names)

	path, err := backup.MakeIfDue(t.Context(), dataDir, settings, start.AddDate(-1, 0, 0))
	require.NoError(t, err)
	assert.FileExists(t, path, "a clock that was set back stops no backup")
}

func TestTheSequencePassesTheReplacedDatabasesEvenIfTheClockIsBehind(t *testing.T) {
	const issued = 1 << 52
	dataDir, _ := backupAfter(t, `UPDATE upkeep SET sequence_floor = 1 << 52`)
	_, file := backupAfter(t, `SELECT 1`)
	_, err := backup.Restore(t.Context(), dataDir, file, nil)
	require.NoError(t, err)
	ledger, err := dedupe.NewLedger(t.Context(), open(t, dataDir))
	require.NoError(t, err)
	assert.Greater(t, ledger.NextSequence(), int64(issued))
}

func TestADestinationResumesOnceAllItsSourcesAreReconciled(t *testing.T) {
	feeds := map[string][]string{"of-site": {"site"}, "of-both": {"site", "blog"}, "by-hand": {"site"}, "paused-again": {"site"}}
	var configured []queue.Destination
	for name := range feeds {
		configured = append(configured, queue.Destination{Name: name, Policy: config.DefaultPolicy(config.Stream)})
	}
	dataDir, file := backupAfter(t, `INSERT INTO destinations (name, kind, state, fingerprint) VALUES ('by-hand', 'stream', 'paused', '')`)
	_, err := backup.Restore(t.Context(), dataDir, file, configured)
	require.NoError(t, err)

	db := open(t, dataDir)
	lines := queue.New(db, quiet)
	in, err := ingest.New(t.Context(), db, lines, quiet)
	require.NoError(t, err)
	var routes []ingest.Route
	for _, d := range configured {
		filter, err := ingest.NewFilter(config.Match{Sources: feeds[d.Name]})
		require.NoError(t, err)
		require.NoError(t, db.Write(t.Context(), func(tx *store.Tx) error {
			line, err := lines.Open(tx, d)
			routes = append(routes, ingest.Route{Line: line, Filter: filter})
			return err
		}))
	}
	in.SetRoutes("config", routes)
	again, _ := lines.Line("paused-again")
	require.NoError(t, db.Write(t.Context(), func(tx *store.Tx) error {
		return errors.Join(lines.SetState(tx, again, queue.Active), lines.SetState(tx, again, queue.Paused))
	}))
	active := func() (names []string) {
		for _, route := range routes {
			if lines.Status(route.Line).State == queue.Active {
				names = append(names, route.Line.Name)
			}
		}
		return names
	}

	answers := map[string]error{"blog": backup.ErrNoSync, "site": errors.New("the API is down")}
	resumer := backup.Resumer{DB: db, Queue: lines, Ingest: in, Log: quiet, Sync: func(_ context.Context, source string) error { return answers[source] }}
	assert.ErrorContains(t, resumer.Try(t.Context(), []string{"blog", "site"}), "reconciling site: the API is down")
	assert.Empty(t, active())
	answers["site"] = nil
	require.NoError(t, resumer.Try(t.Context(), []string{"blog", "site"}))
	assert.Equal(t, []string{"of-site"}, active())
}
