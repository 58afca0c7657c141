package reconcile

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/dedupe"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/ingest"
	"github.com/cmsgate/cmsgate/queue"
	"github.com/cmsgate/cmsgate/store"
)

// Reindex sends an index the newest state of every item, from stored content and
// through the usual queue, so it cannot overwrite a newer change. progress may be nil.
func (r *Reconciler) Reindex(ctx context.Context, destination string, options Options, progress func(Progress)) (Report, error) {
	setup, progress := r.setup.Load(), orQuiet(progress)
	report := Report{DryRun: options.DryRun}
	index, route, err := r.indexNamed(setup, destination)
	if err != nil {
		return report, notApplicable{err}
	}
	var orphans []orphan
	var strays []queue.Job
	if options.Prune {
		progress(Progress{Stage: "listing the index"})
		var held int
		orphans, held, err = r.orphansOf(ctx, setup, index)
		if err == nil {
			strays, err = r.straysOf(ctx, setup, index, options.DryRun)
		}
		if report.Orphans = len(orphans) + len(strays); err == nil {
			err = checkShrinkage(options, report.Orphans, held+len(strays))
		}
		if err != nil {
			return report, err
		}
	}
	for _, source := range setup.sourcesOf(index) {
		if err := r.requeue(ctx, route, source.Name, &report, progress); err != nil {
			return report, err
		}
	}
	if !options.DryRun {
		err = errors.Join(writeEach(ctx, r.db, orphans, r.bury),
			writeEach(ctx, r.db, strays, func(tx *store.Tx, job queue.Job) error { return r.queue.Enqueue(tx, route.Line, job) }))
	}
	report.Pruned = options.Prune && err == nil
	return report, err
}

func (r *Reconciler) indexNamed(setup *Setup, name string) (Index, ingest.Route, error) {
	var names []string
	for _, index := range setup.indexes {
		if names = append(names, index.Name); !strings.EqualFold(index.Name, name) {
			continue
		}
		if line, open := r.queue.Line(index.Name); open {
			if route, routed := r.ingest.RouteOf(line); routed {
				return index, route, nil
			}
		}
	}
	return Index{}, ingest.Route{}, fmt.Errorf("no index destination is named %q; %s", name, config.Suggest(name, names))
}

func (s *Setup) sourcesOf(index Index) (sources []Source) {
	for _, source := range s.sources {
		if index.Filter.HasSource(source.Name) {
			sources = append(sources, source)
		}
	}
	return sources
}

// requeue queues all of a source's items for an index, and adds them to a report.
func (r *Reconciler) requeue(ctx context.Context, route ingest.Route, source string, report *Report, progress func(Progress)) error {
	type job struct {
		queue.Job
		key    string
		wanted bool
	}
	return r.eachState(ctx, source, func(states []dedupe.State) error {
		var jobs []job
		for _, state := range states {
			change, readiness, err := r.ingest.WantedState(r.db.Reader(ctx), route, &state)
			if err != nil {
				return err
			}
			if change.Content != nil {
				report.Listed++
			}
			// An item that is yet to be read is queued once it has been.
			if readiness == queue.Ready {
				jobs = append(jobs, job{queue.Job{Item: state.ID, Sequence: state.Sequence}, state.Known.Key, change.Content != nil})
			}
		}
		report.Queued += len(jobs)
		if progress(Progress{Stage: "queueing items", Done: report.Queued}); report.DryRun {
			return nil
		}
		return writeEach(ctx, r.db, jobs, func(tx *store.Tx, j job) error {
			if err := r.queue.Enqueue(tx, route.Line, j.Job); err != nil || !j.wanted {
				return err
			}
			return markOffered(tx, j.key)
		})
	})
}

// orphan is a document that cmsgate wrote for an item that it no longer knows.
type orphan struct {
	source Source
	key    string
}

