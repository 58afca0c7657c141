package e2e

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/internal/harness"
	"github.com/cmsgate/cmsgate/internal/testserver"
)

func TestDashboardOfTheDemoFitsEveryScreenAndScheme(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	cmd := harness.Command(t, dir, "demo", "--stay")
	cmd.Env = append(cmd.Env, "TMPDIR="+dir)
	demo := testserver.Start(t, cmd)
	demo.Await(t, "the way in", func() bool { return strings.Contains(demo.Output(), "cmsgate send") })
	wayIn := regexp.MustCompile(`Dashboard +(\S+)\s+Token +(\S+)`).FindStringSubmatch(demo.Output())
	require.NotNil(t, wayIn)

	b := startBrowser(t, wayIn[1])
	b.open("/")
	b.photograph("sign-in")
	require.Equal(t, http.StatusOK, b.enter("#token", wayIn[2]))
	demo.Await(t, "the demo's troubles", func() bool {
		b.open("/")
		return strings.Contains(b.text(".verdict"), "automations has 1 dead letter") && strings.Contains(b.text(".verdict"), "newsletter is ")
	})
	assert.Greater(t, evaluate[int](b, `document.querySelectorAll(".chart rect.accepted").length`), 24)

	backgrounds := map[string]string{}
	for _, screen := range []struct {
		name, scheme string
		width        int64
	}{{"light", "light", 1280}, {"dark", "dark", 1280}, {"phone", "light", 360}} {
		b.resize(screen.width, 800)
		b.prefer(screen.scheme)
		for name, path := range map[string]string{
			"overview": "/", "events": "/events", "event": "/events/1", "dead-letters": "/dead-letters",
			"item": "/why?about=501", "refused": "/why?about=512", "unknown": "/why?about=/no/such/page",
		} {
			require.Equal(t, http.StatusOK, b.open(path), path)
			assert.Empty(t, evaluate[[]string](b, `[...document.querySelectorAll("main *, header *")]
				.filter(e => e.getBoundingClientRect().right > innerWidth + 1 || e.getBoundingClientRect().left < 0).map(e => e.outerHTML.slice(0, 60))`), "%s overflows in %s", path, screen.name)
			b.photograph(name + "-" + screen.name)
		}
		backgrounds[screen.scheme] = evaluate[string](b, `getComputedStyle(document.body).backgroundColor`)
	}
	assert.NotEqual(t, backgrounds["light"], backgrounds["dark"])
}
