package willo_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/adapters/adaptertest"
	"github.com/cmsgate/cmsgate/adapters/willo"
	"github.com/cmsgate/cmsgate/event"
)

func TestContract(t *testing.T) {
	of := func(is event.Type, reason event.Reason, title string) event.Event {
		e := event.Event{
			Type: is, Reason: reason, Site: "b7e2", Actor: &event.Actor{Kind: "user", ID: "willo:user:3f1c"},
			OccurredAt: time.Date(2026, 11, 10, 14, 3, 22, 418_000_000, time.UTC),
		}
		if is.Action() != event.None {
			e.Item = &event.Item{Kind: event.KindContent, ID: "412", Collection: "blog", Slug: "spring", Title: title, URL: "https://www.example.com/blog/spring/"}
		}
		return e
	}
	deployed := of(event.SiteDeployed, "", "")
	deployed.Actor = &event.Actor{Kind: "system", ID: "willo:system"}
	adaptertest.Suite{Type: willo.Type, Fixtures: map[string]adapters.Delivery{
		"published":                {Event: of(event.Published, "", "Spring")},
		"published_while_drafting": {Event: of(event.Published, "", "Spring"), AwaitsDeploy: true},
		"published_again":          {Event: of(event.Published, "", "Spring"), Republished: true},
		"unpublished":              {Event: of(event.Removed, event.Unpublished, "Spring")},
		"deleted":                  {Event: of(event.Removed, event.Deleted, "")},
		"deployed":                 {Event: deployed},
		"ping":                     {Event: of(event.Ping, "", "")},
		"unknown":                  {Event: of(event.Unknown, "", "")},
	}}.Run(t)
}

func FuzzParse(f *testing.F) { adaptertest.FuzzParse(f, willo.Type) }

func FuzzSignature(f *testing.F) {
	adaptertest.FuzzHeader(f, willo.Type, "X-Willo-Signature", "", "t=,v1=", "t=1800000000,v1=", "t=1800000000,v1=zz,=,")
}

func TestSignatureMadeWithOpenSSL(t *testing.T) {
	const mac = "3b49ae61ecfe4cee9a0cf29e9062420d3cb5a8cf4fafd81f57466a6937502df1"
	source := adaptertest.WithSecrets(t, willo.Type, "willo_whs_example")
	for _, signature := range []string{"t=1800000000,v1=" + mac, "v2=new, v1=00, v1=" + mac + ", t=1800000000"} {
		request := adapters.Request{Body: []byte(`{"id":"a","event":"ping"}`), Time: time.Unix(1800000000, 0), Header: http.Header{
			"X-Willo-Signature": {signature}, "X-Willo-Delivery": {"not signed"}, "X-Willo-Event": {"content.deleted"},
		}}
		require.NoError(t, source.Verify(request))
		delivery, err := source.Parse(request.Header, request.Body)
		require.NoError(t, err)
		assert.Equal(t, adapters.Delivery{Identity: "a", Event: event.Event{Type: event.Ping, Raw: request.Body}}, delivery)
	}
}

func TestItemIDs(t *testing.T) {
	source := adaptertest.New(t, willo.Type, "")
	for written, id := range map[string]string{
		`412`: "412", `"412"`: "412", `412.0`: "412", `"it_9f"`: "it_9f", `"12e4"`: "12e4",
		`0`: "", `"0"`: "", `-1`: "", `null`: "", `{}`: "", `"/blog/a"`: "",
	} {
		delivery, err := source.Parse(nil, fmt.Appendf(nil, `{"event": "content.deleted", "data": {"item_id": %s}}`, written))
		if id == "" {
			assert.ErrorContains(t, err, "item_id", written)
		} else if assert.NoError(t, err, written) {
			assert.Equal(t, id, delivery.Event.Item.ID)
		}
	}
}
