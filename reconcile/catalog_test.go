package reconcile_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/adapters/willo/willotest"
	"github.com/cmsgate/cmsgate/dedupe"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/internal/harness"
	"github.com/cmsgate/cmsgate/reconcile"
)

var willoWithoutSite = fmt.Sprintf("type: willo, secrets: [%q]", harness.WilloSecret)

type blog struct{ *willotest.Site }

// startBlog deploys some posts that no webhook has told of.
func startBlog(t *testing.T, posts int) blog {
	t.Helper()
	b := blog{willotest.Start()}
	t.Cleanup(b.Close)
	for id := range posts {
		b.Publish(article(id+1, "old"))
	}
	b.Deploy()
	return b
}

func (b blog) keys(timing string) string {
	return fmt.Sprintf("%s, site_url: %q, %s", willoWithoutSite, b.URL, timing)
}

func (b blog) doc(id int, text string) string {
	return fmt.Sprintf("%s/blog/post-%d/: Post %s", b.URL, id, text)
}

func article(id int, text string) willotest.Post {
	return willotest.Post{ID: id, Slug: fmt.Sprint("post-", id), Title: "Post", Body: "<p>" + text + "</p>"}
}

func articleKey(id int) string {
	return (&event.Item{Kind: event.KindContent, ID: fmt.Sprint(id)}).KeyIn(source, willotest.Business)
}

func TestEventsReplaceAndRemoveProvisionalItems(t *testing.T) {
	t.Parallel()
	b := startBlog(t, 3)
	r := newRig(t).start(b.keys("settle: 10m, sync_every: 20ms"), search, hook)
	r.awaitIndex("search", b.doc(1, "old"), b.doc(2, "old"), b.doc(3, "old"))

	// Until the deploy, the sitemap still lists the removed post and the page has the old text.
	r.deliver(b.Publish(article(1, "new")))
	r.deliver(b.Unpublish(article(2, "")))
	r.await("the real key", func() bool { return r.memory("search").documents()[articleKey(1)].Text != "" })
	syncs := b.Requests("sitemap")
	r.await("more syncs", func() bool { return b.Requests("sitemap") > syncs+2 })
	r.awaitIndex("search", b.doc(1, "old"), b.doc(3, "old"))

	r.deliver(b.Deploy())
	r.awaitIndex("search", b.doc(1, "new"), b.doc(3, "old"))
	assert.Equal(t, 1, b.Requests("/post-3/"), "other pages wait until the deploy has settled")
	r.await("the stream", func() bool { return len(r.memory("hook").heard()) >= 3 })
	assert.ElementsMatch(t, []string{"upsert 1 by webhook", "remove 2 by webhook"}, describe(r.memory("hook").heard()))
}

func TestEventsFromBeforeTheBackfillLeaveNoDuplicates(t *testing.T) {
	t.Parallel()
	b := startBlog(t, 3)
	r := newRig(t).start(willoWithoutSite, search)
	r.deliver(b.Publish(article(1, "old")))
	r.deliver(b.Unpublish(article(2, "")))
	r.awaitIndex("search", b.URL+"/blog/post-1/: ")
	assert.Equal(t, "Post", r.memory("search").documents()[articleKey(1)].Title)

	r.start(b.keys(quick), search).awaitQuiet()
	r.awaitIndex("search", b.doc(1, "old"), b.doc(3, "old"))
}

func TestRenamedOrSilentlyRemovedPostsLeaveNoOrphans(t *testing.T) {
	t.Parallel()
	b := startBlog(t, 3)
	r := newRig(t).start(b.keys("settle: 50ms, sync_every: 1h"), search)
	r.deliver(b.Publish(article(3, "old")))
	r.awaitIndex("search", b.doc(1, "old"), b.doc(2, "old"), b.doc(3, "old"))

	renamed := article(1, "moved")
	renamed.Slug = "post-9"
	r.deliver(b.Publish(renamed))
	b.Unpublish(article(3, ""))
	r.deliver(b.Deploy())
	r.awaitIndex("search", b.doc(9, "moved"), b.doc(2, "old"))
}

func TestHeldChangesWaitForTheDeploy(t *testing.T) {
	t.Parallel()
	b := startBlog(t, 1)
	r := newRig(t).start(b.keys(quick), search)
	b.Draft()
	removal := b.Unpublish(article(1, ""))
	assert.Equal(t, dedupe.Held, r.deliver(removal))
	assert.Equal(t, dedupe.Duplicate, r.deliver(removal))
	assert.Equal(t, dedupe.Held, r.deliver(b.Publish(article(2, "draft"))))
	r.awaitQuiet()
	r.awaitIndex("search", b.doc(1, "old"))

	r.deliver(b.Deploy())
	r.awaitQuiet()
	r.awaitIndex("search", b.doc(2, "draft"))
}

func TestMissingAndNoindexPagesAreNeverStored(t *testing.T) {
	t.Parallel()
	b := startBlog(t, 0)
	r := newRig(t).start(b.keys(quick), search)
	private := article(2, "private")
	private.NoIndex = true
	r.deliver(b.Publish(article(1, "new")))
	r.deliver(b.Publish(private))
	assert.Contains(t, r.awaitCondition(articleKey(1), reconcile.Failed).Detail, "404")
	assert.Empty(t, r.memory("search").documents())

	r.deliver(b.Deploy())
	r.awaitCondition(articleKey(2), reconcile.Hidden)
	r.awaitQuiet()
	r.awaitIndex("search", b.doc(1, "new"))
	assert.Zero(t, r.status().Failed)
}

func TestFailedSitemapRemovesNothingAndPruneIsGuarded(t *testing.T) {
	t.Parallel()
	b := startBlog(t, 4)
	r := newRig(t).start(b.keys(patient), search).awaitBackfill()
	r.awaitIdle()
	b.Fail("sitemap", http.StatusBadGateway, 1)
	_, err := r.Reconciler.Sync(t.Context(), source, reconcile.Options{Prune: true, Force: true}, nil)
	require.ErrorContains(t, err, "502")

	b.Mux.HandleFunc("/sitemap.xml", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, "<urlset><url><loc>%s/blog/post-1/</loc></url></urlset>", b.URL)
	})
	_, err = r.Reconciler.Sync(t.Context(), source, reconcile.Options{Prune: true}, nil)
	require.ErrorIs(t, err, reconcile.ErrShrinkage)
	report, err := r.Reconciler.Sync(t.Context(), source, reconcile.Options{}, nil)
	require.NoError(t, err)
	assert.Equal(t, 3, report.Orphans)
	r.awaitIdle()
	assert.Len(t, r.memory("search").documents(), 4)

	_, err = r.Reconciler.Sync(t.Context(), source, reconcile.Options{Prune: true, Force: true}, nil)
	require.NoError(t, err)
	r.await("the prune", func() bool { return len(r.memory("search").documents()) == 1 })
}
