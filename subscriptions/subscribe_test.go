package subscriptions_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/destinations/destinationtest"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/internal/harness"
	"github.com/cmsgate/cmsgate/queue"
	"github.com/cmsgate/cmsgate/store"
	"github.com/cmsgate/cmsgate/subscriptions"
)

func TestEachSubscriptionHasItsOwnFilterAndSecret(t *testing.T) {
	f := start(t, onLoopback)
	zapier := f.newKey("zapier", "blog", "site")
	allHook, newsHook := harness.NewReceiver(t), harness.NewReceiver(t)
	all := zapier.subscribe(allHook.URL, "")
	news := zapier.subscribe(newsHook.URL, `"sources": ["blog"], "collections": ["News"], "when": "item.id != '2'"`)
	f.publish("blog", 1)
	f.receive("blog", event.Item{ID: "2", Collection: "news"})
	f.receive("site", event.Item{ID: "3", Collection: "news"})
	wanted := f.receive("blog", event.Item{ID: "4", Collection: "news"})
	allHook.AwaitTaken(4)
	call := newsHook.AwaitTaken(1)[0]
	assert.Equal(t, wanted, call.Event.ID)
	assert.Len(t, zapier.deliveries(news.ID, ""), 1)

	for secret, verifies := range map[string]bool{news.Secret: true, all.Secret: false} {
		verifier, err := standardwebhooks.NewWebhook(secret)
		require.NoError(t, err)
		assert.Equal(t, verifies, verifier.Verify(call.Body, call.Header) == nil)
	}
	all.Secret, news.Secret = "", ""
	assert.Equal(t, []subscriptions.Subscription{all, news}, zapier.list(), "the secret is shown once")
	assert.Equal(t, allHook.URL, all.TargetURL)
}

func TestBadRequests(t *testing.T) {
	zapier := start(t, secret).newKey("zapier", "blog")
	// No event is sent in this test, so nothing is ever called.
	const url = "https://hooks.example.com/1"
	for body, want := range map[string]string{
		``:                                       "send JSON such as",
		`{}`:                                     "target_url: must be a full address",
		request(url, `"type": ["ping"]`):         `unknown field \"type\"`,
		request(url, `"types": ["publishd"]`):    "match.types",
		request(url, `"when": "item.titel"`):     "match.when",
		request("http://hooks.example.com/", ""): "must start with https://",
		request("https://127.0.0.1/", ""):        "must be a public HTTPS address",
	} {
		answer := zapier.call(http.MethodPost, "", body)
		assert.Equal(t, http.StatusBadRequest, answer.Code, body)
		assert.Contains(t, answer.Body.String(), want)
	}
	assert.Equal(t, http.StatusRequestEntityTooLarge, zapier.call(http.MethodPost, "", request(url+strings.Repeat("a", 20<<10), "")).Code)
	assert.JSONEq(t, "[]", zapier.call(http.MethodGet, "", "").Body.String())

	id := zapier.subscribe(url, "").ID
	for _, query := range []string{"status=dead", "before=x"} {
		assert.Equal(t, http.StatusBadRequest, zapier.call(http.MethodGet, "/"+id+"/deliveries?"+query, "").Code)
	}
}

func TestUnsubscribingDropsTheBacklog(t *testing.T) {
	f := start(t, onLoopback)
	zapier := f.newKey("zapier", "blog")
	id := zapier.subscribe(harness.NewReceiver(t).URL, "").ID
	line, _ := f.Queue.Line(subscriptions.Prefix + id)
	require.NoError(t, f.DB.Write(t.Context(), func(tx *store.Tx) error { return f.Queue.SetState(tx, line, queue.Paused) }))
	require.NoError(t, f.DB.Write(t.Context(), func(tx *store.Tx) (err error) {
		for n := int64(1); n <= 2400 && err == nil; n++ {
			err = f.Queue.Enqueue(tx, line, queue.Job{Item: 1 + n%1200, Sequence: n})
		}
		return err
	}))
	assert.Equal(t, http.StatusNoContent, zapier.call(http.MethodDelete, "/"+id, "").Code)
	assert.Empty(t, f.Ingest.Routes("blog"))
	assert.Equal(t, http.StatusNotFound, zapier.call(http.MethodDelete, "/"+id, "").Code)
	f.awaitNothingLeft()
}

func TestGoneEndsASubscription(t *testing.T) {
	t.Parallel()
	f := start(t, onLoopback)
	zapier, gone := f.newKey("zapier", "blog"), answering(t, http.StatusGone)
	zapier.subscribe(gone.URL, "")
	f.publish("blog", 1)
	f.eventually("it to leave the list", func() bool { return len(zapier.list()) == 0 })
	f.reload(onLoopback)
	f.publish("blog", 2)
	f.awaitNothingLeft()
	assert.Len(t, gone.Calls(), 1)
}

