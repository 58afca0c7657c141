package willo

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/adapters/internal/fetch"
	"github.com/cmsgate/cmsgate/event"
)

const (
	maxPage        = 4 << 20
	requestTimeout = 20 * time.Second
	maxRedirects   = 5
	pagesAtOnce    = 4
)

// site reads a Willo site's public pages. Of any URL that it is given it uses
// only the path, so nothing can make it call another origin.
type site struct {
	base   *url.URL
	client *http.Client
}

func newSite(base *url.URL) *site {
	return &site{base: base, client: &http.Client{
		Timeout: requestTimeout,
		CheckRedirect: func(next *http.Request, earlier []*http.Request) error {
			if origin(next.URL) != origin(base) {
				return fmt.Errorf("it redirects to %s, and only site_url's origin is read", origin(next.URL))
			}
			if len(earlier) > maxRedirects {
				return fmt.Errorf("it redirects more than %d times", maxRedirects)
			}
			return nil
		},
	}}
}

func origin(address *url.URL) string {
	defaultPort := map[string]string{"http": ":80", "https": ":443"}[address.Scheme]
	return address.Scheme + "://" + strings.TrimSuffix(strings.ToLower(address.Host), defaultPort)
}

func (s *site) get(ctx context.Context, path string, header http.Header, limit int64) (fetch.Answer, error) {
	return fetch.Get(ctx, s.client, &url.URL{Scheme: s.base.Scheme, User: s.base.User, Host: s.base.Host, Path: path}, header, limit)
}

// pathOf returns where on the site an item is.
func pathOf(item *event.Item) (string, bool) {
	if address, err := url.Parse(item.URL); err == nil && item.URL != "" {
		return "/" + strings.TrimLeft(address.Path, "/"), true
	}
	return "/" + item.Collection + "/" + item.Slug + "/", item.Collection != "" && item.Slug != ""
}

// canonical is the same for all the ways to write one page's path.
func canonical(pagePath string) string {
	return path.Clean("/" + strings.TrimSuffix(pagePath, "/index.html"))
}

// A provisional item's id is its path, which no id of Willo's looks like.
func isProvisional(item *event.Item) bool { return strings.HasPrefix(item.ID, "/") }

func (s *site) Provisional(item *event.Item) (event.Item, bool) {
	pagePath, known := pathOf(item)
	provisional := event.Item{Kind: event.KindPage, ID: canonical(pagePath), URL: origin(s.base) + (&url.URL{Path: pagePath}).EscapedPath()}
	below := strings.TrimPrefix(provisional.ID, strings.TrimRight(s.base.Path, "/"))
	if collection, slug, nested := strings.Cut(strings.TrimPrefix(below, "/"), "/"); nested {
		provisional.Kind, provisional.Collection, provisional.Slug = event.KindContent, collection, slug
	}
	return provisional, known
}

func (*site) Covers(_ string, item *event.Item) bool {
	_, known := pathOf(item)
	return known
}

func (s *site) Read(ctx context.Context, wants []adapters.Want, yield func([]adapters.Reading) error) error {
	return fetch.Each(ctx, wants, pagesAtOnce, func(ctx context.Context, want adapters.Want) (adapters.Reading, error) {
		reading, err := s.readPage(ctx, want.Item, want.Stamp)
		if err != nil {
			reading = adapters.Reading{Item: want.Item, Err: fmt.Errorf("reading the page: %w", err)}
		}
		return reading, ctx.Err()
	}, yield)
}

// unlessStamped makes a request conditional. A stamp is an ETag or else a Last-Modified.
func unlessStamped(stamp string) http.Header {
	if stamp == "" {
		return nil
	}
	if _, err := http.ParseTime(stamp); err == nil {
		return http.Header{"If-Modified-Since": {stamp}}
	}
	return http.Header{"If-None-Match": {stamp}}
}

// readPage always asks for the page, since only it tells whether visitors and
// search engines may see the item.
func (s *site) readPage(ctx context.Context, item event.Item, stamp string) (adapters.Reading, error) {
	reading := adapters.Reading{Item: item}
	pagePath, _ := pathOf(&item)
	answer, err := s.get(ctx, pagePath, unlessStamped(stamp), maxPage)
	switch {
	case err != nil:
		return reading, err
	case answer.Status == http.StatusNotFound || answer.Status == http.StatusGone:
		return reading, nil
	case canonical(answer.URL.Path) != canonical(pagePath):
		// It is a redirect. The page that it leads to is listed at its own address.
		reading.Live, reading.Hidden = true, true
		return reading, nil
	case answer.Status == http.StatusNotModified && stamp != "":
		reading.Live, reading.Unchanged = true, true
		return reading, nil
	case answer.Status != http.StatusOK:
		return reading, fmt.Errorf("HTTP %d", answer.Status)
	}
	reading.Live, reading.Stamp = true, cmp.Or(answer.Header.Get("ETag"), answer.Header.Get("Last-Modified"))
	if reading.Content, reading.Hidden, err = parsePage(answer); err != nil || reading.Hidden {
		return reading, err
	}
	if s.readCopy(ctx, answer.URL.Path, &reading.Content); !isProvisional(&item) {
		reading.Content.Title = cmp.Or(item.Title, reading.Content.Title)
	}
	provisional, _ := s.Provisional(&item)
	reading.Content.URL = cmp.Or(item.URL, provisional.URL)
	return reading, nil
}

// readCopy improves on a blog post's page with its JSON copy. Not every site
// has one, so a failure leaves the page's content as it is.
func (s *site) readCopy(ctx context.Context, pagePath string, content *event.Content) {
	if pagePath = canonical(pagePath); path.Base(path.Dir(pagePath)) != "blog" {
		return
	}
	if answer, err := s.get(ctx, pagePath+".json", nil, maxPage); err == nil && answer.Status == http.StatusOK {
		parseCopy(answer.Body, content)
	}
}
