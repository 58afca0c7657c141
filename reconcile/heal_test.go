package reconcile_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/adapters/agility/agilitytest"
	"github.com/cmsgate/cmsgate/dedupe"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/internal/harness"
)

const siteChanged = `{"state": "Deleted", "instanceGuid": "046a1a87"}`

func describe(events []event.Event) (lines []string) {
	for _, e := range events {
		if e.Item != nil {
			lines = append(lines, fmt.Sprintf("%s %s by %s", e.Action, e.Item.ID, e.Origin))
		}
	}
	return lines
}

func TestBackfillReadsPagesOfItemsAndReachesIndexesOnly(t *testing.T) {
	t.Parallel()
	const items = 1000
	cms := startCMS(t)
	var racing []byte
	for id := range items {
		racing = cms.Publish(post(id+1, "hello"))
	}
	cms.Busy(2)
	cms.EmptyPages(2)
	cms.Fail("sync/items", http.StatusTooManyRequests, 2)
	r := newRig(t).start(agilityKeys(cms, patient), search, hook).awaitBackfill()
	r.awaitIdle()
	assert.Len(t, r.memory("search").documents(), items)
	assert.Less(t, cms.Requests(""), items/20)
	assert.Empty(t, r.memory("hook").heard())

	assert.Equal(t, dedupe.Accepted, r.deliver(racing), "a webhook that the backfill overtook")
	r.await("the stream", func() bool { return len(r.memory("hook").heard()) == 1 })
}

func TestInterruptedBackfillGoesOnAndStaysSilent(t *testing.T) {
	t.Parallel()
	cms := startCMS(t)
	for id := range 300 {
		cms.Publish(post(id+1, "hello"))
	}
	cms.Fail("items?pageSize=250&syncToken=25", http.StatusBadGateway, 1<<30)
	r := newRig(t).start(agilityKeys(cms, quick), search, hook)
	r.await("the failure", func() bool { return r.status().Problem != "" })
	assert.False(t, r.status().Backfilled)

	r.stop()
	cms.Fail("items?pageSize=250&syncToken=25", 0, 0)
	r.start(agilityKeys(cms, quick), search, hook).awaitQuiet()
	assert.Len(t, r.memory("search").documents(), 300)
	assert.Equal(t, 1, cms.Requests("items?pageSize=250&syncToken=0"))
	assert.Empty(t, r.memory("hook").heard())
}

func TestListingDoesNotOverwriteALiveUpdate(t *testing.T) {
	t.Parallel()
	cms := startCMS(t)
	cms.Publish(post(39, "gone"))
	cms.Publish(post(40, "old"))
	listed, release := make(chan struct{}), make(chan struct{})
	hold := sync.OnceFunc(func() { close(listed); <-release })
	cms.BeforeAnswer(func(request *http.Request) {
		if strings.HasSuffix(request.URL.Path, "sync/items") {
			hold()
		}
	})
	r := newRig(t).start(agilityKeys(cms, quick), search, hook)
	<-listed
	r.deliver(cms.Unpublish(post(39, "")))
	r.deliver(cms.Publish(post(40, "new")))
	close(release)

	r.awaitQuiet()
	r.awaitIndex("search", "/posts/40: new")
	assert.False(t, r.memory("search").everWritten("gone") || r.memory("search").everWritten("old"))
	assert.ElementsMatch(t, []string{"remove 39 by webhook", "upsert 40 by webhook"}, describe(r.memory("hook").heard()))
}

