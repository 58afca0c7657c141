package agilitytest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
)

func number(r *http.Request, name string, fallback int) int {
	value, _ := strconv.Atoi(cmp.Or(r.PathValue(name), r.FormValue(name)))
	return cmp.Or(value, fallback)
}

// record renders a change with its links unresolved.
func (c *change) record() object {
	properties := object{"state": 2, "versionID": c.version, "modified": c.at.Format("2006-01-02T15:04:05.000")}
	record := object{"properties": properties}
	if c.page {
		record["pageID"] = c.id
	} else {
		record["contentID"] = c.id
	}
	if c.draft {
		properties["state"] = 1
	}
	switch {
	case c.removed:
		properties["state"] = 3
	case c.page:
		components := []object{}
		for _, id := range c.asPage.Components {
			components = append(components, object{"module": "RichTextArea", "item": Link(id)})
		}
		record["name"], record["title"], record["path"] = path.Base(c.asPage.Path), c.asPage.Title, nil
		record["pageType"], record["securePage"], record["zones"] = c.asPage.pageType(), c.asPage.Secure, object{"main": components}
		record["dynamic"] = object{"referenceName": c.asPage.Shows}
	default:
		properties["referenceName"], properties["definitionName"], properties["itemOrder"] = c.asItem.Collection, "Post", c.id
		record["fields"] = c.asItem.Fields
	}
	return record
}

func (p Page) pageType() string {
	switch {
	case p.Folder:
		return "folder"
	case p.Redirect != "":
		return "link"
	case p.Path == "":
		return "dynamic"
	default:
		return "static"
	}
}

func (c *CMS) serveOne(page bool) handler {
	return func(r *http.Request) (int, any) {
		found := c.fetch.newest[identity{page, number(r, "id", 0), r.PathValue("locale")}]
		if found == nil || found.removed {
			return http.StatusNotFound, nil
		}
		return http.StatusOK, found.record()
	}
}

// live returns a locale's published pages or items, by ID.
func (c *CMS) live(page bool, locale string) []*change {
	var live []*change
	for _, found := range c.fetch.newest {
		if found.page == page && found.locale == locale && !found.removed {
			live = append(live, found)
		}
	}
	slices.SortFunc(live, func(a, b *change) int { return a.id - b.id })
	return live
}

func (c *CMS) serveList(r *http.Request) (int, any) {
	members := slices.DeleteFunc(c.live(false, r.PathValue("locale")), func(item *change) bool {
		return strings.ToLower(item.asItem.Collection) != r.PathValue("name")
	})
	records := []object{}
	skip, take := number(r, "skip", 0), min(number(r, "take", 10), 250)
	for _, member := range members[min(skip, len(members)):min(skip+take, len(members))] {
		records = append(records, member.record())
	}
	return http.StatusOK, object{"items": records, "totalCount": len(members)}
}

type sitemapEntry struct {
	Title     string `json:"title"`
	Path      string `json:"path"`
	PageID    int    `json:"pageID"`
	ContentID int    `json:"contentID,omitempty"`
	IsFolder  bool   `json:"isFolder"`
	Redirect  object `json:"redirect"`
}

func (c *CMS) serveSitemap(r *http.Request) (int, any) {
	var entries [][]byte
	add := func(entry sitemapEntry) {
		if entry.Path != "" {
			entries = append(entries, slices.Concat(encode(entry.Path), []byte(":"), encode(entry)))
		}
	}
	locale := r.PathValue("locale")
	for _, found := range c.live(true, locale) {
		entry := sitemapEntry{Title: found.asPage.Title, Path: found.asPage.Path, PageID: found.id, IsFolder: found.asPage.Folder}
		if found.asPage.Redirect != "" {
			entry.Redirect = object{"url": found.asPage.Redirect, "target": "_self"}
		}
		add(entry)
	}
	for _, found := range c.live(false, locale) {
		item := found.asItem
		if page := c.fetch.newest[identity{true, item.PageID, locale}]; item.PageID == 0 || (page != nil && !page.removed) {
			title, _ := item.Fields["title"].(string)
			add(sitemapEntry{Title: title, Path: item.Path, PageID: item.PageID, ContentID: item.ID})
		}
	}
	return http.StatusOK, json.RawMessage(slices.Concat([]byte("{"), bytes.Join(entries, []byte(",")), []byte("}")))
}

// tokenGap leaves room between two changes for the tokens of empty pages.
const tokenGap = 1000

func (c *CMS) serveSync(page bool) handler {
	return func(r *http.Request) (int, any) {
		if c.busy > 0 {
			c.busy--
			return http.StatusOK, object{"busy": true, "syncToken": 0, "items": nil}
		}
		sent, size, token := number(r, "syncToken", 0), min(number(r, "pageSize", 500), 500), 0
		var records []object
		for _, next := range c.log[min(sent/tokenGap, c.feed.applied):c.feed.applied] {
			if next.page == page && next.locale == r.PathValue("locale") && c.feed.newest[next.identity] == next && len(records) < size {
				records, token = append(records, next.record()), next.version*tokenGap
			}
		}
		if c.empty > 0 && len(records) > 0 {
			c.empty--
			records, token = []object{}, sent+1
		}
		return http.StatusOK, object{"syncToken": token, "items": records}
	}
}
