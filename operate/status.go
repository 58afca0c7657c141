package operate

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"syscall"
	"time"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/dedupe"
	"github.com/cmsgate/cmsgate/gateway"
	"github.com/cmsgate/cmsgate/queue"
	"github.com/cmsgate/cmsgate/reconcile"
	"github.com/cmsgate/cmsgate/store"
	"github.com/cmsgate/cmsgate/subscriptions"
)

// Status is the gateway at a glance.
type Status struct {
	Problems      []Problem           `json:"problems"      doc:"What asks for the operator; empty when all is well."`
	Serving       bool                `json:"serving"       doc:"False when a command has opened the data directory of a stopped gateway."`
	StartedAt     time.Time           `json:"started_at,omitzero"`
	Runner        string              `json:"runner"        enum:"in-process,asynq"`
	Sources       []SourceStatus      `json:"sources"`
	Destinations  []DestinationStatus `json:"destinations"`
	Subscriptions Subscriptions       `json:"subscriptions"`
	Parked        []Parked            `json:"parked"        doc:"Names that have data and are no longer in the config."`
	Refusals      []gateway.Refusal   `json:"refusals"      doc:"Refused requests since start-up, by source and cause."`
	Storage       Storage             `json:"storage"`
}

// SourceStatus is one source of the config.
type SourceStatus struct {
	Name         string    `json:"name"`
	Type         string    `json:"type"`
	Health       Health    `json:"health"   enum:"healthy,silent,refusing"`
	LastReceived time.Time `json:"last_received,omitzero"`
	Received     int64     `json:"received_24h"`
	Unreadable   int64     `json:"unreadable_24h"`
	Held         int64     `json:"held"     doc:"Events that wait for a deploy, counted up to 3,000."`
	HeldSince    time.Time `json:"held_since,omitzero"`
	Reading      *Reading  `json:"reading,omitempty" doc:"Set for a source whose content is read. Its counts stop at 3,000."`
}

// Reading is how the reading of a source's content goes.
type Reading reconcile.Status

// Health is the condition of a source or a destination, in a word.
type Health string

// The conditions.
const (
	Healthy Health = "healthy"
	// Silent sources have sent nothing yet.
	Silent Health = "silent"
	// Refusing sources had their latest request refused for its signature or token.
	Refusing Health = "refusing"
	// Failing destinations have jobs that are being retried.
	Failing Health = "failing"
	// Down destinations fail every call, and are probed one call at a time.
	Down Health = "down"
	// Stalled destinations have work that no worker starts.
	Stalled  Health = "stalled"
	Paused   Health = "paused"
	Disabled Health = "disabled"
)

// DestinationStatus is one destination of the config.
type DestinationStatus struct {
	Name   string      `json:"name"`
	Type   string      `json:"type"`
	Kind   config.Kind `json:"kind"   enum:"stream,index,trigger"`
	Health Health      `json:"health" enum:"healthy,failing,down,stalled,paused,disabled"`
	Work
	LastError    string    `json:"last_error,omitempty"`
	FailingSince time.Time `json:"failing_since,omitzero"`
	LastSuccess  time.Time `json:"last_success,omitzero" doc:"The latest since start-up."`
}

// Subscriptions sums up all subscriptions, of which there can be thousands.
type Subscriptions struct {
	Count   int `json:"count"`
	Failing int `json:"failing"`
	Paused  int `json:"paused"`
	Work
}

// Parked is a source, a destination or all subscriptions, having left the config.
type Parked struct {
	Name string `json:"name"`
	Role string `json:"role" enum:"source,destination,subscriptions"`
	Work
}

// Storage is the data directory's use of its disk.
type Storage struct {
	DatabaseBytes uint64 `json:"database_bytes"`
	WALBytes      uint64 `json:"wal_bytes"`
	FreeBytes     uint64 `json:"free_bytes"`
}

// Status reports on everything.
func (s *Service) Status(ctx context.Context) (Status, error) {
	status := Status{
		StartedAt: store.TimeFrom(s.started.Load()), Serving: s.started.Load() != 0, Runner: "in-process",
		Parked: []Parked{}, Refusals: s.refusals(),
	}
	if s.parts.Config().Queue.Redis != "" {
		status.Runner = "asynq"
	}
	q := s.parts.DB.Reader(ctx)
	if err := cmp.Or(s.describeSources(ctx, &status), s.describeDestinations(q, &status), s.measureStorage(q, &status.Storage)); err != nil {
		return status, err
	}
	status.Problems = problemsOf(&status, s.parts.Config().Alerts.HeldAfter)
	return status, nil
}

// refusals is never nil, which JSON would show as null.
func (s *Service) refusals() []gateway.Refusal {
	return append([]gateway.Refusal{}, s.parts.Refusals.List()...)
}

