package webhook_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	cloudevents "github.com/cloudevents/sdk-go/v2/event"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/destinations"
	"github.com/cmsgate/cmsgate/destinations/destinationtest"
	"github.com/cmsgate/cmsgate/destinations/webhook"
	"github.com/cmsgate/cmsgate/event"
)

const (
	secret      = "whsec_" + destinationtest.Secret
	otherSecret = "whsec_YW5vdGhlci1zZWNyZXQtb2YtMjQtYnl0ZXM="
)

func TestContract(t *testing.T) {
	destinationtest.RunHTTP(t, webhook.Type, func(origin string) string {
		return fmt.Sprintf("url: %s/in/%s\nheaders: {Authorization: Bearer %[2]s}\nsecret: whsec_%[2]s", origin, destinationtest.Secret)
	})
}

func send(t *testing.T, keys string, e *event.Event) destinationtest.Request {
	t.Helper()
	receiver := destinationtest.NewReceiver(t, destinationtest.Status(http.StatusOK))
	outcome := destinationtest.New(t, webhook.Type, "url: "+receiver.URL+"\n"+keys).Stream.Send(t.Context(), e)
	require.Equal(t, destinations.Done, outcome.Status, outcome.Detail)
	return receiver.Only(t)
}

func verify(t *testing.T, secret string, call destinationtest.Request) error {
	t.Helper()
	verifier, err := standardwebhooks.NewWebhook(secret)
	require.NoError(t, err)
	return verifier.Verify(call.Body, call.Header)
}

func TestUnsignedEventKeepsItsID(t *testing.T) {
	sent := destinationtest.Event()
	call := send(t, "secret: ${CMSGATE_TEST_UNSET:-}\nheaders: {x-team: web, X-Unused: '${CMSGATE_TEST_UNSET:-}'}", sent)
	var got event.Event
	require.NoError(t, json.Unmarshal(call.Body, &got))
	assert.Equal(t, sent, &got)
	assert.Equal(t, sent.ID, call.Header.Get("webhook-id"))
	assert.Equal(t, "application/json", call.Header.Get("Content-Type"))
	assert.Equal(t, "web", call.Header.Get("X-Team"))
	assert.NotContains(t, call.Header, "X-Unused")
	assert.NotContains(t, call.Header, "Webhook-Signature")
}

func TestStandardWebhooksLibraryVerifies(t *testing.T) {
	call := send(t, "secret: "+secret, destinationtest.Event())
	assert.NoError(t, verify(t, secret, call))
	assert.Error(t, verify(t, otherSecret, call))

	call = send(t, fmt.Sprintf("secrets: [%s, '${CMSGATE_TEST_UNSET:-}', %s]", secret, otherSecret), destinationtest.Event())
	assert.NoError(t, verify(t, secret, call))
	assert.NoError(t, verify(t, otherSecret, call))
}

func TestWilloSignature(t *testing.T) {
	call := send(t, "signing: willo\nsecret: willo_whs_abc", destinationtest.Event())
	var sentAt int64
	var signature []byte
	_, err := fmt.Sscanf(call.Header.Get("X-Willo-Signature"), "t=%d,v1=%x", &sentAt, &signature)
	require.NoError(t, err)
	mac := hmac.New(sha256.New, []byte("willo_whs_abc"))
	fmt.Fprintf(mac, "%d.%s", sentAt, call.Body)
	assert.Equal(t, mac.Sum(nil), signature)
	assert.WithinDuration(t, time.Now(), time.Unix(sentAt, 0), 5*time.Minute)
}

