package reconcile

import (
	"context"
	"maps"
	"time"

	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/dedupe"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/store"
)

// A catalog lists addresses, not items. A page that no event has named is
// indexed under a provisional key, until an event claims its address.

// catalogFeed is a catalog's row in the table `cursors`.
const catalogFeed = "catalog"

// provisional returns the provisional item at an item's address; one with no key if there is none.
func (s *site) provisional(item *event.Item) event.Item {
	if s.catalog == nil {
		return event.Item{}
	}
	provisional, known := s.catalog.Provisional(item)
	if known {
		provisional.Key = provisional.KeyIn(s.source.Name, "")
	}
	return provisional
}

// claim keeps an event's address from getting a provisional item, and can retire the one it has.
func (s *site) claim(tx *store.Tx, item *event.Item, retire bool) error {
	provisional := s.provisional(item)
	if provisional.Key == "" || provisional.Key == item.Key || !claimable(item) {
		return nil
	}
	if err := tx.Exec(`INSERT INTO claims (key, source) VALUES (?, ?) ON CONFLICT DO NOTHING`, provisional.Key, s.source.Name); err != nil || !retire {
		return err
	}
	return s.retire(tx, provisional)
}

// retire takes a provisional item out of every index.
func (s *site) retire(tx *store.Tx, provisional event.Item) error {
	state, err := dedupe.StateOf(tx, provisional.Key)
	if err != nil || !state.Live {
		return err
	}
	r, err := rowOf(tx, "", &provisional)
	if err != nil {
		return err
	}
	if state, err = s.admit(tx, s.source, event.Event{Type: event.Removed, Origin: event.FromBackfill, Item: &provisional}); err != nil {
		return err
	}
	r.readDue, r.publishedAt, r.problem = 0, 0, ""
	s.stamps.set(r.item.Key, "")
	return s.keep(tx, r, state, adapters.Reading{})
}

// keepPage stores what a site with no versions showed. Nothing tells whether
// that is the new text, so the page is read once more when lag is over.
func (s *site) keepPage(tx *store.Tx, r *row, state *dedupe.State, reading adapters.Reading) error {
	if r.readDue = 0; s.now() < r.lagUntil {
		r.readDue = r.lagUntil
	}
	isProvisional := s.provisional(&state.Known).Key == r.item.Key
	// A page is owed only to an item that has a URL, and only until a deploy has come without it.
	if reading.Live || isProvisional || state.Known.URL == "" || r.publishedAt == 0 {
		r.problem = ""
	} else {
		s.fail(tx, r, lagOf(state, reading))
	}
	if reading.Unchanged {
		r.readAt = s.now()
		return s.save(tx, r)
	}
	if isProvisional {
		tx.AfterCommit(func() { s.stamps.set(r.item.Key, reading.Stamp) })
	}
	if err := s.keep(tx, r, state, reading); err != nil {
		return err
	}
	return s.claim(tx, &state.Known, true)
}

// survey is a catalog's listing beside what the gateway knows.
type survey struct {
	listed int
	// unknown addresses have no item yet.
	unknown []event.Item
	// known has the keys of all live items, and suspect of those whose last read disagrees with the listing.
	known, suspect []string
	// unlisted provisional items are in indexes but not in the listing.
	unlisted []event.Item
	// provisional has the keys of the listed provisional items, and vacant of the unknown addresses that are still claimed.
	provisional, vacant []string
	deployedAt          store.Time
}

