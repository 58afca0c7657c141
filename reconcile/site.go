package reconcile

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/dedupe"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/store"
)

// site is a source whose content is read. Its loops are separate so that a
// removal never waits for the network, nor a fresh publish for a long sync.
type site struct {
	*Reconciler
	source Source
	log    *slog.Logger
	reader adapters.Reader
	// The reader may also be one of these.
	feed    adapters.Feed
	catalog adapters.Catalog

	reads, looks, syncs, composes *loop
	// step is the first wait of every backoff.
	step time.Duration

	// listing is held, by sending to it, while the site's items or changes are listed.
	listing  chan struct{}
	adopted  bool
	syncedAt atomic.Int64
	sitemaps sitemaps
	stamps   stamps
}

func newSite(r *Reconciler, source Source, reader adapters.Reader) *site {
	s := &site{
		Reconciler: r, source: source, reader: reader, log: r.log.With("source", source.Name),
		step:     min(max(source.Settle/100, 5*time.Millisecond), time.Second),
		listing:  make(chan struct{}, 1),
		sitemaps: sitemaps{byLocale: map[string]*sitemap{}},
		stamps:   stamps{byKey: map[string]string{}},
	}
	s.feed, _ = reader.(adapters.Feed)
	s.catalog, _ = reader.(adapters.Catalog)
	s.reads = newLoop("reading content", r.now, s.step, s.readRound)
	s.looks = newLoop("checking items", r.now, s.step, s.lookRound)
	s.syncs = newLoop("syncing", r.now, s.step, s.syncRound)
	s.composes = newLoop("composing content", r.now, s.step, s.composeRound)
	return s
}

func (s *site) loops() []*loop { return []*loop{s.reads, s.looks, s.syncs, s.composes} }

// settled returns when the CMS should show a change made now.
func (s *site) settled() store.Time { return s.now() + int64(s.source.Settle) }

// nextTry counts a try that failed, and returns when to make another.
func (s *site) nextTry(r *row) store.Time {
	r.tries++
	return s.now() + int64(s.step<<min(r.tries-1, itemDoublings))
}

// whileListing runs list once no other listing is under way.
func (s *site) whileListing(ctx context.Context, list func() error) error {
	select {
	case s.listing <- struct{}{}:
		defer func() { <-s.listing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if !s.adopted {
		if err := s.adopt(ctx); err != nil {
			return err
		}
		s.adopted = true
	}
	return list()
}

func (s *site) syncRound(ctx context.Context) (store.Time, error) {
	err := s.whileListing(ctx, func() (err error) {
		switch {
		case s.feed != nil:
			err = s.syncFeeds(ctx)
		case s.catalog != nil:
			err = s.syncCatalog(ctx)
		}
		return err
	})
	if err == nil {
		s.syncedAt.Store(s.now())
	}
	return s.now() + int64(s.source.SyncEvery), err
}

// admit lets through an event of the gateway's own making, and returns the item's new state.
func (r *Reconciler) admit(tx *store.Tx, source Source, e event.Event) (*dedupe.State, error) {
	key := e.Item.Key
	e.Source, e.Provider, e.ReceivedAt, e.Item = source.Name, source.Type, time.Now(), new(*e.Item)
	arrival := &dedupe.Arrival{Event: e, Republished: e.Origin == event.FromBackfill}
	arrival.Prepare()
	// Of an orphan in an index nothing but the key is known.
	arrival.Event.Item.Key = key
	if _, err := r.ingest.Admit(tx, arrival); err != nil {
		return nil, err
	}
	state, err := dedupe.StateOf(tx, key)
	if err != nil || e.Origin != event.FromBackfill {
		return state, err
	}
	// Streams never hear of a backfill, so it must not make any webhook stale.
	state.Time = 1
	return state, state.Save(tx)
}

// eachState passes on, in pages, the states of a source's items that have had a publish or removal.
func (r *Reconciler) eachState(ctx context.Context, source string, visit func([]dedupe.State) error) error {
	for after, end := keyRange(source); ; {
		states, err := dedupe.States(r.db.Reader(ctx),
			dedupe.SelectStates+`WHERE key > ? AND key < ? AND sequence != 0 ORDER BY key LIMIT 1000`, after, end)
		if err != nil || len(states) == 0 {
			return err
		}
		if err := visit(states); err != nil {
			return err
		}
		after = states[len(states)-1].Known.Key
	}
}

// keyRange returns bounds that all of a source's keys, and no others, lie between.
func keyRange(source string) (after, before string) {
	return event.KeyPrefix(source), event.KeyPrefix(source) + "~"
}