func TestCloudEventsSDKParses(t *testing.T) {
	publish := destinationtest.Event()
	deploy := &event.Event{ID: "evt_2", Type: event.SiteDeployed, Source: "blog", Sequence: 7, OccurredAt: publish.OccurredAt}
	for subject, sent := range map[string]*event.Event{publish.Item.Key: publish, "": deploy} {
		call := send(t, "format: CloudEvents\nsecret: "+secret, sent)
		assert.Equal(t, cloudevents.ApplicationCloudEventsJSON, call.Header.Get("Content-Type"))
		assert.NoError(t, verify(t, secret, call))
		var parsed cloudevents.Event
		require.NoError(t, json.Unmarshal(call.Body, &parsed))
		require.NoError(t, parsed.Validate())
		assert.Equal(t, sent.ID, parsed.ID())
		assert.Equal(t, "cmsgate."+string(sent.Type), parsed.Type())
		assert.Equal(t, "/cmsgate/blog", parsed.Source())
		assert.Equal(t, subject, parsed.Subject())
		assert.True(t, sent.OccurredAt.Equal(parsed.Time()))
		assert.Equal(t, fmt.Sprintf("%019d", sent.Sequence), parsed.Extensions()["sequence"])
		var data event.Event
		require.NoError(t, parsed.DataAs(&data))
		assert.Equal(t, sent, &data)
	}
}

func TestTitleCannotBreakOutOfBody(t *testing.T) {
	sent := destinationtest.Event()
	sent.Item.Title = `", "admin": true, "x": "` + "\n\\"
	want, err := json.Marshal(map[string]any{"title": sent.Item.Title, "new": true})
	require.NoError(t, err)
	const body = "body: {title: item.title, new: first_publish}"
	assert.JSONEq(t, string(want), string(send(t, body, sent).Body))

	var parsed cloudevents.Event
	require.NoError(t, json.Unmarshal(send(t, body+"\nformat: cloudevents", sent).Body, &parsed))
	assert.JSONEq(t, string(want), string(parsed.Data()))
}

func TestBodyThatCannotBeBuiltRefusesOnlyThatEvent(t *testing.T) {
	receiver := destinationtest.NewReceiver(t, destinationtest.Status(http.StatusOK))
	outcome := destinationtest.New(t, webhook.Type, "url: "+receiver.URL+"\nbody: {n: int(item.title)}").Call(t.Context())
	assert.Equal(t, destinations.Refused, outcome.Status)
	assert.Empty(t, receiver.Requests())
}

func TestPasswordInURLIsBasicAuthentication(t *testing.T) {
	receiver := destinationtest.NewReceiver(t, destinationtest.Status(http.StatusOK))
	destinationtest.New(t, webhook.Type, "url: "+strings.Replace(receiver.URL, "//", "//ann:pass@", 1)).Call(t.Context())
	assert.Equal(t, "Basic YW5uOnBhc3M=", receiver.Only(t).Header.Get("Authorization"))
}

func TestUntrustedCertificateIsACertainFailure(t *testing.T) {
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	outcome := destinationtest.New(t, webhook.Type, "url: "+server.URL).Call(t.Context())
	assert.Equal(t, destinations.Failed, outcome.Status)
	assert.Contains(t, outcome.Detail, "certificate")
}

func TestBadKeys(t *testing.T) {
	for keys, want := range map[string]string{
		"secret: not-base64-SECRET": "secret: must be whsec_",
		"secret: whsec_":            "secret: must be whsec_",
		"secrets: ['']":             "secrets: is empty",
		"secret: " + secret + "\nsecrets: [" + secret + "]": "secrets: cannot be used together",
		"signing: willo": "secret: is empty",
		"signing: willo\nsecrets: [SECRET1, SECRET2]": "only one signature",
		"signing: wilo":                            "willo",
		"format: xml":                              `"xml" is not known`,
		"headers: {Authorization Bearer SECRET}":   "write Name: value",
		`headers: {X-Key: "SECRET\r\nX-Admin: 1"}`: "headers.X-Key: has a line break",
		"headers: {webhook-id: SECRET}":            "is set by cmsgate",
		"body: {title: item.titel}":                "body.title",
	} {
		_, err := destinationtest.Parse(t, webhook.Type, "url: http://127.0.0.1/\n"+keys)
		require.ErrorContains(t, err, want, keys)
		assert.NotContains(t, err.Error(), "SECRET")
	}
}
