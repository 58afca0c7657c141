package queue

import (
	"encoding/json"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/store"
)

// Stored is a destination that the database knows, whether its line is open or parked.
type Stored struct {
	ID    int64
	Name  string
	Kind  config.Kind
	State State
}

// AllStored returns every destination that has not been forgotten, by name.
func AllStored(q store.Querier) ([]Stored, error) {
	return store.All(q, func(s *Stored) []any { return []any{&s.ID, &s.Name, (*string)(&s.Kind), (*string)(&s.State)} },
		`SELECT id, name, kind, state FROM destinations ORDER BY name`)
}

// Backlog is the work of some destinations that is not done.
type Backlog struct {
	Jobs int64
	// Oldest is when the longest-waiting job was queued, Orphaned ones aside.
	Oldest store.Time
	// Error is the latest error of one of the jobs that have failed.
	Error       string
	DeadLetters int64
	// Partial says that counting stopped at the limit.
	Partial bool
}

// NoLimit makes BacklogOf count everything.
const NoLimit = -1

// BacklogOf measures the work of some destinations together, reading at most limit rows of each table.
func BacklogOf(q store.Querier, limit int, destinations ...int64) (Backlog, error) {
	ids, err := json.Marshal(destinations)
	if err != nil {
		return Backlog{}, err
	}
	// A trigger's lane, the one of item 0, stands for its jobs and is none itself.
	backlog, _, err := store.One(q, func(b *Backlog) []any { return []any{&b.Jobs, &b.Oldest, &b.Error, &b.DeadLetters, &b.Partial} }, `
		WITH ids AS (SELECT value FROM json_each(?1))
		SELECT heads + behind, oldest, error, dead, ?2 IN (lanes, behind, dead) FROM
		(SELECT count(*) AS lanes, count(nullif(item, 0)) AS heads, coalesce(min(queued_at) FILTER (WHERE due != ?3), 0) AS oldest,
		        coalesce(max(last_error), '') AS error
		 FROM (SELECT item, due, queued_at, last_error FROM lanes WHERE destination IN ids LIMIT ?2)),
		(SELECT count(*) AS behind FROM (SELECT 1 FROM jobs WHERE destination IN ids LIMIT ?2)),
		(SELECT count(*) AS dead FROM (SELECT 1 FROM outcomes WHERE destination IN ids AND ending = 'dead' LIMIT ?2))`,
		string(ids), limit, never)
	return backlog, err
}
