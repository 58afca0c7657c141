package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/internal/harness"
	"github.com/cmsgate/cmsgate/internal/testserver"
	"github.com/cmsgate/cmsgate/operate"
)

func TestAnIndexWriteWaitsForItsSourceWhileARemovalGoesThrough(t *testing.T) {
	t.Parallel()
	engine := testserver.StartMeilisearch(t)
	search := fmt.Sprintf("destinations:\n  search: {type: meilisearch, url: %q, api_key: %q, index: site}\n", engine.URL(), engine.Key)
	g := harness.Start(t, harness.InProcess, onlyBlog+search)
	g.Run("pause", "search")
	g.Willo("blog").Deliver(change(event.Published, 1, time.Now()))
	g.Willo("blog").Deliver(change(event.Removed, 2, time.Now()))
	g.Configure(strings.Replace(onlyBlog, "blog", "renamed", 1) + search)
	g.Serve()
	g.Run("resume", "search")
	status := awaitAdmin(t, g, "/status", func(s operate.Status) bool { return s.Destinations[0].Backlog < 2 })
	assert.EqualValues(t, 1, status.Destinations[0].Backlog)
	assert.Contains(t, fmt.Sprint(status.Problems), "a source that has left the config")

	g.Configure(onlyBlog + search)
	g.Signal(syscall.SIGHUP)
	awaitWork(t, g, 0)
}

func TestANameWhoseForgettingWasCutShortStartsAfresh(t *testing.T) {
	t.Parallel()
	receiver := harness.NewReceiver(t)
	withHook := onlyBlog + fmt.Sprintf("destinations:\n  hook: {type: webhook, url: %q}\n", receiver.URL)
	g := harness.Start(t, harness.InProcess, withHook)
	g.Run("pause", "hook")
	for range 2 {
		g.Willo("blog").Deliver(change(event.Published, 1, time.Now()))
	}
	g.Kill()
	g.Configure(onlyBlog)
	db := openDatabase(t, g)
	_, err := db.ExecContext(t.Context(), `CREATE TRIGGER cut_short BEFORE DELETE ON jobs BEGIN SELECT raise(ABORT, 'cut short'); END`)
	require.NoError(t, err)
	require.NotZero(t, g.Run("forget", "hook").Code)
	_, err = db.ExecContext(t.Context(), `DROP TRIGGER cut_short`)
	require.NoError(t, err)

	g.Configure(withHook)
	g.Serve()
	g.Willo("blog").Deliver(change(event.Removed, 1, time.Now()))
	awaitWork(t, g, 0)
	assert.Len(t, receiver.Calls(), 1)
	parked := verb[operate.Status](t, g, 0, "status").Parked
	require.Len(t, parked, 1)
	verb[operate.Forgotten](t, g, 0, "forget", parked[0].Name)
	assert.Empty(t, verb[operate.Status](t, g, 0, "status").Parked)
}

func TestARestoreKeepsRevocationsAndTheOperatorSeesEverySubscription(t *testing.T) {
	t.Parallel()
	kept, revoked := harness.NewReceiver(t), harness.NewReceiver(t)
	g := harness.Start(t, harness.InProcess, subscriptionsConfig)
	subscribe(t, g, createKey(t, g, "kept"), kept.URL)
	key := createKey(t, g, "revoked")
	subscribe(t, g, key, revoked.URL)
	file := filepath.Join(t.TempDir(), "backup.db")
	require.Zero(t, g.Run("backup", file).Code)
	require.Zero(t, g.Run("keys", "revoke", "revoked").Code)
	g.Kill()
	assert.Contains(t, g.Run("restore", file).Stdout, "every subscription (1)")

	g.Serve()
	assert.Equal(t, 401, trySubscribe(t, g, key, revoked.URL).Status)
	kept.Answer(answering(400))
	g.Willo("blog").Deliver(change(event.Published, 1, time.Now()))
	assert.Equal(t, 1, verb[operate.Status](t, g, 2, "status").Subscriptions.Paused)
	assert.Len(t, verb[operate.Switched](t, g, 0, "resume", "--all").Destinations, 1)
	awaitAdmin(t, g, "/dead-letters", func(page operate.DeadLetterPage) bool { return len(page.DeadLetters) == 1 })
	kept.Answer(nil)
	assert.Equal(t, 1, verb[operate.Resent](t, g, 0, "retry").Queued)
	kept.AwaitTaken(1)
	assert.Empty(t, revoked.Calls())

	g.Configure(harness.BothSources)
	g.Serve()
	parked := verb[operate.Status](t, g, 0, "status").Parked
	require.Len(t, parked, 1)
	verb[operate.Forgotten](t, g, 0, "forget", parked[0].Name)
	assert.Empty(t, verb[operate.Status](t, g, 0, "status").Parked)

	// A database that began after the loss of the disk knows of no revocation.
	fresh := harness.Start(t, harness.InProcess, subscriptionsConfig)
	fresh.Kill()
	restored := fresh.Run("restore", file).Stdout
	assert.Contains(t, restored, "every subscription (2)")
	assert.Contains(t, restored, "revoke those again")
}
