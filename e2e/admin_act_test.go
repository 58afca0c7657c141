package e2e

import (
	"database/sql"
	"fmt"
	"net/http"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/dedupe"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/gateway/admin"
	"github.com/cmsgate/cmsgate/internal/harness"
	"github.com/cmsgate/cmsgate/operate"
	"github.com/cmsgate/cmsgate/store"
	"github.com/cmsgate/cmsgate/subscriptions"
)

func openDatabase(t *testing.T, g *harness.Gateway) *sql.DB {
	t.Helper()
	db, err := sql.Open("sqlite3", filepath.Join(g.Dir, "data", store.FileName))
	require.NoError(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

func TestAdminRetrySkipsWhatIsSuperseded(t *testing.T) {
	t.Parallel()
	receiver := harness.NewReceiver(t)
	receiver.Answer(answering(http.StatusUnprocessableEntity))
	g := harness.Start(t, harness.InProcess, webhookConfig(receiver.URL, "5s"))
	blog, now := g.Willo("blog"), time.Now()
	for id := range 60 {
		blog.Deliver(change(event.Published, id+1, now))
	}
	awaitWork(t, g, 60)
	receiver.Answer(nil)
	blog.Deliver(change(event.Removed, 60, now.Add(time.Second)))
	awaitWork(t, g, 60)

	page := verb[operate.DeadLetterPage](t, g, 0, "retry", "--list")
	require.Len(t, page.DeadLetters, operate.PageSize)
	assert.NotZero(t, page.Older)
	assert.True(t, page.DeadLetters[0].Superseded)
	one := fmt.Sprint(page.DeadLetters[1].Event.Sequence)
	assert.Equal(t, operate.Resent{Discarded: 1}, verb[operate.Resent](t, g, 0, "retry", "hook", "--sequence", one, "--discard"))
	assert.Equal(t, 3, g.Run("retry", "--sequence", one).Code)
	assert.Equal(t, operate.Resent{Queued: 58, Superseded: 1}, verb[operate.Resent](t, g, 0, "retry"))
	awaitWork(t, g, 0)

	taken := harness.Taken(receiver.Calls())
	require.Len(t, taken, 59)
	for _, call := range taken[1:] {
		assert.NotContains(t, []string{"59", "60"}, call.Event.Item.ID)
	}
}

func TestAdminReplayNeverSendsAnOlderStateAfterANewer(t *testing.T) {
	t.Parallel()
	const items = 120
	receiver := harness.NewReceiver(t)
	g := harness.Start(t, harness.InProcess, webhookConfig(receiver.URL, "5s"))
	blog, now := g.Willo("blog"), time.Now().Add(-time.Minute)
	first := blog.Deliver(change(event.Published, 1, now))
	for id := 2; id <= items; id++ {
		blog.Deliver(change(event.Published, id, now))
	}
	blog.Deliver(change(event.Removed, 2, now.Add(time.Second)))
	blog.Deliver(adapters.Sample{Type: event.Ping})
	assert.Equal(t, operate.Resent{Queued: items, Superseded: 1}, verb[operate.Resent](t, g, 0, "replay", "--to", "hook", "--since", "1h"))
	assert.Zero(t, verb[operate.Resent](t, g, 0, "replay", "--to", "hook", "--since", "1ms"))
	assert.Zero(t, verb[operate.Resent](t, g, 0, "replay", "--to", "hook", "--since", "1h", "--source", "site"))
	awaitWork(t, g, 0)
	replayed := verb[operate.Answer](t, g, 0, "why", first.EventID)
	assert.Equal(t, dedupe.Replayed, replayed.Stories[0].Timeline[0].Verdict)

	// Removals race with replays that are under way.
	replay, client := operate.ReplayRequest{To: "hook", Since: "1h"}, admin.Client{Address: g.AdminAddress, Token: harness.AdminToken}
	var replaying errgroup.Group
	for range 4 {
		replaying.Go(func() error {
			_, err := admin.Act[operate.Resent](t.Context(), client, "/replay", replay, func(string) {})
			return err
		})
	}
	for id := items; id > 2; id-- {
		blog.Deliver(change(event.Removed, id, now.Add(time.Second)))
	}
	require.NoError(t, replaying.Wait())
	awaitWork(t, g, 0)

	last := map[string]event.Event{}
	for _, call := range receiver.Calls() {
		e, before := call.Event, last[call.Event.Item.ID]
		require.Greater(t, e.Sequence, before.Sequence)
		require.False(t, e.OccurredAt.Before(before.OccurredAt), "item %s went back in time", e.Item.ID)
		last[e.Item.ID] = e
	}
	assert.Equal(t, event.FromReplay, last["1"].Origin)
	assert.Equal(t, first.EventID, last["1"].ID)
	assert.NotEmpty(t, last["1"].Raw)
}

func TestAdminReparseReadsWhatAnOlderReleaseCouldNot(t *testing.T) {
	t.Parallel()
	receiver := harness.NewReceiver(t)
	g := harness.Start(t, harness.InProcess, webhookConfig(receiver.URL, "5s"))
	blog := g.Willo("blog")
	for _, body := range []string{"not yet", "not ever"} {
		reply, err := blog.Post(t.Context(), []byte(body), body)
		require.NoError(t, err)
		require.Equal(t, dedupe.Unreadable, reply.Status)
	}
	// This release stands in for the newer one: the kept body becomes one that it can read.
	readable, err := blog.Adapter.Sample(titled(7, "At last"))
	require.NoError(t, err)
	_, err = openDatabase(t, g).ExecContext(t.Context(), `UPDATE events SET raw = ? WHERE sequence = 1`, readable)
	require.NoError(t, err)

	assert.Equal(t, operate.Admitted{Accepted: 1, Unreadable: 1}, verb[operate.Admitted](t, g, 2, "reparse"))
	assert.Equal(t, "At last", receiver.AwaitTaken(1)[0].Event.Item.Title)
	assert.Equal(t, operate.Admitted{Unreadable: 1}, verb[operate.Admitted](t, g, 2, "reparse", "blog"))
	assert.Zero(t, verb[operate.Admitted](t, g, 0, "reparse", "site"))
}

func TestAdminForgetDeletesOnlyWhatIsParked(t *testing.T) {
	t.Parallel()
	receiver := harness.NewReceiver(t)
	kept := fmt.Sprintf(`
subscriptions: {secret: [a-secret-that-seals-the-subscriptions]}
destinations:
  hook: {type: webhook, url: %q}
`, receiver.URL)
	g := harness.Start(t, harness.InProcess, harness.BothSources+kept+fmt.Sprintf("  old: {type: webhook, url: %q}\n", harness.NewReceiver(t).URL))
	require.Zero(t, g.Run("keys", "create", "both", "--source", "blog,site").Code)
	require.Zero(t, g.Run("keys", "create", "one", "--source", "blog").Code)
	g.Agility("site").Deliver(change(event.Published, 1, time.Now()))
	awaitAdmin(t, g, "/status", func(s operate.Status) bool { return s.Destinations[0].Backlog+s.Destinations[1].Backlog == 0 })
	g.Run("pause", "--all")
	g.Agility("site").Deliver(change(event.Published, 2, time.Now()))
	blog := g.Willo("blog")
	for n := range 120 {
		blog.Deliver(change(event.Published, 1+n%40, time.Now().Add(time.Duration(n)*time.Millisecond)))
	}
	blog.Deliver(adapters.Sample{Type: event.SiteDeployed, Time: time.Now().Add(-time.Hour)})
	blog.Deliver(adapters.Sample{AwaitsDeploy: true})
	newest := verb[operate.EventPage](t, g, 0, "events").Events[0].Sequence
	assert.Contains(t, g.Run("forget", "blog").Stderr, "is in the config")

	g.Configure("sources: {site: {type: agility, secrets: [\"${AGILITY_SECRET}\"]}}" + kept)
	g.Serve()
	parked := verb[operate.Status](t, g, 0, "status").Parked
	require.Len(t, parked, 2)
	assert.EqualValues(t, 122, parked[1].Backlog)
	assert.Equal(t, []string{"destination"}, verb[operate.Forgotten](t, g, 0, "forget", "old").Roles)
	assert.Equal(t, []string{"source"}, verb[operate.Forgotten](t, g, 0, "forget", "blog").Roles)
	assert.Equal(t, 3, g.Run("forget", "blog").Code)
	assert.Empty(t, verb[operate.Status](t, g, 0, "status").Parked)

	// A clean stop puts every id on disk.
	g.Signal(syscall.SIGTERM)
	require.Zero(t, g.ExitCode())
	db := openDatabase(t, g)
	for table, want := range map[string]int{"events": 2, "items": 2, "seen": 4, "lanes": 1, "jobs": 0, "outcomes": 1, "held": 0, "sites": 0, "destinations": 1} {
		var rows int
		require.NoError(t, db.QueryRowContext(t.Context(), "SELECT count(*) FROM "+table).Scan(&rows))
		assert.Equal(t, want, rows, table)
	}
	keys := verb[[]subscriptions.Key](t, g, 0, "keys", "list")
	require.Len(t, keys, 1)
	assert.Equal(t, []string{"site"}, keys[0].Sources)

	g.Serve()
	g.Run("resume", "hook")
	receiver.AwaitTaken(2)
	g.Agility("site").Deliver(change(event.Published, 3, time.Now()))
	assert.Greater(t, receiver.AwaitTaken(3)[2].Event.Sequence, newest)
}
