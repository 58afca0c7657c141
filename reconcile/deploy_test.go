package reconcile_test

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/cmsgate/cmsgate/reconcile"
)

func TestDeploysReadProvisionalPagesAgainConditionally(t *testing.T) {
	t.Parallel()
	b := startBlog(t, 2)
	var sent atomic.Int64
	b.Mux.HandleFunc("/blog/post-2/", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("If-None-Match") != `"1"` {
			sent.Add(1)
		}
		w.Header().Set("ETag", `"1"`)
		http.ServeContent(w, r, "page.html", time.Time{}, strings.NewReader("<p>Post same"))
	})
	r := newRig(t).start(b.keys("settle: 1s, sync_every: 1h"), search)
	r.awaitIndex("search", b.doc(1, "old"), b.doc(2, "same"))

	b.Publish(article(1, "new"))
	const deploys = 10
	for range deploys {
		r.deliver(b.Deploy())
	}
	r.awaitIndex("search", b.doc(1, "new"), b.doc(2, "same"))
	r.await("the unchanged page's turn", func() bool { return b.Requests("/post-2/") > 1 })
	r.awaitIdle()
	r.awaitIndex("search", b.doc(1, "new"), b.doc(2, "same"))
	assert.EqualValues(t, 1, sent.Load())
	assert.Less(t, b.Requests("/post-2/"), deploys)
}

func TestRepublishWithALostWebhookComesBackAfterADeploy(t *testing.T) {
	t.Parallel()
	b := startBlog(t, 1)
	r := newRig(t).start(b.keys(quick), search)
	r.awaitIndex("search", b.doc(1, "old"))
	r.deliver(b.Unpublish(article(1, "")))
	removed := time.Now()
	r.await("settle to pass", func() bool { return r.status().SyncedAt.After(removed.Add(time.Second / 2)) })
	r.awaitQuiet()
	assert.Empty(t, r.memory("search").documents(), "the site still shows it, but has not been deployed")

	b.Publish(article(1, "back"))
	r.deliver(b.Deploy())
	r.awaitIndex("search", b.doc(1, "back"))

	r.deliver(b.Publish(article(1, "back")))
	r.awaitQuiet()
	r.awaitIndex("search", b.doc(1, "back"))
	assert.Contains(t, r.memory("search").documents(), articleKey(1))
}

func TestItemAtAFragmentLeavesItsPageAlone(t *testing.T) {
	t.Parallel()
	b := startBlog(t, 1)
	r := newRig(t).start(b.keys(quick), search)
	r.awaitIndex("search", b.doc(1, "old"))
	r.deliver(bytes.Replace(b.Unpublish(article(7, "")), []byte("/post-7/"), []byte("/post-1/#faq"), 1))
	r.awaitQuiet()
	r.awaitIndex("search", b.doc(1, "old"))
}

func TestItemWithNoPageIsAbsent(t *testing.T) {
	t.Parallel()
	b := startBlog(t, 0)
	r := newRig(t).start(b.keys(quick), search)
	r.deliver(bytes.Replace(b.Publish(article(1, "")), fmt.Appendf(nil, "%q", b.URL+"/blog/post-1/"), []byte("null"), 1))
	r.awaitCondition(articleKey(1), reconcile.Absent)

	r.deliver(b.Publish(article(2, "")))
	r.awaitCondition(articleKey(2), reconcile.Failed)
	b.Unpublish(article(2, ""))
	r.awaitQuiet()
	r.deliver(b.Deploy())
	r.awaitCondition(articleKey(2), reconcile.Absent)
	assert.Zero(t, r.status().Failed)
}

func TestProvisionalItemsGoWithSiteURL(t *testing.T) {
	t.Parallel()
	b := startBlog(t, 2)
	r := newRig(t).start(b.keys(patient), search)
	r.awaitIndex("search", b.doc(1, "old"), b.doc(2, "old"))
	r.deliver(b.Publish(article(1, "old")))
	r.awaitCondition(articleKey(1), reconcile.Read)
	r.reload(willoWithoutSite, search)
	r.awaitIndex("search", b.URL+"/blog/post-1/: ")
}
