package dedupe

import (
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/store"
)

// Superseded reports whether an entry's item has had a publish or a removal since.
func Superseded(q store.Querier, entry *Entry) (bool, error) {
	state, err := StateByID(q, entry.Item)
	return state.Sequence > entry.Event.Sequence, err
}

// Replay logs an event again, with its id and a new sequence, and leaves its item's state as it is.
func (l *Ledger) Replay(tx *store.Tx, original *Entry, destination string) (*Entry, error) {
	entry := &Entry{Event: new(*original.Event), Item: original.Item, Verdict: Replayed, Detail: "sent again to " + destination}
	entry.Event.Sequence, entry.Event.Origin = l.NextSequence(), event.FromReplay
	if entry.Item != 0 {
		state, err := StateByID(tx, entry.Item)
		if err != nil {
			return nil, err
		}
		entry.Previous, state.LastEntry = state.LastEntry, entry.Event.Sequence
		if err := state.Save(tx); err != nil {
			return nil, err
		}
	}
	return entry, Append(tx, entry)
}

// Retire turns an unreadable entry into a duplicate of the event that it was at last read as.
// It reports false if that was done before.
func Retire(tx *store.Tx, sequence int64, readAs string) (bool, error) {
	changed, err := tx.Change(`UPDATE events SET verdict = ?, detail = ?, raw = NULL WHERE sequence = ? AND verdict = ?`,
		string(Duplicate), "was unreadable, and has since been read as "+readAs, sequence, string(Unreadable))
	return changed > 0, err
}

// Erase deletes an entry and the memory of its ids, and blanks its item's
// state, which must never name an entry that is gone.
func Erase(tx *store.Tx, entry *Entry) error {
	e := entry.Event
	if err := tx.Exec(`UPDATE items SET last_entry = 0, sequence = 0, live = FALSE, time = 0 WHERE id = ?`, entry.Item); err != nil {
		return err
	}
	return Delete(tx, e.Sequence, IDs{e.Source, e.ID, entry.DeliveryID})
}
