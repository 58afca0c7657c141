package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/adapters/agility/agilitytest"
	"github.com/cmsgate/cmsgate/dedupe"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/internal/harness"
)

func succeed(t *testing.T, g *harness.Gateway, args ...string) string {
	t.Helper()
	result := g.Run(args...)
	require.Zero(t, result.Code, result.Stderr)
	return strings.TrimSpace(result.Stdout)
}

func TestARestoredBacklogStaysPausedWhenItsSourceCannotBeReconciled(t *testing.T) {
	t.Parallel()
	receiver := harness.NewReceiver(t)
	receiver.Answer(func(harness.Call, *http.Request) int { return http.StatusServiceUnavailable })
	g := harness.Start(t, harness.InProcess, webhookConfig(receiver.URL, "5s"))
	start := time.Now().Add(-time.Hour)
	g.Willo("blog").Deliver(change(event.Published, 7, start))
	file := succeed(t, g, "backup")
	assert.Contains(t, g.Run("backup", file).Stderr, "overwrites nothing")
	receiver.Answer(nil)
	removal := g.Willo("blog").Deliver(change(event.Removed, 7, start.Add(time.Minute)))
	taken := receiver.AwaitTaken(2)
	assert.Contains(t, g.Run("restore", file).Stderr, "stop the gateway")

	// The second round restores the same backup again, onto a new disk.
	for round := range 2 {
		g.Kill()
		if round == 1 {
			require.NoError(t, os.Remove(filepath.Join(g.Dir, "data", "cmsgate.db")))
		}
		assert.Contains(t, succeed(t, g, "restore", file), "hook, with a backlog of 1")
		calls := len(receiver.Calls())
		g.Serve()
		g.AwaitLog("stays paused after the restore")
		assert.Equal(t, dedupe.Stale, g.Willo("blog").Deliver(change(event.Removed, 7, start.Add(-time.Minute))).Status)
		if round == 1 {
			// With the replaced database lost, the removal has to be sent again.
			removal = g.Willo("blog").Deliver(change(event.Removed, 7, start.Add(time.Minute)))
		}
		assert.Len(t, receiver.Calls(), calls)

		succeed(t, g, "resume", "hook")
		highest := taken[len(taken)-1].Event.Sequence
		taken = receiver.AwaitTaken(len(taken) + 2)
		last := taken[len(taken)-1].Event
		assert.Equal(t, removal.EventID, last.ID)
		assert.Greater(t, last.Sequence, highest)
		assert.Less(t, last.Sequence, int64(1)<<53)
	}
}

func TestARestoreKeepsTheRemovalsThatCameAfterItsBackup(t *testing.T) {
	t.Parallel()
	receiver := harness.NewReceiver(t)
	g := harness.Start(t, harness.InProcess, webhookConfig(receiver.URL, "5s"))
	blog, start := g.Willo("blog"), time.Now().Add(-time.Hour)
	for item := range 3 {
		blog.Deliver(change(event.Published, 1+item, start))
	}
	heldRemoval := change(event.Removed, 2, start.Add(time.Minute))
	heldRemoval.AwaitsDeploy = true
	require.Equal(t, dedupe.Held, blog.Deliver(heldRemoval).Status)
	receiver.AwaitTaken(3)
	file := succeed(t, g, "backup")
	blog.Deliver(change(event.Removed, 1, start.Add(time.Minute)))
	blog.Deliver(adapters.Sample{Type: event.SiteDeployed, Time: start.Add(2 * time.Minute)})
	receiver.AwaitTaken(6)
	g.Kill()

	// The second restore replaces a database that was never started.
	for range 2 {
		assert.Contains(t, succeed(t, g, "restore", file), "2 removals")
	}
	g.Serve()
	for item, state := range map[string]string{"1": "removed", "2": "removed", "3": "live"} {
		assert.Contains(t, g.Run("why", item, "--json").Stdout, fmt.Sprintf(`"state":%q`, state), "item %s", item)
	}
	assert.Equal(t, dedupe.Stale, g.Willo("blog").Deliver(change(event.Published, 1, start.Add(time.Second))).Status)
	assert.Contains(t, succeed(t, g, "events", "post-3"), "accepted", "the leap in sequences hides no history")

	succeed(t, g, "resume", "hook")
	receiver.Await("both removals again", func(calls []harness.Call) bool {
		again := slices.DeleteFunc(slices.Clone(calls[6:]), func(call harness.Call) bool { return call.Event.Type != event.Removed })
		return len(again) == 2
	})
}

func TestScheduledBackupsRunBesideAnswers(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.InProcess, harness.BothSources+"backup: {every: 1s, dir: copies, keep: 1}")
	load := startSteadyLoad(t, g)
	g.Await(t, "a second backup", func() bool { return strings.Count(g.Output(), "backed up") >= 2 })
	load.stop()
	g.Kill()
	files, err := filepath.Glob(filepath.Join(g.Dir, "copies", "cmsgate-*"))
	require.NoError(t, err)
	require.NotEmpty(t, files)
	assert.Contains(t, succeed(t, g, "restore", files[len(files)-1]), "newest event")
}

func TestARestoreIsReconciledBeforeItsBacklogGoesOut(t *testing.T) {
	t.Parallel()
	cms, receiver := agilitytest.Start(), harness.NewReceiver(t)
	t.Cleanup(cms.Close)
	receiver.Answer(func(harness.Call, *http.Request) int { return http.StatusServiceUnavailable })
	g := harness.Start(t, harness.InProcess, fmt.Sprintf(`
sources: {site: {type: agility, secrets: ["${AGILITY_SECRET}"], api: %s, settle: 200ms}}
destinations: {hook: {type: webhook, url: %q, retry: {first: 10ms, max: 100ms}}}`, cms.API("rate_limit: 100/10ms"), receiver.URL))
	g.Await(t, "the backfill", func() bool { return strings.Count(g.Output(), "backfill complete") == 2 })
	post := agilitytest.Item{ID: 7, Path: "/seven"}
	reply, err := g.Agility("site").Post(t.Context(), cms.Publish(post), "delivery-1")
	require.NoError(t, err)
	require.Equal(t, dedupe.Accepted, reply.Status)
	file := succeed(t, g, "backup")
	g.Signal(syscall.SIGTERM)
	g.ExitCode()

	cms.Unpublish(post)
	succeed(t, g, "restore", file)
	receiver.Answer(nil)
	g.Serve()
	taken := receiver.AwaitTaken(2)
	removal := taken[1].Event
	assert.Equal(t, event.Removed, removal.Type)
	assert.Equal(t, event.FromSync, removal.Origin)
	assert.True(t, removal.ReceivedAt.Before(taken[0].At), "the removal was in line before the old publish went out")
}
