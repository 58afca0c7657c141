// Package buildhook requests a build by posting to a URL, such as a hook of
// Netlify, Vercel, Cloudflare or GitLab, or a site's own revalidation route.
package buildhook

import (
	"context"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/destinations"
	"github.com/cmsgate/cmsgate/destinations/httpcall"
	"github.com/cmsgate/cmsgate/destinations/internal/trigger"
)

// Type is the `build_hook` destination.
var Type = destinations.Type{Name: "build_hook", Defaults: config.DefaultPolicy(config.Trigger), New: configure}

type hook struct {
	endpoint *httpcall.Endpoint
}

func configure(destination config.Destination) (destinations.Target, error) {
	var own httpcall.EndpointKeys
	if err := destination.Section.Decode(&own); err != nil {
		return destinations.Target{}, err
	}
	endpoint, err := own.Endpoint(destination, httpcall.JSON)
	if err != nil {
		return destinations.Target{}, err
	}
	return destinations.Target{Trigger: hook{endpoint}}, nil
}

func (h hook) Fire(ctx context.Context, summary destinations.Summary) destinations.Outcome {
	return trigger.Outcome(h.endpoint.Post(ctx, summary.ID, trigger.Encode(summary)))
}