func (s *Service) describeSources(ctx context.Context, status *Status) error {
	q := s.parts.DB.Reader(ctx)
	traffic, err := dedupe.TrafficSince(q, firstPeriod(24*time.Hour, dayPeriod), dayPeriod)
	if err != nil {
		return err
	}
	status.Sources = []SourceStatus{}
	for _, source := range s.parts.Config().Sources {
		holding, err := dedupe.HoldingOf(q, source.Name, countLimit)
		reading, asking := s.parts.Reconciler.StatusUpTo(ctx, source.Name, countLimit)
		if err := cmp.Or(err, asking); err != nil {
			return err
		}
		described := SourceStatus{
			Name: source.Name, Type: source.Type, Health: Healthy, LastReceived: store.TimeFrom(traffic.Heard[source.Name]),
			Held: holding.Count, HeldSince: store.TimeFrom(holding.Since), Reading: (*Reading)(reading),
		}
		described.count(traffic.Counts)
		if _, refusing := described.refusal(status.Refusals); refusing {
			described.Health = Refusing
		} else if described.LastReceived.IsZero() {
			described.Health = Silent
		}
		status.Sources = append(status.Sources, described)
		delete(traffic.Heard, source.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(traffic.Heard)) {
		status.Parked = append(status.Parked, Parked{Name: name, Role: "source"})
	}
	return nil
}

func (s *SourceStatus) count(counts []dedupe.Count) {
	for _, c := range counts {
		if c.Source != s.Name {
			continue
		}
		s.Received += c.Entries
		if c.Verdict == dedupe.Unreadable {
			s.Unreadable += c.Entries
		}
	}
}

func (s *Service) describeDestinations(q store.Querier, status *Status) error {
	roster, err := s.roster(q)
	if err != nil {
		return err
	}
	status.Destinations = make([]DestinationStatus, len(roster.configured))
	for n, d := range roster.configured {
		if status.Destinations[n], err = s.describeDestination(q, d); err != nil {
			return err
		}
	}
	for _, d := range roster.parked {
		work, err := s.work(q, d.Name, d)
		if err != nil {
			return err
		}
		status.Parked = append(status.Parked, Parked{Name: d.Name, Role: "destination", Work: work})
	}
	return s.describeSubscriptions(q, roster.subscriptions, status)
}

// allSubscriptions is the name and the role under which they are parked together.
const allSubscriptions = "subscriptions"

func (s *Service) subscriptionsParked(stored []queue.Stored) bool {
	return len(stored) > 0 && s.parts.Config().Subscriptions == nil
}

func (s *Service) describeSubscriptions(q store.Querier, stored []queue.Stored, status *Status) error {
	work, err := s.work(q, subscriptions.Prefix, stored...)
	if s.subscriptionsParked(stored) {
		status.Parked = append(status.Parked, Parked{Name: allSubscriptions, Role: allSubscriptions, Work: work})
		return err
	}
	all := &status.Subscriptions
	all.Work = work
	for _, d := range stored {
		line, open := s.parts.Queue.Line(d.Name)
		if !open {
			continue
		}
		all.Count++
		if d.State == queue.Paused {
			all.Paused++
		} else if !s.parts.Queue.Status(line).FailingSince.IsZero() {
			all.Failing++
		}
	}
	return err
}

func (s *Service) describeDestination(q store.Querier, d queue.Stored) (DestinationStatus, error) {
	work, err := s.work(q, d.Name, d)
	var seen queue.Status
	if line, open := s.parts.Queue.Line(d.Name); open {
		seen = s.parts.Queue.Status(line)
	}
	described := DestinationStatus{
		Name: d.Name, Kind: d.Kind, Health: Healthy, Work: work, FailingSince: seen.FailingSince, LastSuccess: seen.LastSuccess,
		LastError: cmp.Or(seen.Stalled, seen.LastError, work.lastError),
	}
	for _, configured := range s.parts.Config().Destinations {
		if configured.Name == d.Name {
			described.Type = configured.Type
		}
	}
	switch {
	case d.State == queue.Paused:
		described.Health = Paused
	case d.State == queue.Disabled:
		described.Health = Disabled
	case seen.Stalled != "" && work.Backlog > 0:
		described.Health = Stalled
	case seen.Down:
		described.Health = Down
	case work.lastError != "":
		described.Health = Failing
	}
	return described, err
}

func (s *Service) measureStorage(q store.Querier, storage *Storage) error {
	var disk syscall.Statfs_t
	if err := syscall.Statfs(s.parts.Config().DataDir, &disk); err != nil {
		return err
	}
	size, _, err := store.One(q, store.Value[uint64], `SELECT page_count * page_size FROM pragma_page_count, pragma_page_size`)
	*storage = Storage{DatabaseBytes: size, WALBytes: uint64(s.parts.DB.WALSize()), FreeBytes: disk.Bavail * uint64(disk.Bsize)}
	return err
}
