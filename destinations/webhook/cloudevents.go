package webhook

import (
	"encoding/json"
	"fmt"
	"net/url"
	"time"

	"github.com/cmsgate/cmsgate/event"
)

const cloudEventsJSON = "application/cloudevents+json"

// cloudEvent is the structured JSON form of CloudEvents 1.0.
type cloudEvent struct {
	SpecVersion string    `json:"specversion"`
	ID          string    `json:"id"`
	Source      string    `json:"source"`
	Type        string    `json:"type"`
	Subject     string    `json:"subject,omitempty"`
	Time        time.Time `json:"time,omitzero"`
	// Sequence is text because the format's integers have 32 bits, and padded
	// because its sequence extension compares as text.
	Sequence        string          `json:"sequence"`
	DataContentType string          `json:"datacontenttype"`
	Data            json.RawMessage `json:"data"`
}

func inCloudEvent(encodeData encoder) encoder {
	return func(e *event.Event) ([]byte, error) {
		data, err := encodeData(e)
		if err != nil {
			return nil, err
		}
		envelope := cloudEvent{
			SpecVersion:     "1.0",
			ID:              e.ID,
			Source:          "/cmsgate/" + url.PathEscape(e.Source),
			Type:            "cmsgate." + string(e.Type),
			Time:            e.OccurredAt,
			Sequence:        fmt.Sprintf("%019d", e.Sequence),
			DataContentType: "application/json",
			Data:            data,
		}
		if e.Item != nil {
			envelope.Subject = e.Item.Key
		}
		return json.Marshal(envelope)
	}
}
