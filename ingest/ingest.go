// Package ingest is the one way in, for webhooks and reconciliation alike: a
// verdict and the jobs that follow from it, in one synced transaction.
package ingest

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/dedupe"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/queue"
	"github.com/cmsgate/cmsgate/store"
)

// Source is a configured sender of webhooks.
type Source struct {
	Name     string
	Provider string
	Adapter  adapters.Source
	// Settle bounds a trigger's wait for the deploy that follows a change.
	Settle time.Duration
	// Reader is nil for a source whose content cannot be read.
	Reader Reader
}

// Reader keeps the content of one source's items. Its methods run inside writes.
type Reader interface {
	// Observe sees each entry of the source, whatever its verdict, as it is logged.
	Observe(tx *store.Tx, entry *dedupe.Entry) error
	// Content returns what an index should hold for a live item, or nil for nothing.
	// named says that the index lists the item's collection. Until the item has
	// been read it is queue.Unwanted; the Reader queues the item once it has been.
	Content(q store.Querier, state *dedupe.State, named bool) (*event.Content, queue.Readiness, error)
	// Lagging reports whether the CMS's API is yet to show an entry's change.
	// It must turn false within a bounded time.
	Lagging(q store.Querier, entry *dedupe.Entry) (bool, error)
}

// Ingest takes events in. It is safe for concurrent use.
type Ingest struct {
	db     *store.DB
	ledger *dedupe.Ledger
	queue  *queue.Queue
	log    *slog.Logger

	changing sync.Mutex
	table    atomic.Pointer[table]
}

// New returns an Ingest with no sources and no routes.
func New(ctx context.Context, db *store.DB, q *queue.Queue, log *slog.Logger) (*Ingest, error) {
	ledger, err := dedupe.NewLedger(ctx, db)
	in := &Ingest{db: db, ledger: ledger, queue: q, log: log}
	in.table.Store(&table{groups: map[string][]Route{}})
	return in, err
}

// Source returns the source with a name.
func (in *Ingest) Source(name string) (Source, bool) {
	source, found := in.table.Load().sources[name]
	return source, found
}

// Receive stores a verified webhook, and returns its entry once that is on disk.
func (in *Ingest) Receive(ctx context.Context, source Source, request adapters.Request) (*dedupe.Entry, error) {
	arrival := ArrivalOf(source, request)
	var entry *dedupe.Entry
	err := in.db.Write(ctx, func(tx *store.Tx) (err error) {
		entry, err = in.Admit(tx, arrival)
		return err
	})
	return entry, err
}

// ArrivalOf parses a verified webhook. One that cannot be parsed arrives as
// unreadable, because refusing it would make the CMS disable the endpoint.
func ArrivalOf(source Source, request adapters.Request) *dedupe.Arrival {
	delivery, err := source.Adapter.Parse(request.Header, request.Body)
	arrival := &dedupe.Arrival{
		Event: delivery.Event, Identity: delivery.Identity, DeliveryID: delivery.DeliveryID,
		AwaitsDeploy: delivery.AwaitsDeploy, Republished: delivery.Republished,
	}
	if err != nil {
		arrival = &dedupe.Arrival{Event: event.Event{Type: event.Unknown}, ParseError: err.Error(), Body: request.Body}
	}
	e := &arrival.Event
	e.Source, e.Provider, e.Origin, e.ReceivedAt = source.Name, source.Provider, event.FromWebhook, request.Time
	arrival.Prepare()
	return arrival
}

// Admit gives a prepared arrival its verdict, and queues its jobs and those of
// any held events that it releases. It returns the arrival's own entry.
func (in *Ingest) Admit(tx *store.Tx, arrival *dedupe.Arrival) (*dedupe.Entry, error) {
	entries, err := in.ledger.Record(tx, arrival)
	if err != nil {
		return nil, err
	}
	t := in.table.Load()
	reader := t.sources[arrival.Event.Source].Reader
	for _, entry := range entries {
		if entry.Verdict == dedupe.Accepted {
			if err := in.route(tx, t, entry); err != nil {
				return nil, err
			}
		}
		if reader != nil {
			if err := reader.Observe(tx, entry); err != nil {
				return nil, err
			}
		}
	}
	return entries[0], nil
}
