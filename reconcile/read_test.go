package reconcile_test

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/adapters/agility/agilitytest"
	"github.com/cmsgate/cmsgate/internal/harness"
	"github.com/cmsgate/cmsgate/reconcile"
)

func TestRemovalNeedsNoRead(t *testing.T) {
	t.Parallel()
	cms := startCMS(t)
	r := newRig(t).start(agilityKeys(cms, patient), search).awaitBackfill()
	r.deliver(cms.Publish(post(39, "hello")))
	r.awaitIndex("search", "/posts/39: hello")

	cms.Lag(agilitytest.Forever, agilitytest.Forever)
	before := cms.Requests("")
	r.deliver(cms.Unpublish(post(39, "")))
	r.awaitIndex("search")
	assert.Equal(t, before, cms.Requests(""))
}

func TestDraftSaveChangesNothing(t *testing.T) {
	t.Parallel()
	cms := startCMS(t)
	cms.Publish(post(39, "live"))
	r := newRig(t).start(agilityKeys(cms, patient), search)
	r.awaitIndex("search", "/posts/39: live")
	r.awaitIdle()

	published := cms.Publish(post(39, "next"))
	for _, state := range []string{"Saved", "Approved"} {
		r.deliver(bytes.Replace(published, []byte("Published"), []byte(state), 1))
	}
	assert.Zero(t, r.status().Waiting)
	r.deliver(published)
	r.awaitIndex("search", "/posts/39: next")
}

func TestLaggingReadIsRetriedAndNeverStored(t *testing.T) {
	t.Parallel()
	cms := startCMS(t)
	r := newRig(t).start(agilityKeys(cms, "settle: 20s, sync_every: 1h"), search).awaitBackfill()
	cms.Publish(post(39, "old"))
	cms.Lag(agilitytest.Forever, agilitytest.Forever)
	r.deliver(cms.Publish(post(39, "new")))
	r.deliver(cms.Publish(post(40, "first")))
	r.await("two tries each", func() bool { return cms.Requests("/item/39") >= 2 && cms.Requests("/item/40") >= 2 })
	r.awaitCondition(contentKey(39), reconcile.Waiting)

	cms.Lag(0, 0)
	r.awaitIndex("search", "/posts/39: new", "/posts/40: first")
	assert.False(t, r.memory("search").everWritten("old"))
}

func TestLagThatOutlastsItsTriesShowsAsAFailure(t *testing.T) {
	t.Parallel()
	cms := startCMS(t)
	r := newRig(t).start(agilityKeys(cms, "settle: 1s, sync_every: 30ms"), search).awaitBackfill()
	cms.Lag(agilitytest.Forever, agilitytest.Forever)
	r.deliver(cms.Publish(post(39, "late")))
	assert.Contains(t, r.awaitCondition(contentKey(39), reconcile.Failed).Detail, "404")
	assert.Equal(t, 1, r.status().Failed)
	assert.Equal(t, contentKey(39), r.status().FailedKey)

	cms.Lag(0, 0)
	r.awaitIndex("search", "/posts/39: late")
	assert.Zero(t, r.status().Failed)
}

func TestOutageIsShownAndOutlivedAcrossARestart(t *testing.T) {
	t.Parallel()
	cms := startCMS(t)
	keys := agilityKeys(cms, patient)
	r := newRig(t).start(keys, search).awaitBackfill()
	cms.Fail("", http.StatusUnauthorized, 1<<30)
	r.deliver(cms.Publish(post(39, "hello")))
	r.await("the problem to show", func() bool { return strings.Contains(r.status().Problem, "api.key") })

	r.stop()
	cms.Fail("", 0, 0)
	r.start(keys, search).awaitIndex("search", "/posts/39: hello")
}

func TestOneUnreadableItemHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	cms := startCMS(t)
	r := newRig(t).start(agilityKeys(cms, patient), search).awaitBackfill()
	cms.Fail("/item/39", http.StatusInternalServerError, 1<<30)
	r.deliver(cms.Publish(post(39, "broken")))
	r.deliver(cms.Publish(post(40, "fine")))
	r.awaitIndex("search", "/posts/40: fine")
	assert.Contains(t, r.awaitCondition(contentKey(39), reconcile.Failed).Detail, "HTTP 500")
}

