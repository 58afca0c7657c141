package agility

import (
	"cmp"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/adapters/internal/payload"
	"github.com/cmsgate/cmsgate/event"
)

type state struct {
	name string
	is   event.Type
}

var states = []state{
	{"Published", event.Published},
	// Agility has one word for unpublished, deleted and expired.
	{"Deleted", event.Removed},
	{"Saved", event.Saved},
	{"AwaitingApproval", event.AwaitingApproval},
	{"Approved", event.Approved},
	{"Declined", event.Declined},
}

func typeOf(name string) event.Type {
	for _, state := range states {
		if strings.EqualFold(state.name, name) {
			return state.is
		}
	}
	return event.Unknown
}

// change is the body of a webhook.
type change struct {
	state string
	site  string
	time  time.Time
	// item has no ID when the change concerns a redirect or a whole list.
	item event.Item
}

func (s *source) Parse(header http.Header, body []byte) (adapters.Delivery, error) {
	object, raw, err := payload.Object(body)
	if err != nil {
		return adapters.Delivery{}, err
	}
	c := readChange(object)
	if c.state == "" {
		return adapters.Delivery{}, errors.New(`the body has no "state"`)
	}
	c.site = cmp.Or(c.site, s.site)
	e := event.Event{Type: typeOf(c.state), Site: c.site, OccurredAt: c.time, Raw: raw}
	switch {
	case c.item.ID != "":
		e.Item = &c.item
	case e.Type == event.Removed:
		e.Type = event.SiteChanged
	case e.Type == event.Published:
		e.Type = event.Unknown
	}
	return adapters.Delivery{Event: e, Identity: c.identity(), DeliveryID: header.Get(idHeader)}, nil
}

func readChange(object gjson.Result) *change {
	c := &change{}
	var pageID string
	var pageVersion int64
	for key, value := range object.ForEach {
		switch key.Str {
		case "state":
			c.state = strings.ToLower(payload.Text(value))
		case "instanceGuid":
			c.site, _ = splitGUID(payload.Text(value))
		case "changeDateUTC":
			c.time = payload.Time(value)
		case "languageCode":
			c.item.Locale = strings.ToLower(payload.Text(value))
		case "referenceName":
			c.item.Collection = strings.ToLower(payload.Text(value))
		case "contentID":
			c.item.Kind, c.item.ID = event.KindContent, payload.ID(value)
		case "contentVersionID":
			c.item.Version = payload.Count(value)
		case "pageID":
			pageID = payload.ID(value)
		case "pageVersionID":
			pageVersion = payload.Count(value)
		}
	}
	if c.item.ID == "" && pageID != "" {
		c.item = event.Item{Kind: event.KindPage, ID: pageID, Version: pageVersion, Locale: c.item.Locale}
	}
	return c
}

// identity is empty without a time: an item can be unpublished twice in one version.
func (c *change) identity() string {
	if c.time.IsZero() {
		return ""
	}
	return strings.Join([]string{
		c.site, c.state, string(c.item.Kind), cmp.Or(c.item.ID, c.item.Collection), c.item.Locale,
		strconv.FormatInt(c.item.Version, 10), strconv.FormatInt(c.time.UnixNano(), 10),
	}, "\x00")
}
