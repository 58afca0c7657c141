// Package subscriptions lets the holder of a key register its own webhooks, as
// REST Hooks. Each subscription is a stream in the queue, like one of the config's.
package subscriptions

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cmsgate/cmsgate/ingest"
	"github.com/cmsgate/cmsgate/queue"
	"github.com/cmsgate/cmsgate/store"
)

// Prefix starts the destination name of every subscription, and of no destination in the config.
const Prefix = "sub:"

// The ways in which a request is refused. The error that wraps one is fit to show.
var (
	ErrOff        = errors.New("subscriptions are off; add `subscriptions` to the config")
	ErrUnknownKey = errors.New("the key is missing, wrong or revoked; send it as Authorization: Bearer KEY")
	ErrInvalid    = errors.New("invalid request")
	ErrNotFound   = errors.New("not found")
	ErrLimit      = errors.New("too many subscriptions")
)

func invalid(field string, cause error) error {
	return fmt.Errorf("%w: %s: %w", ErrInvalid, field, cause)
}

// Service keeps the keys and their subscriptions. It is safe for concurrent use.
type Service struct {
	db     *store.DB
	queue  *queue.Queue
	ingest *ingest.Ingest
	log    *slog.Logger

	// settings is nil while subscriptions are off.
	settings atomic.Pointer[Settings]
	// ended tells Run that there is something to clear away.
	ended chan struct{}

	// changing is held from a write until routes, by subscription id, agrees with it.
	changing sync.Mutex
	routes   map[string]ingest.Route
}

// New returns a service that is off until Apply.
func New(db *store.DB, q *queue.Queue, in *ingest.Ingest, log *slog.Logger) *Service {
	return &Service{db: db, queue: q, ingest: in, log: log, ended: make(chan struct{}, 1), routes: map[string]ingest.Route{}}
}

// Apply puts settings into effect. nil parks every subscription with its work.
func (s *Service) Apply(ctx context.Context, settings *Settings) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	if settings == nil {
		s.settings.Store(nil)
		s.unroute(slices.Collect(maps.Keys(s.routes)))
		return nil
	}
	records, err := store.All(s.db.Reader(ctx), (*record).columns, selectLive)
	if err != nil {
		return err
	}
	filters := make([]*ingest.Filter, len(records))
	for n, r := range records {
		if filters[n], err = ingest.NewFilter(r.match.value); err != nil {
			return fmt.Errorf("subscription %s: %w", r.id, err)
		}
	}
	routes := map[string]ingest.Route{}
	err = s.db.Write(ctx, func(tx *store.Tx) error {
		for n, r := range records {
			if err := s.reseal(tx, settings, &r); err != nil {
				return err
			}
			line, err := s.queue.Open(tx, r.destination(settings))
			if err != nil {
				return err
			}
			routes[r.id] = ingest.Route{Line: line, Filter: filters[n]}
		}
		return nil
	})
	if err != nil {
		return err
	}
	s.settings.Store(settings)
	maps.Copy(s.routes, routes)
	s.publishRoutes()
	return nil
}

// reseal moves a subscription to the first secret, so that the others can be dropped.
func (s *Service) reseal(tx *store.Tx, settings *Settings, r *record) error {
	if _, err := settings.sealer[:1].open(r.name(), r.sealed); err == nil {
		return nil
	}
	secrets, err := settings.sealer.open(r.name(), r.sealed)
	if err != nil {
		// The CMS's webhooks matter more than this, so the gateway still starts.
		s.log.Error("cannot deliver to a subscription; its events are kept", "error", err, "destination", r.name())
		return nil
	}
	r.sealed = settings.sealer.seal(r.name(), secrets)
	return tx.Exec(`UPDATE subscriptions SET sealed = ? WHERE id = ?`, r.sealed, r.id)
}

func (s *Service) publishRoutes() {
	s.ingest.SetRoutes("subscriptions", slices.Collect(maps.Values(s.routes)))
}

func (s *Service) unroute(ids []string) {
	for _, id := range ids {
		s.queue.Park(Prefix + id)
		delete(s.routes, id)
	}
	s.publishRoutes()
}