func TestEmbeddedItemsRefreshTheirPages(t *testing.T) {
	t.Parallel()
	cms := startCMS(t)
	r := newRig(t).start(agilityKeys(cms, patient), search).awaitBackfill()
	question := func(id int, text string) agilitytest.Item {
		return agilitytest.Item{ID: id, Collection: "FAQs", Fields: map[string]any{"question": text, "back": agilitytest.Link(2)}}
	}
	// The components get no webhook of their own.
	cms.Publish(component(1, "banner"))
	cms.Publish(agilitytest.Item{ID: 2, Collection: "home_faq", Fields: map[string]any{"faqs": agilitytest.List("faqs")}})
	r.deliver(cms.PublishPage(agilitytest.Page{ID: 1, Path: "/home", Components: []int{1, 2}}))
	r.awaitIndex("search", "/: banner")

	r.deliver(cms.Publish(question(11, "why")))
	r.deliver(cms.Publish(question(10, "how")))
	r.awaitIndex("search", "/: banner how why")

	cms.Fail("", http.StatusServiceUnavailable, 1<<30)
	r.deliver(cms.Unpublish(question(10, "")))
	r.deliver(cms.Unpublish(component(1, "")))
	r.awaitIndex("search", "/: why")
}

func TestLinksAreFilledInAmongTheFields(t *testing.T) {
	t.Parallel()
	cms := startCMS(t)
	author := agilitytest.Item{ID: 5, Collection: "authors", Fields: map[string]any{"name": "Ada"}}
	cms.Publish(agilitytest.Item{ID: 1, Path: "/a", Fields: map[string]any{"author": agilitytest.Link(5)}})
	cms.Publish(author)
	r := newRig(t).start(agilityKeys(cms, patient), search)
	r.awaitIndex("search", "/a: Ada")
	assert.JSONEq(t, `{"author": {"id": "5", "fields": {"name": "Ada"}}}`, string(r.memory("search").documents()[contentKey(1)].Fields))

	r.deliver(cms.Unpublish(author))
	r.awaitIndex("search", "/a: ")
	assert.JSONEq(t, `{"author": null}`, string(r.memory("search").documents()[contentKey(1)].Fields))
}

func TestOnlyPublicItemsAreIndexed(t *testing.T) {
	t.Parallel()
	cms := startCMS(t)
	members, secret := agilitytest.Page{ID: 5, Secure: true}, post(2, "secret")
	secret.PageID = members.ID
	cms.Publish(component(1, "welcome"))
	cms.Publish(secret)
	cms.Publish(agilitytest.Item{ID: 3, Collection: "Glossary", Fields: map[string]any{"term": "unlisted"}})
	for _, page := range []agilitytest.Page{
		{ID: 1, Path: "/home", Components: []int{1, 2}}, {ID: 2, Path: "/folder", Folder: true},
		{ID: 3, Path: "/away", Redirect: "https://example.com"}, {ID: 4, Path: "/account", Secure: true, Components: []int{1}}, members,
	} {
		cms.PublishPage(page)
	}
	r := newRig(t).start(agilityKeys(cms, patient), search, "named: {type: index, match: {collections: [glossary, posts]}}").awaitBackfill()
	r.awaitIdle()
	r.awaitIndex("search", "/: welcome")
	r.awaitIndex("named", ": unlisted")
	r.awaitCondition(contentKey(2), reconcile.Hidden)
	r.awaitCondition(contentKey(3), reconcile.NoURL)
	assert.False(t, r.memory("search").everWritten("secret") || r.memory("named").everWritten("secret"))

	members.Secure = false
	r.deliver(cms.PublishPage(members))
	r.awaitIndex("search", "/: welcome", "/posts/2: secret")
	r.deliver(cms.UnpublishPage(members))
	r.await("the page's items to go with it", func() bool { return len(r.memory("search").documents()) == 1 })
}

func TestMovedAndLostURLsAreNoticed(t *testing.T) {
	t.Parallel()
	cms := startCMS(t)
	item := post(39, "hello")
	cms.Publish(item)
	cms.Publish(post(40, "stays"))
	r := newRig(t).start(agilityKeys(cms, quick+", site_url: https://example.com", "prefixes: {EN-US: /en/}"), search, hook)
	r.awaitIndex("search", "https://example.com/en/posts/39: hello", "https://example.com/en/posts/40: stays")

	// Only the sitemap tells, as when a parent page is renamed.
	cms.Lag(0, agilitytest.Forever)
	item.Path = "/news/39"
	cms.Publish(item)
	r.awaitIndex("search", "https://example.com/en/news/39: hello", "https://example.com/en/posts/40: stays")
	item.Path = ""
	cms.Publish(item)
	r.awaitIndex("search", "https://example.com/en/posts/40: stays")
	assert.Empty(t, r.memory("hook").heard())
}