func TestDeliveryLogAndFailures(t *testing.T) {
	f := start(t, onLoopback)
	zapier := f.newKey("zapier", "blog")
	hook := destinationtest.NewReceiver(t, func(w http.ResponseWriter, _ *http.Request, call destinationtest.Request) {
		var e event.Event
		assert.NoError(t, json.Unmarshal(call.Body, &e))
		http.Error(w, call.URI, map[string]int{"1": http.StatusOK, "2": http.StatusBadRequest, "3": http.StatusNotFound}[e.Item.ID])
	})
	id := zapier.subscribe(hook.URL+"/"+destinationtest.Secret, "").ID
	ids := []string{f.publish("blog", 1), f.publish("blog", 2), f.publish("blog", 3), f.publish("blog", 3)}
	want := []string{
		ids[3] + " pending ", ids[2] + " retrying HTTP 404: [secret]", ids[1] + " failed HTTP 400: [secret]", ids[0] + " delivered ",
	}
	lines := func(query string) (lines []string) {
		for _, d := range zapier.deliveries(id, query) {
			lines = append(lines, fmt.Sprint(d.EventID, " ", d.Status, " ", d.Error))
		}
		return lines
	}
	f.eventually("the log to settle", func() bool { return slices.Equal(want, lines("")) })
	assert.Equal(t, want[2:3], lines("status=failed"))
	assert.Equal(t, want[2:], lines(fmt.Sprint("before=", zapier.deliveries(id, "")[1].Sequence)))
}

func TestAddressIsCheckedAgainWhenConnecting(t *testing.T) {
	f := start(t, onLoopback)
	zapier, hook := f.newKey("zapier", "blog"), harness.NewReceiver(t)
	id := zapier.subscribe(hook.URL, "").ID
	f.reload(secret)
	f.publish("blog", 1)
	assert.Contains(t, zapier.awaitFailure(id), "no public address")
	assert.Empty(t, hook.Calls())
}

func TestRotatingTheSealingSecret(t *testing.T) {
	const first, second, rest = "the-first-secret-0123", "the-second-secret-0123", ", allow: 127.0.0.1, retry: {first: 5ms, max: 20ms}"
	f := start(t, "secret: "+first+rest)
	zapier, hook := f.newKey("zapier", "blog"), harness.NewReceiver(t)
	id := zapier.subscribe(hook.URL, "").ID

	f.reload("secret: " + second + rest)
	f.publish("blog", 1)
	assert.Contains(t, zapier.awaitFailure(id), "another subscriptions.secret")
	f.reload("secret: [" + second + ", " + first + "]" + rest)
	hook.AwaitTaken(1)
	f.reload("secret: " + second + rest)
	f.publish("blog", 2)
	hook.AwaitTaken(2)
}

func TestSwitchingOffKeepsSubscriptionsAndTheirWork(t *testing.T) {
	f := start(t, onLoopback)
	zapier, hook := f.newKey("zapier", "blog"), answering(t, http.StatusServiceUnavailable)
	id := zapier.subscribe(hook.URL, "").ID
	waiting := f.publish("blog", 1)
	f.eventually("a retry", func() bool { return len(zapier.deliveries(id, "status=retrying")) == 1 })
	f.reload("")
	assert.Empty(t, f.Ingest.Routes("blog"))
	assert.Equal(t, http.StatusNotFound, zapier.call(http.MethodGet, "", "").Code)
	hook.Answer(nil)
	f.reload(onLoopback)
	assert.Equal(t, waiting, hook.AwaitTaken(1)[0].Event.ID)
}

func TestSamplesAreShapedLikeLiveEvents(t *testing.T) {
	f := start(t, onLoopback)
	zapier, hook := f.newKey("zapier", "blog"), harness.NewReceiver(t)
	const path = "/samples?types=content.published,content.saved&collections=news"
	madeUp := get[[]map[string]json.RawMessage](zapier, path)
	require.Len(t, madeUp, 1)
	assert.JSONEq(t, "[]", zapier.call(http.MethodGet, "/samples?types=content.saved", "").Body.String())

	zapier.subscribe(hook.URL, `"collections": ["news"]`)
	for id := 1; id <= 4; id++ {
		f.receive("blog", event.Item{ID: fmt.Sprint(id), Collection: "news"})
		hook.AwaitTaken(id)
	}
	f.publish("blog", 5)
	live := hook.Calls()[3].Body
	recent := get[[]json.RawMessage](zapier, path)
	require.Len(t, recent, 3)
	assert.JSONEq(t, string(live), string(recent[0]))

	var fields map[string]json.RawMessage
	require.NoError(t, json.Unmarshal(live, &fields))
	assert.Equal(t, slices.Sorted(maps.Keys(fields)), slices.Sorted(maps.Keys(madeUp[0])))
}
