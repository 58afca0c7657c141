package reconcile

import (
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/store"
)

// An item with a place is as public as the page that shows it. A sitemap lags
// and forgets, so having no place proves nothing: such an item is judged by the
// pages that show its list, and else by what embeds it.

// guarded is true of a row `readings` whose list a hidden page shows, or once did.
const guarded = `EXISTS (
	SELECT 1 FROM places CROSS JOIN readings AS shower ON shower.key = places.page
	WHERE places.key > readings.list || '/' AND places.key < readings.list || '0' AND shower.hidden)`

// noteList remembers for good that a page shows a collection, as a place with no URL.
func (s *site) noteList(tx *store.Tx, in *row, collection, pageID string) error {
	if collection == "" {
		return nil
	}
	list := s.listName(in, collection)
	added, err := tx.Change(`
		INSERT INTO places (key, source, site, locale, kind, item_id, url, title, page_id, page)
		VALUES (?, ?, ?, ?, 'list', ?, '', '', ?, ?) ON CONFLICT DO NOTHING`,
		list+"/"+pageID, s.source.Name, in.site, in.item.Locale, list, pageID, s.neighbour(in, event.KindPage, pageID).Key)
	if added == 0 {
		return err
	}
	return s.dirtyUnplaced(tx, list)
}

// dirtyUnplaced has an item, or a list's members, judged again if they have no URL.
func (s *site) dirtyUnplaced(tx *store.Tx, name string) error {
	tx.AfterCommit(func() { s.composes.wake(0) })
	return tx.Exec(`
		UPDATE readings SET dirty = dirty | 1
		WHERE live AND url = '' AND key IN (SELECT ?1 UNION ALL SELECT key FROM readings WHERE list = ?1 AND live)`, name)
}

// concealsUnplaced judges a content item that has no place. Once concealed, by
// itself or through what embeds it, it stays so until something public shows it.
func (s *site) concealsUnplaced(q store.Querier, r *row) (bool, error) {
	list := s.listName(r, r.item.Collection)
	inHiddenList, _, err := store.One(q, store.Value[bool], `SELECT `+guarded+` FROM (SELECT ? AS list) AS readings`, list)
	if inHiddenList || err != nil {
		return true, err
	}
	// The walk goes up as far as the items that are judged on their own.
	const above = `
		WITH RECURSIVE above (key, list, concealed, top) AS (
			SELECT ?, ?, 0, 0
			UNION SELECT readings.key, readings.list, readings.concealed, kind = 'page' OR url != '' OR ` + guarded + `
			FROM above CROSS JOIN embeds ON child IN (above.key, above.list) CROSS JOIN readings ON readings.key = parent
			WHERE NOT top AND live
		) SELECT 1 FROM above WHERE `
	if !r.concealed {
		if _, found, err := store.One(q, store.Value[int], above+`concealed LIMIT 1`, r.item.Key, list); !found {
			return false, err
		}
	}
	_, public, err := store.One(q, store.Value[int], above+`top AND NOT concealed LIMIT 1`, r.item.Key, list)
	return !public, err
}

// unjudged reports whether an item with no URL must wait for its first index,
// because a secure page that embeds it may be yet to come.
func unjudged(q store.Querier, source string, r *row) (bool, error) {
	if r.url != "" || r.offered {
		return false, nil
	}
	complete, _, err := store.One(q, store.Value[int], `SELECT count(*) FROM cursors WHERE source = ? AND feed IN (?, ?) AND complete`,
		source, feedID{r.site, r.item.Locale, event.KindPage}.String(), feedID{r.site, r.item.Locale, event.KindContent}.String())
	return complete < 2 || r.dirty&dirtySelf != 0, err
}

// judgeBackfilled is called as a feed's backfill ends.
func (s *site) judgeBackfilled(tx *store.Tx, feed feedID) error {
	tx.AfterCommit(func() { s.composes.wake(0) })
	after, before := keyRange(s.source.Name)
	return tx.Exec(`UPDATE readings SET dirty = dirty | 1 WHERE key > ? AND key < ? AND locale = ? AND live AND url = '' AND NOT offered`,
		after, before, feed.locale)
}

// dirtyBelow marks the items with no URL whose concealment some changed items
// may reverse. keys is a JSON array.
func dirtyBelow(tx *store.Tx, keys string) error {
	return tx.Exec(`
		WITH RECURSIVE below (name, under_concealed, changed) AS (
			SELECT readings.key, concealed, 1 FROM json_each(?1) CROSS JOIN readings ON readings.key = value
			UNION SELECT child, under_concealed, 0 FROM below CROSS JOIN embeds ON parent = name
			      WHERE changed OR EXISTS (SELECT 1 FROM readings WHERE key = name AND url = '')
			UNION SELECT item_id, under_concealed, 0 FROM below CROSS JOIN places ON page = name AND page != '' WHERE changed AND kind = 'list'
			UNION SELECT key, under_concealed, 0 FROM below CROSS JOIN readings ON list = name AND live WHERE url = ''
		)
		UPDATE readings SET dirty = dirty | 1 WHERE key IN (
			SELECT key FROM below CROSS JOIN readings ON key = name WHERE NOT changed AND live AND url = '' AND concealed != under_concealed)`, keys)
}
