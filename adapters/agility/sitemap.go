package agility

import (
	"context"
	"net/url"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/adapters/internal/payload"
	"github.com/cmsgate/cmsgate/event"
)

func (i *instance) Places(ctx context.Context, locale string) ([]adapters.Place, error) {
	sitemap, err := i.api.get(ctx, nil, locale, "sitemap", "flat", i.channel)
	switch {
	case isNotFound(err):
		return nil, nil // An instance may have content and no pages.
	case err != nil:
		return nil, err
	case !sitemap.IsObject():
		return nil, errUnexpected
	}
	return placesIn(sitemap, i.roots[locale]), nil
}

// placesIn goes by the order of the keys: the first is the home page, and an
// item that is listed twice is at its first path.
func placesIn(sitemap gjson.Result, root string) []adapters.Place {
	var places []adapters.Place
	seen := map[adapters.Place]bool{}
	first := true
	for key, entry := range sitemap.ForEach {
		place, public := readEntry(entry)
		path := "/" + strings.TrimLeft(key.Str, "/")
		if first && place.Kind == event.KindPage {
			path = "/"
		}
		first = false
		if identity := (adapters.Place{Kind: place.Kind, ID: place.ID}); public && !seen[identity] {
			seen[identity] = true
			place.URL = root + escapePath(path)
			places = append(places, place)
		}
	}
	return places
}

func readEntry(entry gjson.Result) (place adapters.Place, public bool) {
	public = true
	for key, value := range entry.ForEach {
		switch key.Str {
		case "contentID":
			place.ID = payload.ID(value)
		case "pageID":
			place.PageID = payload.ID(value)
		case "title":
			place.Title = strings.Clone(payload.Text(value)) // Or it keeps the whole sitemap in memory.
		case "isFolder":
			public = public && !value.Bool()
		case "redirect":
			public = public && payload.Text(value) == "" && payload.Text(value.Get("url")) == ""
		}
	}
	if place.Kind = event.KindContent; place.ID == "" {
		place.Kind, place.ID, place.PageID = event.KindPage, place.PageID, ""
	}
	return place, public && place.ID != ""
}

// escapePath gives the same result whether or not the path was escaped before.
func escapePath(path string) string {
	if unescaped, err := url.PathUnescape(path); err == nil {
		path = unescaped
	}
	return (&url.URL{Path: path}).EscapedPath()
}
