package agility

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/event"
)

const timeLayout = "2006-01-02T15:04:05.0000000Z"

type sampleBody struct {
	State            string `json:"state"`
	InstanceGUID     string `json:"instanceGuid"`
	LanguageCode     string `json:"languageCode,omitempty"`
	ReferenceName    string `json:"referenceName,omitempty"`
	ContentID        int64  `json:"contentID,omitempty"`
	ContentVersionID int64  `json:"contentVersionID,omitempty"`
	PageID           int64  `json:"pageID,omitempty"`
	PageVersionID    *int64 `json:"pageVersionID,omitempty"`
	ChangeDateUTC    string `json:"changeDateUTC,omitempty"`
}

func (s *source) Sample(sample adapters.Sample) ([]byte, error) {
	body := sampleBody{State: "Deleted", InstanceGUID: cmp.Or(s.site, "046a1a87")}
	if sample.Type == event.SiteChanged {
		return json.Marshal(body)
	}
	n := slices.IndexFunc(states, func(s state) bool { return s.is == cmp.Or(sample.Type, event.Published) })
	if n < 0 {
		return nil, fmt.Errorf("an Agility instance sends no %s event; it sends the content.* events and %s", sample.Type, event.SiteChanged)
	}
	id, err := strconv.ParseInt(cmp.Or(sample.Item.ID, "39"), 10, 64)
	if err != nil || id < 1 {
		return nil, fmt.Errorf("an Agility item's id is a number above 0, not %q", sample.Item.ID)
	}
	body.State = states[n].name
	body.LanguageCode = cmp.Or(sample.Item.Locale, "en-us")
	body.ChangeDateUTC = cmp.Or(sample.Time, time.Now()).UTC().Format(timeLayout)
	version := cmp.Or(sample.Item.Version, 1)
	switch {
	case sample.Item.Kind != event.KindPage:
		body.ContentID, body.ContentVersionID, body.ReferenceName = id, version, cmp.Or(sample.Item.Collection, "posts")
	case sample.Type == event.Removed:
		body.PageID, body.PageVersionID = id, new(int64)
	default:
		body.PageID, body.PageVersionID = id, &version
	}
	return json.Marshal(body)
}
