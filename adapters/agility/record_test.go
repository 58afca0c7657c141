package agility

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/event"
)

func TestRecordYieldsWordsAndLinks(t *testing.T) {
	reading := readRecord(event.KindContent, "en-us", gjson.Parse(`{
		"contentID": 71, "seo": {"metaDescription": "A <b>loaf</b>"},
		"properties": {"state": 2, "modified": "2026-03-04T09:15:42.517", "versionID": 905, "referenceName": "Recipes", "itemOrder": 3},
		"fields": {
			"title": "Rye & <title> seed", "slug": "rye", "body": "<p>Knead.</p>\r\n<p>Bake.</p>",
			"featured": "true", "date": "2026-03-04T09:00:00+00:00", "tags_ValueField": "4,5", "more": "~/recipes",
			"image": {"label": "Crust", "url": "https://cdn.example.com/a.jpg", "width": 800},
			"blocks": "{\"time\": 1, \"blocks\": [{\"type\": \"paragraph\", \"data\": {\"text\": \"Cool <b>it</b>.\"}}]}",
			"steps": {"referencename": "Recipes_Steps", "fulllist": true, "sortids": "9,8"},
			"tags": {"referencename": "tags", "fulllist": false, "sortids": "5, 4"},
			"none": {"referencename": "tags", "fulllist": false, "sortids": ""},
			"author": {"contentid": 6, "fulllist": false},
			"inlined": [{"contentID": 7, "fields": {"title": "Read on its own"}}]}}`))
	assert.Equal(t, event.Item{Kind: event.KindContent, ID: "71", Locale: "en-us", Collection: "recipes", Version: 905, Slug: "rye"}, reading.Item)
	reading.Content.Fields = nil
	assert.Equal(t, event.Content{Title: "Rye & <title> seed", Description: "A <b>loaf</b>", Text: "Rye & <title> seed Knead. Bake. Crust Cool it."}, reading.Content)
	assert.Equal(t, []adapters.Embed{
		{Field: "steps", Collection: "recipes_steps"}, {Field: "tags", IDs: []string{"5", "4"}},
		{Field: "author", IDs: []string{"6"}, Single: true}, {Field: "inlined", IDs: []string{"7"}},
	}, reading.Embeds)
}

func TestRecordStates(t *testing.T) {
	for record, live := range map[string]bool{
		`{"contentID": 1, "fields": null}`: true, `{"properties": {"state": 3}}`: false, `{"properties": {"state": 7}}`: false,
		`{"properties": {"state": 2}}`: true, `{"properties": {"state": 1}}`: false, `{"properties": {"state": 5}}`: false,
	} {
		assert.Equal(t, live, readRecord(event.KindContent, "en-us", gjson.Parse(record)).Live, record)
	}
}

func TestSitemapGoesByKeyOrder(t *testing.T) {
	assert.Equal(t, []adapters.Place{
		{Kind: event.KindPage, ID: "9", URL: "https://example.com/de/", Title: "Start"},
		{Kind: event.KindContent, ID: "71", URL: "https://example.com/de/z/br%C3%B6t", PageID: "14"},
	}, placesIn(gjson.Parse(`{
		"/start": {"pageID": 9, "title": "Start", "redirect": null},
		"/z": {"pageID": 1, "isFolder": true},
		"/z/bröt": {"pageID": 14, "contentID": 71, "redirect": {"url": ""}},
		"/a/again": {"pageID": 15, "contentID": 71},
		"/away": {"pageID": 2, "redirect": {"url": "~/z"}},
		"/gone": {"pageID": 3, "redirect": "~/z"}}`), "https://example.com/de"))
}

func TestRegionHosts(t *testing.T) {
	for guid, host := range map[string]string{
		"1a-u": "api.aglty.io", "1a-US2": "api-usa2.aglty.io", "1a-c": "api-ca.aglty.io",
		"1a-e": "api-eu.aglty.io", "1a-a": "api-aus.aglty.io", "1a-d": "api-dev.aglty.io",
	} {
		base, err := baseURL(config.URL{}, "api", guid)
		require.NoError(t, err)
		assert.Equal(t, "https://"+host+"/", base.String())
	}
}
