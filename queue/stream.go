package queue

import (
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/store"
)

const (
	// maxParallel splits a line's calls into batches that different workers can take.
	maxParallel = 16
	// maxClaim and maxClaimBytes bound one turn's hold on the writer, and its memory.
	maxClaim      = 500
	maxClaimBytes = 4 << 20
)

// streamRules append: each of an item's events waits for the one before.
type streamRules struct{}

func (streamRules) enqueue(tx *store.Tx, line *Line, job Job, now store.Time) error {
	if job.Item == 0 {
		// Events with no item have no order, so each gets a lane of its own.
		job.Item = -job.Sequence
	}
	opened, err := tx.Change(`INSERT INTO lanes (destination, item, sequence, due, queued_at) VALUES (?1, ?2, ?3, ?4, ?4) ON CONFLICT DO NOTHING`,
		line.ID, job.Item, job.Sequence, now)
	if opened > 0 || err != nil {
		return err
	}
	return addJob(tx, line, job, now)
}

func addJob(tx *store.Tx, line *Line, job Job, now store.Time) error {
	return tx.Exec(`INSERT INTO jobs (destination, item, sequence, queued_at) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING`,
		line.ID, job.Item, job.Sequence, now)
}

func (r streamRules) claim(t *turn, granted allowance, loader Loader) ([]*flight, error) {
	due, err := t.dueLanes(min(granted.calls*granted.depth, maxClaim), granted)
	if err != nil {
		return nil, err
	}
	var lanes []lane
	var events []*event.Event
	size := 0
	for _, l := range due {
		e, readiness, err := loader.Event(t.tx, t.line, l.sequence)
		if err != nil {
			return nil, err
		}
		switch readiness {
		case Ready:
			err = t.lease(&l)
			lanes, events, size = append(lanes, l), append(events, e), size+len(e.Raw)
		case Unwanted:
			err = r.advance(t, l, Filtered, "")
		default:
			err = t.postpone(l, t.lookAgain(l))
		}
		if err != nil {
			return nil, err
		}
		if size > maxClaimBytes {
			break
		}
	}

	var flights []*flight
	for calls := min(granted.calls, len(lanes)); calls > 0; {
		parallel := min(calls, maxParallel)
		share := len(lanes) * parallel / calls
		f := t.newFlight(granted, parallel)
		f.lanes, f.batch.Events = lanes[:share], events[:share]
		lanes, events, calls = lanes[share:], events[share:], calls-parallel
		flights = append(flights, f)
	}
	return flights, nil
}

func (r streamRules) settle(t *turn, f finished) error {
	ending, err := t.conclude(f.lane(), f)
	if ending == "" {
		return err
	}
	return r.advance(t, f.lane(), ending, f.Detail)
}

type waitingJob struct {
	sequence int64
	queuedAt store.Time
}

func (j *waitingJob) columns() []any { return []any{&j.sequence, &j.queuedAt} }

func firstJob(t *turn, l lane) (waitingJob, bool, error) {
	return store.One(t.tx, (*waitingJob).columns,
		`SELECT sequence, queued_at FROM jobs WHERE destination = ? AND item = ? ORDER BY sequence LIMIT 1`, t.line.ID, l.item)
}

// advance ends the job at the head of a lane, and brings the next one forward.
func (streamRules) advance(t *turn, l lane, ending Ending, detail string) error {
	if err := t.record(l, ending, detail); err != nil {
		return err
	}
	next, found, err := firstJob(t, l)
	if err != nil {
		return err
	}
	if !found {
		return t.drop(l)
	}
	if err := t.tx.Exec(`DELETE FROM jobs WHERE destination = ? AND item = ? AND sequence = ?`, t.line.ID, l.item, next.sequence); err != nil {
		return err
	}
	l.sequence, l.queuedAt = next.sequence, next.queuedAt
	return t.restart(l, t.now)
}
