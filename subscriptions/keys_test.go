package subscriptions_test

import (
	"net/http"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/internal/harness"
	"github.com/cmsgate/cmsgate/subscriptions"
)

func TestOffUnlessConfigured(t *testing.T) {
	f := start(t, "")
	assert.Equal(t, http.StatusNotFound, client{f, "any"}.call(http.MethodGet, "", "").Code)
	_, err := f.Subscriptions.CreateKey(t.Context(), "zapier", []string{"blog"})
	assert.ErrorIs(t, err, subscriptions.ErrOff)
}

func TestBadConfig(t *testing.T) {
	for keys, want := range map[string]string{
		"max_per_key: 5":               "subscriptions.secret: is required",
		"secret: short":                "at least 16 characters",
		"secret: ''":                   "at least 16 characters",
		secret + ", allow: [intranet]": "subscriptions.allow: must be an address or a range",
		secret + ", max_per_key: 0":    "at least 1",
		secret + ", quiet: 1s":         "does not apply",
	} {
		_, err := load(t, t.TempDir(), keys)
		assert.ErrorContains(t, err, want, keys)
	}
}

func TestBadKeys(t *testing.T) {
	f := start(t, secret)
	f.newKey("Zapier", "BLOG")
	for want, key := range map[string]subscriptions.Key{
		"already named":      {Name: "zapier", Sources: []string{"site"}},
		"name: is up to 63":  {Name: "a/b", Sources: []string{"site"}},
		"name at least one":  {Name: "make"},
		"no source is named": {Name: "make", Sources: []string{"shop"}},
	} {
		_, err := f.Subscriptions.CreateKey(t.Context(), key.Name, key.Sources)
		assert.ErrorContains(t, err, want)
	}
	_, err := f.Subscriptions.RevokeKey(t.Context(), "make")
	assert.ErrorIs(t, err, subscriptions.ErrNotFound)
	for _, token := range []string{"", "cgk_WRONG"} {
		assert.Equal(t, http.StatusUnauthorized, client{f, token}.call(http.MethodGet, "", "").Code)
	}
}

func TestOneKeyNeverSeesAnothers(t *testing.T) {
	f := start(t, onLoopback)
	ann, bob := f.newKey("ann", "blog"), f.newKey("bob", "site")
	annHook, bobHook := harness.NewReceiver(t), harness.NewReceiver(t)
	anns, bobs := ann.subscribe(annHook.URL, ""), bob.subscribe(bobHook.URL, "")
	onBlog, onSite := f.publish("blog", 1), f.publish("site", 1)
	assert.Equal(t, []string{onBlog}, eventIDs(annHook.AwaitTaken(1)))
	assert.Equal(t, []string{onSite}, eventIDs(bobHook.AwaitTaken(1)))
	assert.Len(t, bob.deliveries(bobs.ID, ""), 1, "nothing else was queued")

	require.Len(t, bob.list(), 1)
	assert.Equal(t, bobs.ID, bob.list()[0].ID)
	samples := get[[]event.Event](bob, "/samples")
	require.Len(t, samples, 1)
	assert.Equal(t, onSite, samples[0].ID)

	missing := bob.call(http.MethodGet, "/missing", "")
	assert.Equal(t, http.StatusNotFound, missing.Code)
	assert.Equal(t, missing.Body, bob.call(http.MethodGet, "/"+anns.ID, "").Body)
	assert.Equal(t, missing.Body, bob.call(http.MethodGet, "/"+anns.ID+"/deliveries", "").Body)
	assert.Equal(t, missing.Body, bob.call(http.MethodDelete, "/"+anns.ID, "").Body)
	assert.Equal(t, http.StatusBadRequest, bob.call(http.MethodPost, "", request(bobHook.URL, `"sources": ["site", "Blog"]`)).Code)
	assert.Equal(t, http.StatusBadRequest, bob.call(http.MethodGet, "/samples?sources=blog", "").Code)
	assert.Len(t, ann.list(), 1)
}

func TestRevokingEndsAKeysSubscriptions(t *testing.T) {
	f := start(t, onLoopback)
	zapier := f.newKey("zapier", "blog")
	down := answering(t, http.StatusServiceUnavailable)
	id := zapier.subscribe(down.URL, "").ID
	zapier.subscribe(down.URL, "")
	f.publish("blog", 1)
	zapier.awaitFailure(id)
	// A request that signed in just before the key went.
	late, err := f.Subscriptions.SignIn(t.Context(), zapier.token)
	require.NoError(t, err)

	revoked, err := f.Subscriptions.RevokeKey(t.Context(), "Zapier")
	require.NoError(t, err)
	assert.Equal(t, 2, revoked.Subscriptions)
	assert.Empty(t, f.Ingest.Routes("blog"))
	assert.Equal(t, http.StatusUnauthorized, zapier.call(http.MethodGet, "", "").Code)
	assert.Empty(t, f.newKey("zapier", "blog").list())
	_, err = late.Subscribe(t.Context(), subscriptions.Request{TargetURL: down.URL})
	assert.ErrorIs(t, err, subscriptions.ErrUnknownKey)
	f.awaitNothingLeft()
}

func TestCapPerKey(t *testing.T) {
	f := start(t, onLoopback+", max_per_key: 3")
	zapier, url := f.newKey("zapier", "blog"), harness.NewReceiver(t).URL
	var rush sync.WaitGroup
	for range 10 {
		rush.Go(func() { zapier.call(http.MethodPost, "", request(url, "")) })
	}
	rush.Wait()
	require.Len(t, zapier.list(), 3)
	assert.Equal(t, http.StatusConflict, zapier.call(http.MethodPost, "", request(url, "")).Code)
	f.newKey("make", "blog").subscribe(url, "")
	zapier.call(http.MethodDelete, "/"+zapier.list()[0].ID, "")
	zapier.subscribe(url, "")
}
