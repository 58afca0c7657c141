package dedupe

import (
	"slices"
	"strings"

	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/store"
)

// How many entries one Search looks at. Those with no item lie scattered, so each costs more.
const (
	searchWindow   = 10_000
	itemlessWindow = 3000
)

// Criteria select entries. Zero fields select everything.
type Criteria struct {
	Source  string
	Type    event.Type
	Verdict Verdict
	// Text is part of an item's title, URL or key, or a whole event id or delivery id.
	Text  string
	Since store.Time
}

// itemless reports whether only entries with no item can match. Those have an index.
func (c Criteria) itemless() bool {
	return c.Verdict == Unreadable || slices.Contains([]event.Type{event.Ping, event.SiteDeployed, event.SiteChanged}, c.Type)
}

var likeEscapes = strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`)

// find returns the first matches, in an order, with a sequence above low and below high.
func (c Criteria) find(q store.Querier, low, high int64, order string, limit int) ([]*Entry, error) {
	query := selectHeads + `
		WHERE sequence > ?1 AND sequence < ?2 AND ?3 IN ('', source) AND ?4 IN ('', type) AND ?5 IN ('', verdict) AND received_at >= ?6
		AND (?7 IN ('', event_id, delivery_id) OR EXISTS (
			SELECT 1 FROM items WHERE id = events.item AND (title LIKE ?8 ESCAPE '\' OR url LIKE ?8 ESCAPE '\' OR key LIKE ?8 ESCAPE '\')))`
	if c.itemless() {
		query += ` AND item = 0`
	}
	return Entries(q, query+` ORDER BY sequence `+order+` LIMIT ?9`,
		low, high, c.Source, string(c.Type), string(c.Verdict), c.Since, c.Text, "%"+likeEscapes.Replace(c.Text)+"%", limit)
}

// LastBefore returns the greatest sequence below one; 0 if there is none.
func LastBefore(q store.Querier, before int64) (int64, error) {
	sequence, _, err := store.One(q, store.Value[int64], `SELECT sequence FROM events WHERE sequence < ? ORDER BY sequence DESC LIMIT 1`, before)
	return sequence, err
}

// windowBelow returns the sequence above which one search back looks; 0 for the log's start.
func (c Criteria) windowBelow(q store.Querier, before int64) (int64, error) {
	if c.itemless() {
		low, _, err := store.One(q, store.Value[int64],
			`SELECT sequence FROM events WHERE item = 0 AND sequence < ? ORDER BY sequence DESC LIMIT 1 OFFSET ?`, before, itemlessWindow)
		return low, err
	}
	// Counting rows would read them all, so this spans sequences, and leaps gaps such as a restore's.
	for left := int64(searchWindow); left > 0; {
		last, err := LastBefore(q, before)
		if last == 0 {
			return 0, err
		}
		if before, _, err = store.One(q, store.Value[int64], `SELECT min(sequence) FROM events WHERE sequence > ?`, last-left); err != nil {
			return 0, err
		}
		left -= last - before + 1
	}
	return LastBefore(q, before)
}

// SearchBack returns up to limit matches below a sequence, newest first and
// without their raw bodies. It looks at a bounded part of the log, so it can
// find nothing and still return where to go on; that is 0 at the log's start.
func SearchBack(q store.Querier, c Criteria, before int64, limit int) (found []*Entry, next int64, err error) {
	var floor int64
	if c.Since != 0 {
		if floor, err = SequenceBefore(q, store.TimeFrom(c.Since)); err != nil {
			return nil, 0, err
		}
	}
	low, err := c.windowBelow(q, before)
	if err != nil {
		return nil, 0, err
	}
	switch found, err = c.find(q, max(low, floor), before, "DESC", limit+1); {
	case len(found) > limit:
		return found[:limit], found[limit-1].Event.Sequence, nil
	case low > floor:
		return found, low + 1, err
	default:
		return found, 0, err
	}
}

// SearchOn is SearchBack the other way: oldest first, from above one sequence
// up to another. It returns how far it has looked.
func SearchOn(q store.Querier, c Criteria, after, last int64, limit int) (found []*Entry, reached int64, err error) {
	first, more, err := store.One(q, store.Value[int64], `SELECT sequence FROM events WHERE sequence > ? ORDER BY sequence LIMIT 1`, after)
	if !more {
		return nil, last, err
	}
	reached = min(last, first+searchWindow)
	if found, err = c.find(q, after, reached+1, "ASC", limit); len(found) == limit {
		reached = found[limit-1].Event.Sequence
	}
	return found, reached, err
}
