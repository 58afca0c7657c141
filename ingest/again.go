package ingest

import (
	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/dedupe"
	"github.com/cmsgate/cmsgate/queue"
	"github.com/cmsgate/cmsgate/store"
)

// Fate is what became of an event that the operator asked to send again.
type Fate int

const (
	// Unmatched events are not for that destination.
	Unmatched Fate = iota
	// Queued events go out again.
	Queued
	// Superseded events stay back, because their item has a newer publish or removal.
	Superseded
)

// Replay queues an accepted entry for one destination again. The check and the
// job share a transaction, and the job gets the newest sequence, so nothing
// newer can come between them or be overtaken.
func (in *Ingest) Replay(tx *store.Tx, route Route, entry *dedupe.Entry) (Fate, error) {
	e, index := entry.Event, route.Line.Policy().Kind == config.Index
	source, configured := in.Source(e.Source)
	// An index is written the item's state, which passes its filter then.
	if !configured || !route.Filter.HasSource(e.Source) || (index && !e.Moves()) || (!index && !in.wants(route, source, entry)) {
		return Unmatched, nil
	}
	superseded, err := dedupe.Superseded(tx, entry)
	if superseded || err != nil {
		return Superseded, err
	}
	if !index {
		if entry, err = in.ledger.Replay(tx, entry, route.Line.Name); err != nil {
			return Queued, err
		}
	}
	return Queued, in.queue.Enqueue(tx, route.Line, queue.Job{Item: entry.Item, Sequence: entry.Event.Sequence})
}

// Obsolete reports whether a retry would skip a dead letter. A trigger's stands
// for a whole burst, and only a call that succeeds supersedes it.
func Obsolete(q store.Querier, line *queue.Line, entry *dedupe.Entry) (bool, error) {
	if line.Policy().Kind == config.Trigger {
		return false, nil
	}
	return dedupe.Superseded(q, entry)
}

// Retry queues a dead letter again, as the event that it was.
func (in *Ingest) Retry(tx *store.Tx, line *queue.Line, entry *dedupe.Entry) (Fate, error) {
	superseded, err := Obsolete(tx, line, entry)
	switch {
	case err != nil:
		return Superseded, err
	case superseded:
		return Superseded, queue.Bury(tx, line, entry.Event.Sequence, queue.Superseded)
	default:
		return Queued, in.queue.Revive(tx, line, queue.Job{Item: entry.Item, Sequence: entry.Event.Sequence})
	}
}
