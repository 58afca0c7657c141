package main

import (
	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/adapters/agility"
	"github.com/cmsgate/cmsgate/adapters/willo"
	"github.com/cmsgate/cmsgate/app"
	"github.com/cmsgate/cmsgate/destinations"
	"github.com/cmsgate/cmsgate/destinations/algolia"
	"github.com/cmsgate/cmsgate/destinations/buildhook"
	"github.com/cmsgate/cmsgate/destinations/command"
	"github.com/cmsgate/cmsgate/destinations/github"
	"github.com/cmsgate/cmsgate/destinations/meilisearch"
	"github.com/cmsgate/cmsgate/destinations/opensearch"
	"github.com/cmsgate/cmsgate/destinations/slack"
	"github.com/cmsgate/cmsgate/destinations/typesense"
	"github.com/cmsgate/cmsgate/destinations/webhook"
)

// registry has a line for each CMS and each type of destination.
var registry = app.Registry{
	Sources: []adapters.Type{
		willo.Type,
		agility.Type,
	},
	Destinations: []destinations.Type{
		webhook.Type,
		slack.Type,
		meilisearch.Type,
		opensearch.Type,
		opensearch.Elasticsearch,
		algolia.Type,
		typesense.Type,
		buildhook.Type,
		github.Type,
		command.Type,
	},
}