func TestLostWebhooksAreHealedOnce(t *testing.T) {
	t.Parallel()
	cms := startCMS(t)
	cms.Publish(post(39, "gone"))
	r := newRig(t).start(agilityKeys(cms, "settle: 50ms, sync_every: 1h"), search, hook).awaitBackfill()
	lost := [][]byte{cms.Unpublish(post(39, "")), cms.Publish(post(40, "old")), cms.Publish(post(40, "new"))}
	r.deliver([]byte(siteChanged))
	r.awaitIndex("search", "/posts/40: new")
	r.awaitIdle()

	for _, body := range lost {
		assert.Equal(t, dedupe.Stale, r.deliver(body))
	}
	r.awaitIdle()
	assert.ElementsMatch(t, []string{"remove 39 by sync", "upsert 40 by sync"}, describe(r.memory("hook").heard()))
}

func TestAnswerThatContradictsTheFeedIsAskedForAgain(t *testing.T) {
	t.Parallel()
	cms := startCMS(t)
	cms.Publish(post(39, "old"))
	r := newRig(t).start(agilityKeys(cms, "settle: 500ms, sync_every: 30ms"), search).awaitBackfill()
	cms.Lag(agilitytest.Forever, 0)
	cms.BeforeAnswer(func(request *http.Request) {
		if strings.HasSuffix(request.URL.Path, "/item/39") {
			cms.Lag(0, 0)
		}
	})
	cms.Publish(post(39, "new"))
	r.awaitIndex("search", "/posts/39: new")
	assert.Equal(t, 2, cms.Requests("/item/39"))
}

func TestAnswerIsDiscardedIfItsItemWasFlaggedMeanwhile(t *testing.T) {
	t.Parallel()
	cms := startCMS(t)
	r := newRig(t).start(agilityKeys(cms, "settle: 50ms, sync_every: 1h"), search).awaitBackfill()
	published := cms.Publish(post(39, "old"))
	r.deliver(published)
	r.awaitIndex("search", "/posts/39: old")
	r.awaitIdle()
	// The edit's own webhook is lost, so a repeat of the earlier one is the only sign of it.
	editMeanwhile := sync.OnceFunc(func() {
		cms.Publish(post(39, "new"))
		r.deliver(published)
	})
	cms.BeforeAnswer(func(request *http.Request) {
		if strings.HasSuffix(request.URL.Path, "/item/39") {
			editMeanwhile()
		}
	})
	r.deliver(published)
	r.awaitIndex("search", "/posts/39: new")
}

func TestAnswerDoesNotUndoARemovalThatOvertookIt(t *testing.T) {
	t.Parallel()
	cms := startCMS(t)
	r := newRig(t).start(agilityKeys(cms, "settle: 50ms, sync_every: 1h"), search, hook).awaitBackfill()
	removeMeanwhile := sync.OnceFunc(func() { r.deliver(cms.Unpublish(post(39, ""))) })
	cms.BeforeAnswer(func(request *http.Request) {
		if strings.HasSuffix(request.URL.Path, "/item/39") {
			removeMeanwhile()
		}
	})
	cms.Publish(post(39, "brief"))
	r.deliver([]byte(siteChanged))
	r.await("a second look", func() bool { return cms.Requests("/item/39") >= 2 })
	r.awaitIdle()
	assert.Equal(t, []string{"remove 39 by webhook"}, describe(r.memory("hook").heard()))
	assert.False(t, r.memory("search").everWritten("brief"))
}

func TestItemsFromBeforeTheAPIWasConfiguredAreCaughtUp(t *testing.T) {
	t.Parallel()
	cms := startCMS(t)
	r := newRig(t).start(fmt.Sprintf("type: agility, secrets: [%q]", harness.AgilitySecret), hook)
	r.deliver(cms.Publish(post(39, "stays")))
	r.deliver(cms.Publish(post(40, "goes")))
	cms.Unpublish(post(40, ""))
	r.reload(agilityKeys(cms, quick), hook, search)
	r.awaitQuiet()
	r.awaitIndex("search", "/posts/39: stays")
	assert.ElementsMatch(t, []string{"upsert 39 by webhook", "upsert 40 by webhook", "remove 40 by sync"}, describe(r.memory("hook").heard()))
}

