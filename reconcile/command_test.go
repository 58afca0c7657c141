package reconcile_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/adapters/agility/agilitytest"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/internal/testserver"
	"github.com/cmsgate/cmsgate/reconcile"
)

func startWithPosts(t *testing.T, posts int, timing string) (*agilitytest.CMS, *rig) {
	t.Helper()
	cms := startCMS(t)
	for id := range posts {
		cms.Publish(post(id+1, "hello"))
	}
	r := newRig(t).start(agilityKeys(cms, timing), search).awaitBackfill()
	r.awaitIdle()
	return cms, r
}

func TestNewChangedOrReturningIndexFillsItself(t *testing.T) {
	t.Parallel()
	cms, r := startWithPosts(t, 1, patient)
	keys := agilityKeys(cms, patient)
	r.reload(keys, search, "second: {type: index}")
	r.awaitIndex("second", "/posts/1: hello")
	assert.Zero(t, cms.Requests("/item/"), "content is stored")

	r.reload(keys, "search: {type: index, match: {locales: [de]}}")
	r.awaitIndex("search")
	r.deliver(cms.Publish(post(1, "meanwhile")))
	r.awaitCondition(contentKey(1), reconcile.Read)
	r.start(keys, search, "second: {type: index}")
	r.awaitIndex("second", "/posts/1: meanwhile")
	r.awaitIndex("search", "/posts/1: meanwhile")
}

func TestReindexRestoresAndPrunesOnlyItsOwn(t *testing.T) {
	t.Parallel()
	_, r := startWithPosts(t, 5, patient)
	index := r.memory("search")
	index.with(func() {
		delete(index.docs, contentKey(1))
		index.docs[contentKey(99)], index.docs["by-hand"] = event.Content{}, event.Content{}
	})
	before := index.documents()
	reindex := func(options reconcile.Options) (reconcile.Report, error) {
		defer r.awaitIdle()
		return r.Reconciler.Reindex(t.Context(), "Search", options, nil)
	}

	report, err := reindex(reconcile.Options{DryRun: true, Prune: true})
	require.NoError(t, err)
	assert.Equal(t, reconcile.Report{DryRun: true, Listed: 5, Queued: 5, Orphans: 1, Pruned: true}, report)
	assert.Equal(t, before, index.documents())

	_, err = reindex(reconcile.Options{})
	require.NoError(t, err)
	assert.Len(t, index.documents(), 7)

	index.with(func() {
		for id := range 5 {
			index.docs[contentKey(100+id)] = event.Content{}
		}
	})
	_, err = reindex(reconcile.Options{Prune: true})
	require.ErrorIs(t, err, reconcile.ErrShrinkage)
	assert.Len(t, index.documents(), 12)

	_, err = reindex(reconcile.Options{Prune: true, Force: true})
	require.NoError(t, err)
	assert.Len(t, index.documents(), 6)
	assert.Contains(t, index.documents(), "by-hand")

	_, err = r.Reconciler.Reindex(t.Context(), "serch", reconcile.Options{}, nil)
	require.ErrorIs(t, err, reconcile.ErrNotApplicable)
}

func TestSyncFindsWhatDiffersAndPrunesWhatIsUnlisted(t *testing.T) {
	t.Parallel()
	const timing = "settle: 20ms, sync_every: 1h"
	_, r := startWithPosts(t, 6, timing)
	// The same instance, as if it had forgotten its records of two removals.
	cms := startCMS(t)
	for id := range 4 {
		cms.Publish(post(id+1, "hello"))
	}
	cms.Publish(post(1, "edited"))
	r.reload(agilityKeys(cms, timing), search)
	var progress []reconcile.Progress
	sync := func(options reconcile.Options) (reconcile.Report, error) {
		defer r.awaitIdle()
		return r.Reconciler.Sync(t.Context(), source, options, func(p reconcile.Progress) { progress = append(progress, p) })
	}

	report, err := sync(reconcile.Options{DryRun: true})
	require.NoError(t, err)
	assert.Equal(t, reconcile.Report{DryRun: true, Listed: 4, Queued: 1, Orphans: 2}, report)
	assert.Equal(t, 4, progress[len(progress)-1].Done)
	assert.False(t, r.memory("search").everWritten("edited"))

	cms.Fail("items?pageSize=250&syncToken=5000", http.StatusBadGateway, 1)
	_, err = sync(reconcile.Options{Prune: true, Force: true})
	require.ErrorContains(t, err, "incomplete")
	assert.True(t, r.memory("search").everWritten("edited"))
	r.awaitCondition(contentKey(6), reconcile.NoURL)

	_, err = sync(reconcile.Options{Prune: true})
	require.NoError(t, err)
	r.awaitCondition(contentKey(6), reconcile.Absent)
	assert.Len(t, r.memory("search").documents(), 4)
}

func TestMeilisearchFollowsTheSite(t *testing.T) {
	t.Parallel()
	server, cms := testserver.StartMeilisearch(t), startCMS(t)
	cms.Publish(post(39, "backfilled"))
	cms.Publish(post(40, "doomed"))
	r := newRig(t).start(agilityKeys(cms, quick), fmt.Sprintf("search: {type: meilisearch, url: %q, api_key: %s}", server.URL(), server.Key))
	index := r.Plan().Destinations[0].Target.Index
	document := func(id int) string {
		r.awaitQuiet()
		found, err := index.Lookup(t.Context(), contentKey(id))
		require.NoError(t, err)
		return string(found)
	}
	assert.Contains(t, document(40), `"text":"doomed"`)

	r.deliver(cms.Publish(post(39, "edited")))
	cms.Unpublish(post(40, ""))
	assert.Contains(t, document(39), `"text":"edited"`)
	assert.Empty(t, document(40))
}
