package agility_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/adapters/adaptertest"
	"github.com/cmsgate/cmsgate/adapters/agility"
	"github.com/cmsgate/cmsgate/event"
)

var changed = time.Date(2019, 11, 6, 15, 10, 24, 990_589_900, time.UTC)

func TestContract(t *testing.T) {
	content := event.Item{Kind: event.KindContent, ID: "39", Locale: "en-us", Collection: "posts", Version: 300}
	page := event.Item{Kind: event.KindPage, ID: "2", Locale: "en-us", Version: 76}
	of := func(is event.Type, item event.Item) adapters.Delivery {
		return adapters.Delivery{Event: event.Event{Type: is, Site: "046a1a87", OccurredAt: changed, Item: &item}}
	}
	adaptertest.Suite{Type: agility.Type, Fixtures: map[string]adapters.Delivery{
		"content_saved":             of(event.Saved, content),
		"content_published":         of(event.Published, content),
		"content_deleted":           of(event.Removed, content),
		"content_awaiting_approval": of(event.AwaitingApproval, content),
		"content_approved":          of(event.Approved, content),
		"content_declined":          of(event.Declined, content),
		"content_unknown":           of(event.Unknown, content),
		"page_saved":                of(event.Saved, page),
		"page_published":            of(event.Published, page),
		"page_deleted":              of(event.Removed, event.Item{Kind: event.KindPage, ID: "2", Locale: "en-us"}),
		"deleted_without_id":        {Event: event.Event{Type: event.SiteChanged, Site: "046a1a87"}},
	}}.Run(t)
}

func FuzzParse(f *testing.F) { adaptertest.FuzzParse(f, agility.Type) }

func FuzzSignature(f *testing.F) {
	adaptertest.FuzzHeader(f, agility.Type, "webhook-signature", "", "v1,", "v1a,AAAA v1,")
}

func FuzzTimestamp(f *testing.F) {
	adaptertest.FuzzHeader(f, agility.Type, "webhook-timestamp", "", "1e9", "+1800000000")
}

func TestSignatureMadeWithOpenSSLPassesBesideAnother(t *testing.T) {
	source := adaptertest.WithSecrets(t, agility.Type, "whsec_"+base64.StdEncoding.EncodeToString([]byte("an-invented-32-byte-example-key!")))
	const good, rolled = "v1,T2De1A/wwLcXPaOxzQ5eQI80KRjo37UcTI+IIs3BX68=", "v1,FXFAantus+70xZDTqPimI6Bg+AAAAAAAAAAAAAAAAAA="
	for _, signatures := range []string{good, rolled + " " + good, good + " " + rolled} {
		request := adapters.Request{Body: []byte(`{"state":"Published","contentID":7}`), Time: time.Unix(1800000000, 0), Header: http.Header{
			"Webhook-Id": {"1234.example"}, "Webhook-Timestamp": {"1800000000"}, "Webhook-Signature": {signatures},
		}}
		require.NoError(t, source.Verify(request))
		delivery, err := source.Parse(request.Header, request.Body)
		require.NoError(t, err)
		assert.Equal(t, "1234.example", delivery.DeliveryID)
	}
}

func TestURLToken(t *testing.T) {
	const token = "0123456789abcdef"
	source, err := adaptertest.Load(agility.Type, "url_token: "+token)
	require.NoError(t, err)
	request, err := source.Sign([]byte("{}"), "id", time.Now())
	require.NoError(t, err)
	require.NoError(t, source.Verify(request))
	for _, request.Token = range []string{"", token[1:], token + "0"} {
		assert.Equal(t, adapters.WrongToken, adaptertest.CauseOf(t, source.Verify(request)))
	}
}

func TestConfigErrors(t *testing.T) {
	const token = "url_token: 0123456789abcdef, "
	for keys, message := range map[string]string{
		"url_token: short":                                             "at least 16",
		token + "secrets: [whsec_dGVzdA==]":                            "keep one of the two",
		"secrets: [defaultlive.key]":                                   "not whsec_ followed by base64",
		token + "api: {guid: 046a1a87-u}":                              "api.key: is required",
		token + "api: {guid: 046a1a87, key: k}":                        "api.guid: must end with its region",
		token + "api: {guid: 046a1a87-u, key: k, prefixes: {de: /de}}": `"de" is not in api.locales`,
	} {
		_, err := adaptertest.Load(agility.Type, keys)
		require.ErrorContains(t, err, message)
		assert.NotContains(t, err.Error(), "defaultlive")
	}
}

func parse(t *testing.T, format string, args ...any) adapters.Delivery {
	t.Helper()
	delivery, err := adaptertest.New(t, agility.Type, "").Parse(nil, fmt.Appendf(nil, format, args...))
	require.NoError(t, err)
	return delivery
}

func TestOneChangeIsRecognisedHoweverItIsWritten(t *testing.T) {
	plain := parse(t, "%s", adaptertest.Fixtures(t)["content_published"])
	for _, at := range []string{"2019-11-06T15:10:24.9905899", "2019-11-06 15:10:24.9905899", "2019-11-06T10:10:24.9905899-05:00"} {
		odd := parse(t, `{"state": "published", "instanceGuid": "046A1A87-us2", "languageCode": "EN-US", "referenceName": "Posts",
			"contentID": "39", "contentVersionID": "300", "pageID": 0, "changeDateUTC": %q}`, at)
		odd.Event.Raw = plain.Event.Raw
		assert.Equal(t, plain, odd)
	}
}

func TestUnusableTimeLeavesNoIdentity(t *testing.T) {
	for _, at := range []string{`null`, `""`, `"yesterday"`, `17`, `"0001-01-01T00:00:00"`, `"9999-12-31T23:59:59.9999999Z"`} {
		delivery := parse(t, `{"state": "Deleted", "contentID": 39, "changeDateUTC": %s}`, at)
		assert.Zero(t, delivery.Event.OccurredAt, at)
		assert.Empty(t, delivery.Identity, at)
	}
}

func TestUnusableIDIsNeverAnItem(t *testing.T) {
	for _, id := range []string{`0`, `"0"`, `-1`, `null`, `""`, `1.5`, `{}`, `true`} {
		for state, is := range map[string]event.Type{"Deleted": event.SiteChanged, "Published": event.Unknown} {
			e := parse(t, `{"state": %q, "contentID": %s, "pageID": %[2]s}`, state, id).Event
			assert.Equal(t, is, e.Type, id)
			assert.Nil(t, e.Item, id)
		}
	}
}