// editor makes random changes to a site, and knows what visitors should find.
type editor struct {
	cms    *agilitytest.CMS
	random *rand.Rand
	items  map[int]agilitytest.Item
	pages  map[int]agilitytest.Page
}

const (
	randomPosts      = 6
	randomComponents = 3
)

func (e *editor) change(step int) []byte {
	if e.random.IntN(4) == 0 {
		page := agilitytest.Page{ID: 2 + e.random.IntN(2), Secure: e.random.IntN(5) == 0, Components: []int{randomPosts + 1 + e.random.IntN(randomComponents)}}
		page.Path = fmt.Sprintf("/page-%d-%d", page.ID, e.random.IntN(2))
		if _, live := e.pages[page.ID]; live && e.random.IntN(3) == 0 {
			delete(e.pages, page.ID)
			return e.cms.UnpublishPage(page)
		}
		e.pages[page.ID] = page
		return e.cms.PublishPage(page)
	}
	item := component(1+e.random.IntN(randomPosts+randomComponents), fmt.Sprint("step-", step))
	if item.ID <= randomPosts {
		item.Collection, item.Path = "posts", fmt.Sprintf("/post-%d-%d", item.ID, e.random.IntN(2))
	}
	if _, live := e.items[item.ID]; live && e.random.IntN(3) == 0 {
		delete(e.items, item.ID)
		return e.cms.Unpublish(item)
	}
	e.items[item.ID] = item
	return e.cms.Publish(item)
}

func (e *editor) visible() []string {
	texts := []string{"/: "}
	for _, item := range e.items {
		if item.Path != "" {
			texts = append(texts, fmt.Sprintf("%s: %s", item.Path, item.Fields["text"]))
		}
	}
	for _, page := range e.pages {
		if text, _ := e.items[page.Components[0]].Fields["text"].(string); !page.Secure {
			texts = append(texts, page.Path+": "+text)
		}
	}
	slices.Sort(texts)
	return texts
}

func TestIndexEndsEqualToTheSiteWhateverIsLostOrLate(t *testing.T) {
	t.Parallel()
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			playRandomHistory(t, seed)
		})
	}
}

func playRandomHistory(t *testing.T, seed uint64) {
	t.Helper()
	random, landing := rand.New(rand.NewPCG(seed, 1)), rand.New(rand.NewPCG(seed, 2))
	e := &editor{cms: startCMS(t), random: random, items: map[int]agilitytest.Item{}, pages: map[int]agilitytest.Page{}}
	e.cms.PublishPage(agilitytest.Page{ID: 1, Path: "/home"})
	r := newRig(t)
	r.memory("search").delay = func() time.Duration { return time.Duration(landing.IntN(800)-700) * time.Millisecond }
	r.start(agilityKeys(e.cms, "settle: 60ms, sync_every: 20ms"), hook,
		"search: {type: index, timeout: 100ms, settle: 100ms, retry: {first: 5ms, max: 20ms}}").awaitBackfill()

	var delayed [][]byte
	for step := range 120 {
		if step%10 == 0 {
			e.cms.Lag(time.Duration(random.IntN(50))*time.Millisecond, time.Duration(random.IntN(50))*time.Millisecond)
			e.cms.Busy(random.IntN(2))
			e.cms.Fail("", http.StatusTooManyRequests, random.IntN(3))
		}
		switch body := e.change(step); random.IntN(5) {
		case 0, 1: // Lost.
		case 2:
			delayed = append(delayed, body)
		case 3:
			delayed = append(delayed, body)
			fallthrough
		default:
			r.deliver(body)
		}
		if n := random.IntN(8); n < len(delayed) {
			r.deliver(delayed[n])
			delayed = slices.Delete(delayed, n, n+1)
		}
		// Pauses let looks and syncs fall between the changes.
		if since := time.Now(); random.IntN(3) == 0 {
			r.await("a sync", func() bool { return r.status().SyncedAt.After(since) })
		}
	}
	e.cms.Lag(0, 0)
	r.awaitQuiet()
	for _, body := range delayed {
		r.deliver(body)
	}
	r.awaitQuiet()
	require.Equal(t, e.visible(), r.memory("search").texts())
	checkStream(t, e, r.memory("hook").heard())
}

