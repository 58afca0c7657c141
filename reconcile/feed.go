package reconcile

import (
	"context"
	"errors"
	"fmt"

	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/dedupe"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/store"
)

// feedID names one of a source's feeds.
type feedID struct {
	site, locale string
	kind         event.Kind
}

func (f feedID) String() string { return f.site + "/" + f.locale + "/" + string(f.kind) }

// feeds lists pages first, since a page decides whether the items that it shows are public.
func (s *site) feeds() []feedID {
	var feeds []feedID
	for _, locale := range s.feed.Locales() {
		feeds = append(feeds, feedID{s.feed.Site(), locale, event.KindPage}, feedID{s.feed.Site(), locale, event.KindContent})
	}
	return feeds
}

type cursor struct {
	position string
	complete bool
}

func (c *cursor) columns() []any { return []any{&c.position, &c.complete} }

func (s *site) cursorOf(ctx context.Context, feed string) (cursor, error) {
	c, _, err := store.One(s.db.Reader(ctx), (*cursor).columns, `SELECT cursor, complete FROM cursors WHERE source = ? AND feed = ?`, s.source.Name, feed)
	return c, err
}

func (s *site) saveCursor(tx *store.Tx, feed string, c cursor) error {
	return tx.Exec(`REPLACE INTO cursors (source, feed, cursor, complete) VALUES (?, ?, ?, ?)`, s.source.Name, feed, c.position, c.complete)
}

// backfilled reports whether everything older than the gateway is known.
func (s *site) backfilled(ctx context.Context) (bool, error) {
	var feeds []string
	if s.catalog != nil {
		feeds = append(feeds, catalogFeed)
	}
	if s.feed != nil {
		for _, feed := range s.feeds() {
			feeds = append(feeds, feed.String())
		}
	}
	for _, feed := range feeds {
		if c, err := s.cursorOf(ctx, feed); !c.complete {
			return false, err
		}
	}
	return true, nil
}

// syncFeeds goes on after a failure, so that one bad locale holds up no other.
func (s *site) syncFeeds(ctx context.Context) error {
	return errors.Join(s.refreshPlaces(ctx, s.feed.Locales(), false), s.pullAll(ctx))
}

func (s *site) pullAll(ctx context.Context) error {
	var errs []error
	for _, feed := range s.feeds() {
		if err := s.pull(ctx, feed); err != nil {
			errs = append(errs, fmt.Errorf("listing %s changes in %s: %w", feed.kind, feed.locale, err))
		}
	}
	return errors.Join(errs...)
}

// readFromFeeds answers a burst of reads with the feeds' records. It is only a
// short cut: it reports false if the feeds are in use or fail.
func (s *site) readFromFeeds(ctx context.Context) bool {
	select {
	case s.listing <- struct{}{}:
		defer func() { <-s.listing }()
	default:
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, s.source.Settle)
	defer cancel()
	return s.pullAll(ctx) == nil && s.refreshPlaces(ctx, s.feed.Locales(), false) == nil
}

// pull reads a feed to its end. The cursor moves only once its records are stored.
func (s *site) pull(ctx context.Context, feed feedID) error {
	at, err := s.cursorOf(ctx, feed.String())
	if err != nil {
		return err
	}
	if !at.complete && s.sitemaps.failed(feed.locale) {
		return errors.New("the backfill waits for the sitemap, which tells what is public")
	}
	apply := s.applyRecord
	if !at.complete {
		apply = s.applyBackfill
	}
	return s.eachPage(ctx, feed, at.position, func(page adapters.Changes) error {
		if err := writeEach(ctx, s.db, page.Records, apply); err != nil {
			return err
		}
		next := cursor{position: page.Cursor, complete: at.complete || !page.More}
		if next == at {
			return nil
		}
		ended := next.complete != at.complete
		if ended {
			s.log.Info("backfill complete", "locale", feed.locale, "kind", feed.kind)
		}
		at = next
		return s.db.Write(ctx, func(tx *store.Tx) error {
			if err := s.saveCursor(tx, feed.String(), next); err != nil || !ended {
				return err
			}
			return s.judgeBackfilled(tx, feed)
		})
	})
}

// eachPage passes on a feed's pages from a position, with their records' keys set.
func (s *site) eachPage(ctx context.Context, feed feedID, position string, visit func(adapters.Changes) error) error {
	for {
		page, err := s.feed.Changes(ctx, feed.kind, feed.locale, position)
		if err != nil {
			return err
		}
		for n := range page.Records {
			item := &page.Records[n].Item
			item.Key = item.KeyIn(s.source.Name, feed.site)
		}
		if err := visit(page); err != nil || !page.More {
			return err
		}
		position = page.Cursor
	}
}

func (s *site) rowAndState(tx *store.Tx, item *event.Item) (*row, *dedupe.State, error) {
	r, err := rowOf(tx, s.feed.Site(), item)
	if err != nil {
		return nil, nil, err
	}
	state, err := dedupe.StateOf(tx, item.Key)
	return r, state, err
}

// applyRecord flags a record's item. If the record is the very version that a
// webhook announced, it also saves that webhook's read.
func (s *site) applyRecord(tx *store.Tx, record adapters.Reading) error {
	r, state, err := s.rowAndState(tx, &record.Item)
	if err != nil {
		return err
	}
	if s.flag(r); record.Draft {
		return s.save(tx, r)
	}
	r.record, r.recordVersion, r.recordIsLast = recordRemoved, record.Item.Version, true
	if record.Live {
		r.record = recordLive
	}
	if r.pending && state.Live && record.Live && record.Item.Version == state.Known.Version {
		return s.keepPublished(tx, r, state, record)
	}
	return s.save(tx, r)
}

// applyListed deals with a record of a whole listing, most of which are no news.
func (s *site) applyListed(tx *store.Tx, record adapters.Reading) error {
	r, state, err := s.rowAndState(tx, &record.Item)
	switch {
	case err != nil:
		return err
	case record.Draft || differs(state, record) || r.pending || r.lookDue != 0:
		return s.applyRecord(tx, record)
	case record.Live || r.live:
		return s.keep(tx, r, state, record)
	default:
		return nil
	}
}

// applyBackfill takes a record at its word if nothing else is known of its item.
func (s *site) applyBackfill(tx *store.Tx, record adapters.Reading) error {
	r, state, err := s.rowAndState(tx, &record.Item)
	if err != nil {
		return err
	}
	if state.Time != 0 || !record.Live {
		return s.applyListed(tx, record)
	}
	state, err = s.admit(tx, s.source, event.Event{
		Type: event.Published, Origin: event.FromBackfill, Site: r.site, OccurredAt: record.Modified, Item: &record.Item,
	})
	if err != nil {
		return err
	}
	r.pending, r.readDue = true, 0
	return s.keep(tx, r, state, record)
}
