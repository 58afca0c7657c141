package operate

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/cmsgate/cmsgate/dedupe"
	"github.com/cmsgate/cmsgate/ingest"
	"github.com/cmsgate/cmsgate/queue"
	"github.com/cmsgate/cmsgate/store"
)

// step is how many events a task handles in one write, which answers wait behind.
const step = 50

// DeadLetterQuery selects the dead letters of one destination, or of all, subscriptions included.
type DeadLetterQuery struct {
	Destination string `query:"destination"`
	Before      int64  `query:"before" minimum:"0" doc:"The \"older\" of the previous page."`
}

// DeadLetter is a job that was given up on.
type DeadLetter struct {
	Outcome
	Event      Entry `json:"event"`
	Superseded bool  `json:"superseded" doc:"Its item has a newer publish or removal, so a retry skips it."`
}

// DeadLetterPage is some dead letters, newest first.
type DeadLetterPage struct {
	DeadLetters []DeadLetter `json:"dead_letters"`
	Older       int64        `json:"older,omitempty"`
}

// lines returns the lines with some names or, for none, all of the config's and every subscription's.
func (s *Service) lines(q store.Querier, names ...string) (lines []*queue.Line, err error) {
	var all roster
	if len(names) == 0 {
		names = s.destinationNames()
		if all, err = s.roster(q); err != nil {
			return nil, err
		}
	}
	for _, name := range names {
		route, err := s.route(name)
		if err != nil {
			return nil, err
		}
		lines = append(lines, route.Line)
	}
	for _, d := range all.subscriptions {
		// One that answered 410 has ended, and nothing may wake it.
		if line, open := s.parts.Queue.Line(d.Name); open && d.State != queue.Disabled {
			lines = append(lines, line)
		}
	}
	return lines, nil
}

// linesWithDeadLetters spares a query or a write for each of thousands of subscriptions.
func (s *Service) linesWithDeadLetters(q store.Querier, destination string) ([]*queue.Line, error) {
	lines, err := s.lines(q, strings.Fields(destination)...)
	ids, listing := queue.WithDeadLetters(q)
	return slices.DeleteFunc(lines, func(line *queue.Line) bool {
		_, found := slices.BinarySearch(ids, line.ID)
		return !found
	}), cmp.Or(err, listing)
}

// DeadLetters returns a page of dead letters.
func (s *Service) DeadLetters(ctx context.Context, query DeadLetterQuery) (DeadLetterPage, error) {
	page, q := DeadLetterPage{DeadLetters: []DeadLetter{}}, s.parts.DB.Reader(ctx)
	lines, err := s.linesWithDeadLetters(q, query.Destination)
	if err != nil {
		return page, err
	}
	var dead []queue.Outcome
	byName := map[string]*queue.Line{}
	for _, line := range lines {
		byName[line.Name] = line
		own, err := queue.DeadLetters(q, line.ID, cmp.Or(query.Before, math.MaxInt64), PageSize+1)
		if err != nil {
			return page, err
		}
		dead = append(dead, own...)
	}
	slices.SortStableFunc(dead, func(a, b queue.Outcome) int { return cmp.Compare(b.Sequence, a.Sequence) })
	for n, outcome := range dead {
		// A page never ends between two dead letters of one event.
		if n >= PageSize && outcome.Sequence != dead[n-1].Sequence {
			page.Older = dead[n-1].Sequence
			break
		}
		if err := page.add(q, byName[outcome.Destination], outcome); err != nil {
			return page, err
		}
	}
	return page, nil
}

func (p *DeadLetterPage) add(q store.Querier, line *queue.Line, outcome queue.Outcome) error {
	logged, err := dedupe.Timeline(q, outcome.Sequence, 1)
	if len(logged) == 0 {
		return err
	}
	superseded, err := ingest.Obsolete(q, line, logged[0])
	described, describing := describe(q, logged...)
	if err := cmp.Or(err, describing); err != nil {
		return err
	}
	p.DeadLetters = append(p.DeadLetters, DeadLetter{Outcome: outcomeOf(outcome), Event: described[0], Superseded: superseded})
	return nil
}

// RetryRequest selects dead letters.
type RetryRequest struct {
	Destination string `json:"destination,omitempty" doc:"By default, every destination and subscription."`
	Sequence    int64  `json:"sequence,omitempty"    doc:"By default, every event." minimum:"0"`
	Discard     bool   `json:"discard,omitempty"     doc:"Give them up for good instead."`
}

// Resent counts what became of the events that were to be sent again.
type Resent struct {
	Queued     int `json:"queued"`
	Superseded int `json:"superseded" doc:"Skipped, because the item has a newer publish or removal."`
	Discarded  int `json:"discarded,omitempty"`
}

func (r Resent) String() string {
	if r.Discarded > 0 {
		return fmt.Sprintf("%d discarded", r.Discarded)
	}
	return fmt.Sprintf("%d queued, %d skipped as superseded", r.Queued, r.Superseded)
}

func (r *Resent) count(fate ingest.Fate) {
	switch fate {
	case ingest.Queued:
		r.Queued++
	case ingest.Superseded:
		r.Superseded++
	}
}

// resend handles some entries in one write, and counts them once that is on disk.
func (s *Service) resend(ctx context.Context, line *queue.Line, total *Resent, handle func(*store.Tx, ingest.Route, *Resent) error) error {
	var next Resent
	err := s.parts.DB.Write(ctx, func(tx *store.Tx) error {
		route, open := s.parts.Ingest.RouteOf(line)
		if !open {
			return notFound("destination %q was removed meanwhile", line.Name)
		}
		next = *total
		return handle(tx, route, &next)
	})
	if err == nil {
		*total = next
	}
	return cmp.Or(err, ctx.Err())
}

// Retry queues dead letters again, oldest first.
func (s *Service) Retry(ctx context.Context, request RetryRequest, progress Progress) (total Resent, err error) {
	lines, err := s.linesWithDeadLetters(s.parts.DB.Reader(ctx), request.Destination)
	if err != nil {
		return total, err
	}
	for _, line := range lines {
		// The cursor only rises, so a job that dies again meanwhile is not retried twice.
		after, last := request.Sequence-1, cmp.Or(request.Sequence, math.MaxInt64)
		for more := true; more; {
			var dead []int64
			err := s.resend(ctx, line, &total, func(tx *store.Tx, _ ingest.Route, counts *Resent) (err error) {
				if dead, err = queue.DeadBetween(tx, line.ID, after, last, step); err != nil {
					return err
				}
				return s.retry(tx, line, dead, request.Discard, counts)
			})
			if err != nil {
				return total, err
			}
			if more = len(dead) == step; more {
				after = dead[step-1]
				progress(total.String())
			}
		}
	}
	if request.Sequence != 0 && total == (Resent{}) {
		return total, notFound("event %d is not a dead letter there", request.Sequence)
	}
	return total, nil
}

func (s *Service) retry(tx *store.Tx, line *queue.Line, sequences []int64, discard bool, counts *Resent) error {
	for _, sequence := range sequences {
		entry, err := entryAt(tx, sequence)
		switch {
		case err != nil:
		case discard || entry == nil:
			counts.Discarded++
			err = queue.Bury(tx, line, sequence, queue.Discarded)
		default:
			var fate ingest.Fate
			fate, err = s.parts.Ingest.Retry(tx, line, entry)
			counts.count(fate)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
