package github_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/destinations"
	"github.com/cmsgate/cmsgate/destinations/destinationtest"
	"github.com/cmsgate/cmsgate/destinations/github"
)

func keysFor(origin string) string {
	return "repository: acme/web.site\ntoken: " + destinationtest.Secret + "\napi_url: " + origin
}

func summaryJSON(t *testing.T) string {
	t.Helper()
	summary, err := json.Marshal(destinationtest.Summary())
	require.NoError(t, err)
	return string(summary)
}

func TestContract(t *testing.T) {
	t.Run("repository dispatch", func(t *testing.T) { destinationtest.RunHTTP(t, github.Type, keysFor) })
	t.Run("workflow dispatch", func(t *testing.T) {
		destinationtest.RunHTTP(t, github.Type, func(origin string) string { return keysFor(origin) + "\nworkflow: deploy.yml" })
	})
}

func TestRepositoryDispatch(t *testing.T) {
	receiver := destinationtest.NewReceiver(t, destinationtest.Status(http.StatusNoContent))
	destinationtest.New(t, github.Type, keysFor(receiver.URL+"/api/v3/")).Call(t.Context())
	call := receiver.Only(t)
	assert.Equal(t, "/api/v3/repos/acme/web.site/dispatches", call.URI)
	assert.Equal(t, "Bearer "+destinationtest.Secret, call.Header.Get("Authorization"))
	assert.JSONEq(t, `{"event_type": "cmsgate", "client_payload": `+summaryJSON(t)+`}`, string(call.Body))
}

func TestWorkflowDispatch(t *testing.T) {
	receiver := destinationtest.NewReceiver(t, destinationtest.Status(http.StatusOK))
	keys := keysFor(receiver.URL) + "\nworkflow: .github/workflows/deploy.yml\nref: live\ninputs: {draft: false}"
	destinationtest.New(t, github.Type, keys).Call(t.Context())
	call := receiver.Only(t)
	assert.Equal(t, "/repos/acme/web.site/actions/workflows/deploy.yml/dispatches", call.URI)
	assert.JSONEq(t, fmt.Sprintf(`{"ref": "live", "inputs": {"draft": "false", "summary": %q}}`, summaryJSON(t)), string(call.Body))
}

func TestWorkflowThatDeclaresNoSummaryStillRuns(t *testing.T) {
	receiver := destinationtest.NewReceiver(t, func(w http.ResponseWriter, _ *http.Request, call destinationtest.Request) {
		if strings.Contains(string(call.Body), "summary") {
			http.Error(w, `{"message": "Unexpected inputs provided: [\"summary\"]"}`, http.StatusUnprocessableEntity)
		}
	})
	outcome := destinationtest.New(t, github.Type, keysFor(receiver.URL)+"\nworkflow: 42").Call(t.Context())
	assert.Equal(t, destinations.Done, outcome.Status)
	require.Len(t, receiver.Requests(), 2)
	assert.JSONEq(t, `{"ref": "main"}`, string(receiver.Requests()[1].Body))
}

func TestThrottling(t *testing.T) {
	inAnHour := strconv.FormatInt(time.Now().Add(time.Hour).Unix(), 10)
	for want, header := range map[time.Duration]http.Header{
		10 * time.Minute: {"Retry-After": {"600"}, "X-Ratelimit-Remaining": {"0"}, "X-Ratelimit-Reset": {inAnHour}},
		time.Hour:        {"X-Ratelimit-Remaining": {"0"}, "X-Ratelimit-Reset": {inAnHour}},
		time.Minute:      {"X-Ratelimit-Remaining": {"4000"}, "X-Ratelimit-Reset": {inAnHour}},
	} {
		for _, status := range []int{http.StatusForbidden, http.StatusTooManyRequests} {
			receiver := destinationtest.NewReceiver(t, func(w http.ResponseWriter, _ *http.Request, _ destinationtest.Request) {
				maps.Copy(w.Header(), header)
				w.WriteHeader(status)
			})
			outcome := destinationtest.New(t, github.Type, keysFor(receiver.URL)).Call(t.Context())
			assert.Equal(t, destinations.Failed, outcome.Status)
			assert.InEpsilon(t, want.Seconds(), outcome.RetryAfter.Seconds(), 0.05)
		}
	}
}

func TestBadKeys(t *testing.T) {
	const repository = "repository: acme/site\n"
	for keys, want := range map[string]string{
		"repository: https://github.com/acme/site":                                   "must be owner/name",
		"repository: acme/..":                                                        "must be owner/name",
		repository + "event_type: " + strings.Repeat("e", 101):                       "100 characters",
		repository + "ref: main":                                                     "workflow: is required",
		repository + "workflow: Deploy":                                              "file name",
		repository + "workflow: ../a.yml":                                            "file name",
		repository + "workflow: a.yml\nevent_type: go":                               "event_type: does not apply",
		repository + "workflow: a.yml\ninputs: {summary: x}":                         "is set by cmsgate",
		repository + "workflow: a.yml\ninputs:\n  a: " + strings.Repeat("x", 20<<10): "16 KiB",
	} {
		_, err := destinationtest.Parse(t, github.Type, "token: abc\n"+keys)
		assert.ErrorContains(t, err, want)
	}
}
