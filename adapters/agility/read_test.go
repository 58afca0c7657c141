package agility_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/adapters/adaptertest"
	"github.com/cmsgate/cmsgate/adapters/agility"
	"github.com/cmsgate/cmsgate/adapters/agility/agilitytest"
	"github.com/cmsgate/cmsgate/event"
)

const fast = "rate_limit: 100/5ms"

func start(t *testing.T, posts int, api ...string) (*agilitytest.CMS, adapters.Source) {
	t.Helper()
	cms := agilitytest.Start()
	t.Cleanup(cms.Close)
	for id := range posts {
		cms.Publish(agilitytest.Item{ID: id + 1, Fields: map[string]any{"title": "Post"}})
	}
	return cms, adaptertest.New(t, agility.Type, "api: "+cms.API(api...))
}

func feedOf(source adapters.Source) adapters.Feed {
	return source.(adapters.Readable).Reader().(adapters.Feed)
}

func wants(collection string, first, last int) (all []adapters.Want) {
	for id := first; id <= last; id++ {
		all = append(all, adapters.Want{Item: event.Item{Kind: event.KindContent, ID: fmt.Sprint(id), Locale: "en-us", Collection: collection}})
	}
	return all
}

func TestReadsKeepTheDocumentedRate(t *testing.T) {
	cms, source := start(t, 12)
	assert.Len(t, adaptertest.Read(t, source, wants("", 1, 12)...), 12)
	assert.LessOrEqual(t, cms.Peak(time.Second), 10)
}

func TestManyItemsAreReadThroughTheirList(t *testing.T) {
	cms, source := start(t, 600, fast)
	asked := wants("posts", 1, 602)
	asked[601].ConfirmAbsence = true
	readings := adaptertest.Read(t, source, asked...)
	require.Len(t, readings, 602)
	assert.Equal(t, []bool{true, false, false}, []bool{readings["600"].Live, readings["601"].Live, readings["602"].Live})
	assert.Equal(t, []int{3, 1}, []int{cms.Requests("/list/"), cms.Requests("/item/")})
}

func TestFailedListIsNoProofOfAbsence(t *testing.T) {
	cms, source := start(t, 6, fast)
	cms.Fail("/list/", http.StatusRequestTimeout, 1)
	cms.Fail("/item/1", http.StatusTooManyRequests, 2)
	cms.Fail("/item/2", http.StatusFound, 1)
	readings := adaptertest.Read(t, source, wants("posts", 1, 6)...)
	assert.True(t, readings["1"].Live)
	assert.ErrorContains(t, readings["2"].Err, "HTTP 302")
}

func TestChangesEndOnlyWhenTheTokenStops(t *testing.T) {
	cms, source := start(t, 300, fast)
	cms.Unpublish(agilitytest.Item{ID: 1})
	cms.Busy(2)
	cms.EmptyPages(2)
	live, page := map[bool]int{}, adapters.Changes{More: true}
	for page.More {
		var err error
		page, err = feedOf(source).Changes(t.Context(), event.KindContent, "en-us", page.Cursor)
		require.NoError(t, err)
		for _, record := range page.Records {
			live[record.Live]++
		}
	}
	assert.Equal(t, map[bool]int{true: 299, false: 1}, live)
	assert.Equal(t, "301000", page.Cursor, "the closing token 0 is not kept")
}

func TestHistory(t *testing.T) {
	cms, source := start(t, 0)
	history, access := source.(adapters.History), adapters.HistoryAccess{Token: agilitytest.ManagementToken}
	id, now := cms.AddWebhook("https://hooks.example.com/hooks/site"), time.Now()
	body := cms.Publish(agilitytest.Item{ID: 39})
	for n := range 300 {
		cms.AddDelivery(id, agilitytest.Delivery{ID: fmt.Sprint(n), Payload: body, Time: now.Add(-time.Duration(n) * time.Hour), Succeeded: n > 0})
	}
	webhooks, err := history.Webhooks(t.Context(), access)
	require.NoError(t, err)
	require.Len(t, webhooks, 1)
	assert.Equal(t, "/hooks/site", webhooks[0].URL.Reveal().Path)

	var all []adapters.PastDelivery
	for delivery, err := range history.Deliveries(t.Context(), access, webhooks[0].ID, now.Add(-249*time.Hour)) {
		require.NoError(t, err)
		all = append(all, delivery)
	}
	require.Len(t, all, 250)
	assert.Equal(t, []bool{false, true}, []bool{all[0].Succeeded, all[1].Succeeded})
	parsed, err := source.Parse(all[0].Header, all[0].Payload)
	require.NoError(t, err)
	assert.Equal(t, []string{"0", "39"}, []string{parsed.DeliveryID, parsed.Event.Item.ID})

	_, err = history.Webhooks(t.Context(), adapters.HistoryAccess{Token: "expired-token"})
	require.ErrorContains(t, err, "HTTP 401")
	assert.NotContains(t, err.Error(), "expired-token")
}