// checkStream wants each change heard at most once, in order, and the last one always.
func checkStream(t *testing.T, e *editor, heard []event.Event) {
	t.Helper()
	last, newest, healed := map[string]event.Event{}, map[string]int64{}, 0
	for _, next := range heard {
		name := fmt.Sprint(next.Item.Kind, next.Item.ID)
		if next.Origin == event.FromSync {
			healed++
		}
		if before := last[name]; next.Action == event.Upsert {
			assert.Greater(t, next.Item.Version, newest[name], "%s was published again or out of order", name)
			newest[name] = next.Item.Version
		} else if before.Action == event.Remove {
			assert.NotContains(t, []event.Origin{before.Origin, next.Origin}, event.FromSync, "a healed removal of %s was repeated", name)
		}
		last[name] = next
	}
	assert.Positive(t, healed)
	for id := 1; id <= randomPosts+randomComponents; id++ {
		_, itemLive := e.items[id]
		_, pageLive := e.pages[id]
		assert.Equal(t, itemLive, last[fmt.Sprint(event.KindContent, fmt.Sprint(id))].Action == event.Upsert, "item %d", id)
		assert.Equal(t, pageLive, last[fmt.Sprint(event.KindPage, fmt.Sprint(id))].Action == event.Upsert, "page %d", id)
	}
}

func TestDraftRecordIsOnlyAReasonToLook(t *testing.T) {
	t.Parallel()
	cms := startCMS(t)
	cms.SaveDraft(post(40, "draft"))
	r := newRig(t).start(agilityKeys(cms, quick), search, hook).awaitBackfill()
	r.deliver(cms.Publish(post(39, "live")))
	r.awaitQuiet()
	cms.SaveDraft(post(39, "draft"))
	r.awaitQuiet()
	r.awaitIndex("search", "/posts/39: live")
	assert.False(t, r.memory("search").everWritten("draft"))
	assert.Equal(t, []string{"upsert 39 by webhook"}, describe(r.memory("hook").heard()))
}

func TestVersionsThatAreNumberedDifferentlyRepeatNoPublish(t *testing.T) {
	t.Parallel()
	for name, announced := range map[string]string{"lower": "1", "higher": "900"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cms := startCMS(t)
			cms.Publish(post(1, "other"))
			r := newRig(t).start(agilityKeys(cms, "settle: 1s, sync_every: 30ms"), search, hook).awaitBackfill()
			r.deliver([]byte(strings.Replace(string(cms.Publish(post(39, "old"))), `"contentVersionID":2`, `"contentVersionID":`+announced, 1)))
			r.awaitQuiet()
			r.awaitIndex("search", "/posts/1: other", "/posts/39: old")
			assert.Equal(t, []string{"upsert 39 by webhook"}, describe(r.memory("hook").heard()))

			cms.Publish(post(39, "lost"))
			r.awaitQuiet()
			assert.Equal(t, []string{"upsert 39 by webhook", "upsert 39 by sync"}, describe(r.memory("hook").heard()))
		})
	}
}

func TestPublishLostJustAfterAnotherIsHealedOnceVersionsAgree(t *testing.T) {
	t.Parallel()
	cms := startCMS(t)
	r := newRig(t).start(agilityKeys(cms, quick), hook).awaitBackfill()
	r.deliver(cms.Publish(post(1, "other")))
	r.awaitQuiet()
	announced := cms.Publish(post(39, "old"))
	cms.Publish(post(39, "lost"))
	r.deliver(announced)
	r.awaitQuiet()
	assert.Contains(t, describe(r.memory("hook").heard()), "upsert 39 by sync")
}
