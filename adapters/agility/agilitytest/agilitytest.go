// Package agilitytest is a stand-in for an Agility instance, built from the
// vendor's documents: its Fetch, Sync and webhook history APIs on loopback.
package agilitytest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"time"

	"github.com/cmsgate/cmsgate/adapters/internal/fakeserver"
)

// What the instance expects and sends.
const (
	GUID            = "046a1a87-u"
	Site            = "046a1a87"
	APIKey          = "defaultlive.5f0c1e7a9b"
	ManagementToken = "personal-access-token"
	Locale          = "en-us"
)

// CMS is a running instance. It starts empty and is safe for concurrent use.
type CMS struct {
	*httptest.Server
	// Traffic counts requests and injects faults.
	fakeserver.Traffic

	mu         sync.Mutex
	log        []*change
	lastChange time.Time
	// The editors' view is ahead of the two that the API serves.
	edited      map[identity]*change
	fetch, feed view
	busy, empty int
	webhooks    []*webhook
}

// Start serves a new instance until Close.
func Start() *CMS {
	c := &CMS{edited: map[identity]*change{}, feed: view{drafts: true}}
	mux := http.NewServeMux()
	for pattern, handle := range map[string]handler{
		"item/{id}": c.serveOne(false), "page/{id}": c.serveOne(true), "list/{name}": c.serveList,
		"sitemap/flat/website": c.serveSitemap, "sync/items": c.serveSync(false), "sync/pages": c.serveSync(true),
	} {
		mux.Handle("GET /"+GUID+"/fetch/{locale}/"+pattern, c.guard("APIKey", APIKey, handle))
	}
	for pattern, handle := range map[string]handler{"list": c.serveWebhooks, "{id}/history": c.serveHistory} {
		mux.Handle("GET /api/v1/instance/"+GUID+"/webhook/"+pattern, c.guard("Authorization", "Bearer "+ManagementToken, handle))
	}
	c.Server = httptest.NewServer(c.Wrap(mux))
	return c
}

// API returns a source's `api` value, as YAML on one line, with any further
// entries such as "rate_limit: 100/10ms".
func (c *CMS) API(entries ...string) string {
	base := fmt.Sprintf("guid: %s, key: %s, url: %q, management_url: %[3]q", GUID, APIKey, c.URL)
	return "{" + strings.Join(append([]string{base}, entries...), ", ") + "}"
}

// object is JSON whose shape is the vendor's.
type object = map[string]any

// handler returns a status and the value to encode.
type handler func(*http.Request) (int, any)

func (c *CMS) guard(header, credential string, handle handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get(header) != credential {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		c.mu.Lock()
		c.fetch.catchUp(c.log)
		c.feed.catchUp(c.log)
		status, value := handle(r)
		c.mu.Unlock()
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_, _ = w.Write(encode(value))
	}
}

func encode(value any) []byte {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return encoded
}

// Forever is a lag that lasts until Lag is called again.
const Forever = 1000 * time.Hour

// Lag sets how long changes take to reach the Fetch API and the Sync API.
func (c *CMS) Lag(fetch, feed time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.fetch.catchUp(c.log)
	c.feed.catchUp(c.log)
	c.fetch.lag, c.feed.lag = fetch, feed
}

// Busy makes the next answers of the Sync API say that it is being updated.
func (c *CMS) Busy(answers int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.busy = answers
}

// EmptyPages puts pages with a new token and no records before the next records.
func (c *CMS) EmptyPages(pages int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.empty = pages
}
