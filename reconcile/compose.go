package reconcile

import (
	"cmp"
	"context"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/dedupe"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/queue"
	"github.com/cmsgate/cmsgate/store"
)

// Composing joins an item's own content with its URL and its embedded items.
// It uses only what is stored, so a removed component leaves its pages at once,
// whatever the CMS still shows.

func (s *site) composeRound(ctx context.Context) (next store.Time, err error) {
	err = s.db.Write(ctx, func(tx *store.Tx) error {
		if err := s.dirtyParents(tx); err != nil {
			return err
		}
		keys, err := store.All(tx, store.Value[string], `SELECT key FROM readings WHERE source = ? AND dirty != 0 LIMIT ?`, s.source.Name, chunkSize)
		if next = never; len(keys) == chunkSize {
			next = 0
		}
		for _, key := range keys {
			r, _, err := rowAt(tx, key)
			if err == nil {
				err = s.recompose(tx, r)
			}
			if err != nil {
				return err
			}
		}
		return err
	})
	return next, err
}

func (s *site) recompose(tx *store.Tx, r *row) error {
	state, err := dedupe.StateOf(tx, r.item.Key)
	if err != nil {
		return err
	}
	return s.compose(tx, r, state, false)
}

// compose saves the row, and tells the indexes if its content has changed, here or before.
func (s *site) compose(tx *store.Tx, r *row, state *dedupe.State, changed bool) (err error) {
	url, concealed := r.url, r.concealed
	var rewritten bool
	if r.live {
		rewritten, err = s.saveAdded(tx, r, state)
	} else {
		r.url = ""
		err = cmp.Or(tx.Exec(`DELETE FROM contents WHERE key = ?`, r.item.Key), s.saveEmbeds(tx, r, nil))
	}
	if err != nil {
		return err
	}
	if r.dirty &^= dirtySelf; concealed != r.concealed || url != r.url {
		changed, r.dirty = true, r.dirty|dirtyParents
	}
	withheld := r.live && r.url == "" && !r.offered && !r.concealed
	if err := s.save(tx, r); err != nil || !state.Live || (!changed && !rewritten && !withheld) {
		return err
	}
	if err := state.Save(tx); err != nil {
		return err
	}
	return s.announce(tx, r, state)
}

// saveAdded reports whether what is added to the item's own content has changed.
func (s *site) saveAdded(tx *store.Tx, r *row, state *dedupe.State) (bool, error) {
	c, err := storedAt(tx, r.item.Key)
	if err != nil {
		return false, err
	}
	next := added{shownTitle: c.title}
	if r.url = c.url; s.feed == nil {
		r.concealed = r.hidden
	} else {
		title, err := s.locate(tx, r)
		if err != nil {
			return false, err
		}
		next.shownTitle = cmp.Or(c.title, title)
	}
	if next.embeddedText, next.linkedFields, err = s.expand(tx, r, c); err != nil {
		return false, err
	}
	known := &state.Known
	known.Title, known.URL, known.Collection = cmp.Or(next.shownTitle, known.Title), cmp.Or(r.url, known.URL), cmp.Or(known.Collection, r.item.Collection)
	if next == c.added {
		return false, nil
	}
	return true, tx.Exec(`UPDATE contents SET shown_title = ?, embedded_text = ?, linked_fields = ? WHERE key = ?`,
		next.shownTitle, next.embeddedText, next.linkedFields, r.item.Key)
}

// locate gives an item the URL of its place, and conceals it unless the page
// that shows it is known to be public. It returns the place's title.
func (s *site) locate(tx *store.Tx, r *row) (string, error) {
	place, err := placeOf(tx, r.item.Key)
	switch r.url = place.URL; {
	case err != nil:
		return "", err
	case place.URL == "" && r.item.Kind == event.KindContent:
		r.concealed, err = s.concealsUnplaced(tx, r)
		return "", err
	case place.PageID == "":
		r.concealed = r.hidden
		return place.Title, nil
	}
	if err := s.noteList(tx, r, r.item.Collection, place.PageID); err != nil {
		return "", err
	}
	page, err := s.request(tx, r, event.KindPage, place.PageID)
	if r.concealed = r.hidden || page.hidden || page.readAt == 0; !page.live && page.sequence != 0 {
		r.url = ""
	}
	return place.Title, err
}

// announce queues the item for each index that should hold it, or may hold it and should not.
func (s *site) announce(tx *store.Tx, r *row, state *dedupe.State) error {
	offered := r.offered
	for _, route := range s.ingest.Routes(s.source.Name) {
		if route.Line.Policy().Kind != config.Index {
			continue
		}
		if !offered {
			change, _, err := s.ingest.WantedState(tx, route, state)
			if err != nil {
				return err
			}
			if change.Content == nil {
				continue
			}
		}
		r.offered = true
		if err := s.queue.Enqueue(tx, route.Line, queue.Job{Item: state.ID, Sequence: state.Sequence}); err != nil {
			return err
		}
	}
	if r.offered == offered {
		return nil
	}
	return markOffered(tx, r.item.Key)
}

func markOffered(tx *store.Tx, key string) error {
	return tx.Exec(`UPDATE readings SET offered = 1 WHERE key = ? AND NOT offered`, key)
}
