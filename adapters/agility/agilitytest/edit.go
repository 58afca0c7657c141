package agilitytest

import (
	"cmp"
	"time"
)

// Item is a content item. Its Locale defaults to en-us and its Collection to "posts".
type Item struct {
	ID         int
	Locale     string
	Collection string
	Fields     map[string]any
	// Path lists the item in the sitemap, under the dynamic page PageID if set.
	Path   string
	PageID int
}

// Page is a page. The one with the lowest ID is the home page.
type Page struct {
	ID     int
	Locale string
	Title  string
	// Path lists the page in the sitemap. A dynamic page has none.
	Path       string
	Components []int
	Secure     bool
	Folder     bool
	Redirect   string
	// Shows names the collection of a dynamic page.
	Shows string
}

// Link is the value of a field that refers to one item.
func Link(id int) map[string]any { return object{"contentid": id, "fulllist": false} }

// List is the value of a field that refers to a whole container.
func List(collection string) map[string]any {
	return object{"referencename": collection, "fulllist": true}
}

type identity struct {
	page   bool
	id     int
	locale string
}

// change is an entry of the instance's log. Its version is its place there.
type change struct {
	identity
	version int
	at      time.Time
	removed bool
	draft   bool
	asItem  Item
	asPage  Page
}

// Publish makes a new version of an item live, and returns the body of its webhook.
func (c *CMS) Publish(item Item) []byte {
	item.Collection = cmp.Or(item.Collection, "posts")
	return c.record(&change{identity: identity{false, item.ID, item.Locale}, asItem: item})
}

// SaveDraft puts an item in staging: the Sync API lists it, and the Fetch API does not change.
func (c *CMS) SaveDraft(item Item) {
	c.record(&change{identity: identity{false, item.ID, item.Locale}, asItem: item, draft: true})
}

// PublishPage is Publish for a page.
func (c *CMS) PublishPage(page Page) []byte {
	return c.record(&change{identity: identity{true, page.ID, page.Locale}, asPage: page})
}

// Unpublish takes down the item with that ID and Locale, and returns the body of its webhook.
func (c *CMS) Unpublish(item Item) []byte {
	return c.record(&change{identity: identity{false, item.ID, item.Locale}, removed: true})
}

// UnpublishPage is Unpublish for a page.
func (c *CMS) UnpublishPage(page Page) []byte {
	return c.record(&change{identity: identity{true, page.ID, page.Locale}, removed: true})
}

func (c *CMS) record(next *change) []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	const tick = 100 * time.Nanosecond
	c.lastChange = c.lastChange.Add(tick)
	if now := time.Now().Truncate(tick); now.After(c.lastChange) {
		c.lastChange = now
	}
	next.locale, next.version, next.at = cmp.Or(next.locale, Locale), len(c.log)+1, c.lastChange
	if previous := c.edited[next.identity]; next.removed && previous != nil {
		next.asItem.Collection = previous.asItem.Collection
	}
	c.log, c.edited[next.identity] = append(c.log, next), next

	body := object{
		"state": "Published", "instanceGuid": Site, "languageCode": next.locale,
		"changeDateUTC": next.at.UTC().Format("2006-01-02T15:04:05.0000000Z"),
	}
	if next.page {
		body["pageID"], body["pageVersionID"] = next.id, next.version
	} else {
		body["contentID"], body["contentVersionID"], body["referenceName"] = next.id, next.version, next.asItem.Collection
	}
	if next.removed {
		body["state"] = "Deleted"
	}
	if next.removed && next.page {
		body["pageVersionID"] = 0
	}
	return encode(body)
}

// view is the log as far as one API has got.
type view struct {
	lag     time.Duration
	applied int
	drafts  bool
	newest  map[identity]*change
}

func (v *view) catchUp(log []*change) {
	if v.newest == nil {
		v.newest = map[identity]*change{}
	}
	for ; v.applied < len(log) && (v.lag == 0 || time.Since(log[v.applied].at) >= v.lag); v.applied++ {
		if next := log[v.applied]; v.drafts || !next.draft {
			v.newest[next.identity] = next
		}
	}
}
