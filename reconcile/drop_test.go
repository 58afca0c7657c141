package reconcile_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/destinations"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/reconcile"
	"github.com/cmsgate/cmsgate/store"
)

func TestDroppedSourceLeavesAnIndexUnlessAnotherDestinationWritesIt(t *testing.T) {
	t.Parallel()
	for name, shared := range map[string]bool{"the same index": true, "another index": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cms, r := startWithPosts(t, 1, patient)
			index, want := r.memory("search"), []string(nil)
			if shared {
				r.memories["heir"], want = index, []string{"/posts/1: hello"}
			}
			r.reload(agilityKeys(cms, patient)+"}, other: {"+willoWithoutSite, "search: {type: index, match: {sources: [other]}}", "heir: {type: index}")
			r.await("the source to be dropped", func() bool {
				_, dropped, _ := store.One(r.DB.Reader(t.Context()), store.Value[int], `SELECT 1 FROM fills WHERE fingerprint = ''`)
				return dropped
			})
			r.awaitIdle()
			assert.Equal(t, want, index.texts())

			index.with(func() { index.docs[contentKey(1)] = event.Content{URL: "/posts/1", Text: "hello"} })
			_, err := r.Reconciler.Reindex(t.Context(), "search", reconcile.Options{Prune: true, Force: true}, nil)
			require.NoError(t, err)
			r.awaitIdle()
			assert.Equal(t, want, index.texts())
			r.awaitIndex("heir", "/posts/1: hello")
			index.with(func() {
				assert.Equal(t, !shared, slices.ContainsFunc(index.writes, func(c destinations.Change) bool {
					return c.Content == nil && c.Event.Item.Key == contentKey(1)
				}))
			})
		})
	}
}
