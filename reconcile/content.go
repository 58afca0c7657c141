package reconcile

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/dedupe"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/queue"
	"github.com/cmsgate/cmsgate/store"
)

// own is what a read showed of an item itself.
type own struct {
	event.Content
	Embeds []adapters.Embed `json:"embeds,omitempty"`
}

// stored is a row of the table `contents`. added is an event.Content with the
// title, the URL, the text of embedded items and, if links were filled in, the fields.
type stored struct {
	own, added []byte
}

func (c *stored) columns() []any { return []any{&c.own, &c.added} }

func storedAt(q store.Querier, key string) (stored, own, error) {
	var decoded own
	c, found, err := store.One(q, (*stored).columns, `SELECT own, added FROM contents WHERE key = ?`, key)
	if found {
		err = json.Unmarshal(c.own, &decoded)
	}
	return c, decoded, err
}

// Content implements ingest.Reader.
func (s *site) Content(q store.Querier, state *dedupe.State, named bool) (*event.Content, queue.Readiness, error) {
	r, found, err := rowAt(q, state.Known.Key)
	covered := state.Known
	covered.Locale = r.item.Locale
	switch {
	case !found:
		return nil, queue.Unwanted, err
	case !s.reader.Covers(r.site, &covered):
		return nil, queue.Ready, nil
	case r.pending || r.sequence != state.Sequence:
		return nil, queue.Unwanted, nil
	case !r.live || r.concealed || (r.url == "" && !named):
		return nil, queue.Ready, nil
	}
	c, content, err := storedAt(q, r.item.Key)
	if err != nil {
		return nil, queue.Ready, err
	}
	var added event.Content
	err = json.Unmarshal(c.added, &added)
	content.Title, content.URL, content.Text = added.Title, added.URL, strings.TrimSpace(content.Text+" "+added.Text)
	if added.Fields != nil {
		content.Fields = added.Fields
	}
	return &content.Content, queue.Ready, err
}

// keep stores a reading as the item's content, and tells the indexes.
func (s *site) keep(tx *store.Tx, r *row, state *dedupe.State, reading adapters.Reading) error {
	before := *r
	r.sequence, r.pending, r.readAt, r.live = state.Sequence, false, s.now(), reading.Live
	changed := before.readAt == 0 || before.live != r.live
	if reading.Live {
		// A removed page stays hidden, or the items that it showed would turn public.
		r.hidden, r.version, r.rank = reading.Hidden, reading.Item.Version, reading.Order
		r.item.Collection = cmp.Or(reading.Item.Collection, r.item.Collection)
		state.Known.Slug = cmp.Or(reading.Item.Slug, state.Known.Slug)
		rewritten, err := s.saveOwn(tx, r, reading)
		if err != nil {
			return err
		}
		changed = changed || rewritten || before.hidden != r.hidden || before.rank != r.rank
	}
	if changed {
		r.dirty |= dirtyParents
	}
	return s.compose(tx, r, state, changed || before.pending)
}

// saveOwn reports whether the content was new.
func (s *site) saveOwn(tx *store.Tx, r *row, reading adapters.Reading) (bool, error) {
	content := own{Content: reading.Content, Embeds: reading.Embeds}
	if reading.Hidden {
		content = own{Content: event.Content{Title: content.Title}}
	}
	encoded, err := json.Marshal(content)
	if err != nil {
		return false, err
	}
	changed, err := tx.Change(`
		INSERT INTO contents (key, own, added) VALUES (?1, ?2, x'')
		ON CONFLICT DO UPDATE SET own = ?2 WHERE own != ?2`, r.item.Key, encoded)
	if changed == 0 {
		return false, err
	}
	return true, s.saveEmbeds(tx, r, content.Embeds)
}
