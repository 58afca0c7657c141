package queue

import (
	"context"
	"errors"

	"github.com/cmsgate/cmsgate/destinations"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/store"
)

// openCall records a trigger's call before it starts, and returns its row in the table `calls`.
func openCall(t *turn, b burst) (int64, error) {
	for at, newest := range b.undeployed {
		if err := t.tx.Exec(`
			INSERT INTO undeployed (destination, source, site, time) VALUES (?, ?, ?, ?)
			ON CONFLICT DO UPDATE SET time = max(time, excluded.time)`, t.line.ID, at.source, at.site, newest); err != nil {
			return 0, err
		}
	}
	if err := t.tx.Exec(`INSERT INTO triggers (destination, in_process) VALUES (?1, ?2) ON CONFLICT DO UPDATE SET in_process = ?2`,
		t.line.ID, t.inProcess); err != nil {
		return 0, err
	}
	return t.tx.Insert(`INSERT INTO calls (destination, at, counted) VALUES (?, ?, TRUE)`, t.line.ID, t.now)
}

// closeCall dates the call by its end, so that the target never sees two within min_interval.
func closeCall(t *turn, f finished) error {
	if f.Status == destinations.NotStarted {
		return t.tx.Exec(`DELETE FROM calls WHERE id = ?`, f.flight.call)
	}
	counted := f.Status == destinations.Done || f.Ran
	if !counted && f.Status == destinations.Doubtful {
		// Only one of a burst's tries counts, or a short outage would use up the day.
		_, charged, err := store.One(t.tx, store.Value[int], `
			SELECT 1 FROM (SELECT counted FROM calls WHERE destination = ? AND id < ? ORDER BY id DESC LIMIT ?) WHERE counted`,
			t.line.ID, f.flight.call, f.lane().attempts-1)
		if err != nil {
			return err
		}
		counted = !charged
	}
	return t.tx.Exec(`UPDATE calls SET at = ?, counted = ? WHERE id = ?`, t.now, counted, f.flight.call)
}

// endOrphanedCalls makes due the triggers whose call died with an earlier
// process. A worker's call may still be running, so its lease is left to run out.
func endOrphanedCalls(tx *store.Tx, now store.Time) error {
	const orphaned = `destination IN (SELECT destination FROM triggers WHERE in_process) AND deadline != 0`
	// min_interval counts from the latest that the call can have ended.
	if err := tx.Exec(`
		UPDATE calls SET at = min(?, deadline) FROM (SELECT destination AS owner, deadline FROM lanes WHERE `+orphaned+`)
		WHERE id = (SELECT max(id) FROM calls WHERE destination = owner)`, now); err != nil {
		return err
	}
	if err := tx.Exec(`UPDATE lanes SET due = ?, deadline = 0 WHERE `+orphaned, now); err != nil {
		return err
	}
	// What failed before such an attempt is no longer why its lane waits.
	return tx.Exec(`UPDATE lanes SET last_error = ? WHERE destination IN (SELECT id FROM destinations) AND due > ? AND deadline != 0 AND last_error != ''`,
		"an attempt was under way when the gateway stopped; it is made again once its timeout has passed", now)
}

// isBehind reports whether a trigger has given up on a burst, with no successful call since.
func isBehind(t *turn) (bool, error) {
	behind, _, err := store.One(t.tx, store.Value[bool], `SELECT behind FROM triggers WHERE destination = ?`, t.line.ID)
	return behind, err
}

// noteEnding keeps isBehind true. A call that succeeds after a dead letter asked for everything, so it supersedes that.
func noteEnding(t *turn, ending Ending) error {
	if err := t.tx.Exec(`UPDATE triggers SET behind = ? WHERE destination = ?`, ending == Dead, t.line.ID); err != nil || ending == Dead {
		return err
	}
	return t.tx.Exec(`UPDATE outcomes SET ending = ? WHERE destination = ? AND ending = 'dead'`, string(Superseded), t.line.ID)
}

// OwesDeploy reports whether a trigger was called for a site's changes before a
// deploy showed them. The debt ends with a deploy that shows them all.
func OwesDeploy(tx *store.Tx, line *Line, deploy *event.Event) (bool, error) {
	const ofSite = ` FROM undeployed WHERE destination = ? AND source = ? AND site = ?`
	newest, owed, err := store.One(tx, store.Value[store.Time], `SELECT time`+ofSite, line.ID, deploy.Source, deploy.Site)
	if !owed || newest > store.TimeOf(deploy.OccurredAt) {
		return owed, err
	}
	return true, tx.Exec(`DELETE`+ofSite, line.ID, deploy.Source, deploy.Site)
}

// ErrCalling means that a worker has a trigger's call.
var ErrCalling = errors.New("a worker is making its call now; try again when that has ended")

// Alone runs call while no worker can be calling a trigger. A lock could not
// see to that: workers may be in other containers, or on other machines.
func (q *Queue) Alone(ctx context.Context, line *Line, call func()) error {
	line.reserved.Add(1)
	defer q.update(func() { line.reserved.Add(-1) })
	// A write, so that a claim that missed the reservation is seen.
	if err := q.db.Write(ctx, func(tx *store.Tx) error {
		_, calling, err := store.One(tx, store.Value[int], `
			SELECT 1 FROM lanes JOIN triggers USING (destination) WHERE destination = ? AND NOT in_process AND deadline != 0 AND due > ?`,
			line.ID, q.now())
		if calling {
			return ErrCalling
		}
		return err
	}); err != nil {
		return err
	}
	call()
	return nil
}
