package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/internal/harness"
	"github.com/cmsgate/cmsgate/internal/testserver"
	"github.com/cmsgate/cmsgate/operate"
)

func TestAdminShowsNoSecretAnywhere(t *testing.T) {
	t.Parallel()
	// Every secret has this in it, and every other system repeats all that it is sent.
	const mark = "s3cr3t"
	parrot := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprint(w, "parrot: ", r.Header["Authorization"], r.Header["X-Key"], r.Header["Apikey"], r.URL)
	}))
	t.Cleanup(parrot.Close)
	g := harness.Start(t, harness.InProcess, "log: {level: debug}"+harness.BothSources+strings.NewReplacer("PARROT", parrot.URL, "NOBODY", testserver.FreeAddress(t)).Replace(`
  unsigned: {type: agility, url_token: s3cr3t-url-token-0123456789abcdef, api: {guid: 046a1a87-u, key: s3cr3t-fetch-key, url: PARROT, management_url: PARROT}}
subscriptions: {secret: s3cr3t-that-seals-subscriptions}
destinations:
  hook: {type: webhook, url: "PARROT/s3cr3t-hook-path?key=s3cr3t-query", headers: {X-Key: s3cr3t-header}, retry: {first: 1ms}}
  chat: {type: slack, url: "http://user:s3cr3t-password@NOBODY/services/s3cr3t-slack-path"}
  build: {type: build_hook, url: PARROT/s3cr3t-build-path, quiet: 0s, match: {sources: [blog]}}
  search: {type: meilisearch, url: PARROT, api_key: s3cr3t-meili-key, index: site, match: {sources: [blog]}}
`))
	g.Willo("blog").Deliver(change(event.Published, 7, time.Now()))
	for _, token := range []string{"s3cr3t-url-token-0123456789abcdef", "s3cr3t-but-wrong"} {
		callWithToken(t, http.MethodPost, g.URL().JoinPath("hooks/unsigned", token).String(), "s3cr3t-bearer", `{"state": "Published", "contentID": 8}`)
	}
	awaitAdmin(t, g, "/status", func(s operate.Status) bool {
		return s.Destinations[0].DeadLetters == 2 && s.Destinations[1].LastError != "" && s.Sources[2].Reading.Problem != ""
	})

	shown := map[string]string{}
	for _, command := range []string{
		"status", "events", "why 7", "why 8", "retry --list", "sync unsigned", "reindex search --prune", "recover unsigned",
		"send blog --to hook", "send blog --to chat", "send blog --to build", "send blog --to search",
	} {
		shown[command] = runWithInput(t, g, "s3cr3t-management-token", strings.Fields(command)...) +
			runWithInput(t, g, "s3cr3t-management-token", strings.Fields(command+" --json")...)
	}
	for _, path := range []string{"/metrics", "/readyz", "/api/v1/openapi.json", "/api/v1/events/1", "/api/v1/events/2", "/api/v1/traffic", "/api/v1/keys"} {
		_, shown[path] = callAdmin(t, g, http.MethodGet, path, harness.AdminToken, "")
	}
	_, shown["a wrong token"] = callAdmin(t, g, http.MethodGet, "/metrics", "s3cr3t-wrong", "")
	_, shown["a bad request"] = callAdmin(t, g, http.MethodPost, "/api/v1/recover", harness.AdminToken, `{"token": "s3cr3t-token", "source": 1, "extra": 2}`)
	visitor := newVisitor(t, g)
	_, shown["a wrong sign-in"] = visitor.post("/sign-in", url.Values{"token": {"s3cr3t-wrong"}}, nil)
	visitor.post("/sign-in", url.Values{"token": {harness.AdminToken}}, nil)
	for _, path := range []string{"/", "/events", "/events/1", "/events/2", "/why?about=7", "/why?about=8", "/dead-letters"} {
		reply, err := visitor.client.Get(visitor.base + path)
		require.NoError(t, err)
		page, err := io.ReadAll(reply.Body)
		require.NoError(t, err)
		require.NoError(t, reply.Body.Close())
		require.Contains(t, string(page), "Sign out", path)
		shown["the page "+path] = string(page)
	}
	shown["the log"] = g.Output()

	assert.Contains(t, shown["the page /dead-letters"], "parrot:", "the destinations' answers are shown")
	for where, text := range shown {
		assert.NotEmpty(t, text, where)
		for _, secret := range []string{mark, harness.AdminToken, harness.WilloSecret, harness.AgilitySecret} {
			assert.NotContains(t, text, secret, where)
		}
	}
}