func TestMissingSitemapRemovesNothing(t *testing.T) {
	t.Parallel()
	cms := startCMS(t)
	cms.Publish(post(39, "hello"))
	r := newRig(t).start(agilityKeys(cms, "settle: 0s, sync_every: 10ms"), search)
	r.awaitIndex("search", "/posts/39: hello")
	for _, status := range []int{http.StatusInternalServerError, http.StatusNotFound} {
		before := cms.Requests("sitemap")
		cms.Fail("sitemap", status, 1<<30)
		r.await("more tries", func() bool { return cms.Requests("sitemap") > before+3 })
		r.awaitIdle()
		assert.Len(t, r.memory("search").documents(), 1)
	}
}

func TestBurstIsNotReadItemByItem(t *testing.T) {
	t.Parallel()
	const items = 600
	for name, feedLag := range map[string]time.Duration{"from the feed": 0, "from lists when the feed lags": agilitytest.Forever} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cms := startCMS(t)
			r := newRig(t).start(agilityKeys(cms, patient), search).awaitBackfill()
			cms.Lag(0, feedLag)
			// The first answer waits, as the real rate limit would make it.
			var burst sync.WaitGroup
			cms.BeforeAnswer(func(*http.Request) { burst.Wait() })
			burst.Add(items)
			for id := range items {
				go func() {
					defer burst.Done()
					r.deliver(cms.Publish(post(id+1, "hello")))
				}()
			}
			burst.Wait()
			r.await("every item", func() bool { return len(r.memory("search").documents()) == items })
			assert.Less(t, cms.Requests(""), items/10)
		})
	}
}

func TestTriggersAndEnrichedStreamsWaitForTheAPI(t *testing.T) {
	t.Parallel()
	cms := startCMS(t)
	r := newRig(t).start(agilityKeys(cms, "settle: 20s, sync_every: 1h"),
		"build: {type: trigger, quiet: 1ms, min_interval: 1ms}", "hook: {type: stream, enrich: true}").awaitBackfill()
	build, item := r.memory("build"), post(39, "hello")
	item.Fields["title"] = "Hello"
	for calls, change := range []func(agilitytest.Item) []byte{cms.Publish, cms.Unpublish} {
		cms.Lag(agilitytest.Forever, agilitytest.Forever)
		before := cms.Requests("/item/39")
		r.deliver(change(item))
		r.await("two reads", func() bool { return cms.Requests("/item/39") >= before+2 })
		assert.Equal(t, calls, build.calls())
		cms.Lag(0, 0)
		r.await("the build and the event", func() bool { return build.calls() > calls && len(r.memory("hook").heard()) > calls })
	}
	for _, e := range r.memory("hook").heard() {
		assert.Equal(t, "Hello /posts/39", e.Item.Title+" "+e.Item.URL)
	}
}

func TestIndexNeedsAgilitysAPI(t *testing.T) {
	t.Parallel()
	keys := fmt.Sprintf("type: agility, secrets: [%q]", harness.AgilitySecret)
	_, err := newRig(t).load(keys, search)
	require.ErrorContains(t, err, "sources.site.api: is required to feed an index")
	_, err = newRig(t).load(keys, hook)
	require.NoError(t, err)
}

func TestBrokenConnectionOrSitemapHoldsUpNoOtherItem(t *testing.T) {
	t.Parallel()
	for name, spoil := range map[string]func(*agilitytest.CMS){
		"connection": func(cms *agilitytest.CMS) {
			cms.BeforeAnswer(func(request *http.Request) {
				if strings.HasSuffix(request.URL.Path, "de-de/item/30") {
					panic(http.ErrAbortHandler)
				}
			})
		},
		"sitemap": func(cms *agilitytest.CMS) { cms.Fail("de-de/sitemap", http.StatusInternalServerError, 1<<30) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cms := startCMS(t)
			r := newRig(t).start(agilityKeys(cms, quick, "locales: [en-us, de-de]"), search).awaitBackfill()
			spoil(cms)
			broken := post(30, "kaputt")
			broken.Locale = "de-de"
			r.deliver(cms.Publish(broken))
			r.await("the item's own failure", func() bool { return r.status().Failed == 1 })
			r.deliver(cms.Publish(post(40, "announced")))
			cms.Publish(post(41, "lost"))
			r.await("the other items", func() bool {
				return r.memory("search").everWritten("announced") && r.memory("search").everWritten("lost")
			})

			cms.BeforeAnswer(nil)
			cms.Fail("de-de/sitemap", 0, 0)
			r.await("the item to recover", func() bool { return r.memory("search").everWritten("kaputt") && r.status().Failed == 0 })
		})
	}
}
