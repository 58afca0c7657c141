package ingest

import (
	"errors"
	"time"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/dedupe"
	"github.com/cmsgate/cmsgate/destinations"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/queue"
	"github.com/cmsgate/cmsgate/store"
)

// Event implements queue.Loader.
func (in *Ingest) Event(tx *store.Tx, line *queue.Line, sequence int64) (*event.Event, queue.Readiness, error) {
	entry, err := dedupe.EntryAt(tx, sequence)
	if in.damaged(line, err) {
		// A build needs no event. A stream's job waits, and holds up only its own item.
		if line.Policy().Kind == config.Trigger {
			return &event.Event{Type: event.Unknown, Action: event.None}, queue.Ready, nil
		}
		return nil, queue.Lagging, nil
	}
	if err != nil {
		return nil, queue.Ready, err
	}
	e, policy := entry.Event, line.Policy()
	if policy.Kind == config.Stream && !policy.Enrich {
		return e, queue.Ready, nil
	}
	if err := Enrich(tx, entry); err != nil {
		return nil, queue.Ready, err
	}
	readiness, err := in.readiness(tx, entry, policy.Kind)
	if route, found := in.RouteOf(line); found && policy.Enrich && readiness == queue.Ready && !in.matches(route, e, nil) {
		readiness = queue.Unwanted
	}
	return e, readiness, err
}

// Enrich gives an entry's item the title and URL that are known by now.
func Enrich(q store.Querier, entry *dedupe.Entry) error {
	if entry.Event.Item == nil {
		return nil
	}
	state, err := dedupe.StateByID(q, entry.Item)
	entry.Event.Item.Inherit(&state.Known)
	return err
}

// readiness says whether someone who reads the site now would see the entry's change.
func (in *Ingest) readiness(q store.Querier, entry *dedupe.Entry, kind config.Kind) (queue.Readiness, error) {
	e := entry.Event
	source, _ := in.Source(e.Source)
	// A stream's removal carries the last known fields, so it has nothing to wait for.
	if !e.Moves() || (kind == config.Stream && e.Action == event.Remove) {
		return queue.Ready, nil
	}
	if source.Reader != nil {
		if lagging, err := source.Reader.Lagging(q, entry); lagging || err != nil {
			return queue.Lagging, err
		}
	}
	if kind != config.Trigger {
		return queue.Ready, nil
	}
	deployedAt, err := dedupe.DeployedAt(q, e.Source, e.Site)
	switch {
	case deployedAt >= store.TimeOf(e.OccurredAt):
		return queue.Ready, err
	case deployedAt != 0 && time.Since(e.ReceivedAt).Abs() < source.Settle:
		// Only a site that has announced a deploy before is expected to announce this one.
		return queue.Undeployed, err
	default:
		return queue.Unconfirmed, err
	}
}

// Change implements queue.Loader.
func (in *Ingest) Change(tx *store.Tx, line *queue.Line, item int64) (destinations.Change, queue.Readiness, error) {
	route, found := in.RouteOf(line)
	if !found {
		// The line is being parked, and keeps its work.
		return destinations.Change{}, queue.Lagging, nil
	}
	state, err := dedupe.StateByID(tx, item)
	if err != nil {
		return destinations.Change{}, queue.Ready, err
	}
	change, readiness, err := in.WantedState(tx, route, state)
	if in.damaged(line, err) {
		return change, queue.Lagging, nil
	}
	return change, readiness, err
}

// damaged tells one bad row from a failing database. Only the second may stop the dispatcher.
func (in *Ingest) damaged(line *queue.Line, err error) bool {
	if !errors.Is(err, dedupe.ErrNoEntry) {
		return false
	}
	in.log.Error("a job's event cannot be loaded", "destination", line.Name, "error", err)
	return true
}

// WantedState returns what an index should hold for an item: its content, or
// nothing if it is removed, hidden or does not match.
func (in *Ingest) WantedState(q store.Querier, route Route, state *dedupe.State) (destinations.Change, queue.Readiness, error) {
	if state.Sequence == 0 {
		return destinations.Change{}, queue.Unwanted, nil
	}
	entry, err := dedupe.EntryAt(q, state.Sequence)
	if err != nil {
		return destinations.Change{}, queue.Ready, err
	}
	e := entry.Event
	e.Item.Inherit(&state.Known)
	change := destinations.Change{Event: e}
	source, configured := in.Source(e.Source)
	if state.Live && !configured {
		// Without its source nothing can tell what the document should hold.
		return change, queue.Orphaned, nil
	}
	if !state.Live || !route.Filter.Selects(e) {
		return change, queue.Ready, nil
	}
	content, readiness := &event.Content{Title: e.Item.Title, URL: e.Item.URL}, queue.Ready
	if source.Reader != nil {
		content, readiness, err = source.Reader.Content(q, state, route.Filter.NamesCollection(e.Item.Collection))
	} else if state.Origin == event.FromBackfill {
		// Only reading could tell whether such an item is still there, and public.
		content = nil
	}
	if content != nil && in.matches(route, e, content) {
		change.Content = content
	}
	return change, readiness, err
}
