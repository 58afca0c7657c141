package queue

import "github.com/cmsgate/cmsgate/store"

// Outcome is how one destination's job for an event ended.
type Outcome struct {
	Sequence    int64
	Destination string
	Ending      Ending
	At          store.Time
	Attempts    int64
	Detail      string
}

func (o *Outcome) columns() []any {
	return []any{&o.Sequence, &o.Destination, (*string)(&o.Ending), &o.At, &o.Attempts, &o.Detail}
}

const selectOutcomes = `
	SELECT sequence, name, ending, at, attempts, detail FROM outcomes CROSS JOIN destinations ON id = destination `

// OutcomesOf returns how an event's jobs ended, but for those of subscriptions, whose ids are negative.
func OutcomesOf(q store.Querier, sequence int64) ([]Outcome, error) {
	return store.All(q, (*Outcome).columns, selectOutcomes+`WHERE sequence = ? AND destination > 0`, sequence)
}

// DeadLetters returns up to limit of a destination's dead letters below a sequence, newest first.
func DeadLetters(q store.Querier, destination, before int64, limit int) ([]Outcome, error) {
	return store.All(q, (*Outcome).columns,
		selectOutcomes+`WHERE destination = ? AND sequence < ? AND ending = 'dead' ORDER BY sequence DESC LIMIT ?`, destination, before, limit)
}

// Waiting is a destination's unfinished work for one item.
type Waiting struct {
	// Sequence is that of the job whose turn it is.
	Sequence int64
	Due      store.Time
	Attempts int64
	// Running says that an attempt is under way.
	Running   bool
	LastError string
	// Recheck says that an index is written again, because a doubtful write may land late.
	Recheck bool
}

// Orphaned reports whether the job waits for its source to come back.
func (w Waiting) Orphaned() bool { return w.Due == never }

// WaitingFor returns the lane that a job is in, if it is in one.
func WaitingFor(q store.Querier, destination int64, job Job) (Waiting, bool, error) {
	// A trigger has the one lane of item 0, and an event with no item has a lane of its own.
	return store.One(q, func(w *Waiting) []any {
		return []any{&w.Sequence, &w.Due, &w.Attempts, &w.Running, &w.LastError, &w.Recheck}
	}, `
		SELECT sequence, due, attempts, deadline != 0, last_error, due = recheck_at FROM lanes
		WHERE destination = ?1 AND item IN (?2, -?3, 0)
		AND (item != 0 OR EXISTS (SELECT 1 FROM jobs WHERE destination = ?1 AND item = 0 AND sequence = ?3))`,
		destination, job.Item, job.Sequence)
}

// DeadBetween returns the first sequences of a destination's dead letters, above one and up to another.
func DeadBetween(q store.Querier, destination, after, last int64, limit int) ([]int64, error) {
	return store.All(q, store.Value[int64], `
		SELECT sequence FROM outcomes WHERE destination = ? AND sequence > ? AND sequence <= ? AND ending = 'dead'
		ORDER BY sequence LIMIT ?`, destination, after, last, limit)
}

// WithDeadLetters returns the ids of the destinations that have any, in ascending order.
func WithDeadLetters(q store.Querier) ([]int64, error) {
	return store.All(q, store.Value[int64], `
		SELECT id FROM destinations WHERE EXISTS (SELECT 1 FROM outcomes WHERE destination = id AND ending = 'dead') ORDER BY id`)
}
