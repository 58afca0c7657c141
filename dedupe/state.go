package dedupe

import (
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/store"
)

// State is what is known of an item.
type State struct {
	// ID is 0 for an item that is not stored yet.
	ID int64
	// Known has the key, the version and the last known descriptive fields.
	Known event.Item
	// LastEntry is the sequence of the item's latest entry, of any verdict.
	LastEntry int64
	// Sequence is that of the newest publish or removal; 0 if there was none.
	Sequence int64
	Live     bool
	// Time is the newest move's. A look at the CMS can raise it.
	Time    store.Time
	EventID string
	Origin  event.Origin

	storedURL string
}

// Removed reports whether the state is a tombstone.
func (s *State) Removed() bool { return s.Sequence != 0 && !s.Live }

func (s *State) position() event.Position {
	return event.Position{Time: store.TimeFrom(s.Time), Removal: !s.Live, Version: s.Known.Version, EventID: s.EventID}
}

// move makes e the item's newest event, and notes in it a URL that the item may have left.
func (s *State) move(e *event.Event) {
	if s.Live && s.Known.URL != e.Item.URL {
		e.PreviousURL = s.Known.URL
	}
	known := *e.Item
	known.Inherit(&s.Known)
	s.Known = known
	s.Sequence, s.Live, s.EventID, s.Origin = e.Sequence, e.Action == event.Upsert, e.ID, e.Origin
	s.Time = store.TimeOf(e.OccurredAt)
}

func (s *State) columns() []any {
	return []any{
		&s.ID, &s.Known.Key, &s.LastEntry, &s.Sequence, &s.Live, &s.Time, &s.Known.Version, &s.EventID,
		(*string)(&s.Origin), &s.Known.Collection, &s.Known.Slug, &s.Known.Title, &s.storedURL,
	}
}

// SelectStates starts a query for States; a WHERE clause on the table `items` follows.
const SelectStates = `
	SELECT items.id, items.key, items.last_entry, items.sequence, items.live, items.time, items.version, items.event_id,
	       items.origin, items.collection, items.slug, items.title, items.url
	FROM items `

// States runs a query that starts with SelectStates.
func States(q store.Querier, query string, args ...any) ([]State, error) {
	states, err := store.All(q, (*State).columns, query, args...)
	for n := range states {
		states[n].Known.URL = states[n].storedURL
	}
	return states, err
}

func oneState(q store.Querier, query string, arg any) (*State, error) {
	state, _, err := store.One(q, (*State).columns, query, arg)
	state.Known.URL = state.storedURL
	return &state, err
}

// StateOf returns the state of the item with a key; a blank one if it is new.
func StateOf(q store.Querier, key string) (*State, error) {
	state, err := oneState(q, SelectStates+`WHERE key = ?`, key)
	state.Known.Key = key
	return state, err
}

// StateByID returns the state with an id; a blank one if there is none.
func StateByID(q store.Querier, id int64) (*State, error) {
	return oneState(q, SelectStates+`WHERE id = ?`, id)
}

// Save stores the state, and gives a new one its ID.
func (s *State) Save(tx *store.Tx) (err error) {
	values := []any{s.LastEntry, s.Sequence, s.Live, s.Time, s.Known.Version, s.EventID, string(s.Origin), s.Known.Collection, s.Known.Slug, s.Known.Title}
	storedURL := s.storedURL
	s.storedURL = s.Known.URL
	if s.ID == 0 {
		s.ID, err = tx.Insert(`
			INSERT INTO items (last_entry, sequence, live, time, version, event_id, origin, collection, slug, title, key, url)
			VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`, append(values, s.Known.Key, s.Known.URL)...)
		return err
	}
	// Setting the URL dirties a page of its index even when it is unchanged.
	if s.Known.URL != storedURL {
		if err := tx.Exec(`UPDATE items SET url = ? WHERE id = ?`, s.Known.URL, s.ID); err != nil {
			return err
		}
	}
	return tx.Exec(`
		UPDATE items SET last_entry = ?, sequence = ?, live = ?, time = ?, version = ?, event_id = ?, origin = ?,
		                 collection = ?, slug = ?, title = ?
		WHERE id = ?`, append(values, s.ID)...)
}
