package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/internal/harness"
	"github.com/cmsgate/cmsgate/internal/testserver"
)

func TestARunningGatewayStaysWithinReachOfABrokenConfig(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.InProcess, harness.BothSources)
	g.Configure(harness.BothSources + "retension: 30d\ndestinations: {hook: {type: webhok}}\n")
	for _, args := range [][]string{{"health"}, {"status"}, {"pause", "--all"}} {
		result := g.Run(args...)
		assert.Zero(t, result.Code, result.Stderr)
	}
	g.Kill()
	stopped := g.Run("status")
	assert.Equal(t, 1, stopped.Code)
	assert.NotContains(t, stopped.Stderr, "warning")
	assert.Contains(t, stopped.Stderr, "retension")
}

func TestAVariableInABodyIsMaskedWhenEchoed(t *testing.T) {
	t.Parallel()
	echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		dump, _ := httputil.DumpRequest(request, true)
		http.Error(w, string(dump), http.StatusBadRequest)
	}))
	defer echo.Close()
	g := harness.Start(t, harness.InProcess, onlyBlog+fmt.Sprintf(`
destinations:
  hook: {type: webhook, url: %q, retry: {first: 1ms}, body: {auth: [{token: '"key ${AGILITY_SECRET}"'}]}}
`, echo.URL))
	g.Willo("blog").Deliver(change(event.Published, 1, time.Now()))
	awaitWork(t, g, 1)
	listed := g.Run("retry", "--list").Stdout
	assert.Contains(t, listed, `"token":"key [secret]"`)
	assert.NotContains(t, listed+g.Output(), harness.AgilitySecret)
}

func TestContentIsNamedOnlyWhereItIsGiven(t *testing.T) {
	t.Parallel()
	g := harness.New(t, harness.InProcess, "")
	check := func(keys string) harness.Result {
		g.Configure(onlyBlog + "destinations:\n  out: {url: 'http://127.0.0.1:1', " + keys + "}\n")
		return g.Run("check")
	}
	assert.Contains(t, check("type: webhook, body: {teaser: description}").Stderr, `body.teaser: "description" would always be empty`)
	assert.Contains(t, check("type: build_hook, match: {when: fields.featured}").Stderr, `match.when: "fields" would always be empty`)
	assert.Zero(t, check("type: webhook, body: {text: raw.text}").Code)
	assert.Zero(t, check("type: meilisearch, index: site, match: {when: len(text) > 0}").Code)
}

func TestBothUnitsLetACommandBuildASite(t *testing.T) {
	t.Parallel()
	for _, unit := range []string{"cmsgate.service", "cmsgate-worker.service"} {
		text := textOf(t, testserver.Root(t), "packaging", "systemd", unit)
		assert.Contains(t, text, "\nUMask=0022\n", unit)
		assert.Contains(t, text, "\nStateDirectory=cmsgate\nStateDirectoryMode=0700\n", unit)
	}
}
