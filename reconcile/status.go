package reconcile

import (
	"cmp"
	"context"
	"time"

	"github.com/cmsgate/cmsgate/store"
)

// Status is how the reading of one source is going.
type Status struct {
	// Backfilled says that all that is older than the gateway has been listed.
	Backfilled bool      `json:"backfilled"`
	SyncedAt   time.Time `json:"synced_at,omitzero"`
	// Waiting counts the items with work to do, and Failed those that could not be read.
	Waiting int `json:"waiting"`
	Failed  int `json:"failed"`
	// FailedKey is the key of one of those.
	FailedKey string `json:"failed_key,omitempty"`
	// Problem says why the CMS as a whole cannot be read.
	Problem string `json:"problem,omitempty"`
}

// Status returns nil for a source that is not read.
func (r *Reconciler) Status(ctx context.Context, source string) (*Status, error) {
	return r.StatusUpTo(ctx, source, -1)
}

// StatusUpTo is Status, but stops counting at a limit; -1 is none.
func (r *Reconciler) StatusUpTo(ctx context.Context, source string, limit int) (*Status, error) {
	s, read := r.setup.Load().sites[source]
	if !read {
		return nil, nil
	}
	status, _, err := store.One(r.db.Reader(ctx), func(s *Status) []any { return []any{&s.Waiting, &s.Failed, &s.FailedKey} }, `
		SELECT (SELECT count(*) FROM (
		            SELECT DISTINCT key FROM (
		                SELECT key FROM readings WHERE source = ?1 AND read_due != 0
		                UNION ALL SELECT key FROM readings WHERE source = ?1 AND look_due != 0
		                UNION ALL SELECT key FROM readings WHERE source = ?1 AND dirty != 0) LIMIT ?2)),
		       (SELECT count(*) FROM (SELECT 1 FROM readings WHERE source = ?1 AND problem != '' LIMIT ?2)),
		       coalesce((SELECT key FROM readings WHERE source = ?1 AND problem != '' LIMIT 1), '')`, source, limit)
	if err != nil {
		return nil, err
	}
	status.SyncedAt, status.Problem = store.TimeFrom(s.syncedAt.Load()), s.trouble()
	status.Backfilled, err = s.backfilled(ctx)
	return &status, err
}

func (s *site) trouble() (problem string) {
	for _, l := range s.loops() {
		problem = cmp.Or(problem, l.trouble())
	}
	return problem
}

// Condition is what reading an item has come to.
type Condition string

// The conditions. Only Read and, for an index that names the collection, NoURL are indexed.
const (
	Read      Condition = "read"
	Waiting   Condition = "waiting"
	Failed    Condition = "failed"
	Absent    Condition = "absent"
	Hidden    Condition = "hidden"
	NoURL     Condition = "no_url"
	Uncovered Condition = "uncovered"
)

// ReadState tells whether an item's content is known, and if not, why.
type ReadState struct {
	Condition Condition `json:"condition"`
	// Detail is a sentence for people.
	Detail  string    `json:"detail"`
	Version int64     `json:"version,omitempty"`
	ReadAt  time.Time `json:"read_at,omitzero"`
	// NextRead is when the content is next fetched, and NextCheck when the
	// item's state is next compared with the CMS.
	NextRead  time.Time `json:"next_read,omitzero"`
	NextCheck time.Time `json:"next_check,omitzero"`
}

// ReadState returns nil for an item of a source that is not read.
func (r *Reconciler) ReadState(ctx context.Context, source, key string) (*ReadState, error) {
	s, read := r.setup.Load().sites[source]
	if !read {
		return nil, nil
	}
	item, found, err := rowAt(r.db.Reader(ctx), key)
	state := &ReadState{
		Version: item.version, ReadAt: store.TimeFrom(item.readAt),
		NextRead: store.TimeFrom(item.readDue), NextCheck: store.TimeFrom(item.lookDue),
	}
	switch {
	case !found || (s.feed != nil && !s.feed.Covers(item.site, &item.item)):
		state.Condition, state.Detail = Uncovered, "it is not read: it was never published, has no address, or is outside the site and locales that the source reads"
	case item.problem != "":
		state.Condition, state.Detail = Failed, item.problem
	case item.pending:
		state.Condition, state.Detail = Waiting, cmp.Or(s.trouble(), "the CMS has not shown its newest version yet")
	case !item.live:
		state.Condition, state.Detail = Absent, "it is not on the site"
	case item.concealed:
		state.Condition, state.Detail = Hidden, "it is, or is only shown by, a secure page, a folder, a redirect or a noindex page"
	case item.url == "":
		state.Condition, state.Detail = NoURL, "it is not in the sitemap, so only an index that names its collection holds it"
	default:
		state.Condition, state.Detail = Read, "its content is stored"
	}
	return state, err
}
