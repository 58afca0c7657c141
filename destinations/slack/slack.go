// Package slack posts a readable message for each event to an incoming webhook.
package slack

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/destinations"
	"github.com/cmsgate/cmsgate/destinations/httpcall"
	"github.com/cmsgate/cmsgate/event"
)

// Type is the `slack` destination.
var Type = destinations.Type{Name: "slack", Defaults: defaults(), New: configure}

func defaults() config.Policy {
	policy := config.DefaultPolicy(config.Stream)
	// Slack takes one message a second for a channel.
	policy.RateLimit = config.Rate{Count: 1, Per: time.Second}
	return policy
}

type channel struct {
	endpoint *httpcall.Endpoint
}

func configure(destination config.Destination) (destinations.Target, error) {
	var own struct {
		URL config.URL `yaml:"url" required:"true"`
	}
	if err := destination.Section.Decode(&own); err != nil {
		return destinations.Target{}, err
	}
	return destinations.Target{Stream: channel{&httpcall.Endpoint{
		Client: httpcall.New(destination.Concurrency),
		URL:    own.URL.Reveal(),
		Header: http.Header{"Content-Type": {httpcall.JSON}},
	}}}, nil
}

func (c channel) Send(ctx context.Context, e *event.Event) destinations.Outcome {
	body, _ := json.Marshal(messageFor(e)) // Text always encodes.
	return c.endpoint.Post(ctx, e.ID, body).Outcome()
}
