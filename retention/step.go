package retention

import (
	"slices"
	"strings"
	"time"

	"github.com/cmsgate/cmsgate/dedupe"
	"github.com/cmsgate/cmsgate/store"
)

// step is what one write did.
type step struct {
	through          int64
	examined, pruned int
	// last says that nothing after through is old enough.
	last bool
}

// candidate is a row of the log.
type candidate struct {
	sequence                    int64
	receivedAt                  store.Time
	source, eventID, deliveryID string
	// needed says that something other than history depends on the row.
	needed bool
	// destinations has a line for each that the event has an outcome at.
	destinations string
}

func (c *candidate) columns() []any {
	return []any{&c.sequence, &c.receivedAt, &c.source, &c.eventID, &c.deliveryID, &c.needed, &c.destinations}
}

// A lane's item is the event's own, or for an event with no item its negated
// sequence, or 0 for a trigger. The log's last row gives the next sequence.
const nextCandidate = `
	SELECT sequence, received_at, source, event_id, delivery_id,
		EXISTS (SELECT 1 FROM items WHERE id = e.item AND e.sequence IN (items.sequence, last_entry))
		OR verdict = 'held' AND EXISTS (SELECT 1 FROM held WHERE held.source = e.source AND held.sequence = e.sequence)
		OR EXISTS (SELECT 1 FROM outcomes o WHERE o.sequence = e.sequence AND ending = 'dead')
		OR EXISTS (SELECT 1 FROM destinations d CROSS JOIN lanes l ON l.destination = d.id AND l.item IN (e.item, -e.sequence, 0)
			WHERE l.sequence = e.sequence
			OR EXISTS (SELECT 1 FROM jobs j WHERE j.destination = d.id AND j.item = l.item AND j.sequence = e.sequence)),
		(SELECT coalesce(group_concat(name, char(10)), '') FROM outcomes o CROSS JOIN destinations d ON d.id = o.destination WHERE o.sequence = e.sequence)
	FROM events e WHERE sequence > ? AND sequence < (SELECT max(sequence) FROM events) ORDER BY sequence LIMIT 1`

// step judges rows inside the write, so that no retry or replay can start to need one meanwhile.
func (p Pruner) step(tx *store.Tx, pass Pass, from int64) (step, error) {
	done := step{through: from}
	for began := time.Now(); done.examined == 0 || time.Since(began) < stepTime; done.examined++ {
		row, found, err := store.One(tx, (*candidate).columns, nextCandidate, done.through)
		if err != nil {
			return done, err
		}
		age := pass.Now.Sub(store.TimeFrom(row.receivedAt))
		// A row that a wrong clock dated far ahead is passed over, or it would hold up all after it.
		if done.last = !found || (age < pass.Retention && age > -day); done.last {
			break
		}
		done.through = row.sequence
		if age < pass.Retention || row.needed || p.parked(row) {
			continue
		}
		if err := remove(tx, row); err != nil {
			return done, err
		}
		done.pruned++
	}
	return done, tx.Exec(`UPDATE upkeep SET pruned_through = ?`, done.through)
}

func (p Pruner) parked(row candidate) bool {
	return !p.HasSource(row.source) ||
		slices.ContainsFunc(strings.Fields(row.destinations), func(name string) bool { return !p.HasDestination(name) })
}

func remove(tx *store.Tx, row candidate) error {
	if err := tx.Exec(`DELETE FROM outcomes WHERE sequence = ?`, row.sequence); err != nil {
		return err
	}
	return dedupe.Delete(tx, row.sequence, dedupe.IDs{Source: row.source, EventID: row.eventID, DeliveryID: row.deliveryID})
}
