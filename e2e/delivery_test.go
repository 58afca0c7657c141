// Package e2e tests the built binary, with real SQLite, Redis and HTTP.
package e2e

import (
	"database/sql"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/dedupe"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/internal/harness"
	"github.com/cmsgate/cmsgate/store"
)

// webhookConfig has both sources and one webhook that is retried quickly.
func webhookConfig(url, timeout string) string {
	return harness.BothSources + fmt.Sprintf(`
destinations:
  hook: {type: webhook, url: %q, timeout: %s, retry: {first: 10ms, max: 100ms}}
`, url, timeout)
}

func change(t event.Type, id int, at time.Time) adapters.Sample {
	return adapters.Sample{Type: t, Item: event.Item{ID: fmt.Sprint(id)}, Time: at}
}

func TestLatePublishDoesNotBringBackARemovedItem(t *testing.T) {
	t.Parallel()
	harness.UnderBothRunners(t, func(t *testing.T, runner harness.Runner) {
		t.Helper()
		receiver := harness.NewReceiver(t)
		g := harness.Start(t, runner, webhookConfig(receiver.URL, "5s"))
		now := time.Now()
		for _, cms := range []harness.CMS{g.Willo("blog"), g.Agility("site")} {
			assert.Equal(t, dedupe.Accepted, cms.Deliver(change(event.Removed, 7, now)).Status)
			assert.Equal(t, dedupe.Stale, cms.Deliver(change(event.Published, 7, now.Add(-time.Minute))).Status)
			assert.Equal(t, dedupe.Accepted, cms.Deliver(change(event.Removed, 7, now.Add(time.Second))).Status)
		}
		// An item's events come in order, so the stale publish would be among these.
		for _, call := range receiver.AwaitTaken(4) {
			require.Equal(t, event.Removed, call.Event.Type)
		}
	})
}

func TestADamagedEventHoldsUpOnlyItsOwnItem(t *testing.T) {
	t.Parallel()
	receiver := harness.NewReceiver(t)
	g := harness.Start(t, harness.InProcess, webhookConfig(receiver.URL, "5s"))
	require.Zero(t, g.Run("pause", "hook").Code)
	g.Willo("blog").Deliver(change(event.Published, 1, time.Now()))
	whole := g.Willo("blog").Deliver(change(event.Published, 2, time.Now()))
	db, err := sql.Open("sqlite3", filepath.Join(g.Dir, "data", store.FileName))
	require.NoError(t, err)
	defer db.Close()
	_, err = db.ExecContext(t.Context(), `UPDATE events SET event = x'00' WHERE sequence = 1`)
	require.NoError(t, err)

	require.Zero(t, g.Run("resume", "hook").Code)
	assert.Equal(t, whole.EventID, receiver.AwaitTaken(1)[0].Event.ID)
	g.AwaitLog("a job's event cannot be loaded")
}
