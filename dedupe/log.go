package dedupe

import (
	"errors"
	"fmt"

	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/store"
)

// ErrNoEntry means that a row of the log is missing or damaged.
var ErrNoEntry = errors.New("the log has no readable entry")

// Verdict is what became of a delivery.
type Verdict string

const (
	// Accepted events are let through to destinations.
	Accepted Verdict = "accepted"
	// Duplicate deliveries repeat one seen before.
	Duplicate Verdict = "duplicate"
	// Stale events are older than their item's newest.
	Stale Verdict = "stale"
	// Held events wait for a deploy, which gives each a second entry.
	Held Verdict = "held"
	// Unreadable deliveries were verified but could not be parsed.
	Unreadable Verdict = "unreadable"
	// Replayed entries are no deliveries: each sends an earlier event again, to one destination.
	Replayed Verdict = "replayed"
)

// Entry is one row of the log. Event.Sequence is its place.
type Entry struct {
	Event   *event.Event
	Verdict Verdict
	// Item is the id of the item's State; 0 for an event with no item.
	Item int64
	// Previous is the sequence of the item's entry before this one.
	Previous   int64
	DeliveryID string
	// Detail explains the verdict to people.
	Detail string
	// Body is what an unreadable delivery held, which may not be JSON.
	Body []byte
	// WasLive says whether the item was live before. It is not stored.
	WasLive bool
}

// Append writes an entry, whose sequence came from NextSequence, to the log.
func Append(tx *store.Tx, entry *Entry) error {
	e := entry.Event
	encoded, err := encodeEvent(e)
	if err != nil {
		return err
	}
	var raw []byte
	switch entry.Verdict {
	case Duplicate:
	case Unreadable:
		raw = entry.Body
	default:
		raw = e.Raw
	}
	return tx.Exec(`
		INSERT INTO events (sequence, event_id, source, type, verdict, received_at, item, previous, delivery_id, detail, event, raw)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		e.Sequence, e.ID, e.Source, string(e.Type), string(entry.Verdict),
		store.TimeOf(e.ReceivedAt), entry.Item, entry.Previous, entry.DeliveryID, entry.Detail, encoded, raw)
}

// SelectEntries starts a query for Entries; a WHERE clause on the table `events` follows.
const SelectEntries = `SELECT ` + entryColumns + `, events.raw FROM events `

// Entries runs a query that starts with SelectEntries.
func Entries(q store.Querier, query string, args ...any) ([]*Entry, error) {
	rows, err := store.All(q, (*entryRow).columns, query, args...)
	if err != nil {
		return nil, err
	}
	entries := make([]*Entry, len(rows))
	for n := range rows {
		if entries[n], err = rows[n].decode(); err != nil {
			return nil, err
		}
	}
	return entries, nil
}

// EntryAt returns the entry with a sequence. Without one, the error is ErrNoEntry.
func EntryAt(q store.Querier, sequence int64) (*Entry, error) {
	entries, err := Entries(q, SelectEntries+`WHERE sequence = ?`, sequence)
	if err != nil {
		return nil, err
	}
	if len(entries) == 0 {
		return nil, fmt.Errorf("sequence %d: %w", sequence, ErrNoEntry)
	}
	return entries[0], nil
}
