package queue

import (
	"github.com/cmsgate/cmsgate/destinations"
	"github.com/cmsgate/cmsgate/store"
)

// indexRules keep no history: a lane only says that its item must be written,
// and what is written is the item's state at the time of the attempt.
type indexRules struct{}

func (indexRules) enqueue(tx *store.Tx, line *Line, job Job, now store.Time) error {
	return tx.Exec(`
		INSERT INTO lanes (destination, item, sequence, due, queued_at) VALUES (?1, ?2, ?3, ?4, ?4)
		ON CONFLICT DO UPDATE SET sequence = max(sequence, ?3), revision = revision + 1, due = iif(deadline = 0, min(due, ?4), due)`,
		line.ID, job.Item, job.Sequence, now)
}

func (r indexRules) claim(t *turn, granted allowance, loader Loader) ([]*flight, error) {
	due, err := t.dueLanes(maxClaim, granted)
	if err != nil {
		return nil, err
	}
	f := t.newFlight(granted, 1)
	size := 0
	for _, l := range due {
		if l.deadline != 0 {
			r.doubt(t, &l)
		}
		change, readiness, err := loader.Change(t.tx, t.line, l.item)
		if err != nil {
			return nil, err
		}
		switch readiness {
		case Ready:
			l.sequence = change.Event.Sequence
			err = t.lease(&l)
			f.lanes, f.batch.Changes = append(f.lanes, l), append(f.batch.Changes, change)
			size += weigh(change)
		case Unwanted:
			err = r.rest(t, l, t.now)
		case Orphaned:
			err = t.tx.Exec(`UPDATE lanes SET due = ?, deadline = 0, recheck_at = ?, last_error = ? WHERE destination = ? AND item = ?`,
				never, l.recheckAt, orphanedError, t.line.ID, l.item)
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
	if len(f.lanes) == 0 {
		return nil, nil
	}
	return []*flight{f}, nil
}

const orphanedError = "a job waits for a source that has left the config; put it back, or delete its data with `cmsgate forget`"

// Adopt has an index's Orphaned jobs looked at again. Call it once the sources have changed.
func (q *Queue) Adopt(tx *store.Tx, line *Line) error {
	now := q.now()
	tx.AfterCommit(func() { q.wake(line, now) })
	return tx.Exec(`UPDATE lanes SET due = ?, last_error = '' WHERE destination = ? AND due = ?`, now, line.ID, never)
}

func weigh(change destinations.Change) int {
	if change.Content == nil {
		return len(change.Event.Raw)
	}
	return len(change.Event.Raw) + len(change.Content.Text) + len(change.Content.Fields)
}

// doubt notes that the lane's last write may still land, over a later one.
func (indexRules) doubt(t *turn, l *lane) {
	l.recheckAt = max(l.recheckAt, l.deadline+int64(t.policy.Settle))
}

func (r indexRules) settle(t *turn, f finished) error {
	l := f.lane()
	switch f.Status {
	case destinations.Doubtful:
		r.doubt(t, &l)
	case destinations.Refused:
		// An engine's verdict on a document does not change, so it is asked once.
		l.refusals = maxRefusals
	}
	ending, err := t.conclude(l, f)
	if ending == "" {
		return err
	}
	if err := t.record(l, ending, f.Detail); err != nil {
		return err
	}
	current, found, err := store.One(t.tx, (*lane).columns, selectLanes+`AND item = ?`, t.line.ID, l.item)
	if !found {
		return err
	}
	if current.revision != l.revision {
		// The attempt covers only what it was handed.
		current.queuedAt = t.now
		return t.restart(current, t.now)
	}
	return r.rest(t, l, f.flight.claimedAt)
}

// rest ends a lane that was written at a time, unless a doubtful write may land after that.
func (indexRules) rest(t *turn, l lane, writtenAt store.Time) error {
	if l.recheckAt = t.plausibleRecheck(l.recheckAt); l.recheckAt <= writtenAt {
		return t.drop(l)
	}
	l.queuedAt = t.now
	return t.restart(l, l.recheckAt)
}
