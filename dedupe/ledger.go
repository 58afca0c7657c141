// Package dedupe gives each delivery its verdict: seen before, older than what
// is known, waiting for a deploy, or let through. It keeps the log of
// deliveries and the newest state of each item.
package dedupe

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/store"
)

// maxAhead is how far in the future an event's time is believed. Believing any
// time would let one bad clock freeze an item for years.
const maxAhead = 5 * time.Minute

// Arrival is an event on its way in.
type Arrival struct {
	// Event lacks only ID, Sequence and FirstPublish.
	Event event.Event
	// Identity is the same for every delivery of one event; empty if nothing is.
	Identity string
	// DeliveryID is the same for every retry; empty if it is not signed.
	DeliveryID   string
	AwaitsDeploy bool
	// Republished says that the item was live before the gateway knew it.
	Republished bool
	// ParseError is set, with Body, when the delivery is unreadable.
	ParseError string
	Body       []byte

	untimed bool
}

// Prepare does the work that needs no database, off the writer. Call it once, before Record.
func (a *Arrival) Prepare() {
	e := &a.Event
	e.Complete()
	switch {
	case a.ParseError != "":
		e.ID = event.DigestOf(e.Source, "unreadable", string(a.Body)).ID()
	case a.Identity != "":
		e.ID = event.DigestOf(e.Source, "event", a.Identity).ID()
	case a.DeliveryID != "":
		e.ID = event.DigestOf(e.Source, "untimed", a.DeliveryID).ID()
	default:
		e.ID = event.DigestOf(rand.Text()).ID()
	}
	a.untimed = e.OccurredAt.Unix() <= 0 || e.OccurredAt.After(e.ReceivedAt.Add(maxAhead))
	if a.untimed {
		e.OccurredAt = e.ReceivedAt
	}
	e.OccurredAt, e.ReceivedAt = e.OccurredAt.UTC(), e.ReceivedAt.UTC()
}

// Ledger records arrivals. Only the store's writer may use it.
type Ledger struct {
	lastSequence int64
}

// NewLedger continues the stored log.
func NewLedger(ctx context.Context, db *store.DB) (*Ledger, error) {
	l := &Ledger{}
	return l, db.Write(ctx, func(tx *store.Tx) (err error) {
		if l.lastSequence, err = LastSequence(tx); err != nil {
			return err
		}
		return refresh(tx)
	})
}

// LastSequence returns the highest sequence that may have been issued, before a restore too.
func LastSequence(q store.Querier) (int64, error) {
	last, _, err := store.One(q, store.Value[int64], `SELECT max(sequence_floor, filed_through, coalesce((SELECT max(sequence) FROM events), 0)) FROM upkeep`)
	return last, err
}

// NextSequence returns a new place in the log. A rollback leaves a gap.
func (l *Ledger) NextSequence() int64 {
	l.lastSequence++
	return l.lastSequence
}

// Record judges an arrival and logs it. It returns the arrival's entry, then
// one for each held event that it released.
func (l *Ledger) Record(tx *store.Tx, arrival *Arrival) ([]*Entry, error) {
	entry := l.newEntry(arrival)
	repeated, err := markSeen(tx, entry)
	if err != nil {
		return nil, err
	}
	switch {
	case repeated:
		entry.Verdict = Duplicate
	case arrival.ParseError != "":
		entry.Verdict, entry.Detail, entry.Body = Unreadable, arrival.ParseError, arrival.Body
	case arrival.AwaitsDeploy && entry.Event.Moves():
		if err := holdIfUndeployed(tx, entry, arrival.untimed); err != nil {
			return nil, err
		}
	}
	if err := enter(tx, entry, arrival.untimed); err != nil {
		return nil, err
	}
	if entry.Verdict != Accepted || entry.Event.Type != event.SiteDeployed {
		return []*Entry{entry}, nil
	}
	released, err := l.release(tx, entry.Event)
	return append([]*Entry{entry}, released...), err
}

// newEntry copies the event, since a write that runs twice must find its arrival unchanged.
func (l *Ledger) newEntry(arrival *Arrival) *Entry {
	e := arrival.Event
	if e.Item != nil {
		e.Item = new(*e.Item)
	}
	e.Sequence = l.NextSequence()
	e.FirstPublish = e.Type == event.Published && !arrival.Republished
	return &Entry{Event: &e, Verdict: Accepted, DeliveryID: arrival.DeliveryID}
}

// enter puts an entry into its item's history, and lets an accepted one move the item.
func enter(tx *store.Tx, entry *Entry, untimed bool) error {
	e := entry.Event
	if e.Item == nil {
		return Append(tx, entry)
	}
	state, err := StateOf(tx, e.Item.Key)
	if err != nil {
		return err
	}
	entry.Previous, entry.WasLive = state.LastEntry, state.Live
	state.LastEntry = e.Sequence
	e.FirstPublish = e.FirstPublish && state.Sequence == 0
	if e.Action == event.Remove {
		e.Item.Inherit(&state.Known)
	}
	if entry.Verdict == Accepted && e.Moves() {
		entry.Verdict, entry.Detail = order(state, e, untimed)
	} else if state.Sequence == 0 {
		// An item that is only held or drafted can still be found by its URL.
		state.Known.Inherit(e.Item)
	}
	if err := state.Save(tx); err != nil {
		return err
	}
	entry.Item = state.ID
	return Append(tx, entry)
}

// order applies a publish or removal to its item's state, unless it is too old.
func order(state *State, e *event.Event, untimed bool) (Verdict, string) {
	switch {
	case untimed && e.Action == event.Upsert && state.Removed():
		return Stale, "a publish with no usable time never overrides a removal"
	case state.Time != 0 && e.Position().Compare(state.position()) <= 0:
		return Stale, "the item's state is newer"
	case repeatsSync(state, e):
		state.Time, state.Origin = store.TimeOf(e.OccurredAt), e.Origin
		return Duplicate, "a sync has already let this change through"
	}
	state.move(e)
	return Accepted, ""
}

func repeatsSync(state *State, e *event.Event) bool {
	if state.Origin != event.FromSync || e.Origin != event.FromWebhook {
		return false
	}
	if e.Action == event.Remove {
		return state.Removed()
	}
	return state.Live && state.Known.Version == e.Item.Version
}
