package reconcile

import (
	"encoding/json"
	"slices"

	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/store"
)

// The bounds on what one item embeds.
const (
	// maxDepth reaches from a page through a component and its list to what a member links to.
	maxDepth = 3
	// maxMembers is how many of a whole collection are embedded.
	maxMembers      = 50
	maxEmbedded     = 500
	maxEmbeddedSize = 1 << 20
)

func (s *site) saveEmbeds(tx *store.Tx, r *row, embeds []adapters.Embed) error {
	former, err := store.All(tx, store.Value[string], `DELETE FROM embeds WHERE parent = ? RETURNING child`, r.item.Key)
	if err != nil {
		return err
	}
	var children []string
	for _, embed := range embeds {
		if embed.Collection != "" {
			children = append(children, s.listName(r, embed.Collection))
		}
		for _, id := range embed.IDs {
			children = append(children, s.neighbour(r, event.KindContent, id).Key)
		}
	}
	for _, child := range children {
		if err := tx.Exec(`INSERT INTO embeds (child, parent) VALUES (?, ?) ON CONFLICT DO NOTHING`, child, r.item.Key); err != nil {
			return err
		}
	}
	// A child that is let go may be left with hidden parents only.
	kept := setOf(children)
	for _, child := range slices.DeleteFunc(former, func(child string) bool { return kept[child] }) {
		if err := s.dirtyUnplaced(tx, child); err != nil {
			return err
		}
	}
	return nil
}

// dirtyParents marks the items that embed a changed one, or that a changed one shows.
func (s *site) dirtyParents(tx *store.Tx) error {
	changed, err := store.All(tx, store.Value[string],
		`UPDATE readings SET dirty = dirty & 1 WHERE source = ? AND dirty != 0 AND dirty & 2 RETURNING key`, s.source.Name)
	if len(changed) == 0 {
		return err
	}
	keys, err := json.Marshal(changed)
	if err != nil {
		return err
	}
	if s.feed != nil {
		if err := dirtyBelow(tx, string(keys)); err != nil {
			return err
		}
	}
	// A name is an item's key or its list's, so a list is followed once however many of its members changed.
	return tx.Exec(`
		WITH RECURSIVE above (name, depth) AS (
			SELECT value, 0 FROM json_each(?1)
			UNION SELECT list, depth FROM above JOIN readings ON key = name
			UNION SELECT parent, depth + 1 FROM above JOIN embeds ON child = name WHERE depth < ?2
		)
		UPDATE readings SET dirty = dirty | 1 WHERE live AND key IN (
			SELECT name FROM above WHERE depth > 0
			UNION ALL SELECT places.key FROM json_each(?1) CROSS JOIN places ON page = value AND page != ''
		)`, string(keys), maxDepth)
}

// request returns the row of an item that another needs. One that nothing has
// named yet is read for its content alone: it may have had no webhook of its own.
func (s *site) request(tx *store.Tx, neededBy *row, kind event.Kind, id string) (*row, error) {
	item := s.neighbour(neededBy, kind, id)
	r, err := rowOf(tx, neededBy.site, &item)
	if err != nil || r.readAt != 0 || r.readDue != 0 || r.sequence != 0 {
		return r, err
	}
	s.readNow(r)
	return r, s.save(tx, r)
}

func (s *site) requestEmbeds(tx *store.Tx, r *row, embeds []adapters.Embed) error {
	for _, embed := range embeds {
		for _, id := range embed.IDs[:min(len(embed.IDs), maxEmbedded)] {
			if _, err := s.request(tx, r, event.KindContent, id); err != nil {
				return err
			}
		}
	}
	return nil
}
