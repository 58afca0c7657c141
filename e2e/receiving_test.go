package e2e

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/dedupe"
	"github.com/cmsgate/cmsgate/destinations/httpcall"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/gateway"
	"github.com/cmsgate/cmsgate/internal/harness"
)

func TestEachKindOfRequestGetsItsAnswer(t *testing.T) {
	t.Parallel()
	const token = "an-invented-url-token"
	g := harness.Start(t, harness.InProcess, harness.BothSources+"  open: {type: agility, url_token: "+token+"}\n")
	willo := g.Willo("blog").Adapter
	sample := func(adapter adapters.Source) []byte {
		body, err := adapter.Sample(adapters.Sample{Type: event.Published})
		require.NoError(t, err)
		return body
	}
	padded := func(size int) []byte {
		body := sample(willo)
		return append(body, bytes.Repeat([]byte(" "), size-len(body))...)
	}
	unsigned := sample(g.Agility("site").Adapter)

	for _, c := range []struct {
		name, method, path string
		body               []byte
		offset             time.Duration
		header             http.Header
		status             int
		says               string
	}{
		{name: "trailing slash", path: "/hooks/blog/", status: 200},
		{name: "doubled slash", path: "//hooks//blog", status: 200},
		{name: "other case", path: "/hooks/Blog", status: 200},
		{name: "clock ahead", offset: 20 * time.Second, status: 200},
		{name: "clock far ahead", offset: 10 * time.Minute, status: 401, says: "clock"},
		{name: "clock far behind", offset: -10 * time.Minute, status: 401, says: "clock"},
		{name: "no signature", header: http.Header{"X-Willo-Signature": nil}, status: 401, says: "X-Willo-Signature"},
		{name: "other CMS's signature", path: "/hooks/site", status: 401},
		{name: "unknown source", path: "/hooks/nobody", status: 404},
		{name: "not POST", method: http.MethodGet, status: 405},
		{name: "largest body", body: padded(gateway.MaxBody), status: 200},
		{name: "too large", body: padded(gateway.MaxBody + 1), status: 413, says: "256 KiB"},
		{name: "compressed", header: http.Header{"Content-Encoding": {"gzip"}}, status: 415},
		{name: "not JSON", body: []byte("<html>"), status: 200, says: `"unreadable"`},
		{name: "token", path: "/hooks/open/" + token, body: unsigned, status: 200, says: `"accepted"`},
		{name: "wrong token", path: "/hooks/open/x" + token, body: unsigned, status: 401},
		{name: "no token", path: "/hooks/open", body: unsigned, status: 401},
		{name: "health", method: http.MethodGet, path: "/healthz", status: 200},
		{name: "no admin route", method: http.MethodGet, path: "/metrics", status: 404},
	} {
		if c.body == nil {
			c.body = sample(willo)
		}
		signed, err := willo.Sign(c.body, c.name, time.Now().Add(c.offset))
		require.NoError(t, err)
		maps.Copy(signed.Header, c.header)
		address := g.URL()
		address.Path = cmp.Or(c.path, "/hooks/blog")
		reply := httpcall.New(1).Do(t.Context(), httpcall.Request{Method: cmp.Or(c.method, http.MethodPost), URL: address, Header: signed.Header, Body: c.body})
		require.NoError(t, reply.Err, c.name)
		assert.Equal(t, c.status, reply.Status, "%s: %s", c.name, reply.Body)
		assert.Contains(t, string(reply.Body), c.says, c.name)
		assert.True(t, json.Valid(reply.Body), c.name)
	}
	assert.NotContains(t, g.Output(), token)
}

func TestRepeatsCauseOneForwardAndAnswersDoNotWaitForIt(t *testing.T) {
	t.Parallel()
	receiver := harness.NewReceiver(t)
	answered := make(chan struct{})
	receiver.Answer(func(harness.Call, *http.Request) int {
		<-answered
		return http.StatusOK
	})
	g := harness.Start(t, harness.InProcess, webhookConfig(receiver.URL, "1m"))
	now := time.Now()
	for _, cms := range []harness.CMS{g.Willo("blog"), g.Agility("site")} {
		body, err := cms.Adapter.Sample(change(event.Published, 1, now))
		require.NoError(t, err)
		var verdicts []dedupe.Verdict
		ids := map[string]bool{}
		for _, deliveryID := range []string{"first", "first", "second-webhook"} {
			reply, err := cms.Post(t.Context(), body, deliveryID)
			assert.NoError(t, err)
			verdicts, ids[reply.EventID] = append(verdicts, reply.Status), true
		}
		assert.Equal(t, []dedupe.Verdict{dedupe.Accepted, dedupe.Duplicate, dedupe.Duplicate}, verdicts)
		assert.Len(t, ids, 1)
		cms.Deliver(change(event.Removed, 1, now.Add(time.Second)))
	}
	close(answered)
	var types []string
	for _, call := range receiver.AwaitTaken(4) {
		types = append(types, string(call.Event.Type))
	}
	assert.Equal(t, 2, strings.Count(strings.Join(types, " "), string(event.Published)), types)
}

func TestDeliveriesThatArriveTogetherAreAllStored(t *testing.T) {
	t.Parallel()
	receiver := harness.NewReceiver(t)
	cms := harness.Start(t, harness.InProcess, webhookConfig(receiver.URL, "1m")).Agility("site")
	var senders sync.WaitGroup
	for id := range 200 {
		senders.Go(func() {
			reply, err := cms.Send(t.Context(), change(event.Published, id+1, time.Now()))
			assert.NoError(t, err)
			assert.Equal(t, dedupe.Accepted, reply.Status)
		})
	}
	senders.Wait()
	assert.Len(t, receiver.AwaitTaken(200), 200)
}
