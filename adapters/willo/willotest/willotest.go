// Package willotest is a stand-in for a Willo site, built from the vendor's
// documents: static pages, JSON copies and a sitemap on loopback, which change
// only when the site is deployed.
package willotest

import (
	"encoding/json"
	"fmt"
	"html"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/cmsgate/cmsgate/adapters/internal/fakeserver"
)

// Business is the id that events carry as their site.
const Business = "b7e2"

// Post is a blog post at /blog/{Slug}/.
type Post struct {
	ID    int
	Slug  string
	Title string
	// Body is HTML.
	Body    string
	NoIndex bool
	// Copy, if set, is served as /blog/{Slug}.json.
	Copy string
}

// Path returns where the post's page is.
func (p Post) Path() string { return "/blog/" + p.Slug + "/" }

// Site is a running site. It starts empty and is safe for concurrent use.
type Site struct {
	*httptest.Server
	// Traffic counts requests and injects faults.
	fakeserver.Traffic
	// Mux takes further routes, which win over the site's own.
	Mux *http.ServeMux

	mu         sync.Mutex
	edited     map[int]Post
	deployed   []Post
	lastChange time.Time
	drafting   bool
	perSitemap int
}

// Start serves a new site until Close.
func Start() *Site {
	s := &Site{Mux: http.NewServeMux(), edited: map[int]Post{}, perSitemap: 45_000}
	s.Mux.HandleFunc("/", s.serve)
	s.Server = httptest.NewServer(s.Wrap(s.Mux))
	return s
}

// Draft makes events say awaiting_site_publish until the next Deploy.
func (s *Site) Draft() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.drafting = true
}

// SplitSitemap makes /sitemap.xml an index once there are more posts than this.
func (s *Site) SplitSitemap(postsPerFile int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.perSitemap = postsPerFile
}

// Publish adds or changes a post, and returns the body of its webhook.
func (s *Site) Publish(post Post) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.edited[post.ID] = post
	return s.contentEvent("content.published", "published", post)
}

// Unpublish takes a post down, and returns the body of its webhook.
func (s *Site) Unpublish(post Post) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.edited, post.ID)
	return s.contentEvent("content.unpublished", "draft", post)
}

// Deploy rebuilds the site, and returns the body of its webhook.
func (s *Site) Deploy() []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.deployed, s.drafting = slices.SortedFunc(maps.Values(s.edited), func(a, b Post) int { return a.ID - b.ID }), false
	return s.event("site.deployed", object{"deploy_id": uuid.NewString(), "commit": "9fceb02", "site_url": s.URL, "source": "deploy"})
}

// object is JSON whose shape is the vendor's.
type object = map[string]any

func (s *Site) contentEvent(name, status string, post Post) []byte {
	data := object{
		"item_id": post.ID, "collection": "blog", "slug": post.Slug, "title": post.Title,
		"status": status, "url": s.URL + post.Path(), "visibility": "live", "published_at": nil,
	}
	if status == "published" {
		data["published_at"] = time.Now().UTC()
	}
	if s.drafting {
		data["visibility"] = "awaiting_site_publish"
	}
	return s.event(name, data)
}

func (s *Site) event(name string, data object) []byte {
	s.lastChange = s.lastChange.Add(time.Millisecond)
	if now := time.Now().UTC().Truncate(time.Millisecond); now.After(s.lastChange) {
		s.lastChange = now
	}
	body, err := json.Marshal(object{
		"id": uuid.NewString(), "event": name, "created_at": s.lastChange, "data": data,
		"business": object{"id": Business, "site_url": s.URL}, "actor": object{"kind": "system", "id": "willo:system"},
	})
	if err != nil {
		panic(err)
	}
	return body
}

const layout = `<!doctype html><html><head><title>%[1]s | Example</title>%[3]s
<meta name="description" content="About %[1]s"></head>
<body><header><nav><a href="/">Menu</a></nav></header>
<main><article><h1>%[1]s</h1>%[2]s</article></main><footer>Imprint</footer></body></html>`

func (s *Site) serve(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	posts, perSitemap := s.deployed, s.perSitemap
	s.mu.Unlock()
	if part, found := strings.CutPrefix(r.URL.Path, "/sitemap-part-"); found || r.URL.Path == "/sitemap.xml" {
		listed := slices.DeleteFunc(slices.Clone(posts), func(p Post) bool { return p.NoIndex })
		s.serveSitemap(w, strings.TrimSuffix(part, ".xml"), listed, perSitemap)
		return
	}
	for _, post := range posts {
		switch {
		case r.URL.Path == post.Path():
			robots := ""
			if post.NoIndex {
				robots = `<meta name="robots" content="noindex, follow">`
			}
			fmt.Fprintf(w, layout, html.EscapeString(post.Title), post.Body, robots)
			return
		case post.Copy != "" && r.URL.Path == "/blog/"+post.Slug+".json":
			fmt.Fprint(w, post.Copy)
			return
		}
	}
	http.NotFound(w, r)
}

func (s *Site) serveSitemap(w http.ResponseWriter, part string, posts []Post, perSitemap int) {
	root, entry, paths := "urlset", "url", []string{}
	parts := slices.Collect(slices.Chunk(posts, perSitemap))
	if n, err := strconv.Atoi(part); err == nil && n < len(parts) {
		posts = parts[n]
	} else if len(parts) > 1 {
		root, entry, posts = "sitemapindex", "sitemap", nil
		for n := range parts {
			paths = append(paths, fmt.Sprintf("/sitemap-part-%d.xml", n))
		}
	}
	for _, post := range posts {
		paths = append(paths, post.Path())
	}
	fmt.Fprintf(w, `<?xml version="1.0" encoding="UTF-8"?><%s xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">`, root)
	for _, path := range paths {
		fmt.Fprintf(w, "<%s><loc>%s</loc></%[1]s>", entry, html.EscapeString(s.URL+path))
	}
	fmt.Fprintf(w, "</%s>", root)
}
