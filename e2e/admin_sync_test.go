package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/adapters/agility/agilitytest"
	"github.com/cmsgate/cmsgate/destinations"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/internal/harness"
	"github.com/cmsgate/cmsgate/internal/testserver"
	"github.com/cmsgate/cmsgate/operate"
)

func numberedPost(id int) agilitytest.Item {
	return agilitytest.Item{ID: id, Path: fmt.Sprint("/post-", id), Fields: map[string]any{"title": fmt.Sprint("Post ", id)}}
}

// documentsIn counts what the index "site" holds; a missing index holds nothing.
func documentsIn(t *testing.T, engine *testserver.Meilisearch) int {
	t.Helper()
	_, text := callWithToken(t, http.MethodGet, engine.URL()+"/indexes/site/documents", engine.Key, "")
	var listed struct{ Total int }
	require.NoError(t, json.Unmarshal([]byte(text), &listed))
	return listed.Total
}

func TestAdminSyncAndReindexDoTheirWorkStoppedOrServing(t *testing.T) {
	t.Parallel()
	cms, engine := agilitytest.Start(), testserver.StartMeilisearch(t)
	t.Cleanup(cms.Close)
	for id := 1; id <= 10; id++ {
		cms.Publish(numberedPost(id))
	}
	g := harness.New(t, harness.InProcess, fmt.Sprintf(`
sources: {site: {type: agility, secrets: ["${AGILITY_SECRET}"], site_url: "https://docs.example.com", api: %s, settle: 100ms, sync_every: 1h}}
destinations: {search: {type: meilisearch, url: %q, api_key: %q, index: site}}
`, cms.API("rate_limit: 100/10ms"), engine.URL(), engine.Key))

	assert.Equal(t, 10, verb[operate.Reconciled](t, g, 0, "sync", "site", "--dry-run").Listed)
	trial := verb[operate.Trial](t, g, 0, "send", "--to", "search")
	assert.NotEmpty(t, trial.Document)
	assert.Zero(t, documentsIn(t, engine), "neither a dry run nor a test writes")
	verb[operate.Reconciled](t, g, 0, "sync", "site")
	assert.Equal(t, 10, documentsIn(t, engine))
	assert.True(t, verb[operate.Answer](t, g, 0, "why", "/post-3").Stories[0].Destinations[0].Index.Agrees)

	g.Serve()
	cms.Unpublish(numberedPost(3))
	verb[operate.Reconciled](t, g, 0, "sync", "site")
	assert.Equal(t, 9, documentsIn(t, engine))

	callWithToken(t, http.MethodDelete, engine.URL()+"/indexes/site/documents", engine.Key, "")
	g.Await(t, "the index to be emptied", func() bool { return documentsIn(t, engine) == 0 })
	assert.False(t, verb[operate.Answer](t, g, 2, "why", "/post-4").Stories[0].Destinations[0].Index.Agrees)
	assert.Equal(t, 9, verb[operate.Reconciled](t, g, 0, "reindex", "search", "--prune").Listed)
	assert.Equal(t, 9, documentsIn(t, engine))

	g.Run("pause", "search")
	assert.Equal(t, "search is paused", verb[operate.Reconciled](t, g, 2, "reindex", "search").Trouble)
	assert.Equal(t, 1, g.Run("reindex", "search", "--force").Code)
	assert.Equal(t, 3, g.Run("sync", "sight").Code)
}

func TestAdminSendToTouchesNoState(t *testing.T) {
	t.Parallel()
	receiver := harness.NewReceiver(t)
	g := harness.New(t, harness.InProcess, webhookConfig(receiver.URL, "5s")+fmt.Sprintf("  build: {type: build_hook, url: %q, match: {sources: [site]}}\n", receiver.URL))
	assert.Equal(t, destinations.Done, verb[operate.Trial](t, g, 0, "send", "blog", "--to", "hook", "--title", "A test").Status)
	sent := receiver.Calls()[0].Event
	assert.Equal(t, "A test", sent.Item.Title)
	assert.Zero(t, sent.Sequence)
	receiver.Answer(answering(http.StatusServiceUnavailable))
	trial := verb[operate.Trial](t, g, 2, "send", "blog", "--to", "build")
	assert.Contains(t, trial.Detail, "503")
	assert.Contains(t, trial.Filtered, "match.sources")
	assert.Empty(t, verb[operate.EventPage](t, g, 0, "events").Events)
	assert.Equal(t, 3, g.Run("why", sent.Item.Key).Code)
}

func runWithInput(t *testing.T, g *harness.Gateway, input string, args ...string) string {
	t.Helper()
	cmd := harness.Command(t, g.Dir, args...)
	cmd.Stdin = strings.NewReader(input)
	output, _ := cmd.CombinedOutput() // The caller judges the output.
	return string(output)
}

func TestAdminRecoverTakesInOnlyWhatNeverArrived(t *testing.T) {
	t.Parallel()
	cms, receiver := agilitytest.Start(), harness.NewReceiver(t)
	t.Cleanup(cms.Close)
	g := harness.Start(t, harness.InProcess, fmt.Sprintf(`
sources:
  blog: {type: willo, secrets: ["${WILLO_SECRET}"]}
  site: {type: agility, secrets: ["${AGILITY_SECRET}"], api: %s, settle: 1h, sync_every: 1h}
destinations: {hook: {type: webhook, url: %q}}
`, cms.API("rate_limit: 100/10ms"), receiver.URL))
	ours, theirs := cms.AddWebhook("https://hooks.example.com/hooks/site/"), cms.AddWebhook("https://other.example.com/hooks/site2")
	site, now := g.Agility("site"), time.Now().Add(-time.Hour)
	record := func(webhook, id string, of event.Type, item int, arrives bool) {
		now = now.Add(time.Second)
		body, err := site.Adapter.Sample(change(of, item, now))
		require.NoError(t, err)
		cms.AddDelivery(webhook, agilitytest.Delivery{ID: id, Payload: body, Time: now, Succeeded: arrives})
		if arrives {
			_, err = site.Post(t.Context(), body, id)
			require.NoError(t, err)
		}
	}
	record(ours, "lost-publish", event.Published, 1, false)
	record(ours, "removal", event.Removed, 1, true)
	record(theirs, "not-ours", event.Published, 2, false)
	for n := range 110 {
		record(ours, fmt.Sprint("lost-", n), event.Published, 100+n, false)
	}

	assert.Contains(t, runWithInput(t, g, "", "recover", "site"), "no management token")
	assert.Contains(t, runWithInput(t, g, "x", "recover", "blog"), "no webhook history")
	assert.Contains(t, runWithInput(t, g, "a-wrong-token", "recover", "site"), "management token")
	token := agilitytest.ManagementToken + "\r\n"
	assert.Contains(t, runWithInput(t, g, token, "recover", "site", "--dry-run"), "lists 112 deliveries, of which 111 never arrived")
	assert.Contains(t, runWithInput(t, g, token, "recover", "site"), "110 accepted, 0 duplicate, 1 stale")
	assert.Contains(t, runWithInput(t, g, token, "recover", "site"), "of which 0 never arrived")
	assert.Len(t, receiver.AwaitTaken(111), 111)
	assert.NotContains(t, g.Output()+filesIn(t, g.Dir+"/data/cmsgate.db*"), agilitytest.ManagementToken)
}
