// Package operate is what an operator can see and do. The admin API, and so the
// CLI, and the dashboard are thin layers over its one Service.
//
// Its types are the API's JSON. Every read is bounded, however large the
// database, and every change is made in small writes that answers can pass.
package operate

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/dedupe"
	"github.com/cmsgate/cmsgate/gateway"
	"github.com/cmsgate/cmsgate/ingest"
	"github.com/cmsgate/cmsgate/queue"
	"github.com/cmsgate/cmsgate/reconcile"
	"github.com/cmsgate/cmsgate/store"
	"github.com/cmsgate/cmsgate/subscriptions"
	"github.com/cmsgate/cmsgate/worker"
)

// Parts are what a Service works with.
type Parts struct {
	DB       *store.DB
	Queue    *queue.Queue
	Ingest   *ingest.Ingest
	Refusals *gateway.Refusals

	Reconciler    *reconcile.Reconciler
	Subscriptions *subscriptions.Service

	// Config and Target follow reloads.
	Config func() *config.Config
	Target func(destination string) (worker.Target, bool)
	Log    *slog.Logger
}

// Service is safe for concurrent use.
type Service struct {
	parts Parts
	// started is 0 in a process that has only opened the data directory for one command.
	started atomic.Int64
	survey  survey
}

// New returns a service.
func New(parts Parts) *Service {
	return &Service{parts: parts, survey: survey{wanted: make(chan surveyRequest, 64), taken: map[string]surveyed{}}}
}

// MarkServing records that the gateway receives and delivers from now on.
func (s *Service) MarkServing() { s.started.Store(store.TimeOf(time.Now())) }

// tallyEvery is short enough that a page seldom has much left to count itself.
const tallyEvery = 2 * time.Second

// Run does the counting that would take a request too long, until ctx ends.
func (s *Service) Run(ctx context.Context) {
	ticker := time.NewTicker(tallyEvery)
	defer ticker.Stop()
	for {
		var err error
		select {
		case <-ctx.Done():
			return
		case request := <-s.survey.wanted:
			err = s.survey.take(s.parts.DB.Reader(ctx), request)
		case <-ticker.C:
			err = s.tally(ctx)
		}
		if err != nil && ctx.Err() == nil {
			s.parts.Log.Warn("cannot count traffic and backlogs", "error", err)
		}
	}
}

func (s *Service) tally(ctx context.Context) (err error) {
	for more := true; more && err == nil; {
		more, err = dedupe.Tally(ctx, s.parts.DB)
	}
	return err
}

// The faults that are the caller's or a CMS's, not the gateway's. Match them with errors.Is.
var (
	ErrNotFound = errors.New("not found")
	ErrInvalid  = errors.New("invalid request")
	ErrUpstream = errors.New("another system failed")
)

// HTTPStatus returns the status that an error of the service is answered with.
func HTTPStatus(err error) int {
	switch {
	case errors.Is(err, ErrNotFound):
		return http.StatusNotFound
	case errors.Is(err, ErrInvalid):
		return http.StatusBadRequest
	case errors.Is(err, ErrUpstream):
		return http.StatusBadGateway
	default:
		return http.StatusInternalServerError
	}
}

// fault is a sentence for the caller, and its kind.
type fault struct {
	kind    error
	message string
}

func (f fault) Error() string { return f.message }
func (f fault) Unwrap() error { return f.kind }

func notFound(format string, args ...any) error {
	return fault{ErrNotFound, fmt.Sprintf(format, args...)}
}

func invalid(format string, args ...any) error {
	return fault{ErrInvalid, fmt.Sprintf(format, args...)}
}

// Progress is told, in a few words, how far a long task has come.
type Progress func(text string)

// SourceNames lists the config's sources.
func (s *Service) SourceNames() (names []string) {
	for _, source := range s.parts.Config().Sources {
		names = append(names, source.Name)
	}
	return names
}

func (s *Service) destinationNames() (names []string) {
	for _, destination := range s.parts.Config().Destinations {
		names = append(names, destination.Name)
	}
	return names
}

func (s *Service) source(name string) (ingest.Source, error) {
	source, found := s.parts.Ingest.Source(strings.ToLower(name))
	if !found {
		return source, notFound("no source is named %q; %s", name, config.Suggest(name, s.SourceNames()))
	}
	return source, nil
}

// route finds a destination of the config, or a subscription.
func (s *Service) route(name string) (ingest.Route, error) {
	for _, spelling := range []string{name, strings.ToLower(name)} {
		if line, open := s.parts.Queue.Line(spelling); open {
			if route, found := s.parts.Ingest.RouteOf(line); found {
				return route, nil
			}
		}
	}
	return ingest.Route{}, s.unknownDestination(name)
}

func (s *Service) unknownDestination(name string) error {
	return notFound("no destination is named %q; %s", name, config.Suggest(name, s.destinationNames()))
}

// IsSubscription tells the lines that come and go by themselves.
func IsSubscription(name string) bool { return strings.HasPrefix(name, subscriptions.Prefix) }

// roster is the stored destinations, by what they are now.
type roster struct {
	configured, parked, subscriptions []queue.Stored
}

func (s *Service) roster(q store.Querier) (r roster, err error) {
	stored, err := queue.AllStored(q)
	names := s.destinationNames()
	for _, d := range stored {
		switch {
		case IsSubscription(d.Name):
			r.subscriptions = append(r.subscriptions, d)
		case slices.Contains(names, d.Name):
			r.configured = append(r.configured, d)
		default:
			r.parked = append(r.parked, d)
		}
	}
	slices.SortFunc(r.configured, func(a, b queue.Stored) int { return slices.Index(names, a.Name) - slices.Index(names, b.Name) })
	return r, err
}

// parseSince reads a duration before now, such as "2h" or "7d", a date, or an RFC 3339 time.
func parseSince(text string) (time.Time, error) {
	if ago, err := config.ParseDuration(text); err == nil {
		return time.Now().Add(-min(ago, time.Since(time.Unix(1, 0)))), nil
	}
	for _, layout := range []string{time.RFC3339Nano, time.DateTime, time.DateOnly} {
		if at, err := time.Parse(layout, strings.ToUpper(strings.TrimSpace(text))); err == nil && at.Unix() > 0 && at.Before(time.Now()) {
			return at, nil
		}
	}
	return time.Time{}, invalid("since: %q is not a time in the past; write 30m, 7d, 2027-01-02 or 2027-01-02T15:04:05Z", text)
}
