package e2e

import (
	"io"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/internal/harness"
	"github.com/cmsgate/cmsgate/operate"
)

func TestDashboardInABrowser(t *testing.T) {
	t.Parallel()
	const title = `"><script>document.title='run'</script><img src=x onerror=alert(1)> &amp; {{.}}`
	receiver := harness.NewReceiver(t)
	receiver.Answer(answering(http.StatusBadRequest))
	g := harness.Start(t, harness.InProcess, webhookConfig(receiver.URL, "5s"))
	b := startBrowser(t, "http://"+g.AdminAddress)

	b.open("/events")
	assert.Equal(t, http.StatusUnauthorized, b.enter("#token", "wrong"))
	assert.Contains(t, b.text("[role=alert]"), "not the admin token")
	b.enter("#token", harness.AdminToken)
	assert.Contains(t, b.text("main"), "Nothing has been received yet", "signing in leads on to the page that was asked for")
	b.do(chromedp.KeyEvent(kb.Tab))
	assert.Equal(t, "Skip to the content", b.text(":focus"))
	b.open("/")
	assert.Equal(t, "All is well", b.text("h1"))
	b.photograph("empty")

	sample := titled(7, title)
	sample.Item.URL = "javascript:alert(1)"
	g.Willo("blog").Deliver(sample)
	g.Willo("blog").Deliver(titled(8, "Another"))
	awaitWork(t, g, 2)
	for _, path := range []string{"/events", "/events/1", "/why?about=7", "/dead-letters", "/why?about=" + url.QueryEscape(title)} {
		b.open(path)
		assert.Contains(t, b.text("main"), title, path)
		assert.Zero(t, evaluate[int](b, `document.querySelectorAll("script, main img, a[href^=javascript]").length`), path)
	}
	assert.False(t, evaluate[bool](b, `document.head.append(Object.assign(document.createElement("script"), {text: "window.ran = true"})), !!window.ran`),
		"the content security policy would stop a script all the same")

	b.open("/events")
	b.enter("[name=search]", "onerror")
	assert.Equal(t, 1, evaluate[int](b, `document.querySelectorAll("tbody tr").length`))
	b.click("tbody th a")
	assert.Contains(t, b.text(".standings"), "refused")

	b.open("/")
	b.click(`form[action="/pause"] button`)
	assert.Equal(t, "hook is now paused.", b.text(".notice"))
	receiver.Answer(nil)
	b.open("/dead-letters")
	b.click("tbody tr:last-child button")
	assert.Equal(t, "1 queued, 0 skipped as superseded.", b.text(".notice"))
	b.click("tbody button[name=discard]")
	assert.Contains(t, b.text("main"), "No dead letters")
	b.open("/")
	b.enter(`form[action="/resume"] button`, "")
	assert.Equal(t, title, receiver.AwaitTaken(1)[0].Event.Item.Title)

	b.click(`form[action="/sign-out"] button`)
	b.open("/")
	assert.Equal(t, "Sign in to cmsgate", b.text("h1"))
}

// visitor keeps cookies and follows redirects, and sends what no page of the dashboard would.
type visitor struct {
	t      *testing.T
	base   string
	client *http.Client
}

func newVisitor(t *testing.T, g *harness.Gateway) visitor {
	t.Helper()
	jar, err := cookiejar.New(nil)
	require.NoError(t, err)
	return visitor{t: t, base: "http://" + g.AdminAddress, client: &http.Client{Jar: jar, CheckRedirect: func(next *http.Request, _ []*http.Request) error {
		if !assert.Equal(t, g.AdminAddress, next.URL.Host, "a redirect leaves the dashboard") {
			return http.ErrUseLastResponse
		}
		return nil
	}}}
}

func (v visitor) post(path string, form url.Values, header http.Header) (int, string) {
	v.t.Helper()
	request, err := http.NewRequestWithContext(v.t.Context(), http.MethodPost, v.base+path, strings.NewReader(form.Encode()))
	require.NoError(v.t, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	maps.Copy(request.Header, header)
	reply, err := v.client.Do(request)
	require.NoError(v.t, err)
	defer reply.Body.Close()
	page, err := io.ReadAll(reply.Body)
	require.NoError(v.t, err)
	return reply.StatusCode, string(page)
}

func TestDashboardActsOnlyOnItsOwnForms(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.InProcess, webhookConfig(harness.NewReceiver(t).URL, "5s"))
	v, pause := newVisitor(t, g), url.Values{"destination": {"hook"}}
	_, page := v.post("/pause", pause, nil)
	assert.Contains(t, page, "Sign in to cmsgate")

	for _, next := range []string{"//elsewhere.invalid", `/\elsewhere.invalid`, "https://elsewhere.invalid/"} {
		_, page = v.post("/sign-in", url.Values{"token": {harness.AdminToken}, "next": {next}}, nil)
	}
	csrf := regexp.MustCompile(`name="csrf" value="(\w+)"`).FindStringSubmatch(page)[1]
	code, _ := v.post("/pause", pause, nil)
	assert.Equal(t, http.StatusForbidden, code, "without the form's token")
	pause.Set("csrf", csrf)
	code, _ = v.post("/pause", pause, http.Header{"Sec-Fetch-Site": {"same-site"}})
	assert.Equal(t, http.StatusForbidden, code, "from another port of this host")
	code, _ = v.post("/api/v1/pause", pause, nil)
	assert.Equal(t, http.StatusUnauthorized, code, "the API takes no cookie")
	assert.Equal(t, operate.Healthy, verb[operate.Status](t, g, 0, "status").Destinations[0].Health)

	_, page = v.post("/pause", pause, nil)
	assert.Contains(t, page, "hook is now paused")
	g.WriteFile("cmsgate.yaml", strings.Replace(textOf(t, g.Dir, "cmsgate.yaml"), harness.AdminToken, "the-next-admin-token", 1))
	hangUp(t, g.Process)
	_, page = v.post("/resume", pause, nil)
	assert.Contains(t, page, "Sign in to cmsgate", "a new token ends the old one's sessions")
}
