package e2e

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/dedupe"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/internal/harness"
	"github.com/cmsgate/cmsgate/internal/testserver"
	"github.com/cmsgate/cmsgate/operate"
)

func statesOf(story operate.Story) map[string]string {
	states := map[string]string{}
	for _, standing := range story.Destinations {
		states[standing.Destination] = standing.State
	}
	return states
}

func TestAdminWhyTellsAnItemsStory(t *testing.T) {
	t.Parallel()
	receiver, engine := harness.NewReceiver(t), testserver.StartMeilisearch(t)
	receiver.Answer(func(call harness.Call, _ *http.Request) int {
		return map[string]int{"/ok": http.StatusOK, "/down": http.StatusServiceUnavailable, "/picky": http.StatusBadRequest}[call.Path]
	})
	g := harness.Start(t, harness.InProcess, harness.BothSources+fmt.Sprintf(`
destinations:
  search: {type: meilisearch, url: %q, api_key: %q, index: site, match: {sources: [blog]}}
  ok: {type: webhook, url: %[3]s/ok}
  down: {type: webhook, url: %[3]s/down, retry: {first: 1h}}
  picky: {type: webhook, url: %[3]s/picky, retry: {first: 1ms}}
  news: {type: webhook, url: %[3]s/ok, match: {collections: [news]}}
  build: {type: build_hook, url: %[3]s/ok, match: {sources: [blog]}, quiet: 1h, max_wait: 1h}
`, engine.URL(), engine.Key, receiver.URL))
	blog, now := g.Willo("blog"), time.Now()
	published := blog.Deliver(change(event.Published, 7, now))
	blog.Deliver(change(event.Removed, 7, now.Add(-time.Minute)))

	want := map[string]string{"search": "done", "ok": "done", "down": "waiting", "picky": "refused", "news": "filtered", "build": "waiting"}
	story := awaitAdmin(t, g, "/why?about=7", func(a operate.Answer) bool {
		return assert.ObjectsAreEqual(want, statesOf(a.Stories[0])) && !a.Stories[0].Destinations[2].Until.IsZero() && a.Stories[0].Destinations[2].Error != ""
	}).Stories[0]
	assert.Equal(t, "live", story.State)
	require.Len(t, story.Timeline, 2)
	assert.Equal(t, dedupe.Stale, story.Timeline[0].Verdict)
	index := story.Destinations[0].Index
	assert.True(t, index.Agrees)
	assert.JSONEq(t, string(index.Wanted), string(index.Found))
	assert.Contains(t, story.Destinations[2].Error, "503")
	assert.Greater(t, story.Destinations[2].Until, now.Add(30*time.Minute))
	assert.Contains(t, story.Destinations[4].Detail, "match.collections")

	for _, name := range []string{
		story.Item.Key, published.EventID, "https://www.example.com/blog/post-7/", "https://www.example.com/blog/post-7", "example.com/blog/post-7?utm=1#top",
	} {
		assert.Equal(t, story.Item.Key, verb[operate.Answer](t, g, 2, "why", name).Stories[0].Item.Key, name)
	}
	never := g.Run("why", "https://www.example.com/blog/post-70")
	assert.Equal(t, 3, never.Code)
	assert.Contains(t, never.Stdout, "Never received")
	assert.Contains(t, never.Stdout, "site has never sent anything")

	blog.Deliver(adapters.Sample{Item: event.Item{ID: "8"}, AwaitsDeploy: true})
	assert.Equal(t, "held", statesOf(verb[operate.Answer](t, g, 2, "why", "8").Stories[0])["search"])
	g.Agility("site").Deliver(change(event.Saved, 7, now))
	assert.Len(t, verb[operate.Answer](t, g, 2, "why", "7").Stories, 2, "each CMS has an item 7")
	ping := blog.Deliver(adapters.Sample{Type: event.Ping})
	assert.Equal(t, "filtered", statesOf(verb[operate.Answer](t, g, 0, "why", ping.EventID).Stories[0])["ok"])

	engine.Kill()
	assert.Contains(t, g.Run("why", story.Item.Key).Stdout, "the index cannot be asked")
}

func TestAdminWhyPagesThroughALongTimeline(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.InProcess, harness.BothSources)
	site, now := g.Agility("site"), time.Now()
	site.Deliver(change(event.Published, 7, now))
	for n := range 50 {
		site.Deliver(change(event.Saved, 7, now.Add(time.Duration(n+1))))
		now = now.Add(time.Millisecond)
	}
	newest := verb[operate.Answer](t, g, 0, "why", "7").Stories[0]
	oldest := verb[operate.Answer](t, g, 0, "why", "7", "--before", fmt.Sprint(newest.Older)).Stories[0]
	assert.Equal(t, "live", newest.State)
	assert.Len(t, append(newest.Timeline, oldest.Timeline...), 51)
	assert.Zero(t, oldest.Older)
}
