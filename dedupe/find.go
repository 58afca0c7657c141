package dedupe

import (
	"strings"

	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/store"
)

// selectHeads is SelectEntries less the raw bodies, which can be large.
const selectHeads = `SELECT ` + entryColumns + `, NULL FROM events `

// Timeline returns up to limit of an item's entries, from a sequence back, without their raw bodies.
func Timeline(q store.Querier, from int64, limit int) ([]*Entry, error) {
	return Entries(q, `
		WITH RECURSIVE chain (sequence) AS (
			SELECT ? UNION ALL SELECT previous FROM events JOIN chain USING (sequence) WHERE previous != 0 LIMIT ?)
		`+selectHeads+`WHERE sequence IN chain ORDER BY sequence DESC`, from, limit)
}

// StillHeld reports whether an entry waits for its deploy.
func StillHeld(q store.Querier, entry *Entry) (bool, error) {
	if entry.Verdict != Held {
		return false, nil
	}
	e := entry.Event
	_, held, err := store.One(q, store.Value[int], `SELECT 1 FROM held WHERE source = ? AND site = ? AND time = ? AND sequence = ?`,
		e.Source, e.Site, store.TimeOf(e.OccurredAt), e.Sequence)
	return held, err
}

// StatesAt returns up to limit of the items that were last known at a URL, live ones first.
func StatesAt(q store.Querier, url string, limit int) ([]State, error) {
	return States(q, SelectStates+`WHERE id IN (SELECT id FROM items WHERE url = ? AND url != '' ORDER BY id DESC LIMIT 100)
		ORDER BY live DESC, last_entry DESC LIMIT ?`, url, limit)
}

// maxSites bounds the hops of StatesWithID.
const maxSites = 500

// KeyEnd makes a prefix sort after every key that has it.
const KeyEnd = "~"

// StatesWithID returns up to limit of the items, of any source, site, kind and
// locale, that a CMS knows by an id. It hops through the index of keys from site to site.
func StatesWithID(q store.Querier, id string, limit int) (found []State, err error) {
	const separator = "__"
	after := ""
	for range maxSites {
		key, more, err := store.One(q, store.Value[string], `SELECT key FROM items WHERE key > ? ORDER BY key LIMIT 1`, after)
		if !more || len(found) >= limit {
			return found, err
		}
		source, rest, _ := strings.Cut(key, separator)
		site, _, _ := strings.Cut(rest, separator)
		prefix := source + separator + site + separator
		for _, kind := range []event.Kind{event.KindContent, event.KindPage} {
			bare := prefix + strings.TrimPrefix((&event.Item{Kind: kind, ID: id}).KeyIn("", ""), separator+separator)
			states, err := States(q, SelectStates+`WHERE key = ?1 OR (key > ?2 AND key < ?3) LIMIT ?4`,
				bare, bare+separator, bare+separator+KeyEnd, limit-len(found))
			if err != nil {
				return nil, err
			}
			found = append(found, states...)
		}
		after = prefix + KeyEnd
	}
	return found, nil
}
