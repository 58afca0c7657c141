package reconcile

import (
	"cmp"
	"context"
	"time"

	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/dedupe"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/store"
)

// A look compares a flagged item with the CMS once the CMS has had time to
// settle. It is the only way that a feed changes an item's state after the
// backfill: a sync record has no usable time, and may be ahead of or behind
// both the webhooks and the API.

// maxDoubts is how often a doubtful answer is asked for again, after 1, 2 and 4 times `settle`.
const maxDoubts = 3

func (s *site) lookRound(ctx context.Context) (store.Time, error) {
	tasks, err := store.All(s.db.Reader(ctx), (*task).columns, selectTasks+`look_due, iif(record = '', coalesce(items.live, 0), record = 'live')
		FROM readings LEFT JOIN items USING (key)
		WHERE source = ? AND look_due != 0 AND look_due <= ? ORDER BY look_due LIMIT ?`, s.source.Name, s.now(), feedBatch)
	if err != nil {
		return 0, err
	}
	began := time.Now()
	err = s.fetch(ctx, tasks, func(tx *store.Tx, r *row, asked task, reading adapters.Reading) error {
		if r.lookDue != asked.due {
			return nil // It was flagged again meanwhile.
		}
		return s.applyLook(tx, r, reading, began)
	})
	if err != nil {
		return 0, err
	}
	return s.nextDue(ctx, `SELECT look_due FROM readings WHERE source = ? AND look_due != 0 ORDER BY look_due LIMIT 1`)
}

func (s *site) applyLook(tx *store.Tx, r *row, reading adapters.Reading, began time.Time) error {
	if reading.Err != nil {
		s.fail(tx, r, reading.Err.Error())
		r.lookDue = s.nextTry(r)
		return s.save(tx, r)
	}
	state, err := dedupe.StateOf(tx, r.item.Key)
	if err != nil {
		return err
	}
	if doubtful(r, state, reading) && r.doubts < maxDoubts {
		r.lookDue = s.now() + int64(s.source.Settle<<r.doubts)
		r.doubts++
		// The feed may be able to back the answer.
		tx.AfterCommit(func() { s.syncs.wake(0) })
		return s.save(tx, r)
	}
	if err := s.alignVersion(tx, r, state, reading); err != nil {
		return err
	}
	// Either way the item's time rises, so that a delayed webhook cannot undo what was seen.
	if differs(state, reading) {
		state, err = s.heal(tx, r, state, reading, max(store.TimeOf(began), state.Time+1))
	} else {
		state.Time = max(store.TimeOf(began), state.Time)
		err = state.Save(tx)
	}
	if err != nil {
		return err
	}
	r.lookDue, r.readDue, r.tries, r.doubts, r.problem, r.record = 0, 0, 0, 0, "", noRecord
	return s.keep(tx, r, state, reading)
}

// differs compares versions only where both sides have one.
func differs(state *dedupe.State, reading adapters.Reading) bool {
	known, read := state.Known.Version, reading.Item.Version
	return state.Live != reading.Live || (state.Live && known != read && known != 0 && read != 0)
}

// doubtful reports whether an answer may be lag: it contradicts the newest sync
// record, or it would undo a webhook and nothing backs it.
func doubtful(r *row, state *dedupe.State, reading adapters.Reading) bool {
	version := reading.Item.Version
	if r.record != noRecord && ((r.record == recordLive) != reading.Live || (reading.Live && version < r.recordVersion)) {
		return true
	}
	backed := r.record != noRecord && r.recordIsLast
	newer := reading.Live && state.Known.Version != 0 && version > state.Known.Version
	return differs(state, reading) && state.Sequence != 0 && !backed && !newer
}

// heal lets through the event that a lost webhook would have brought.
func (s *site) heal(tx *store.Tx, r *row, state *dedupe.State, reading adapters.Reading, at store.Time) (*dedupe.State, error) {
	item := r.item
	e := event.Event{Type: event.Removed, Origin: event.FromSync, Site: r.site, OccurredAt: store.TimeFrom(at), Item: &item}
	if item.Version = state.Known.Version; reading.Live {
		place, err := placeOf(tx, item.Key)
		if err != nil {
			return nil, err
		}
		e.Type, item = event.Published, reading.Item
		item.Title, item.URL = cmp.Or(reading.Content.Title, place.Title), place.URL
	}
	r.pending = reading.Live
	return s.admit(tx, s.source, e)
}
