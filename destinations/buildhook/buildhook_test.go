package buildhook_test

import (
	"encoding/json"
	"net/http"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/destinations"
	"github.com/cmsgate/cmsgate/destinations/buildhook"
	"github.com/cmsgate/cmsgate/destinations/destinationtest"
)

func TestContract(t *testing.T) {
	destinationtest.RunHTTP(t, buildhook.Type, func(origin string) string {
		return "url: " + origin + "/api/v4/projects/1/trigger/pipeline?ref=main&token=" + destinationtest.Secret
	})
}

func TestCallCarriesASignedSummary(t *testing.T) {
	receiver := destinationtest.NewReceiver(t, destinationtest.Status(http.StatusCreated))
	keys := "url: " + receiver.URL + "/hook?clear_cache=true\nheaders: {X-Site: blog}\nsecret: whsec_" + destinationtest.Secret
	outcome := destinationtest.New(t, buildhook.Type, keys).Call(t.Context())
	assert.Equal(t, destinations.Outcome{Status: destinations.Done, Detail: "requested (HTTP 201)"}, outcome)

	call := receiver.Only(t)
	assert.Equal(t, "/hook?clear_cache=true", call.URI)
	assert.Equal(t, "blog", call.Header.Get("X-Site"))
	var summary destinations.Summary
	require.NoError(t, json.Unmarshal(call.Body, &summary))
	assert.Equal(t, destinationtest.Summary(), summary)
	verifier, err := standardwebhooks.NewWebhook(destinationtest.Secret)
	require.NoError(t, err)
	assert.NoError(t, verifier.Verify(call.Body, call.Header))
}
