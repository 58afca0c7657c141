// Package webhook posts each event to a URL.
package webhook

import (
	"context"
	"encoding/json"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/destinations"
	"github.com/cmsgate/cmsgate/destinations/httpcall"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/expression"
)

// Type is the `webhook` destination.
var Type = destinations.Type{Name: "webhook", Defaults: config.DefaultPolicy(config.Stream), New: configure}

type keys struct {
	httpcall.EndpointKeys `yaml:",inline"`

	Format string       `yaml:"format" oneof:"json cloudevents"`
	Body   *config.Tree `yaml:"body"`
}

// encoder turns an event into the body of a request.
type encoder func(*event.Event) ([]byte, error)

type stream struct {
	endpoint *httpcall.Endpoint
	encode   encoder
}

// To returns a stream that posts each event, as it is, to an endpoint.
func To(endpoint *httpcall.Endpoint) destinations.Stream {
	return &stream{endpoint: endpoint, encode: wholeEvent}
}

func wholeEvent(e *event.Event) ([]byte, error) { return json.Marshal(e) }

func configure(destination config.Destination) (destinations.Target, error) {
	var own keys
	if err := destination.Section.Decode(&own); err != nil {
		return destinations.Target{}, err
	}
	encode, contentType := encoder(wholeEvent), httpcall.JSON
	if own.Body != nil {
		mapping, err := expression.CompileMapping(*own.Body)
		if err == nil {
			err = mapping.WithoutContent()
		}
		if err != nil {
			return destinations.Target{}, err
		}
		encode = func(e *event.Event) ([]byte, error) { return mapping.Build(e, nil) }
	}
	if own.Format == "cloudevents" {
		encode, contentType = inCloudEvent(encode), cloudEventsJSON
	}
	endpoint, err := own.Endpoint(destination, contentType)
	if err != nil {
		return destinations.Target{}, err
	}
	return destinations.Target{Stream: &stream{endpoint: endpoint, encode: encode}}, nil
}

func (s *stream) Send(ctx context.Context, e *event.Event) destinations.Outcome {
	body, err := s.encode(e)
	if err != nil {
		return destinations.Outcome{Status: destinations.Refused, Detail: "building the body: " + err.Error()}
	}
	return s.endpoint.Post(ctx, e.ID, body).Outcome()
}
