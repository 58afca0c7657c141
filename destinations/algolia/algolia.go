// Package algolia keeps an Algolia index.
package algolia

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/destinations"
	"github.com/cmsgate/cmsgate/destinations/document"
	"github.com/cmsgate/cmsgate/destinations/internal/engine"
)

// Type is the `algolia` destination.
var Type = destinations.Type{Name: "algolia", Defaults: config.DefaultPolicy(config.Index), New: open}

const (
	// maxDocumentBytes fits the smallest plan's 10 KB, however Algolia counts it.
	maxDocumentBytes = 9500
	shortestPoll     = 20 * time.Millisecond
)

var (
	rules = engine.Rules{
		IndexName:     regexp.MustCompile(`^\w[\w .:-]*$`),
		MaxIndexName:  255,
		IndexNameHelp: "letters, digits, spaces, -, _, : and ., starting with a letter or digit",
		IDAlias:       "objectID",
	}
	validAppID = regexp.MustCompile(`^[A-Za-z0-9]+$`)
	absent     = regexp.MustCompile(`(?i)"message"\s*:\s*"(index|objectID).* not exist`)
	// recordFault tells a bad record from the other causes of a 400, whose wording varies.
	recordFault = regexp.MustCompile(`(?i)\brecord\b|objectID|too big|attribute|_geoloc|_tags`)
	quotaFault  = regexp.MustCompile(`(?i)quota`)
)

type keys struct {
	AppID       string        `required:"true" yaml:"app_id"`
	APIKey      config.Secret `required:"true" yaml:"api_key"`
	URL         config.URL    `yaml:"url"`
	engine.Keys `yaml:",inline"`
}

func open(destination config.Destination) (destinations.Target, error) {
	own := keys{Keys: engine.DefaultKeys(destination, maxDocumentBytes)}
	if err := destination.Section.Decode(&own); err != nil {
		return destinations.Target{}, err
	}
	// The id becomes part of the host that the key is sent to.
	if own.AppID = strings.TrimSpace(own.AppID); !validAppID.MatchString(own.AppID) {
		return destinations.Target{}, destination.Section.Errorf("app_id", "must be the Application ID from Algolia's dashboard: letters and digits only")
	}
	base := own.URL.Reveal()
	if own.URL.IsZero() {
		base = &url.URL{Scheme: "https", Host: strings.ToLower(own.AppID) + ".algolia.net"}
	}
	header := http.Header{"X-Algolia-Application-Id": {own.AppID}, "X-Algolia-Api-Key": {own.APIKey.Reveal()}}
	api, err := engine.NewAPI(destination, base, header, absent)
	if err != nil {
		return destinations.Target{}, err
	}
	return own.Target(destination.Section, &index{api: api, path: "1/indexes/" + url.PathEscape(own.Index)}, rules)
}

type index struct {
	api  *engine.API
	path string
}

func (i *index) Exists(ctx context.Context) (bool, error) {
	found, err := i.api.Get(ctx, i.path+"/settings").Found()
	return found != nil, err
}

// Create sets the settings, since any write creates an Algolia index.
func (i *index) Create(ctx context.Context, searchable []string) error {
	return i.await(ctx, i.api.SendJSON(ctx, http.MethodPut, i.path+"/settings", struct {
		Filterable []string `json:"attributesForFaceting"`
		Searchable []string `json:"searchableAttributes,omitempty"`
	}{document.Filterable, searchable}))
}

type operation struct {
	Action string          `json:"action"`
	Body   json.RawMessage `json:"body"`
}

func (i *index) Write(ctx context.Context, records []engine.Record) (engine.Results, error) {
	operations := make([]operation, len(records))
	for n, record := range records {
		operations[n] = operation{"updateObject", record.Document}
	}
	return nil, i.batch(ctx, operations)
}

func (i *index) Remove(ctx context.Context, keys []string) (engine.Results, error) {
	// A removal would create a bare index, which would then never be set up. If
	// the question itself fails, the removal matters more.
	if exists, err := i.Exists(ctx); err == nil && !exists {
		return nil, nil
	}
	operations := make([]operation, len(keys))
	for n, key := range keys {
		operations[n] = operation{"deleteObject", fmt.Appendf(nil, `{"objectID":%q}`, key)}
	}
	return nil, i.batch(ctx, operations)
}

func (i *index) batch(ctx context.Context, operations []operation) error {
	answer := i.api.SendJSON(ctx, http.MethodPost, i.path+"/batch", struct {
		Requests []operation `json:"requests"`
	}{operations})
	if answer.Status == http.StatusBadRequest && recordFault.Match(answer.Body) && !quotaFault.Match(answer.Body) {
		return engine.Refusal(answer.Describe())
	}
	return i.await(ctx, answer)
}

// await waits for a write that Algolia has only queued. A task cannot fail.
func (i *index) await(ctx context.Context, answer engine.Answer) error {
	var accepted struct{ TaskID *int64 }
	if err := answer.Decode(&accepted); err != nil {
		return err
	}
	if accepted.TaskID == nil {
		return engine.Unconfirmed(errors.New("the answer names no task"))
	}
	return engine.Await(ctx, shortestPoll, func() (bool, error) {
		var task struct{ Status string }
		err := i.api.Get(ctx, fmt.Sprintf("%s/task/%d", i.path, *accepted.TaskID)).Decode(&task)
		return task.Status == "published", err
	})
}

func (i *index) Get(ctx context.Context, key string) (json.RawMessage, error) {
	return i.api.Get(ctx, i.path+"/"+key).Found()
}

func (i *index) List(ctx context.Context, visit func(string)) error {
	request := struct {
		Attributes  []string `json:"attributesToRetrieve"`
		HitsPerPage int      `json:"hitsPerPage"`
		Cursor      string   `json:"cursor,omitempty"`
	}{Attributes: []string{"objectID"}, HitsPerPage: 1000}
	for {
		answer := i.api.SendJSON(ctx, http.MethodPost, i.path+"/browse", request)
		if answer.Absent && request.Cursor == "" {
			return nil
		}
		var page struct {
			Hits   []struct{ ObjectID string }
			Cursor string
		}
		if err := answer.Decode(&page); err != nil {
			return err
		}
		for _, hit := range page.Hits {
			visit(hit.ObjectID)
		}
		if request.Cursor = page.Cursor; page.Cursor == "" {
			return nil
		}
	}
}
