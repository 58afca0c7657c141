package willo

import (
	"bytes"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/cmsgate/cmsgate/event"
)

const (
	// maxSitemap is the sitemap protocol's own limit.
	maxSitemap  = 50 << 20
	maxSitemaps = 100
	maxPages    = 200_000
)

var errNoSitemap = errors.New("HTTP 404")

// sitemap is either a list of pages or an index of further sitemaps.
type sitemap struct {
	XMLName  xml.Name
	Pages    []string `xml:"url>loc"`
	Sitemaps []string `xml:"sitemap>loc"`
}

func (s *site) List(ctx context.Context) ([]event.Item, error) {
	root, err := s.readSitemap(ctx, path.Join("/", s.base.Path, "sitemap.xml"))
	if errors.Is(err, errNoSitemap) {
		root, err = s.readSitemap(ctx, path.Join("/", s.base.Path, "sitemap-index.xml"))
	}
	if err != nil {
		return nil, err
	}
	if err := s.readChildren(ctx, &root); err != nil {
		return nil, err
	}
	var items []event.Item
	seen := map[string]bool{}
	for _, address := range root.Pages {
		if item, known := s.Provisional(&event.Item{URL: strings.TrimSpace(address)}); known && !seen[item.ID] {
			items, seen[item.ID] = append(items, item), true
		}
	}
	return items, nil
}

// readChildren adds to an index the pages of all the sitemaps below it.
func (s *site) readChildren(ctx context.Context, root *sitemap) error {
	for n := 0; n < len(root.Sitemaps) && len(root.Pages) <= maxPages; n++ {
		if len(root.Sitemaps) > maxSitemaps {
			return fmt.Errorf("the site has more than %d sitemaps", maxSitemaps)
		}
		childPath, known := pathOf(&event.Item{URL: strings.TrimSpace(root.Sitemaps[n])})
		if !known || slices.Contains(root.Sitemaps[:n], root.Sitemaps[n]) {
			continue
		}
		child, err := s.readSitemap(ctx, childPath)
		if err != nil {
			return err
		}
		root.Pages, root.Sitemaps = append(root.Pages, child.Pages...), append(root.Sitemaps, child.Sitemaps...)
	}
	if len(root.Pages) > maxPages {
		return fmt.Errorf("the sitemaps list more than %d pages", maxPages)
	}
	return nil
}

func (s *site) readSitemap(ctx context.Context, path string) (parsed sitemap, err error) {
	answer, err := s.get(ctx, path, nil, maxSitemap)
	switch {
	case err != nil:
	case answer.Status == http.StatusNotFound:
		err = errNoSitemap
	case answer.Status != http.StatusOK:
		err = fmt.Errorf("HTTP %d", answer.Status)
	default:
		parsed, err = parseSitemap(answer.Body)
	}
	if err != nil {
		return parsed, fmt.Errorf("reading the sitemap %s: %w", path, err)
	}
	return parsed, nil
}

func parseSitemap(body []byte) (parsed sitemap, err error) {
	if err := xml.Unmarshal(bytes.TrimPrefix(body, []byte("\uFEFF")), &parsed); err != nil {
		return sitemap{}, err
	}
	if name := parsed.XMLName.Local; name != "urlset" && name != "sitemapindex" {
		return sitemap{}, errors.New("it is not a sitemap")
	}
	return parsed, nil
}
