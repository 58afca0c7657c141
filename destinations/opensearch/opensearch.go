// Package opensearch keeps an OpenSearch or Elasticsearch index.
package opensearch

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/http"
	"regexp"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/destinations"
	"github.com/cmsgate/cmsgate/destinations/document"
	"github.com/cmsgate/cmsgate/destinations/internal/engine"
)

var (
	// Type is the `opensearch` destination.
	Type = destinations.Type{Name: "opensearch", Defaults: config.DefaultPolicy(config.Index), New: open}
	// Elasticsearch is the `elasticsearch` destination, which makes the same calls.
	Elasticsearch = destinations.Type{Name: "elasticsearch", Defaults: Type.Defaults, New: open}
)

const maxDocumentBytes = 1_000_000

var (
	rules = engine.Rules{
		IndexName:     regexp.MustCompile(`^[a-z0-9][a-z0-9_.-]*$`),
		MaxIndexName:  255,
		IndexNameHelp: "lower-case letters, digits, -, _ and ., starting with a letter or digit",
	}
	absent = regexp.MustCompile(`"index_not_found_exception"|"found"\s*:\s*false`)
)

type keys struct {
	URL         config.URL    `required:"true" yaml:"url"`
	Username    string        `yaml:"username"`
	Password    config.Secret `yaml:"password"`
	APIKey      config.Secret `yaml:"api_key"`
	engine.Keys `yaml:",inline"`
}

func open(destination config.Destination) (destinations.Target, error) {
	own, section := keys{Keys: engine.DefaultKeys(destination, maxDocumentBytes)}, destination.Section
	if err := section.Decode(&own); err != nil {
		return destinations.Target{}, err
	}
	header := http.Header{}
	switch {
	case own.Username == "" && own.Password != "":
		return destinations.Target{}, section.Errorf("username", "is required with password; add it")
	case own.Username != "" && own.Password == "":
		return destinations.Target{}, section.Errorf("password", "is required with username; give it, or its variable, a value")
	case own.Username != "" && own.APIKey != "":
		return destinations.Target{}, section.Errorf("api_key", "cannot be used with username and password; keep one of the two")
	case own.Username != "":
		credential := base64.StdEncoding.EncodeToString([]byte(own.Username + ":" + own.Password.Reveal()))
		section.AddSecret(config.Secret(credential))
		header.Set("Authorization", "Basic "+credential)
	case own.APIKey != "":
		header.Set("Authorization", "ApiKey "+own.APIKey.Reveal())
	}
	api, err := engine.NewAPI(destination, own.URL.Reveal(), header, absent)
	if err != nil {
		return destinations.Target{}, err
	}
	return own.Target(section, &index{api: api, name: own.Index}, rules)
}

type index struct {
	api  *engine.API
	name string
}

// Exists uses GET, since only the body tells the engine's 404 from a proxy's.
func (i *index) Exists(ctx context.Context) (bool, error) {
	found, err := i.api.Get(ctx, i.name+"/_settings/index.uuid").Found()
	return found != nil, err
}

// Create maps only our own fields; the engine maps all other text for searching.
func (i *index) Create(ctx context.Context, _ []string) error {
	type field struct {
		Type       string `json:"type"`
		Normalizer string `json:"normalizer,omitempty"`
		Format     string `json:"format,omitempty"`
	}
	var body struct {
		Mappings struct {
			// Or a first title that looks like a date would make every other title an error.
			DateDetection bool             `json:"date_detection"`
			Properties    map[string]field `json:"properties"`
		} `json:"mappings"`
	}
	body.Mappings.Properties = map[string]field{
		"id":          {Type: "keyword"},
		document.Time: {Type: "date", Format: "epoch_second||strict_date_optional_time"},
	}
	for _, name := range document.Filterable {
		body.Mappings.Properties[name] = field{Type: "keyword", Normalizer: "lowercase"}
	}
	answer := i.api.SendJSON(ctx, http.MethodPut, i.name, body)
	if bytes.Contains(answer.Body, []byte(`"resource_already_exists_exception"`)) {
		return nil
	}
	return answer.Check()
}

func (i *index) Get(ctx context.Context, key string) (json.RawMessage, error) {
	answer := i.api.Get(ctx, i.name+"/_doc/"+key)
	if answer.Absent {
		return nil, nil
	}
	var found struct {
		Source json.RawMessage `json:"_source"`
	}
	err := answer.Decode(&found)
	return found.Source, err
}

// List scrolls, which is the one way to page a whole index that both engines share.
func (i *index) List(ctx context.Context, visit func(string)) error {
	type cursor struct {
		ID     string `json:"scroll_id"`
		Scroll string `json:"scroll,omitempty"`
	}
	answer := i.api.Get(ctx, i.name+"/_search?scroll=1m&size=1000&sort=_doc&_source=false")
	if answer.Absent {
		return nil
	}
	for {
		var page struct {
			ScrollID string               `json:"_scroll_id"`
			TimedOut bool                 `json:"timed_out"`
			Shards   struct{ Failed int } `json:"_shards"`
			Hits     struct {
				Hits []struct {
					ID string `json:"_id"`
				}
			}
		}
		if err := answer.Decode(&page); err != nil {
			return err
		}
		if page.TimedOut || page.Shards.Failed > 0 {
			return errors.New("some shards did not answer")
		}
		if len(page.Hits.Hits) == 0 {
			// If this fails, the scroll still expires.
			i.api.SendJSON(ctx, http.MethodDelete, "_search/scroll", cursor{ID: page.ScrollID})
			return nil
		}
		for _, hit := range page.Hits.Hits {
			visit(hit.ID)
		}
		answer = i.api.SendJSON(ctx, http.MethodPost, "_search/scroll", cursor{ID: page.ScrollID, Scroll: "1m"})
	}
}
