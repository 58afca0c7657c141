package ingest

import (
	"maps"
	"slices"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/dedupe"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/queue"
	"github.com/cmsgate/cmsgate/store"
)

// Route leads the events that pass a filter to a line.
type Route struct {
	Line   *queue.Line
	Filter *Filter
}

// table is a snapshot of the sources and routes. Routes are listed by source,
// so those of other sources cost an answer nothing.
type table struct {
	sources  map[string]Source
	groups   map[string][]Route
	bySource map[string][]Route
	byLine   map[int64]Route
}

// SetSources replaces the sources.
func (in *Ingest) SetSources(sources map[string]Source) {
	in.rebuild(func(t *table) { t.sources = sources })
}

// SetRoutes replaces one group of routes, such as the config's. Call it once
// the write that opened their lines has committed, and before a line's rows are deleted.
func (in *Ingest) SetRoutes(group string, routes []Route) {
	in.rebuild(func(t *table) { t.groups[group] = routes })
}

func (in *Ingest) rebuild(change func(*table)) {
	in.changing.Lock()
	defer in.changing.Unlock()
	old := in.table.Load()
	t := &table{sources: old.sources, groups: maps.Clone(old.groups), bySource: map[string][]Route{}, byLine: map[int64]Route{}}
	change(t)
	for _, group := range slices.Sorted(maps.Keys(t.groups)) {
		for _, route := range t.groups[group] {
			t.byLine[route.Line.ID] = route
			for source := range t.sources {
				if route.Filter.HasSource(source) {
					t.bySource[source] = append(t.bySource[source], route)
				}
			}
		}
	}
	in.table.Store(t)
}

// Routes returns the routes that a source's events can take.
func (in *Ingest) Routes(source string) []Route { return in.table.Load().bySource[source] }

// RouteOf returns a line's route.
func (in *Ingest) RouteOf(line *queue.Line) (Route, bool) {
	route, found := in.table.Load().byLine[line.ID]
	return route, found
}

// route queues a job for each destination that wants an accepted entry.
func (in *Ingest) route(tx *store.Tx, t *table, entry *dedupe.Entry) error {
	source := t.sources[entry.Event.Source]
	for _, route := range t.bySource[entry.Event.Source] {
		owed, err := owesDeploy(tx, route.Line, entry.Event)
		if err != nil {
			return err
		}
		if !owed && !in.wants(route, source, entry) {
			continue
		}
		if err := in.queue.Enqueue(tx, route.Line, queue.Job{Item: entry.Item, Sequence: entry.Event.Sequence}); err != nil {
			return err
		}
	}
	return nil
}

// owesDeploy lets a deploy past the filter of a trigger whose last build came too early to see it.
func owesDeploy(tx *store.Tx, line *queue.Line, e *event.Event) (bool, error) {
	if e.Type != event.SiteDeployed || line.Policy().Kind != config.Trigger {
		return false, nil
	}
	return queue.OwesDeploy(tx, line, e)
}

func (in *Ingest) wants(route Route, source Source, entry *dedupe.Entry) bool {
	e, policy := entry.Event, route.Line.Policy()
	switch {
	case policy.Kind == config.Index && e.Action == event.Remove:
		// No filter can swallow a removal.
		return true
	case policy.Kind == config.Index:
		// A Reader queues a publish itself, once it has the content. An item
		// that was live may have stopped matching, and must then be removed.
		return e.Moves() && source.Reader == nil && (entry.WasLive || route.Filter.Selects(e))
	case e.Origin == event.FromBackfill:
		return false
	case policy.Enrich:
		// `when` may ask about the title, so it waits for it.
		return route.Filter.Selects(e)
	default:
		return in.matches(route, e, nil)
	}
}

// matches counts a condition that cannot be evaluated as false, and says so in the log.
func (in *Ingest) matches(route Route, e *event.Event, content *event.Content) bool {
	matched, err := route.Filter.Matches(e, content)
	if err != nil {
		in.log.Warn("match.when cannot be evaluated for an event, which is left out", "destination", route.Line.Name, "event_id", e.ID, "error", err)
	}
	return matched && err == nil
}
