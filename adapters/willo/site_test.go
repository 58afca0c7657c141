package willo_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/adapters/adaptertest"
	"github.com/cmsgate/cmsgate/adapters/willo"
	"github.com/cmsgate/cmsgate/adapters/willo/willotest"
	"github.com/cmsgate/cmsgate/event"
)

func start(t *testing.T, posts ...willotest.Post) (*willotest.Site, adapters.Source) {
	t.Helper()
	site := willotest.Start()
	t.Cleanup(site.Close)
	for n, post := range posts {
		post.ID = n + 1
		site.Publish(post)
	}
	site.Deploy()
	return site, adaptertest.New(t, willo.Type, fmt.Sprintf("site_url: %q", site.URL))
}

func read(t *testing.T, source adapters.Source, url string) adapters.Reading {
	t.Helper()
	return adaptertest.Read(t, source, adapters.Want{Item: event.Item{ID: "1", URL: url}})["1"]
}

func serve(site *willotest.Site, path, body string, header ...string) {
	site.Mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		if len(header) > 0 {
			w.Header().Set(header[0], header[1])
		}
		fmt.Fprint(w, body)
	})
}

func TestCopyIsUsedOnlyIfItHasText(t *testing.T) {
	for served, text := range map[string]string{
		``: "Hours page", `<html>`: "Hours page", `{"title": "Hours", "body": {"blocks": []}}`: "Hours page",
		`{"body": "# Open\r\n\r\n**Daily**, see [the map](/map)."}`: "Open Daily, see the map.",
		"{\"body\": \"Use `<script>` if a<b.\"}":                    "Use <script> if a<b.",
		`{"data": {"html": "<p>Open</p>"}}`:                         "Open",
	} {
		site, source := start(t, willotest.Post{Slug: "a", Title: "Hours", Body: "<p>page</p><script>x()</script>", Copy: served})
		content := read(t, source, site.URL+"/blog/a/").Content
		content.Fields = nil
		assert.Equal(t, event.Content{Title: "Hours", Description: "About Hours", URL: site.URL + "/blog/a/", Text: text}, content, served)
	}
}

func TestPageWithoutLandmarks(t *testing.T) {
	site, source := start(t)
	serve(site, "/about", `<title>About us</title><header>Logo</header><p>We bake.</p><article>A card</article><footer>Imprint</footer>`)
	content := read(t, source, "/about").Content
	assert.Equal(t, []string{"About us", "We bake. A card"}, []string{content.Title, content.Text})
}

func TestWhatMustNotBeIndexed(t *testing.T) {
	site, source := start(t, willotest.Post{Slug: "a", Body: "private", NoIndex: true, Copy: `{"body": "private"}`})
	serve(site, "/header", "<p>private", "X-Robots-Tag", "NoIndex")
	serve(site, "/none", `<META NAME="Robots" CONTENT="NONE"><p>private`)
	serve(site, "/file", "%PDF", "Content-Type", "application/pdf")
	serve(site, "/{$}", "<p>Home")
	site.Mux.Handle("/moved", http.RedirectHandler("/", http.StatusMovedPermanently))
	for _, path := range []string{"/blog/a/", "/moved", "/header", "/none", "/file"} {
		reading := read(t, source, path)
		assert.True(t, reading.Hidden, path)
		assert.Empty(t, reading.Content, path)
	}
	missing := read(t, source, "/blog/b/")
	assert.NoError(t, missing.Err)
	assert.False(t, missing.Live)
}

func TestOnlyTheConfiguredOriginIsRead(t *testing.T) {
	site, source := start(t, willotest.Post{Slug: "a", Body: "ours"})
	other, _ := start(t, willotest.Post{Slug: "a", Body: "theirs"})
	for path, to := range map[string]string{"/away": other.URL + "/blog/a/", "/blog/a/index.html": "/blog/a/", "/loop": "/loop"} {
		site.Mux.Handle(path, http.RedirectHandler(to, http.StatusFound))
	}
	serve(site, "/huge", strings.Repeat("x", 5<<20))

	assert.Equal(t, "ours", read(t, source, other.URL+"/blog/a/").Content.Text)
	assert.Equal(t, "ours", read(t, source, "/blog/a/index.html").Content.Text)
	assert.ErrorContains(t, read(t, source, "/away").Err, "only site_url's origin")
	assert.ErrorContains(t, read(t, source, "/loop").Err, "redirects more than")
	assert.ErrorContains(t, read(t, source, "/huge").Err, "4 MiB")
	assert.Zero(t, other.Requests(""))
}

func TestListFollowsASitemapIndexOrFailsWhole(t *testing.T) {
	site, source := start(t, willotest.Post{Slug: "a"}, willotest.Post{Slug: "b"}, willotest.Post{Slug: "c"})
	catalog := source.(adapters.Readable).Reader().(adapters.Catalog)
	site.SplitSitemap(2)
	items, err := catalog.List(t.Context())
	require.NoError(t, err)
	require.Len(t, items, 3)
	assert.Equal(t, event.Item{Kind: event.KindContent, ID: "/blog/c", Collection: "blog", Slug: "c", URL: site.URL + "/blog/c/"}, items[2])
	for _, same := range []event.Item{{URL: "https://www.example.com/blog/c?x#y"}, {URL: "/blog/c/index.html"}, {Collection: "blog", Slug: "c"}} {
		provisional, _ := catalog.Provisional(&same)
		assert.Equal(t, "/blog/c", provisional.ID)
	}

	site.Fail("part-1", http.StatusNotFound, 1)
	_, err = catalog.List(t.Context())
	require.ErrorContains(t, err, "/sitemap-part-1.xml: HTTP 404")
}
