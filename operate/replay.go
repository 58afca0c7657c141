package operate

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/dedupe"
	"github.com/cmsgate/cmsgate/ingest"
	"github.com/cmsgate/cmsgate/store"
)

// walk visits, oldest first and a step at a time, the matching entries above a
// sequence. It leaves out what is logged while it runs.
func (s *Service) walk(ctx context.Context, criteria dedupe.Criteria, after int64, visit func([]*dedupe.Entry) error) error {
	q := s.parts.DB.Reader(ctx)
	last, err := dedupe.LastBefore(q, math.MaxInt64)
	for err == nil && after < last {
		var found []*dedupe.Entry
		if found, after, err = dedupe.SearchOn(q, criteria, after, last, step); len(found) > 0 {
			err = visit(found)
		}
	}
	return err
}

// ReplayRequest selects events to send again.
type ReplayRequest struct {
	To     string `json:"to"               doc:"A destination."`
	Since  string `json:"since"            doc:"A duration such as 2h, a date, or an RFC 3339 time."`
	Source string `json:"source,omitempty" doc:"By default, every source that the destination matches."`
}

// Replay sends a destination the events that were let through since a time.
func (s *Service) Replay(ctx context.Context, request ReplayRequest, progress Progress) (total Resent, err error) {
	route, err := s.route(request.To)
	if err != nil {
		return total, err
	}
	criteria := dedupe.Criteria{Verdict: dedupe.Accepted}
	if request.Source != "" {
		source, err := s.source(request.Source)
		if err != nil {
			return total, err
		}
		criteria.Source = source.Name
	}
	since, err := parseSince(request.Since)
	if err != nil {
		return total, err
	}
	// By place in the log and not by time, since a held event is let through long after it came.
	first, found, err := dedupe.FirstSince(s.parts.DB.Reader(ctx), since)
	if !found {
		return total, err
	}
	err = s.walk(ctx, criteria, first-1, func(entries []*dedupe.Entry) error {
		defer func() { progress(total.String()) }()
		return s.resend(ctx, route.Line, &total, func(tx *store.Tx, route ingest.Route, counts *Resent) error {
			return withBodies(tx, entries, func(entry *dedupe.Entry) error {
				fate, err := s.parts.Ingest.Replay(tx, route, entry)
				counts.count(fate)
				return err
			})
		})
	})
	return total, err
}

// withBodies visits, whole, those of some entries that are still there.
func withBodies(q store.Querier, heads []*dedupe.Entry, visit func(*dedupe.Entry) error) error {
	for _, head := range heads {
		entry, err := entryAt(q, head.Event.Sequence)
		if entry != nil {
			err = visit(entry)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Admitted counts the deliveries that a task took in, by verdict.
type Admitted struct {
	Accepted   int `json:"accepted"`
	Duplicate  int `json:"duplicate"`
	Stale      int `json:"stale"`
	Held       int `json:"held"`
	Unreadable int `json:"unreadable"`
}

func (a Admitted) String() string {
	return fmt.Sprintf("%d accepted, %d duplicate, %d stale, %d held, %d unreadable", a.Accepted, a.Duplicate, a.Stale, a.Held, a.Unreadable)
}

func (a *Admitted) count(verdict dedupe.Verdict) {
	*map[dedupe.Verdict]*int{
		dedupe.Accepted: &a.Accepted, dedupe.Duplicate: &a.Duplicate, dedupe.Stale: &a.Stale, dedupe.Held: &a.Held, dedupe.Unreadable: &a.Unreadable,
	}[verdict]++
}

// admit takes an arrival in, and counts its verdict once that is on disk.
func (s *Service) admit(tx *store.Tx, arrival *dedupe.Arrival, total *Admitted) error {
	entry, err := s.parts.Ingest.Admit(tx, arrival)
	tx.AfterCommit(func() { total.count(entry.Verdict) })
	return err
}

// ReparseRequest selects unreadable deliveries.
type ReparseRequest struct {
	Source string `json:"source,omitempty" doc:"By default, every source."`
}

// Reparse offers unreadable deliveries to this release's parsers. Each keeps
// its time of receipt, and passes the same checks as a webhook.
func (s *Service) Reparse(ctx context.Context, request ReparseRequest, progress Progress) (total Admitted, err error) {
	names := s.SourceNames()
	if request.Source != "" {
		source, err := s.source(request.Source)
		if err != nil {
			return total, err
		}
		names = []string{source.Name}
	}
	err = s.walk(ctx, dedupe.Criteria{Verdict: dedupe.Unreadable}, 0, func(entries []*dedupe.Entry) error {
		entries = slices.DeleteFunc(entries, func(entry *dedupe.Entry) bool { return !slices.Contains(names, entry.Event.Source) })
		return withBodies(s.parts.DB.Reader(ctx), entries, func(entry *dedupe.Entry) error {
			progress(total.String())
			return s.reparse(ctx, entry, &total)
		})
	})
	return total, err
}

func (s *Service) reparse(ctx context.Context, entry *dedupe.Entry, total *Admitted) error {
	source, err := s.source(entry.Event.Source)
	if err != nil {
		return err
	}
	arrival := ingest.ArrivalOf(source, adapters.Request{Body: entry.Body, Time: entry.Event.ReceivedAt})
	if arrival.ParseError != "" {
		total.Unreadable++
		return nil
	}
	return s.parts.DB.Write(ctx, func(tx *store.Tx) error {
		if first, err := dedupe.Retire(tx, entry.Event.Sequence, arrival.Event.ID); !first {
			return err
		}
		return s.admit(tx, arrival, total)
	})
}