func (s *site) survey(ctx context.Context) (found survey, err error) {
	listedAt := s.now()
	listing, err := s.catalog.List(ctx)
	if err != nil {
		return found, err
	}
	listed := make(map[string]event.Item, len(listing))
	for _, item := range listing {
		item.Key = item.KeyIn(s.source.Name, "")
		listed[item.Key] = item
	}
	unread, err := s.keySet(ctx, `SELECT key FROM readings WHERE key > ? AND key < ? AND pending`)
	if err != nil {
		return found, err
	}
	shown, err := s.keySet(ctx, `SELECT key FROM readings WHERE key > ? AND key < ? AND live AND NOT hidden`)
	if err != nil {
		return found, err
	}
	taken, err := s.keySet(ctx, `SELECT key FROM claims WHERE key > ? AND key < ?`)
	if err != nil {
		return found, err
	}
	if found.deployedAt, err = s.deployedAt(ctx); err != nil {
		return found, err
	}
	claimed, tenants := maps.Clone(taken), &tenancy{leftAt: map[string]store.Time{}}
	err = s.eachState(ctx, s.source.Name, func(states []dedupe.State) error {
		for _, state := range states {
			key, address := state.Known.Key, s.provisional(&state.Known)
			if tenants.note(&state, address.Key); !state.Live {
				continue
			}
			item, isListed := listed[address.Key]
			// A provisional item's URL changes with site_url.
			taken[key] = !isListed || item.URL == state.Known.URL || taken[key]
			if found.known = append(found.known, key); isListed != shown[key] && !unread[key] {
				found.suspect = append(found.suspect, key)
			}
			if isListed && address.Key == key {
				found.provisional = append(found.provisional, key)
			}
			if !isListed && shown[key] && address.Key == key {
				found.unlisted = append(found.unlisted, address)
			}
		}
		return nil
	})
	for key, item := range listed {
		if claimed[key] && s.vacant(tenants, key, found.deployedAt, listedAt) {
			found.vacant, taken[key] = append(found.vacant, key), false
		}
		if !taken[key] {
			found.unknown = append(found.unknown, item)
		}
	}
	found.listed = len(listed)
	return found, err
}

// keySet runs a query whose two parameters are the bounds of the source's keys.
func (s *site) keySet(ctx context.Context, query string) (map[string]bool, error) {
	after, before := keyRange(s.source.Name)
	keys, err := store.All(s.db.Reader(ctx), store.Value[string], query, after, before)
	return setOf(keys), err
}

func setOf(keys []string) map[string]bool {
	set := make(map[string]bool, len(keys))
	for _, key := range keys {
		set[key] = true
	}
	return set
}

// syncCatalog removes nothing by itself: only a page's own 404 does.
func (s *site) syncCatalog(ctx context.Context) error {
	found, err := s.survey(ctx)
	if err != nil {
		return err
	}
	return s.applySurvey(ctx, found, found.suspect)
}

func (s *site) applySurvey(ctx context.Context, found survey, reread []string) error {
	if err := s.release(ctx, found); err != nil {
		return err
	}
	if err := writeEach(ctx, s.db, found.unknown, s.addProvisional); err != nil {
		return err
	}
	err := writeEach(ctx, s.db, reread, func(tx *store.Tx, key string) error {
		r, found, err := rowAt(tx, key)
		if due := r.readDue != 0 && r.readDue <= s.now(); !found || due {
			return err
		}
		s.readNow(r)
		return s.save(tx, r)
	})
	if err != nil {
		return err
	}
	if err := s.readAfterDeploy(ctx, found.provisional, found.deployedAt); err != nil {
		return err
	}
	return s.db.Write(ctx, func(tx *store.Tx) error { return s.saveCursor(tx, catalogFeed, cursor{complete: true}) })
}

func (s *site) addProvisional(tx *store.Tx, item event.Item) error {
	// An event may have come since the survey.
	if _, claimed, err := store.One(tx, store.Value[int], `SELECT 1 FROM claims WHERE key = ?`, item.Key); claimed || err != nil {
		return err
	}
	r, err := rowOf(tx, "", &item)
	if err != nil {
		return err
	}
	state, err := s.admit(tx, s.source, event.Event{Type: event.Published, Origin: event.FromBackfill, OccurredAt: time.Now(), Item: &item})
	if err != nil {
		return err
	}
	s.stamps.set(item.Key, "")
	if r.sequence, r.pending = state.Sequence, true; item.Collection == "" {
		// No event ever names a page outside the collections, so every deploy reads it.
		r.publishedAt = never
	}
	s.readNow(r)
	return s.save(tx, r)
}
