package reconcile

import (
	"context"
	"slices"
	"time"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/dedupe"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/ingest"
	"github.com/cmsgate/cmsgate/store"
)

// Observe implements ingest.Reader. It runs before the CMS gets its answer, so
// it only notes what is owed.
func (s *site) Observe(tx *store.Tx, entry *dedupe.Entry) error {
	e, accepted := entry.Event, entry.Verdict == dedupe.Accepted
	switch {
	case e.Origin == event.FromSync || e.Origin == event.FromBackfill:
		return nil
	case accepted && (e.Type == event.SiteChanged || e.Type == event.SiteDeployed):
		return s.siteChanged(tx, e)
	case !e.Moves() || !s.reader.Covers(e.Site, e.Item):
		return nil
	case s.feed == nil && entry.Verdict == dedupe.Stale:
		return s.claim(tx, e.Item, true)
	case s.feed == nil && !accepted:
		return nil
	}
	r, err := rowOf(tx, e.Site, e.Item)
	if err != nil {
		return err
	}
	if accepted {
		if err := s.follow(tx, r, e); err != nil {
			return err
		}
	}
	if s.feed != nil {
		// Even a stale or repeated event can be the only sign of a change.
		s.flag(r)
	}
	return s.save(tx, r)
}

// follow brings a row up to its item's newest event.
func (s *site) follow(tx *store.Tx, r *row, e *event.Event) error {
	published := e.Action == event.Upsert
	r.sequence, r.pending, r.recordIsLast, r.problem = e.Sequence, published, false, ""
	r.lagUntil, r.readDue, r.publishedAt = s.settled(), 0, 0
	if published || (s.feed != nil && s.hasTrigger()) {
		// A removal is read only so that a rebuild can wait until the API shows it.
		s.readNow(r)
	}
	if !published {
		r.live, r.dirty = false, dirtySelf|dirtyParents
	} else if s.feed == nil {
		r.publishedAt = store.TimeOf(e.OccurredAt)
	}
	// After a publish the provisional item stays until the read replaces it.
	return s.claim(tx, e.Item, !published)
}

func (s *site) hasTrigger() bool {
	return slices.ContainsFunc(s.ingest.Routes(s.source.Name), func(route ingest.Route) bool {
		return route.Line.Policy().Kind == config.Trigger
	})
}

// siteChanged starts a sync and, after a deploy, reads again what was published
// since the one before. A build that began before a publish can end just after
// it, so a publish within `settle` of the deploy is owed the next one too.
func (s *site) siteChanged(tx *store.Tx, e *event.Event) error {
	tx.AfterCommit(func() {
		s.syncs.wake(0)
		s.reads.wake(0)
	})
	if e.Type != event.SiteDeployed {
		return nil
	}
	return tx.Exec(`
		UPDATE readings SET read_due = ?, lag_until = ?, tries = 0, published_at = iif(published_at <= ?, 0, published_at)
		WHERE source = ? AND published_at != 0`,
		s.now(), s.settled(), store.TimeOf(e.OccurredAt.Add(-s.source.Settle)), s.source.Name)
}

// Lagging implements ingest.Reader. Only a feed has versions to wait for.
func (s *site) Lagging(q store.Querier, entry *dedupe.Entry) (bool, error) {
	if s.feed == nil || time.Since(entry.Event.ReceivedAt).Abs() >= s.source.Settle {
		return false, nil
	}
	due, _, err := store.One(q, store.Value[store.Time], `SELECT read_due FROM readings WHERE key = ?`, entry.Event.Item.Key)
	return due != 0, err
}

// adopt catches up with the events that came while the source was not read,
// and ends the waits that an earlier run, or its clock, left behind.
func (s *site) adopt(ctx context.Context) error {
	err := s.db.Write(ctx, func(tx *store.Tx) error {
		tx.AfterCommit(func() {
			s.reads.wake(0)
			s.looks.wake(0)
		})
		if err := tx.Exec(`UPDATE readings SET read_due = ?2 WHERE source = ?1 AND read_due != 0 AND read_due > ?2`, s.source.Name, s.now()); err != nil {
			return err
		}
		return tx.Exec(`UPDATE readings SET look_due = ?2 WHERE source = ?1 AND look_due != 0 AND look_due > ?2`, s.source.Name, s.settled())
	})
	if err != nil {
		return err
	}
	after, before := keyRange(s.source.Name)
	missed, err := store.All(s.db.Reader(ctx), store.Value[string], `
		SELECT key FROM items LEFT JOIN readings USING (key)
		WHERE key > ? AND key < ? AND items.sequence != coalesce(readings.sequence, 0)`, after, before)
	if err != nil {
		return err
	}
	return writeEach(ctx, s.db, missed, s.adoptItem)
}

func (s *site) adoptItem(tx *store.Tx, key string) error {
	state, err := dedupe.StateOf(tx, key)
	if err != nil {
		return err
	}
	entry, err := dedupe.EntryAt(tx, state.Sequence)
	if err != nil || !s.reader.Covers(entry.Event.Site, entry.Event.Item) {
		return err
	}
	r, err := rowOf(tx, entry.Event.Site, entry.Event.Item)
	if err != nil {
		return err
	}
	if err := s.follow(tx, r, entry.Event); err != nil {
		return err
	}
	// An index may hold what it was sent of the event alone.
	if r.offered = true; s.feed != nil && state.Live {
		s.flag(r)
	}
	return s.save(tx, r)
}
