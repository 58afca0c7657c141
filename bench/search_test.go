package bench

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	mathrand "math/rand/v2"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/adapters/agility/agilitytest"
	"github.com/cmsgate/cmsgate/destinations/httpcall"
	"github.com/cmsgate/cmsgate/internal/harness"
	"github.com/cmsgate/cmsgate/internal/testserver"
)

const siteItems = 10_000

// engine talks to Meilisearch directly.
type engine struct {
	*testserver.Meilisearch
	tb     testing.TB
	client *httpcall.Client
}

// engineReply has the fields that are read of any of Meilisearch's replies.
type engineReply struct {
	TaskUID           int
	Status            string
	NumberOfDocuments int
	ID                string
}

func (e engine) call(method, path string, body []byte) (reply engineReply) {
	address, err := url.Parse(e.URL() + path)
	require.NoError(e.tb, err)
	answer := e.client.Do(e.tb.Context(), httpcall.Request{Method: method, URL: address, Body: body,
		Header: http.Header{"Authorization": {"Bearer " + e.Key}, "Content-Type": {"application/json"}}})
	require.NoError(e.tb, answer.Err)
	require.NoError(e.tb, json.Unmarshal(answer.Body, &reply))
	return reply
}

func (e engine) await(path string, every time.Duration, done func(engineReply) bool) {
	require.Eventually(e.tb, func() bool { return done(e.call(http.MethodGet, path, nil)) }, 5*time.Minute, every)
}

func (e engine) awaitCount(documents int) {
	e.await("/indexes/site/stats", 20*time.Millisecond, func(r engineReply) bool { return r.NumberOfDocuments >= documents })
}

// writeDirectly returns how long one confirmed write takes.
func (e engine) writeDirectly() time.Duration {
	started := time.Now()
	body := fmt.Appendf(nil, `[{"id": "direct-%s", "title": "Direct", "text": %q}]`, rand.Text(), prose())
	task := e.call(http.MethodPost, "/indexes/site/documents", body).TaskUID
	e.await(fmt.Sprint("/tasks/", task), 2*time.Millisecond, func(r engineReply) bool { return r.Status == "succeeded" })
	return time.Since(started)
}

// prose is 150 words from a vocabulary of 5,000, some far more common than others.
func prose() string {
	var text strings.Builder
	for range 150 {
		fmt.Fprintf(&text, "w%x ", mathrand.IntN(1+mathrand.IntN(5000)))
	}
	return text.String()
}

func article(id int) agilitytest.Item {
	return agilitytest.Item{ID: id, Path: fmt.Sprint("/posts/", id), Fields: map[string]any{"title": fmt.Sprint("Post ", id), "body": "<p>" + prose() + "</p>"}}
}

// BenchmarkSearch uses a real Meilisearch and the Agility stand-in, at Agility's 10 requests a second.
func BenchmarkSearch(b *testing.B) {
	cms := agilitytest.Start()
	defer cms.Close()
	for id := range siteItems {
		cms.Publish(article(id + 1))
	}
	e := engine{testserver.StartMeilisearch(b), b, httpcall.New(1)}
	announce := func(id int) []byte {
		request, err := cmss["site"].Sign(cms.Publish(article(id)), rand.Text(), time.Now())
		require.NoError(b, err)
		return wire(b, "site", request)
	}

	fmt.Println("Agility to Meilisearch, items of 150 words")
	harness.Binary(b)
	started := time.Now()
	g := harness.Start(b, harness.InProcess, fmt.Sprintf(`
sources:
  site: {type: agility, secrets: ["${AGILITY_SECRET}"], site_url: "https://www.example.com", api: %s}
destinations:
  search: {type: meilisearch, url: %q, api_key: %q, index: site}
`, cms.API(), e.URL(), e.Key))
	e.awaitCount(siteItems)
	show("backfill of 10,000 items", time.Since(started).Seconds(), "s")
	atMost("  requests to the CMS", float64(cms.Requests("")), "", 500)
	atMost("  peak memory", memory(b, g.PID(), "VmHWM"), "MiB", 150)
	for _, verb := range [][]string{{"sync", "site"}, {"reindex", "search"}} {
		show("cmsgate "+verb[0]+", 10,000 items", seconds(b, g, verb...), "s")
	}

	const samples = 21
	f, conn := figures{}, dial(b, g.Address)
	for n := range samples {
		f.add("direct", milliseconds(e.writeDirectly()))
		time.Sleep(300 * time.Millisecond)
		id := 3*siteItems + n
		request := announce(id)
		sent := time.Now()
		_, err := conn.post(request)
		require.NoError(b, err)
		e.await(fmt.Sprintf("/indexes/site/documents/site__%s__content__%d__en-us", agilitytest.Site, id), 2*time.Millisecond, func(r engineReply) bool { return r.ID != "" })
		f.add("through", milliseconds(time.Since(sent)))
	}
	show("one confirmed write, directly, p50", f.of("direct"), "ms")
	atMost("one new item, from webhook to searchable, p50, less that", f.of("through")-f.of("direct"), "ms", 100)

	burst := make([][]byte, siteItems)
	for n := range burst {
		burst[n] = announce(siteItems + 1 + n)
	}
	result := load(b, g.Address, 64, burst)
	require.EqualValues(b, siteItems, result.accepted)
	e.awaitCount(2 * (siteItems + samples))
	took := time.Since(result.started)
	show("burst of 10,000 changes", took.Seconds(), "s")
	atLeast("  against one confirmed write after another", siteItems*f.of("direct")/milliseconds(took), "x", 10)
}
