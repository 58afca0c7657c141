package dedupe

import (
	"slices"

	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/store"
)

// DeployedAt returns the time of a site's latest deploy; 0 if none was seen.
func DeployedAt(q store.Querier, source, site string) (store.Time, error) {
	at, _, err := store.One(q, store.Value[store.Time], `SELECT deployed_at FROM sites WHERE source = ? AND site = ?`, source, site)
	return at, err
}

// holdIfUndeployed holds an entry unless its deploy has overtaken it.
func holdIfUndeployed(tx *store.Tx, entry *Entry, untimed bool) error {
	e := entry.Event
	deployedAt, err := DeployedAt(tx, e.Source, e.Site)
	if err != nil || deployedAt >= store.TimeOf(e.OccurredAt) {
		return err
	}
	entry.Verdict, entry.Detail = Held, "visitors see it after the next site.deployed"
	return tx.Exec(`INSERT INTO held (source, site, time, sequence, untimed) VALUES (?, ?, ?, ?, ?)`,
		e.Source, e.Site, store.TimeOf(e.OccurredAt), e.Sequence, untimed)
}

type heldEvent struct {
	sequence int64
	untimed  bool
	entry    *Entry
}

func (h *heldEvent) columns() []any { return []any{&h.sequence, &h.untimed} }

// release logs again, oldest first, each held event that a deploy made visible.
// Visitors never saw any but an item's newest, so the others are stale.
func (l *Ledger) release(tx *store.Tx, deploy *event.Event) ([]*Entry, error) {
	args := []any{deploy.Source, deploy.Site, store.TimeOf(deploy.OccurredAt)}
	if err := tx.Exec(`
		INSERT INTO sites (source, site, deployed_at) VALUES (?, ?, ?)
		ON CONFLICT DO UPDATE SET deployed_at = max(deployed_at, excluded.deployed_at)`, args...); err != nil {
		return nil, err
	}
	due, err := store.All(tx, (*heldEvent).columns,
		`DELETE FROM held WHERE source = ? AND site = ? AND time <= ? RETURNING sequence, untimed`, args...)
	if err != nil {
		return nil, err
	}
	for n := range due {
		if due[n].entry, err = EntryAt(tx, due[n].sequence); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(due, func(a, b heldEvent) int { return a.entry.Event.Position().Compare(b.entry.Event.Position()) })
	newest, first := map[int64]int64{}, map[int64]bool{}
	for _, held := range due {
		newest[held.entry.Item] = held.sequence
		first[held.entry.Item] = first[held.entry.Item] || held.entry.Event.FirstPublish
	}

	released := make([]*Entry, len(due))
	for n, held := range due {
		entry := &Entry{Event: held.entry.Event, Verdict: Accepted}
		entry.Event.Sequence = l.NextSequence()
		if newest[held.entry.Item] != held.sequence {
			entry.Verdict, entry.Detail = Stale, "a newer held event was released with it"
		} else if entry.Event.Type == event.Published {
			// Visitors first see the item as its newest edit left it.
			entry.Event.FirstPublish = first[held.entry.Item]
		}
		if err := enter(tx, entry, held.untimed); err != nil {
			return nil, err
		}
		released[n] = entry
	}
	return released, nil
}
