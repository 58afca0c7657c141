package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/dedupe"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/store"
)

const (
	// A feed gets all that is due at once, so that it can read whole lists.
	feedBatch = 20_000
	pageBatch = 32
	// burstSize is how many due reads make the feed the cheaper way to get them.
	burstSize = 20
)

var errDraft = errors.New("the CMS shows a draft in place of the published version; check that the key is not for previews")

// task is a read or a look that is due.
type task struct {
	adapters.Want
	site string
	due  store.Time
}

func (t *task) columns() []any {
	item := &t.Item
	return []any{
		&item.Key, (*string)(&item.Kind), &item.ID, &item.Locale, &item.Collection, &item.Slug, &item.Title, &item.URL,
		&t.site, &t.due, &t.ConfirmAbsence,
	}
}

const selectTasks = `
	SELECT key, kind, item_id, locale, readings.collection, coalesce(slug, ''), coalesce(title, ''), coalesce(items.url, ''), site, `

// dueReads returns the newest first, so that a backlog does not hold up a fresh publish.
func (s *site) dueReads(ctx context.Context) ([]task, error) {
	limit := pageBatch
	if s.feed != nil {
		limit = feedBatch
	}
	return store.All(s.db.Reader(ctx), (*task).columns, selectTasks+`read_due, readings.sequence = 0
		FROM readings LEFT JOIN items USING (key)
		WHERE source = ? AND read_due != 0 AND read_due <= ? ORDER BY read_due DESC LIMIT ?`, s.source.Name, s.now(), limit)
}

func (s *site) readRound(ctx context.Context) (store.Time, error) {
	began := s.now()
	tasks, err := s.dueReads(ctx)
	if err == nil && s.feed != nil && len(tasks) >= burstSize && s.readFromFeeds(ctx) {
		// What has fallen due since then gets the feed in the next round.
		tasks, err = s.dueReads(ctx)
		tasks = slices.DeleteFunc(tasks, func(t task) bool { return t.due > began })
	}
	if err == nil {
		err = s.fetch(ctx, tasks, s.applyRead)
	}
	if err != nil {
		return 0, err
	}
	return s.nextDue(ctx, `SELECT read_due FROM readings WHERE source = ? AND read_due != 0 ORDER BY read_due LIMIT 1`)
}

func (s *site) nextDue(ctx context.Context, query string) (store.Time, error) {
	due, found, err := store.One(s.db.Reader(ctx), store.Value[store.Time], query, s.source.Name)
	if !found {
		return never, err
	}
	return due, nil
}

// fetch reads the tasks' items and applies each answer. The sitemaps are read
// meanwhile, and stored first, so that an item reaches an index with its URL.
func (s *site) fetch(ctx context.Context, tasks []task, apply func(*store.Tx, *row, task, adapters.Reading) error) error {
	byKey := make(map[string]task, len(tasks))
	var wants []adapters.Want
	var locales, uncovered []string
	for _, t := range tasks {
		if !s.reader.Covers(t.site, &t.Item) {
			uncovered = append(uncovered, t.Item.Key)
			continue
		}
		t.Stamp = s.stamps.of(t.Item.Key)
		byKey[t.Item.Key], wants = t, append(wants, t.Want)
		if s.feed != nil && !slices.Contains(locales, t.Item.Locale) {
			locales = append(locales, t.Item.Locale)
		}
	}
	err := writeEach(ctx, s.db, uncovered, func(tx *store.Tx, key string) error {
		return tx.Exec(`UPDATE readings SET read_due = 0, look_due = 0, sequence = 0, problem = '' WHERE key = ?`, key)
	})
	if err != nil || len(wants) == 0 {
		return err
	}
	placed := sync.OnceValue(func() map[string]error { return s.refreshEach(ctx, locales, false) })
	var placing sync.WaitGroup
	defer placing.Wait()
	placing.Go(func() { _ = placed() })
	return s.reader.Read(ctx, wants, func(readings []adapters.Reading) error {
		unplaced := placed()
		return writeEach(ctx, s.db, readings, func(tx *store.Tx, reading adapters.Reading) error {
			r, found, err := rowAt(tx, reading.Item.Key)
			if !found {
				return err
			}
			if reading.Live {
				reading.Err = cmp.Or(reading.Err, unplaced[r.item.Locale])
			} else if reading.Draft && (r.live || r.pending) {
				reading.Err = errDraft
			}
			return apply(tx, r, byKey[r.item.Key], reading)
		})
	})
}

func (s *site) applyRead(tx *store.Tx, r *row, asked task, reading adapters.Reading) error {
	if r.readDue != asked.due {
		return nil
	}
	if reading.Err != nil {
		s.fail(tx, r, reading.Err.Error())
		r.readDue = s.nextTry(r)
		return s.save(tx, r)
	}
	state, err := dedupe.StateOf(tx, r.item.Key)
	if err != nil {
		return err
	}
	lag := lagOf(state, reading)
	switch {
	case lag != "" && s.retryWhileLagging(r):
		return s.save(tx, r)
	case state.Removed():
		r.readDue, r.problem = 0, ""
		return s.save(tx, r)
	case s.feed == nil:
		return s.keepPage(tx, r, state, reading)
	case lag != "":
		// The look that the event asked for decides what to believe.
		r.readDue = 0
		s.fail(tx, r, lag)
		return s.save(tx, r)
	default:
		return s.keepPublished(tx, r, state, reading)
	}
}

// lagOf says how an answer is behind the item's newest event, if it is.
func lagOf(state *dedupe.State, reading adapters.Reading) string {
	switch {
	case state.Removed() && reading.Live:
		return "the CMS still shows it after its removal"
	case state.Live && !reading.Live:
		return "it was published, but reading it finds nothing (HTTP 404)"
	case state.Live && reading.Item.Version != 0 && reading.Item.Version < state.Known.Version:
		return fmt.Sprintf("version %d was published, but the CMS still shows version %d", state.Known.Version, reading.Item.Version)
	default:
		return ""
	}
}

// retryWhileLagging plans another read, unless the time for lag is over.
func (s *site) retryWhileLagging(r *row) bool {
	if s.now() >= r.lagUntil {
		return false
	}
	r.readDue = min(s.nextTry(r), r.lagUntil)
	return true
}

// fail makes a problem visible until a read succeeds.
func (s *site) fail(tx *store.Tx, r *row, problem string) {
	if r.problem == "" {
		tx.AfterCommit(func() { s.log.Warn("an item cannot be read", "key", r.item.Key, "error", problem) })
	}
	r.problem = problem
}

// keepPublished stores a feed's answer to a publish, and goes after what the item still lacks.
func (s *site) keepPublished(tx *store.Tx, r *row, state *dedupe.State, reading adapters.Reading) error {
	r.readDue, r.problem = 0, ""
	if err := s.keep(tx, r, state, reading); err != nil {
		return err
	}
	if err := s.requestEmbeds(tx, r, reading.Embeds); err != nil || r.url != "" || r.hidden || !state.Live {
		return err
	}
	// The sitemap lags on its own. An item whose like have URLs should get one too.
	_, expected, err := store.One(tx, store.Value[int], `SELECT 1 FROM readings WHERE list = ? AND url != '' LIMIT 1`, s.listName(r, r.item.Collection))
	if err != nil || (!expected && r.item.Kind != event.KindPage) || !s.retryWhileLagging(r) {
		return err
	}
	return s.save(tx, r)
}
