package dedupe

import (
	"encoding/json"
	"fmt"

	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/store"
)

// storedEvent is the log's column `event`: what the other columns do not hold.
// It is apart from the event's public JSON, so either can change without the other.
type storedEvent struct {
	Reason       event.Reason `json:"reason,omitempty"`
	Provider     string       `json:"provider"`
	Site         string       `json:"site"`
	Origin       event.Origin `json:"origin"`
	OccurredAt   store.Time   `json:"at"`
	FirstPublish bool         `json:"first,omitempty"`
	Item         *storedItem  `json:"item,omitempty"`
	Actor        *event.Actor `json:"actor,omitempty"`
	Message      string       `json:"message,omitempty"`
	PreviousURL  string       `json:"previous_url,omitempty"`
}

type storedItem struct {
	Key        string     `json:"key"`
	Kind       event.Kind `json:"kind"`
	ID         string     `json:"id"`
	Locale     string     `json:"locale,omitempty"`
	Collection string     `json:"collection,omitempty"`
	Version    int64      `json:"version,omitempty"`
	Slug       string     `json:"slug,omitempty"`
	Title      string     `json:"title,omitempty"`
	URL        string     `json:"url,omitempty"`
}

func encodeEvent(e *event.Event) ([]byte, error) {
	return json.Marshal(&storedEvent{
		e.Reason, e.Provider, e.Site, e.Origin, store.TimeOf(e.OccurredAt), e.FirstPublish, (*storedItem)(e.Item), e.Actor, e.Message, e.PreviousURL,
	})
}

// entryRow is a row of the log, as SelectEntries returns it.
type entryRow struct {
	entry      Entry
	event      event.Event
	receivedAt store.Time
	encoded    []byte
	raw        []byte
}

const entryColumns = `events.sequence, events.event_id, events.source, events.type, events.received_at,
	events.verdict, events.item, events.previous, events.delivery_id, events.detail, events.event`

func (r *entryRow) columns() []any {
	e, entry := &r.event, &r.entry
	return []any{
		&e.Sequence, &e.ID, &e.Source, (*string)(&e.Type), &r.receivedAt,
		(*string)(&entry.Verdict), &entry.Item, &entry.Previous, &entry.DeliveryID, &entry.Detail, &r.encoded, &r.raw,
	}
}

func (r *entryRow) decode() (*Entry, error) {
	var s storedEvent
	if err := json.Unmarshal(r.encoded, &s); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoEntry, err)
	}
	e, entry := &r.event, &r.entry
	e.Action, e.ReceivedAt, e.OccurredAt = e.Type.Action(), store.TimeFrom(r.receivedAt), store.TimeFrom(s.OccurredAt)
	e.Reason, e.Provider, e.Site, e.Origin, e.FirstPublish = s.Reason, s.Provider, s.Site, s.Origin, s.FirstPublish
	e.Item, e.Actor, e.Message, e.PreviousURL = (*event.Item)(s.Item), s.Actor, s.Message, s.PreviousURL
	if entry.Event = e; entry.Verdict == Unreadable {
		entry.Body = r.raw
	} else {
		e.Raw = r.raw
	}
	return entry, nil
}
