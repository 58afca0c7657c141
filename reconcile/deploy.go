package reconcile

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/cmsgate/cmsgate/dedupe"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/store"
)

// A deploy can change any page of a catalog, and bring back one that an event
// removed. Both are dealt with once it has settled, when no cache shows the old site.

// stamps has the Reading.Stamp of each provisional item's stored content, by key.
type stamps struct {
	mu    sync.Mutex
	byKey map[string]string
}

func (s *stamps) of(key string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.byKey[key]
}

func (s *stamps) set(key, stamp string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if delete(s.byKey, key); stamp != "" {
		s.byKey[key] = stamp
	}
}

// deployedAt returns 0 if the source has never announced a deploy.
func (s *site) deployedAt(ctx context.Context) (store.Time, error) {
	at, _, err := store.One(s.db.Reader(ctx), store.Value[store.Time], `SELECT coalesce(max(deployed_at), 0) FROM sites WHERE source = ?`, s.source.Name)
	return at, err
}

// readAfterDeploy plans one read of each page that was last read before a deploy
// had settled. A page with a read planned keeps it, so deploys in a row share one.
func (s *site) readAfterDeploy(ctx context.Context, keys []string, deployedAt store.Time) error {
	if deployedAt == 0 {
		return nil
	}
	settledAt := deployedAt + int64(s.source.Settle)
	if settledAt > s.now() {
		s.syncs.wake(settledAt)
	}
	after, before := keyRange(s.source.Name)
	outdated, err := store.All(s.db.Reader(ctx), store.Value[string], `
		SELECT key FROM readings WHERE key > ? AND key < ? AND max(read_at, lag_until) < ?`, after, before, settledAt)
	if err != nil {
		return err
	}
	provisional := setOf(keys)
	outdated = slices.DeleteFunc(outdated, func(key string) bool { return !provisional[key] })
	return writeEach(ctx, s.db, outdated, func(tx *store.Tx, key string) error {
		r, _, err := rowAt(tx, key)
		if err != nil {
			return err
		}
		r.readDue, r.lagUntil = cmp.Or(r.readDue, settledAt), settledAt
		return s.save(tx, r)
	})
}

// claimable is false of an item that is only a part of the page at its address.
func claimable(item *event.Item) bool { return !strings.Contains(item.URL, "#") }

// tenancy tells which claimed addresses no item needs any more.
type tenancy struct {
	// leftAt has, by provisional key, when the last item there was removed; never while one is live.
	leftAt map[string]store.Time
	// newest is the time of the source's newest event, which may have moved an item away from any address.
	newest store.Time
}

func (t *tenancy) note(state *dedupe.State, address string) {
	if address == state.Known.Key {
		return
	}
	leftAt := state.Time
	if t.newest = max(t.newest, leftAt); state.Live {
		leftAt = never
	}
	if claimable(&state.Known) {
		t.leftAt[address] = max(t.leftAt[address], leftAt)
	}
}

// vacant reports whether a page at a claimed address cannot be a remnant of the
// item that left it. A build that began before a removal can end just after it.
func (s *site) vacant(t *tenancy, address string, deployedAt, listedAt store.Time) bool {
	settle := int64(s.source.Settle)
	return t.leftAt[address] < deployedAt-settle && t.newest < deployedAt && deployedAt+settle <= listedAt
}

// release ends claims, unless an event has come since the survey.
func (s *site) release(ctx context.Context, found survey) error {
	if len(found.vacant) == 0 {
		return nil
	}
	return s.db.Write(ctx, func(tx *store.Tx) error {
		after, before := keyRange(s.source.Name)
		_, moved, err := store.One(tx, store.Value[int], `SELECT 1 FROM items WHERE key > ? AND key < ? AND time >= ? LIMIT 1`, after, before, found.deployedAt)
		for n := 0; n < len(found.vacant) && !moved && err == nil; n++ {
			err = tx.Exec(`DELETE FROM claims WHERE key = ?`, found.vacant[n])
		}
		return err
	})
}
