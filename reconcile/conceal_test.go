package reconcile_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/cmsgate/cmsgate/adapters/agility/agilitytest"
	"github.com/cmsgate/cmsgate/reconcile"
)

func lister(id int, collection string) agilitytest.Item {
	return agilitytest.Item{ID: id, Collection: "listers", Fields: map[string]any{"items": agilitytest.List(collection)}}
}

func TestItemsOfASecurePageStayHiddenWithoutAPlace(t *testing.T) {
	t.Parallel()
	cms := startCMS(t)
	members := agilitytest.Page{ID: 5, Secure: true}
	cms.PublishPage(members)
	cms.PublishPage(agilitytest.Page{ID: 6, Secure: true, Shows: "Reports"})
	cms.PublishPage(agilitytest.Page{ID: 1, Path: "/home", Components: []int{1, 2}})
	cms.Publish(lister(1, "posts"))
	cms.Publish(lister(2, "reports"))
	cms.Publish(agilitytest.Item{ID: 22, Path: "/members/a", PageID: members.ID, Fields: map[string]any{"title": "secret"}})
	r := newRig(t).start(agilityKeys(cms, quick), search, "named: {type: index, match: {collections: [posts, reports]}}")
	r.awaitQuiet()

	// Neither is in the sitemap yet, and the report is the first of its list.
	r.deliver(cms.Publish(agilitytest.Item{ID: 23, Fields: map[string]any{"title": "secret"}}))
	r.deliver(cms.Publish(agilitytest.Item{ID: 24, Collection: "reports", Fields: map[string]any{"title": "secret"}}))
	r.awaitQuiet()
	r.deliver(cms.UnpublishPage(members))
	r.awaitQuiet()
	r.awaitQuiet()
	for _, id := range []int{22, 23, 24} {
		r.awaitCondition(contentKey(id), reconcile.Hidden)
	}
	assert.False(t, r.memory("search").everWritten("secret") || r.memory("named").everWritten("secret"))

	members.Secure = false
	r.deliver(cms.PublishPage(members))
	r.awaitCondition(contentKey(22), reconcile.Read)
}

func TestWhatOnlySecurePagesEmbedIsHidden(t *testing.T) {
	t.Parallel()
	cms := startCMS(t)
	home, account := agilitytest.Page{ID: 1, Path: "/home"}, agilitytest.Page{ID: 2, Path: "/account", Secure: true, Components: []int{1}}
	question := func(id int) agilitytest.Item {
		return agilitytest.Item{ID: id, Collection: "faqs", Fields: map[string]any{"question": "secret", "back": agilitytest.Link(1)}}
	}
	cms.PublishPage(home)
	cms.PublishPage(account)
	// The backfill meets the question a page of records before what embeds it.
	cms.Publish(question(10))
	for id := range 250 {
		cms.Publish(agilitytest.Item{ID: 100 + id})
	}
	cms.Publish(lister(1, "faqs"))
	r := newRig(t).start(agilityKeys(cms, quick), "named: {type: index, match: {collections: [listers, faqs]}}")
	held := func() int {
		r.awaitQuiet()
		return len(r.memory("named").documents())
	}
	assert.Zero(t, held())
	assert.False(t, r.memory("named").everWritten("secret"))

	home.Components = []int{1}
	r.deliver(cms.PublishPage(home))
	assert.Equal(t, 2, held(), "a public page shows them too")
	home.Components = nil
	r.deliver(cms.PublishPage(home))
	assert.Zero(t, held())

	r.deliver(cms.UnpublishPage(account))
	r.deliver(cms.Publish(question(11)))
	assert.Zero(t, held(), "removing the secure page makes nothing public")
}

func TestBackfillWaitsForTheSitemap(t *testing.T) {
	t.Parallel()
	cms := startCMS(t)
	cms.PublishPage(agilitytest.Page{ID: 5, Secure: true})
	cms.Publish(agilitytest.Item{ID: 22, Path: "/members/a", PageID: 5, Fields: map[string]any{"title": "secret"}})
	cms.Fail("sitemap", http.StatusInternalServerError, 4)
	r := newRig(t).start(agilityKeys(cms, quick), "named: {type: index, match: {collections: [posts]}}")
	r.awaitQuiet()
	r.awaitCondition(contentKey(22), reconcile.Hidden)
	assert.False(t, r.memory("named").everWritten("secret"))
}

func TestListedItemWithItsOwnPageIsOnlyATeaser(t *testing.T) {
	t.Parallel()
	cms := startCMS(t)
	cms.PublishPage(agilitytest.Page{ID: 1, Path: "/home", Components: []int{1}})
	cms.Publish(lister(1, "posts"))
	cms.Publish(agilitytest.Item{ID: 2, Path: "/rye", Fields: map[string]any{"body": "Knead", "excerpt": "Dark", "title": "Rye"}})
	newRig(t).start(agilityKeys(cms, patient), search).awaitIndex("search", "/: Rye Dark", "/rye: Knead Dark Rye")
}
