package willo

import (
	"errors"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/adapters/internal/payload"
	"github.com/cmsgate/cmsgate/event"
)

const (
	awaitingSitePublish = "awaiting_site_publish"
	// republishGap is far more than a first publish takes to become an event.
	republishGap = time.Hour
)

var meanings = map[string]struct {
	Type   event.Type
	Reason event.Reason
}{
	"content.published":   {Type: event.Published},
	"content.unpublished": {Type: event.Removed, Reason: event.Unpublished},
	"content.deleted":     {Type: event.Removed, Reason: event.Deleted},
	"site.deployed":       {Type: event.SiteDeployed},
	"ping":                {Type: event.Ping},
}

// Parse ignores the headers: Willo signs none of them.
func (*source) Parse(_ http.Header, body []byte) (adapters.Delivery, error) {
	object, raw, err := payload.Object(body)
	if err != nil {
		return adapters.Delivery{}, err
	}
	delivery := adapters.Delivery{Event: event.Event{Type: event.Unknown, Raw: raw}}
	e := &delivery.Event
	var name string
	var data gjson.Result
	for key, value := range object.ForEach {
		switch key.Str {
		case "id":
			delivery.Identity = payload.Text(value)
		case "event":
			name = strings.ToLower(payload.Text(value))
		case "created_at":
			e.OccurredAt = payload.Time(value)
		case "business":
			e.Site = payload.Text(value.Get("id"))
		case "actor":
			if value.IsObject() {
				e.Actor = &event.Actor{Kind: payload.Text(value.Get("kind")), ID: payload.Text(value.Get("id"))}
			}
		case "data":
			data = value
		}
	}
	if name == "" {
		return adapters.Delivery{}, errors.New(`the body has no "event"`)
	}
	if meaning, known := meanings[name]; known {
		e.Type, e.Reason = meaning.Type, meaning.Reason
	}
	if e.Type.Action() == event.None {
		return delivery, nil
	}
	if readItem(&delivery, data); e.Item.ID == "" {
		return adapters.Delivery{}, errors.New(`the body has no usable "data.item_id"`)
	}
	return delivery, nil
}

func readItem(delivery *adapters.Delivery, data gjson.Result) {
	e := &delivery.Event
	e.Item = &event.Item{Kind: event.KindContent}
	for key, value := range data.ForEach {
		switch key.Str {
		case "item_id":
			e.Item.ID = itemID(value)
		case "collection":
			e.Item.Collection = payload.Text(value)
		case "slug":
			e.Item.Slug = payload.Text(value)
		case "title":
			e.Item.Title = payload.Text(value)
		case "url":
			e.Item.URL = payload.Text(value)
		case "visibility":
			delivery.AwaitsDeploy = strings.EqualFold(payload.Text(value), awaitingSitePublish)
		case "published_at":
			published := payload.Time(value)
			delivery.Republished = e.Type == event.Published && !published.IsZero() && e.OccurredAt.Sub(published) > republishGap
		}
	}
}

// namedID matches an id that is not a number, which Willo does not rule out.
var namedID = regexp.MustCompile(`^[\w-]*[A-Za-z][\w-]*$`)

func itemID(value gjson.Result) string {
	if id := payload.ID(value); id != "" || !namedID.MatchString(value.Str) {
		return id
	}
	return value.Str
}
