package dedupe

import (
	"encoding/json"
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

// storedEvent is an event's JSON in the log, which has more than destinations are sent.
type storedEvent struct {
	event.Event
	MovedFrom string `json:"previous_url,omitempty"`
}

// Append writes an entry, whose sequence came from NextSequence, to the log.
func Append(tx *store.Tx, entry *Entry) error {
	described := storedEvent{*entry.Event, entry.Event.PreviousURL}
	described.Raw = nil
	encoded, err := json.Marshal(&described)
	if err != nil {
		return err
	}
	var raw []byte
	switch entry.Verdict {
	case Duplicate:
	case Unreadable:
		raw = entry.Body
	default:
		raw = entry.Event.Raw
	}
	return tx.Exec(`
		INSERT INTO events (sequence, event_id, source, type, verdict, received_at, item, previous, delivery_id, detail, event, raw)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		described.Sequence, described.ID, described.Source, string(described.Type), string(entry.Verdict),
		store.TimeOf(described.ReceivedAt), entry.Item, entry.Previous, entry.DeliveryID, entry.Detail, encoded, raw)
}

type entryRow struct {
	Entry
	encoded []byte
}

func (r *entryRow) columns() []any {
	return []any{(*string)(&r.Verdict), &r.Item, &r.Previous, &r.DeliveryID, &r.Detail, &r.encoded, &r.Body}
}

// SelectEntries starts a query for Entries; a WHERE clause on the table `events` follows.
const SelectEntries = `SELECT events.verdict, events.item, events.previous, events.delivery_id, events.detail, events.event, events.raw FROM events `

// Entries runs a query that starts with SelectEntries.
func Entries(q store.Querier, query string, args ...any) ([]*Entry, error) {
	rows, err := store.All(q, (*entryRow).columns, query, args...)
	if err != nil {
		return nil, err
	}
	entries := make([]*Entry, len(rows))
	for n := range rows {
		entry := &rows[n].Entry
		var stored storedEvent
		if err := json.Unmarshal(rows[n].encoded, &stored); err != nil {
			return nil, fmt.Errorf("%w: %w", ErrNoEntry, err)
		}
		entry.Event, stored.PreviousURL = &stored.Event, stored.MovedFrom
		if entry.Verdict != Unreadable {
			entry.Event.Raw, entry.Body = entry.Body, nil
		}
		entries[n] = entry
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
