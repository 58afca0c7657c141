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

// stored is a row of the table `contents`. It is in columns rather than one JSON
// value because it is read on the store's writer, where decoding would hold up answers.
type stored struct {
	title, url, description, text, fields, embeds string
	added
}

// added is what an item's place and its embeds add to its own content.
type added struct {
	shownTitle, embeddedText, linkedFields string
}

func (c *stored) columns() []any {
	return []any{&c.title, &c.url, &c.description, &c.text, &c.fields, &c.embeds, &c.shownTitle, &c.embeddedText, &c.linkedFields}
}

func storedAt(q store.Querier, key string) (stored, error) {
	c, _, err := store.One(q, (*stored).columns, `
		SELECT title, url, description, text, fields, embeds, shown_title, embedded_text, linked_fields FROM contents WHERE key = ?`, key)
	return c, err
}

// rawJSON is nil for "", which is no JSON.
func rawJSON(text string) json.RawMessage {
	if text == "" {
		return nil
	}
	return json.RawMessage(text)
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
	if wait, err := unjudged(q, s.source.Name, r); wait || err != nil {
		return nil, queue.Ready, err
	}
	c, err := storedAt(q, r.item.Key)
	return &event.Content{
		Title: c.shownTitle, URL: r.url, Description: c.description,
		Text: strings.TrimSpace(c.text + " " + c.embeddedText), Fields: rawJSON(cmp.Or(c.linkedFields, c.fields)),
	}, queue.Ready, err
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
	content, embeds := reading.Content, reading.Embeds
	if reading.Hidden {
		// Its embeds are kept, to conceal what is shown nowhere else.
		content = event.Content{Title: content.Title}
	}
	if err := s.noteList(tx, r, reading.Shows, r.item.ID); err != nil {
		return false, err
	}
	encoded, err := json.Marshal(embeds)
	if err != nil {
		return false, err
	}
	changed, err := tx.Change(`
		INSERT INTO contents (key, title, url, description, text, fields, embeds) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
		ON CONFLICT DO UPDATE SET (title, url, description, text, fields, embeds) = (?2, ?3, ?4, ?5, ?6, ?7)
		WHERE (title, url, description, text, fields, embeds) != (?2, ?3, ?4, ?5, ?6, ?7)`,
		r.item.Key, content.Title, content.URL, content.Description, content.Text, string(content.Fields), string(encoded))
	if changed == 0 {
		return false, err
	}
	return true, s.saveEmbeds(tx, r, embeds)
}
