package willo

import (
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/event"
)

func FuzzSitemap(f *testing.F) {
	for _, seed := range []string{
		"\uFEFF<urlset><url><loc>https://example.com/blog/a/</loc></url></urlset>",
		"<urlset><url><loc>https://example.com//other.example/%2e%2e/ä b</loc></url><url><loc>%</loc></url></urlset>",
		"<sitemapindex><sitemap><loc>x</loc></sitemap></sitemapindex>", "<urlset><url>", "<html></html>",
	} {
		f.Add([]byte(seed))
	}
	s := newSite(&url.URL{Scheme: "https", Host: "example.com"})
	f.Fuzz(func(t *testing.T, body []byte) {
		parsed, _ := parseSitemap(body)
		for _, page := range parsed.Pages {
			if item, known := s.Provisional(&event.Item{URL: page}); known {
				address, err := url.Parse(item.URL)
				require.NoError(t, err)
				assert.Equal(t, "example.com", address.Host)
				assert.True(t, isProvisional(&item) && event.ValidKey(item.KeyIn("blog", "")))
			}
		}
	})
}
