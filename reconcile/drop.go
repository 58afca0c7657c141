package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cmsgate/cmsgate/dedupe"
	"github.com/cmsgate/cmsgate/destinations"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/ingest"
	"github.com/cmsgate/cmsgate/queue"
	"github.com/cmsgate/cmsgate/store"
)

// The documents of a source that an index no longer takes are removed, unless
// another destination, its heir, now writes them to the same place.

const (
	probeTimeout   = time.Minute
	cleanUpTimeout = 5 * time.Second
)

var errStillQueued = errors.New("the index still has work for the source")

// drop has a source's documents removed or, if there is an heir, made to match its settings.
func (r *Reconciler) drop(ctx context.Context, setup *Setup, index Index, route ingest.Route, source Source) error {
	if len(setup.indexesOf(source)) > 0 {
		// What was queued before the change now ends as removals, so an heir has to write last.
		after, before := keyRange(source.Name)
		_, queued, err := store.One(r.db.Reader(ctx), store.Value[int], `
			SELECT 1 FROM lanes JOIN items ON items.id = item WHERE destination = ? AND key > ? AND key < ? LIMIT 1`, route.Line.ID, after, before)
		if err != nil {
			return err
		}
		if queued {
			return errStillQueued
		}
	}
	heir, err := heirOf(ctx, setup, index, source)
	if err != nil {
		return err
	}
	if heir != "" {
		if _, route, err = r.indexNamed(setup, heir); err != nil {
			return err
		}
	}
	return r.requeue(ctx, route, source.Name, &Report{}, orQuiet(nil))
}

func (s *Setup) indexesOf(source Source) []Index {
	return slices.DeleteFunc(slices.Clone(s.indexes), func(index Index) bool { return !index.Filter.HasSource(source.Name) })
}

// heirOf returns "" if there is none. Two addresses, or an alias, can name one
// index, so it asks the engines: it writes an empty document, sees who else
// has it, and removes it.
func heirOf(ctx context.Context, setup *Setup, index Index, source Source) (heir string, err error) {
	candidates := setup.indexesOf(source)
	if len(candidates) == 0 {
		return "", nil
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	item := &event.Item{Kind: event.KindContent, ID: "cmsgate-probe-" + index.Name}
	item.Key = item.KeyIn(source.Name, "")
	probe := &event.Event{Type: event.Published, Action: event.Upsert, Source: source.Name, Provider: source.Type, OccurredAt: time.Now(), Item: item}
	write := func(ctx context.Context, content *event.Content) error {
		if index.Target.Apply(ctx, []destinations.Change{{Event: probe, Content: content}})[0].Status != destinations.Done {
			return fmt.Errorf("index %q did not take a test write, so it keeps the documents of source %q for now", index.Name, source.Name)
		}
		return nil
	}
	defer func() {
		// A reload must not leave it behind.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTimeout)
		defer cancel()
		if removal := write(ctx, nil); err == nil {
			err = removal
		}
	}()
	if err := write(ctx, &event.Content{}); err != nil {
		return "", err
	}
	for _, other := range candidates {
		document, err := other.Target.Lookup(ctx, item.Key)
		if err != nil {
			return "", errors.New(other.Redactor.Redact(err.Error()))
		}
		if document != nil {
			return other.Name, nil
		}
	}
	return "", nil
}

// straysOf returns the removals that an index is owed for sources that it does not take.
func (r *Reconciler) straysOf(ctx context.Context, setup *Setup, index Index, dryRun bool) (strays []queue.Job, err error) {
	for _, source := range setup.sources {
		// Finding an heir takes a write.
		if index.Filter.HasSource(source.Name) || (dryRun && len(setup.indexesOf(source)) > 0) {
			continue
		}
		keys, err := index.Target.Keys(ctx, source.Name)
		if err != nil {
			return nil, errors.New(index.Redactor.Redact(err.Error()))
		}
		if len(keys) == 0 {
			continue
		}
		if heir, err := heirOf(ctx, setup, index, source); err != nil {
			return nil, err
		} else if heir != "" {
			continue
		}
		for _, key := range keys {
			state, err := dedupe.StateOf(r.db.Reader(ctx), key)
			if err != nil {
				return nil, err
			}
			if state.Sequence != 0 {
				strays = append(strays, queue.Job{Item: state.ID, Sequence: state.Sequence})
			}
		}
	}
	return strays, nil
}
