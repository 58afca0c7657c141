package e2e

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/internal/harness"
)

func TestDemoEndsInTheRightState(t *testing.T) {
	t.Parallel()
	result := harness.Run(t, t.TempDir(), "demo")
	require.Zero(t, result.Code, result.Stderr)
	for _, verdict := range []string{"200 accepted", "200 duplicate", "401 ", "200 stale", "200 held", "site content 39: version 301"} {
		assert.Contains(t, result.Stdout, verdict)
	}
}

func TestInitWritesAConfigThatWorksOnceItHasItsSecrets(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	assert.Contains(t, harness.Run(t, dir, "check").Stderr, "run `cmsgate init`")
	steps := harness.Run(t, dir, "init", "--url", "https://hooks.example.com/").Stdout
	for _, step := range []string{"https://hooks.example.com/hooks/blog", "site.deployed", "secure delivery", "retries"} {
		assert.Contains(t, steps, step)
	}
	assert.Contains(t, harness.Run(t, dir, "check").Stderr, "sources.blog.secrets: a secret is empty")

	env := "WILLO_SECRET=" + harness.WilloSecret + "\nAGILITY_SECRET=" + harness.AgilitySecret
	require.NoError(t, os.WriteFile(filepath.Join(dir, ".env"), []byte(env), 0o600))
	assert.Contains(t, harness.Run(t, dir, "init").Stderr, "already exists")
	require.Zero(t, harness.Run(t, dir, "init", "--config", "second.yaml").Code)
	checked := harness.Run(t, t.TempDir(), "check", "--config", filepath.Join(dir, "second.yaml"))
	require.Zero(t, checked.Code, checked.Stderr)
	assert.Contains(t, checked.Stdout, "site (agility) receives at POST /hooks/site")
}

func TestSendReachesTheDestinationsThatCheckNames(t *testing.T) {
	t.Parallel()
	receiver := harness.NewReceiver(t)
	g := harness.Start(t, harness.InProcess, harness.BothSources+`
destinations:
  posts: {type: webhook, url: "`+receiver.URL+`", match: {sources: [site], collections: [Posts], locales: [EN-US]}}
`)
	assert.Regexp(t, `(?s)/hooks/blog\n  -> nowhere.*/hooks/site\n  -> posts +webhook +content.published.*collections Posts`, g.Run("check").Stdout)

	g.WriteFile("saved.json", "\ufeff"+`{"state":"Deleted","instanceGuid":"046a1a87-u","languageCode":"en-us","contentID":"39"}`+"\r\n")
	for _, args := range [][]string{
		{"blog"}, {"site", "--id", "40", "--locale", "fr-ca"}, {"site", "--id", "39", "--type", "content.saved"},
		{"site", "--id", "39"}, {"site", "saved.json"},
	} {
		result := g.Run(append([]string{"send"}, args...)...)
		require.Contains(t, result.Stdout, "200 accepted evt_", result.Stderr)
	}
	calls := receiver.AwaitTaken(2)
	require.Len(t, calls, 2)
	assert.Equal(t, event.Published, calls[0].Event.Type)
	assert.Equal(t, event.Removed, calls[1].Event.Type, "the removal inherits its collection, and so matches")

	assert.Contains(t, g.Run("serve").Stderr, "another cmsgate process is using this data directory")
	assert.Contains(t, g.Run("worker").Stderr, "queue.redis: is not set")
	g.Signal(syscall.SIGTERM)
	assert.Zero(t, g.ExitCode())
	assert.Contains(t, g.Run("send", "blog").Stderr, "is `cmsgate serve` running?")
}
