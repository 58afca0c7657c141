package willo

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/event"
)

const (
	sampleSite    = "b7e2"
	sampleSiteURL = "https://www.example.com"
	timeLayout    = "2006-01-02T15:04:05.000Z"
)

type sampleBody struct {
	ID        string            `json:"id"`
	Event     string            `json:"event"`
	CreatedAt string            `json:"created_at"`
	Business  map[string]string `json:"business"`
	Actor     event.Actor       `json:"actor"`
	// Data has a shape per event.
	Data any `json:"data"`
}

type sampleItem struct {
	ItemID      int64   `json:"item_id"`
	Collection  string  `json:"collection"`
	Slug        string  `json:"slug"`
	Title       string  `json:"title"`
	Status      string  `json:"status"`
	URL         string  `json:"url"`
	Visibility  string  `json:"visibility"`
	PublishedAt *string `json:"published_at"`
}

func (*source) Sample(sample adapters.Sample) ([]byte, error) {
	sample.Type = cmp.Or(sample.Type, event.Published)
	body := sampleBody{
		ID:        uuid.NewString(),
		Event:     string(sample.Type),
		CreatedAt: cmp.Or(sample.Time, time.Now()).UTC().Format(timeLayout),
		Business:  map[string]string{"id": sampleSite, "site_url": sampleSiteURL},
		Actor:     event.Actor{Kind: "user", ID: "willo:user:3f1c"},
	}
	switch sample.Type {
	case event.Published, event.Removed:
		item, err := newSampleItem(sample)
		if err != nil {
			return nil, err
		}
		if sample.Type == event.Published {
			item.Status, item.PublishedAt = "published", &body.CreatedAt
		} else {
			body.Event, item.Status = "content.unpublished", "draft"
		}
		body.Data = item
	case event.SiteDeployed:
		body.Actor = event.Actor{Kind: "system", ID: "willo:system"}
		body.Data = map[string]string{"deploy_id": uuid.NewString(), "commit": "9fceb02", "site_url": sampleSiteURL, "source": "deploy"}
	case event.Ping:
		body.Data = map[string]string{"endpoint_id": uuid.NewString(), "message": "Test event"}
	default:
		return nil, fmt.Errorf("a Willo site sends no %s event; it sends %s, %s, %s and %s",
			sample.Type, event.Published, event.Removed, event.SiteDeployed, event.Ping)
	}
	return json.Marshal(body)
}

func newSampleItem(sample adapters.Sample) (sampleItem, error) {
	id, err := strconv.ParseInt(cmp.Or(sample.Item.ID, "412"), 10, 64)
	if err != nil || id < 1 {
		return sampleItem{}, fmt.Errorf("a Willo item's id is a number above 0, not %q", sample.Item.ID)
	}
	item := sampleItem{
		ItemID:     id,
		Collection: cmp.Or(sample.Item.Collection, "blog"),
		Slug:       cmp.Or(sample.Item.Slug, fmt.Sprintf("post-%d", id)),
		Title:      cmp.Or(sample.Item.Title, fmt.Sprintf("Post %d", id)),
		Visibility: "live",
	}
	item.URL = cmp.Or(sample.Item.URL, fmt.Sprintf("%s/%s/%s/", sampleSiteURL, item.Collection, item.Slug))
	if sample.AwaitsDeploy {
		item.Visibility = awaitingSitePublish
	}
	return item, nil
}
