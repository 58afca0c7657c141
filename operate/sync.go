package operate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/ingest"
	"github.com/cmsgate/cmsgate/queue"
	"github.com/cmsgate/cmsgate/reconcile"
)

const (
	pollEvery = 100 * time.Millisecond
	// troubleLasts is how long a failure must go on before a task stops waiting.
	troubleLasts = 3 * time.Second
	// standstill is how long, beyond a source's `settle`, work may fail to shrink.
	standstill = time.Minute
)

// ReconcileRequest asks for a sync of a source, or a reindex of a destination.
type ReconcileRequest struct {
	Name   string `json:"name"`
	DryRun bool   `json:"dry_run,omitempty" doc:"Count, and change nothing."`
	Prune  bool   `json:"prune,omitempty"   doc:"Also remove the orphans."`
	Force  bool   `json:"force,omitempty"   doc:"Prune even if much would be removed."`
	Wait   bool   `json:"wait,omitempty"    doc:"Answer once the reads and writes that follow are done, or cannot go on."`
}

// Reconciled is what a sync or a reindex found, and how far the work has got.
type Reconciled struct {
	reconcile.Report
	Trouble string `json:"trouble,omitempty" doc:"Why the wait ended with work undone. That work stays queued."`
}

type reconciliation func(context.Context, string, reconcile.Options, func(reconcile.Progress)) (reconcile.Report, error)

// Sync compares a source's items with all that its CMS has published, and corrects what differs.
func (s *Service) Sync(ctx context.Context, request ReconcileRequest, progress Progress) (Reconciled, error) {
	source, err := s.source(request.Name)
	if err != nil {
		return Reconciled{}, err
	}
	// A trigger waits by design, and a subscription is someone else's.
	routes := slices.DeleteFunc(slices.Clone(s.parts.Ingest.Routes(source.Name)), func(route ingest.Route) bool {
		return route.Line.Policy().Kind == config.Trigger || IsSubscription(route.Line.Name)
	})
	return s.reconcile(ctx, s.parts.Reconciler.Sync, request, aftermath{[]ingest.Source{source}, routes}, progress)
}

// Reindex sends an index the newest state of every item.
func (s *Service) Reindex(ctx context.Context, request ReconcileRequest, progress Progress) (Reconciled, error) {
	route, err := s.route(request.Name)
	if err != nil {
		return Reconciled{}, err
	}
	awaited := aftermath{routes: []ingest.Route{route}}
	for _, name := range s.SourceNames() {
		if source, found := s.parts.Ingest.Source(name); found && route.Filter.HasSource(name) {
			awaited.sources = append(awaited.sources, source)
		}
	}
	return s.reconcile(ctx, s.parts.Reconciler.Reindex, request, awaited, progress)
}

// aftermath is where the work lies that a sync or a reindex sets in motion.
type aftermath struct {
	sources []ingest.Source
	routes  []ingest.Route
}

func (s *Service) reconcile(ctx context.Context, run reconciliation, request ReconcileRequest, awaited aftermath, progress Progress) (result Reconciled, err error) {
	options := reconcile.Options{DryRun: request.DryRun, Prune: request.Prune, Force: request.Force}
	result.Report, err = run(ctx, request.Name, options, func(p reconcile.Progress) { progress(fmt.Sprintf("%s: %d", p.Stage, p.Done)) })
	switch {
	case errors.Is(err, reconcile.ErrNotApplicable), errors.Is(err, reconcile.ErrShrinkage):
		err = invalid("%v", err)
	case err == nil && request.Wait && !request.DryRun:
		result.Trouble, err = s.await(ctx, awaited, progress)
	}
	return result, err
}

// await returns "" once nothing is left, or else why it has stopped waiting.
func (s *Service) await(ctx context.Context, awaited aftermath, progress Progress) (string, error) {
	patience := standstill
	for _, source := range awaited.sources {
		patience = max(patience, standstill+source.Settle)
	}
	least, shrunkAt, soundAt := math.MaxInt, time.Now(), time.Now()
	for ; ; time.Sleep(pollEvery) {
		left, err := s.remaining(ctx, awaited)
		total := left.reads + left.writes
		if err != nil || (total == 0 && !left.backfilling) {
			return left.failures, err
		}
		progress(fmt.Sprintf("waiting for %d reads and %d writes", left.reads, left.writes))
		if total < least || left.backfilling {
			least, shrunkAt = total, time.Now()
		}
		if left.trouble == "" {
			soundAt = time.Now()
		}
		if time.Since(soundAt) > troubleLasts || time.Since(shrunkAt) > patience {
			return cmp.Or(left.trouble, fmt.Sprintf("%d reads and %d writes are still waiting", left.reads, left.writes)), nil
		}
	}
}

type remainder struct {
	reads, writes int
	backfilling   bool
	// trouble holds up the work; failures are work that has ended badly.
	trouble, failures string
}

// remaining looks at the reads first, since they turn into writes.
func (s *Service) remaining(ctx context.Context, awaited aftermath) (left remainder, err error) {
	for _, source := range awaited.sources {
		reading, err := s.parts.Reconciler.Status(ctx, source.Name)
		if err != nil {
			return left, err
		}
		if reading != nil {
			left.addReads(source.Name, reading)
		}
	}
	for _, route := range awaited.routes {
		backlog, err := queue.BacklogOf(s.parts.DB.Reader(ctx), queue.NoLimit, route.Line.ID)
		if err != nil {
			return left, err
		}
		left.addWrites(route.Line.Name, backlog, s.parts.Queue.Status(route.Line))
	}
	return left, nil
}

func (r *remainder) addReads(source string, reading *reconcile.Status) {
	r.reads += max(0, reading.Waiting-reading.Failed)
	r.backfilling = r.backfilling || !reading.Backfilled
	if reading.Problem != "" {
		r.trouble = source + " cannot be read: " + reading.Problem
	}
	if reading.Failed > 0 {
		r.failures = fmt.Sprintf("%d of %s's items could not be read", reading.Failed, source)
	}
}

func (r *remainder) addWrites(destination string, backlog queue.Backlog, seen queue.Status) {
	r.writes += int(backlog.Jobs)
	if backlog.DeadLetters > 0 {
		r.failures = destination + " has dead letters; see `cmsgate retry --list`"
	}
	switch cause := cmp.Or(seen.Stalled, backlog.Error); {
	case backlog.Jobs == 0:
	case seen.State != queue.Active:
		r.trouble = fmt.Sprintf("%s is %s", destination, seen.State)
	case cause != "":
		r.trouble = destination + " is failing: " + cause
	}
}
