package reconcile

import (
	"cmp"
	"strings"

	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/store"
)

// What a sync record says of an item.
const (
	noRecord      = ""
	recordLive    = "live"
	recordRemoved = "removed"
)

// The bits of row.dirty.
const (
	dirtySelf    = 1
	dirtyParents = 2
)

// row is a row of the table `readings`, where its fields are explained.
type row struct {
	// item has Key, Kind, ID, Locale and Collection.
	item     event.Item
	site     string
	sequence int64
	pending  bool

	// A due time also identifies its request: an answer counts only if it is unchanged.
	readDue, lookDue store.Time
	lagUntil         store.Time
	tries, doubts    int
	problem          string
	publishedAt      store.Time

	record        string
	recordVersion int64
	// recordIsLast says that no webhook has moved the item since the record came.
	recordIsLast bool

	readAt             store.Time
	live, hidden       bool
	version, rank      int64
	url                string
	concealed, offered bool
	dirty              int
}

const rowColumns = `key, kind, item_id, locale, collection, site, sequence, pending, read_due, look_due, lag_until, tries, doubts, problem,
	published_at, record, record_version, record_is_last, read_at, live, hidden, version, rank, url, concealed, offered, dirty`

const selectRows = `SELECT ` + rowColumns + ` FROM readings `

func (r *row) columns() []any {
	return []any{
		&r.item.Key, (*string)(&r.item.Kind), &r.item.ID, &r.item.Locale, &r.item.Collection, &r.site, &r.sequence, &r.pending,
		&r.readDue, &r.lookDue, &r.lagUntil, &r.tries, &r.doubts, &r.problem, &r.publishedAt, &r.record, &r.recordVersion,
		&r.recordIsLast, &r.readAt, &r.live, &r.hidden, &r.version, &r.rank, &r.url, &r.concealed, &r.offered, &r.dirty,
	}
}

var saveRow = `REPLACE INTO readings (source, list, ` + rowColumns + `) VALUES (?, ?` + strings.Repeat(", ?", len(new(row).columns())) + `)`

func rowAt(q store.Querier, key string) (*row, bool, error) {
	r, found, err := store.One(q, (*row).columns, selectRows+`WHERE key = ?`, key)
	return &r, found, err
}

// rowOf returns an item's row; a blank one if it has none.
func rowOf(q store.Querier, site string, item *event.Item) (*row, error) {
	r, _, err := rowAt(q, item.Key)
	r.site = site
	r.item = event.Item{Key: item.Key, Kind: item.Kind, ID: item.ID, Locale: item.Locale, Collection: cmp.Or(item.Collection, r.item.Collection)}
	return r, err
}

// save stores a row, and wakes the loops that it has work for.
func (s *site) save(tx *store.Tx, r *row) error {
	readDue, lookDue, dirty := r.readDue, r.lookDue, r.dirty
	tx.AfterCommit(func() {
		s.reads.wake(cmp.Or(readDue, never))
		s.looks.wake(cmp.Or(lookDue, never))
		if dirty != 0 {
			s.composes.wake(0)
		}
	})
	return tx.Exec(saveRow, append([]any{s.source.Name, s.listName(r, r.item.Collection)}, r.columns()...)...)
}

// neighbour returns another item of the same site and locale as a row's.
func (s *site) neighbour(r *row, kind event.Kind, id string) event.Item {
	item := event.Item{Kind: kind, ID: id, Locale: r.item.Locale}
	item.Key = item.KeyIn(s.source.Name, r.site)
	return item
}

// listName names a collection in a row's site and locale. No item's key is the same.
func (s *site) listName(r *row, collection string) string {
	return s.neighbour(r, "list", strings.ToLower(collection)).Key
}

// readNow asks for a read, which outdates any that is under way.
func (s *site) readNow(r *row) {
	r.readDue, r.tries = s.now(), 0
}

// flag asks for a look, once the item has gone `settle` with no further flag.
func (s *site) flag(r *row) {
	r.lookDue, r.doubts = s.settled(), 0
}
