package e2e

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/adapters/agility/agilitytest"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/internal/harness"
)

func TestBuildsAndEnrichedEventsWaitForALaggingAPI(t *testing.T) {
	t.Parallel()
	const lag = time.Second
	cms, build, stream := agilitytest.Start(), harness.NewReceiver(t), harness.NewReceiver(t)
	t.Cleanup(cms.Close)
	cms.Lag(lag, lag)
	g := harness.Start(t, harness.InProcess, fmt.Sprintf(`
sources:
  site: {type: agility, secrets: ["${AGILITY_SECRET}"], site_url: %q, settle: 1m, api: %s}
destinations:
  rebuild: {type: build_hook, url: %q, quiet: 0s, min_interval: 0s}
  hook: {type: webhook, url: %q, enrich: true}
`, cms.URL, cms.API(), build.URL, stream.URL))
	post := agilitytest.Item{ID: 7, Path: "/spring", Fields: map[string]any{"title": "Spring"}}

	for n, edit := range []func(agilitytest.Item) []byte{cms.Publish, cms.Unpublish} {
		editedAt := time.Now()
		reply, err := g.Agility("site").Post(t.Context(), edit(post), fmt.Sprint(n))
		require.NoError(t, err)
		require.Equal(t, http.StatusOK, reply.Code)

		call := build.AwaitTaken(n + 1)[n]
		assert.GreaterOrEqual(t, call.At.Sub(editedAt), lag, "the build would have read old content")
		assert.Contains(t, string(call.Body), cms.URL+"/spring")
		e := stream.AwaitTaken(n + 1)[n].Event
		assert.Equal(t, []event.Action{event.Upsert, event.Remove}[n], e.Action)
		assert.Equal(t, "Spring", e.Item.Title)
		assert.Equal(t, cms.URL+"/spring", e.Item.URL)
	}
}
