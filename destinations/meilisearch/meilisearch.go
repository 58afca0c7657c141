// Package meilisearch keeps a Meilisearch index.
package meilisearch

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/destinations"
	"github.com/cmsgate/cmsgate/destinations/document"
	"github.com/cmsgate/cmsgate/destinations/internal/engine"
)

// Type is the `meilisearch` destination.
var Type = destinations.Type{Name: "meilisearch", Defaults: config.DefaultPolicy(config.Index), New: open}

const (
	// maxDocumentBytes holds about the 65,535 words that Meilisearch reads of a field.
	maxDocumentBytes = 500_000
	pageSize         = 1000
)

var (
	rules  = engine.Rules{IndexName: regexp.MustCompile(`^[\w-]+$`), MaxIndexName: 400, IndexNameHelp: "letters, digits, - and _"}
	absent = regexp.MustCompile(`"(index|document)_not_found"`)
)

type keys struct {
	URL         config.URL    `required:"true" yaml:"url"`
	APIKey      config.Secret `yaml:"api_key"`
	engine.Keys `yaml:",inline"`
}

func open(destination config.Destination) (destinations.Target, error) {
	own := keys{Keys: engine.DefaultKeys(destination, maxDocumentBytes)}
	if err := destination.Section.Decode(&own); err != nil {
		return destinations.Target{}, err
	}
	header := http.Header{}
	if own.APIKey != "" {
		header.Set("Authorization", "Bearer "+own.APIKey.Reveal())
	}
	api, err := engine.NewAPI(destination, own.URL.Reveal(), header, absent)
	if err != nil {
		return destinations.Target{}, err
	}
	return own.Target(destination.Section, &index{api: api, path: "indexes/" + own.Index}, rules)
}

type index struct {
	api  *engine.API
	path string
}

func (i *index) Exists(ctx context.Context) (bool, error) {
	found, err := i.api.Get(ctx, i.path).Found()
	return found != nil, err
}

// Create sends only settings, which creates the index in the same task. With
// two tasks, a crash between them would leave an index that is never set up.
func (i *index) Create(ctx context.Context, searchable []string) error {
	finished, err := i.run(ctx, http.MethodPatch, "/settings", struct {
		Filterable []string `json:"filterableAttributes"`
		Sortable   []string `json:"sortableAttributes"`
		Searchable []string `json:"searchableAttributes,omitempty"`
	}{document.Filterable, []string{document.Time}, searchable})
	if err != nil {
		return err
	}
	return finished.err()
}

func (i *index) Write(ctx context.Context, records []engine.Record) (engine.Results, error) {
	documents := make([]json.RawMessage, len(records))
	for n, record := range records {
		documents[n] = record.Document
	}
	// POST replaces where PUT would merge. Without primaryKey, Meilisearch guesses one.
	finished, err := i.run(ctx, http.MethodPost, "/documents?primaryKey=id", documents)
	switch {
	case err != nil:
		return nil, err
	case finished.blames(records):
		return nil, engine.Refusal(finished.err().Error())
	default:
		return nil, finished.err()
	}
}

func (i *index) Remove(ctx context.Context, keys []string) (engine.Results, error) {
	finished, err := i.run(ctx, http.MethodPost, "/documents/delete-batch", keys)
	if err != nil || finished.Error.Code == "index_not_found" {
		return nil, err
	}
	return nil, finished.err()
}

func (i *index) Get(ctx context.Context, key string) (json.RawMessage, error) {
	return i.api.Get(ctx, i.path+"/documents/"+key).Found()
}

func (i *index) List(ctx context.Context, visit func(string)) error {
	for offset := 0; ; {
		answer := i.api.Get(ctx, fmt.Sprintf("%s/documents?fields=id&limit=%d&offset=%d", i.path, pageSize, offset))
		if answer.Absent && offset == 0 {
			return nil
		}
		var page struct {
			// Other writers' ids may be numbers.
			Results []struct{ ID any }
			Total   int
		}
		if err := answer.Decode(&page); err != nil {
			return err
		}
		for _, result := range page.Results {
			if id, isText := result.ID.(string); isText {
				visit(id)
			}
		}
		if offset += len(page.Results); offset >= page.Total || len(page.Results) == 0 {
			return nil
		}
	}
}
