// Package reconcile keeps the gateway's picture of each site true. It reads the
// content that webhooks lack, fills indexes with what is older than the gateway,
// and makes up for lost webhooks. Reads happen here rather than in workers, so
// that one limiter keeps the CMS's rate and all indexes share each read.
package reconcile

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/destinations"
	"github.com/cmsgate/cmsgate/ingest"
	"github.com/cmsgate/cmsgate/queue"
	"github.com/cmsgate/cmsgate/store"
)

// Source is a configured source and its adapter.
type Source struct {
	config.Source
	Adapter adapters.Source
}

// Index is a configured index destination.
type Index struct {
	Name   string
	Target destinations.Index
	Filter *ingest.Filter
	// Fingerprint changes with what the index should hold, or where it is.
	Fingerprint string
	Redactor    *config.Redactor
}

// Reconciler works on the sources and indexes of one Setup at a time.
type Reconciler struct {
	db     *store.DB
	ingest *ingest.Ingest
	queue  *queue.Queue
	log    *slog.Logger

	started time.Time
	setup   atomic.Pointer[Setup]
	changed chan struct{}
}

// New returns a reconciler with nothing to do.
func New(db *store.DB, in *ingest.Ingest, q *queue.Queue, log *slog.Logger) *Reconciler {
	r := &Reconciler{db: db, ingest: in, queue: q, log: log, started: time.Now(), changed: make(chan struct{}, 1)}
	r.setup.Store(&Setup{})
	return r
}

// now follows the monotonic clock, so that a jump of the wall clock strands no read.
func (r *Reconciler) now() store.Time {
	return store.TimeOf(r.started) + int64(time.Since(r.started))
}

// Setup is a config's sources and indexes, not yet in use.
type Setup struct {
	sources []Source
	indexes []Index
	// sites has the sources that are read, by name.
	sites map[string]*site
}

// Prepare builds a setup. It does no I/O.
func (r *Reconciler) Prepare(sources []Source, indexes []Index) *Setup {
	setup := &Setup{sources: sources, indexes: indexes, sites: map[string]*site{}}
	for _, source := range sources {
		readable, ok := source.Adapter.(adapters.Readable)
		if !ok || readable.Reader() == nil {
			continue
		}
		s := newSite(r, source, readable.Reader())
		// A feed also heals lost webhooks; other readers serve only indexes.
		if s.feed != nil || slices.ContainsFunc(indexes, func(i Index) bool { return i.Filter.HasSource(source.Name) }) {
			setup.sites[source.Name] = s
		}
	}
	return setup
}

// Reader returns a source's hook for package ingest; nil if it is not read.
func (s *Setup) Reader(source string) ingest.Reader {
	if found, read := s.sites[source]; read {
		return found
	}
	return nil
}

// Use switches to a setup. Call it once ingest has the setup's readers and routes.
func (r *Reconciler) Use(setup *Setup) {
	r.setup.Store(setup)
	signal(r.changed)
}

// Run works until ctx ends.
func (r *Reconciler) Run(ctx context.Context) {
	stop := func() {}
	defer func() { stop() }()
	for {
		select {
		case <-r.changed:
			stop()
			stop = r.start(ctx, r.setup.Load())
		case <-ctx.Done():
			return
		}
	}
}

func (r *Reconciler) start(ctx context.Context, setup *Setup) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	fills := newLoop("filling indexes", r.now, time.Second, func(ctx context.Context) (store.Time, error) {
		return r.fill(ctx, setup)
	})
	running.Go(func() { fills.run(ctx, r.log) })
	for _, s := range setup.sites {
		for _, l := range s.loops() {
			running.Go(func() { l.run(ctx, s.log) })
		}
	}
	return func() {
		cancel()
		running.Wait()
	}
}

// chunkSize bounds the items in one write, which answers to the CMS wait behind.
const chunkSize = 50

// writeEach applies a function to each element, a chunk to a transaction.
func writeEach[T any](ctx context.Context, db *store.DB, all []T, apply func(*store.Tx, T) error) error {
	for chunk := range slices.Chunk(all, chunkSize) {
		if err := ctx.Err(); err != nil {
			return err
		}
		err := db.Write(ctx, func(tx *store.Tx) error {
			for _, element := range chunk {
				if err := apply(tx, element); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