func (r *Reconciler) orphansOf(ctx context.Context, setup *Setup, index Index) (orphans []orphan, held int, err error) {
	for _, source := range setup.sourcesOf(index) {
		if s, read := setup.sites[source.Name]; read {
			if complete, err := s.backfilled(ctx); !complete {
				return nil, 0, errors.Join(err, fmt.Errorf("source %q is still being backfilled, so nothing was pruned; try again later", source.Name))
			}
		}
		keys, err := index.Target.Keys(ctx, source.Name)
		if err != nil {
			return nil, 0, errors.New(index.Redactor.Redact(err.Error()))
		}
		held += len(keys)
		for _, key := range keys {
			state, err := dedupe.StateOf(r.db.Reader(ctx), key)
			if err != nil {
				return nil, 0, err
			}
			if state.Sequence == 0 {
				orphans = append(orphans, orphan{source, key})
			}
		}
	}
	return orphans, held, nil
}

// bury removes an orphan through the queue, so that a publish of the same item wins.
func (r *Reconciler) bury(tx *store.Tx, o orphan) error {
	state, err := dedupe.StateOf(tx, o.key)
	if err != nil || state.Sequence != 0 {
		return err
	}
	_, err = r.admit(tx, o.source, event.Event{Type: event.Removed, Origin: event.FromBackfill, Item: &event.Item{Key: o.key, Kind: event.KindContent}})
	return err
}

// fill sends every item to each index that is new, or whose settings or source
// have changed, and takes out the sources that an index has dropped.
func (r *Reconciler) fill(ctx context.Context, setup *Setup) (next store.Time, err error) {
	if err := r.forgetFills(ctx, setup); err != nil {
		return 0, err
	}
	next = never
	var errs []error
	// Dropping may call the engines, so it comes last.
	for _, taken := range []bool{true, false} {
		for _, index := range setup.indexes {
			for _, source := range setup.sources {
				if index.Filter.HasSource(source.Name) != taken {
					continue
				}
				if err := r.fillFrom(ctx, setup, index, source); errors.Is(err, errStillQueued) {
					next = r.now() + int64(time.Second)
				} else {
					errs = append(errs, err)
				}
			}
		}
	}
	return next, errors.Join(errs...)
}

func (r *Reconciler) fillFrom(ctx context.Context, setup *Setup, index Index, source Source) error {
	_, route, err := r.indexNamed(setup, index.Name)
	if err != nil {
		return err
	}
	// A source that was left out for a time has changes to make up for when it returns.
	var fingerprint string
	if index.Filter.HasSource(source.Name) {
		fingerprint = index.Fingerprint + source.Section.Fingerprint("secrets", "sync_every", "settle")
	}
	filled, _, err := store.One(r.db.Reader(ctx), store.Value[string], `SELECT fingerprint FROM fills WHERE destination = ? AND source = ?`, route.Line.ID, source.Name)
	if err != nil || filled == fingerprint {
		return err
	}
	note := func(fingerprint string) error {
		return r.db.Write(ctx, func(tx *store.Tx) error {
			return tx.Exec(`REPLACE INTO fills (destination, source, fingerprint) VALUES (?, ?, ?)`, route.Line.ID, source.Name, fingerprint)
		})
	}
	// Work that is cut short must be taken up again, even if the change is undone.
	if err := note("unfinished"); err != nil {
		return err
	}
	if fingerprint == "" {
		err = r.drop(ctx, setup, index, route, source)
	} else {
		err = r.requeue(ctx, route, source.Name, &Report{}, orQuiet(nil))
	}
	if err != nil {
		return err
	}
	return note(fingerprint)
}

// forgetFills makes an index that has left the config fill itself if it returns,
// since nothing is queued for it meanwhile.
func (r *Reconciler) forgetFills(ctx context.Context, setup *Setup) error {
	names := []string{}
	for _, index := range setup.indexes {
		names = append(names, index.Name)
	}
	encoded, err := json.Marshal(names)
	if err != nil {
		return err
	}
	return r.db.Write(ctx, func(tx *store.Tx) error {
		return tx.Exec(`DELETE FROM fills WHERE destination NOT IN (SELECT destinations.id FROM json_each(?) JOIN destinations ON name = value)`, string(encoded))
	})
}
