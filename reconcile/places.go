package reconcile

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/store"
)

// sitemaps mirrors the table `places`, which every read has to compare with the CMS's.
type sitemaps struct {
	// mu is held from a sitemap's request until it is stored, so an older one never wins.
	mu       sync.Mutex
	byLocale map[string]*sitemap
}

// failed reports whether a locale's sitemap is unread, or its last read failed.
func (s *sitemaps) failed(locale string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.byLocale[locale] == nil
}

type placeID struct {
	kind event.Kind
	id   string
}

type sitemap struct {
	places map[placeID]adapters.Place
	// missingSince has the places that the CMS has stopped listing.
	missingSince map[placeID]store.Time
	warned       bool
}

func placeColumns(p *adapters.Place) []any {
	return []any{(*string)(&p.Kind), &p.ID, &p.URL, &p.Title, &p.PageID}
}

const selectPlaces = `SELECT kind, item_id, url, title, page_id FROM places `

// placeOf returns a blank place for an item that has none.
func placeOf(q store.Querier, key string) (adapters.Place, error) {
	place, _, err := store.One(q, placeColumns, selectPlaces+`WHERE key = ?`, key)
	return place, err
}

// refreshPlaces notices new, moved and lost URLs. A sitemap can be caught half
// built, so unless trusted it must lack a URL for `settle` before that is lost,
// and an empty one changes nothing.
func (s *site) refreshPlaces(ctx context.Context, locales []string, trusted bool) error {
	failures := s.refreshEach(ctx, locales, trusted)
	var errs []error
	for _, locale := range locales {
		errs = append(errs, failures[locale])
	}
	return errors.Join(errs...)
}

// refreshEach is refreshPlaces with its errors by locale.
func (s *site) refreshEach(ctx context.Context, locales []string, trusted bool) map[string]error {
	s.sitemaps.mu.Lock()
	defer s.sitemaps.mu.Unlock()
	failures := map[string]error{}
	for _, locale := range locales {
		if err := s.refreshSitemap(ctx, locale, trusted); err != nil {
			// It may be stored in part, so it is loaded again.
			delete(s.sitemaps.byLocale, locale)
			failures[locale] = fmt.Errorf("reading the sitemap of %s: %w", locale, err)
		}
	}
	return failures
}

func (s *site) refreshSitemap(ctx context.Context, locale string, trusted bool) error {
	listed, err := s.feed.Places(ctx, locale)
	if err != nil {
		return err
	}
	known, err := s.sitemapOf(ctx, locale)
	if err != nil {
		return err
	}
	if len(listed) == 0 && !trusted {
		if !known.warned {
			s.log.Warn("the sitemap is empty or missing, so no item gains or loses a URL; if the site has pages, check its channel", "locale", locale)
		}
		known.warned = true
		return nil
	}
	cutoff := s.now() - int64(s.source.Settle)
	if trusted {
		cutoff = never
	}
	changes := known.update(listed, s.now(), cutoff)
	for _, since := range known.missingSince {
		s.syncs.wake(since + int64(s.source.Settle))
	}
	return writeEach(ctx, s.db, changes, func(tx *store.Tx, place adapters.Place) error { return s.savePlace(tx, locale, place) })
}

func (s *site) sitemapOf(ctx context.Context, locale string) (*sitemap, error) {
	if known, loaded := s.sitemaps.byLocale[locale]; loaded {
		return known, nil
	}
	stored, err := store.All(s.db.Reader(ctx), placeColumns, selectPlaces+`WHERE source = ? AND site = ? AND locale = ? AND url != ''`, s.source.Name, s.feed.Site(), locale)
	known := &sitemap{places: make(map[placeID]adapters.Place, len(stored))}
	for _, place := range stored {
		known.places[placeID{place.Kind, place.ID}] = place
	}
	s.sitemaps.byLocale[locale] = known
	return known, err
}

// update takes in a listing and returns the places that changed. One that has
// been missing since cutoff is returned with no URL.
func (m *sitemap) update(listed []adapters.Place, now, cutoff store.Time) (changes []adapters.Place) {
	current := make(map[placeID]adapters.Place, len(listed))
	for _, place := range listed {
		id := placeID{place.Kind, place.ID}
		if current[id] = place; m.places[id] != place {
			changes = append(changes, place)
		}
	}
	missing := map[placeID]store.Time{}
	for id, place := range m.places {
		if _, still := current[id]; still {
			continue
		}
		since, before := m.missingSince[id]
		if !before {
			since = now
		}
		if since <= cutoff {
			changes = append(changes, adapters.Place{Kind: id.kind, ID: id.id})
		} else {
			current[id], missing[id] = place, since
		}
	}
	m.places, m.missingSince = current, missing
	return changes
}

func (s *site) savePlace(tx *store.Tx, locale string, place adapters.Place) (err error) {
	in := &row{site: s.feed.Site(), item: event.Item{Locale: locale}}
	key, page := s.neighbour(in, place.Kind, place.ID).Key, ""
	if place.PageID != "" {
		page = s.neighbour(in, event.KindPage, place.PageID).Key
	}
	if place.URL == "" {
		err = tx.Exec(`DELETE FROM places WHERE key = ?`, key)
	} else {
		err = tx.Exec(`REPLACE INTO places (key, source, site, locale, kind, item_id, url, title, page_id, page) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
			key, s.source.Name, in.site, locale, string(place.Kind), place.ID, place.URL, place.Title, place.PageID, page)
	}
	if err != nil {
		return err
	}
	r, _, err := rowAt(tx, key)
	if err != nil || !r.live {
		return err
	}
	if place.URL != "" && !r.pending {
		r.readDue = 0 // It was waiting only for this.
	}
	return s.recompose(tx, r)
}
