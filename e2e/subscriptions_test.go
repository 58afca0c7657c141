package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/destinations/httpcall"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/internal/harness"
	"github.com/cmsgate/cmsgate/internal/testserver"
	"github.com/cmsgate/cmsgate/subscriptions"
)

const subscriptionsConfig = harness.BothSources + `
subscriptions: {secret: a-secret-for-sealing-0123456789, allow: 127.0.0.1, timeout: 2s, retry: {first: 10ms, max: 100ms}}
`

func createKey(t *testing.T, g *harness.Gateway, name string) string {
	t.Helper()
	created := g.Run("keys", "create", name, "--source", "blog")
	require.Zero(t, created.Code, created.Stderr)
	return strings.TrimSpace(created.Stdout)
}

func trySubscribe(t *testing.T, g *harness.Gateway, key, target string) httpcall.Reply {
	t.Helper()
	address := g.URL()
	address.Path = "/subscriptions"
	return httpcall.New(1).Do(t.Context(), httpcall.Request{
		Method: http.MethodPost, URL: address, Header: http.Header{"Authorization": {"Bearer " + key}},
		Body: fmt.Appendf(nil, `{"target_url": %q}`, target),
	})
}

func subscribe(t *testing.T, g *harness.Gateway, key, target string) (subscription subscriptions.Subscription) {
	t.Helper()
	reply := trySubscribe(t, g, key, target)
	require.Equal(t, http.StatusCreated, reply.Status, reply.Describe())
	require.NoError(t, json.Unmarshal(reply.Body, &subscription))
	return subscription
}

func filesIn(t *testing.T, pattern string) (contents string) {
	t.Helper()
	paths, err := filepath.Glob(pattern)
	require.NoError(t, err)
	for _, path := range paths {
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		contents += string(content)
	}
	return contents
}

func TestSubscriptionSurvivesAKillAndLeavesNoReadableSecret(t *testing.T) {
	t.Parallel()
	harness.UnderBothRunners(t, func(t *testing.T, runner harness.Runner) {
		t.Helper()
		g, redisDir := harness.New(t, harness.InProcess, subscriptionsConfig), t.TempDir()
		if runner == harness.Asynq {
			// Redis's append-only file has everything that was ever written to it.
			g.Redis = testserver.StartRedis(t, "--appendonly", "yes", "--dir", redisDir)
			g.Configure(subscriptionsConfig)
			g.Worker = g.StartWorker()
		}
		g.Serve()
		const path = "the-path-is-a-credential"
		receiver, key := harness.NewReceiver(t), createKey(t, g, "zapier")
		receiver.Answer(func(harness.Call, *http.Request) int { return http.StatusServiceUnavailable })
		subscription := subscribe(t, g, key, receiver.URL+"/"+path)
		sent := g.Willo("blog").Deliver(change(event.Published, 1, time.Now()))
		g.AwaitLog("HTTP 503")
		written := g.Output()
		g.Serve()
		receiver.Answer(nil)

		call := receiver.AwaitTaken(1)[0]
		assert.Equal(t, sent.EventID, call.Event.ID)
		assert.Equal(t, "/"+path, call.Path)
		verifier, err := standardwebhooks.NewWebhook(subscription.Secret)
		require.NoError(t, err)
		assert.NoError(t, verifier.Verify(call.Body, call.Header))

		places := map[string]string{"the log": written, "SQLite": filesIn(t, filepath.Join(g.Dir, "data", "cmsgate.db*"))}
		if runner == harness.Asynq {
			places["Redis"] = filesIn(t, filepath.Join(redisDir, "appendonlydir", "*")) + g.Worker.Output()
		}
		for place, text := range places {
			assert.Positive(t, strings.Count(text, subscription.ID), "%s should show the subscription", place)
			for _, secret := range []string{key, path, strings.TrimPrefix(subscription.Secret, "whsec_"), "a-secret-for-sealing"} {
				assert.Zero(t, strings.Count(text, secret), "%s shows %s", place, secret)
			}
		}
	})
}

func TestGoneEndsOnlyThatSubscription(t *testing.T) {
	t.Parallel()
	harness.UnderBothRunners(t, func(t *testing.T, runner harness.Runner) {
		t.Helper()
		g := harness.Start(t, runner, subscriptionsConfig)
		key, receiver := createKey(t, g, "zapier"), harness.NewReceiver(t)
		receiver.Answer(func(call harness.Call, request *http.Request) int {
			if call.Path == "/hangs" {
				<-request.Context().Done()
			}
			return map[string]int{"/healthy": http.StatusOK, "/gone": http.StatusGone, "/hangs": http.StatusBadGateway}[call.Path]
		})
		for _, path := range []string{"/hangs", "/gone", "/healthy"} {
			subscribe(t, g, key, receiver.URL+path)
		}
		for range 3 {
			g.Willo("blog").Deliver(change(event.Published, 1, time.Now()))
		}
		receiver.AwaitTaken(3)
		g.AwaitLog("its target answered 410")
		assert.Contains(t, g.Run("keys", "list", "--json").Stdout, `"subscriptions":2`)
	})
}

func TestKeysFromTheCommandLine(t *testing.T) {
	t.Parallel()
	g := harness.New(t, harness.InProcess, harness.BothSources)
	assert.Contains(t, g.Run("keys", "create", "zapier", "--source", "blog").Stderr, "subscriptions are off")

	// Keys can be made while the gateway is stopped.
	g.Configure(subscriptionsConfig)
	assert.Contains(t, g.Run("keys", "list").Stdout, "There are no keys")
	assert.Contains(t, g.Run("keys", "create", "zapier", "--source", "blog,shop").Stderr, `no source is named "shop"`)
	key, target := createKey(t, g, "zapier"), harness.NewReceiver(t).URL
	g.Serve()
	subscribe(t, g, key, target)
	assert.Regexp(t, `\nzapier +blog +1 `, g.Run("keys", "list").Stdout)
	assert.Contains(t, g.Run("__complete", "keys", "revoke", "").Stdout, "zapier\n")

	assert.Equal(t, 1, g.Run("keys", "revok", "zapier").Code)
	assert.Equal(t, "zapier is revoked; subscriptions ended: 1\n", g.Run("keys", "revoke", "zapier").Stdout)
	assert.Equal(t, http.StatusUnauthorized, trySubscribe(t, g, key, target).Status)
	assert.Equal(t, 3, g.Run("keys", "revoke", "zapier").Code)
}
