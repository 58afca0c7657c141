// Package typesense keeps a Typesense collection.
package typesense

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/destinations"
	"github.com/cmsgate/cmsgate/destinations/document"
	"github.com/cmsgate/cmsgate/destinations/httpcall"
	"github.com/cmsgate/cmsgate/destinations/internal/engine"
)

// Type is the `typesense` destination.
var Type = destinations.Type{Name: "typesense", Defaults: config.DefaultPolicy(config.Index), New: open}

const maxDocumentBytes = 500_000

var (
	rules = engine.Rules{
		IndexName:     regexp.MustCompile(`^\w[\w.-]*$`),
		MaxIndexName:  255,
		IndexNameHelp: "letters, digits, -, _ and ., starting with a letter or digit",
		// The ids travel in the query, of which Typesense takes 4,000 bytes.
		RemovalBytes: 2000,
	}
	absent = regexp.MustCompile(`(?i)^\s*\{\s*"message"\s*:\s*".*(not found|not find|no collection)`)
	// All documents have the same fields, so a schema that wants another takes none.
	schemaFault = regexp.MustCompile(`has been declared .* but is not found in the document`)
)

type keys struct {
	URL         config.URL    `required:"true" yaml:"url"`
	APIKey      config.Secret `required:"true" yaml:"api_key"`
	engine.Keys `yaml:",inline"`
}

func open(destination config.Destination) (destinations.Target, error) {
	own := keys{Keys: engine.DefaultKeys(destination, maxDocumentBytes)}
	if err := destination.Section.Decode(&own); err != nil {
		return destinations.Target{}, err
	}
	api, err := engine.NewAPI(destination, own.URL.Reveal(), http.Header{"X-Typesense-Api-Key": {own.APIKey.Reveal()}}, absent)
	if err != nil {
		return destinations.Target{}, err
	}
	return own.Target(destination.Section, &collection{api: api, name: own.Index, path: "collections/" + own.Index}, rules)
}

type collection struct {
	api        *engine.API
	name, path string
}

func (c *collection) Exists(ctx context.Context) (bool, error) {
	found, err := c.api.Get(ctx, c.path).Found()
	return found != nil, err
}

// Create declares only the filters. A search names its own fields, whose types Typesense detects.
func (c *collection) Create(ctx context.Context, _ []string) error {
	type field struct {
		Name     string `json:"name"`
		Type     string `json:"type"`
		Facet    bool   `json:"facet"`
		Optional bool   `json:"optional"`
	}
	var fields []field
	for _, name := range document.Filterable {
		fields = append(fields, field{Name: name, Type: "string", Facet: true, Optional: true})
	}
	answer := c.api.SendJSON(ctx, http.MethodPost, "collections", struct {
		Name   string  `json:"name"`
		Fields []field `json:"fields"`
		Nested bool    `json:"enable_nested_fields"`
	}{c.name, append(fields, field{Name: ".*", Type: "auto", Optional: true}), true})
	if answer.Status == http.StatusConflict {
		return nil
	}
	return answer.Check()
}

// Write reads every line of the answer, whose status is 200 even if all failed.
func (c *collection) Write(ctx context.Context, records []engine.Record) (engine.Results, error) {
	documents := make([][]byte, len(records))
	for n, record := range records {
		documents[n] = record.Document
	}
	answer := c.api.Send(ctx, http.MethodPost, c.path+"/documents/import?action=upsert", "text/plain", bytes.Join(documents, []byte("\n")))
	if err := answer.Check(); err != nil {
		return nil, err
	}
	results := engine.Results{}
	for line := range bytes.Lines(bytes.TrimSpace(answer.Body)) {
		results = append(results, engine.OutcomeOf(importError(line)))
	}
	return results, nil
}

func importError(line []byte) error {
	var result struct {
		Success *bool
		Code    int
		Error   string
	}
	switch err := json.Unmarshal(line, &result); {
	case err != nil || result.Success == nil:
		return engine.Unconfirmed(errors.New("the answer is not an import's result"))
	case *result.Success:
		return nil
	case cmp.Or(result.Code, http.StatusBadRequest) == http.StatusBadRequest && !schemaFault.MatchString(result.Error):
		return engine.Refusal(result.Error)
	default:
		return engine.StatusError(httpcall.Reply{Status: cmp.Or(result.Code, http.StatusBadRequest), Body: []byte(result.Error)})
	}
}

// Remove puts ids in a filter, which is safe because a valid key has no character of its syntax.
func (c *collection) Remove(ctx context.Context, keys []string) (engine.Results, error) {
	filter := url.QueryEscape("id:[" + strings.Join(keys, ",") + "]")
	answer := c.api.Send(ctx, http.MethodDelete, c.path+"/documents?filter_by="+filter, "", nil)
	if answer.Absent {
		return nil, nil
	}
	var result struct {
		Deleted *int `json:"num_deleted"`
	}
	err := answer.Decode(&result)
	if err == nil && result.Deleted == nil {
		err = engine.Unconfirmed(errors.New("the answer is not a removal's result"))
	}
	return nil, err
}

func (c *collection) Get(ctx context.Context, key string) (json.RawMessage, error) {
	return c.api.Get(ctx, c.path+"/documents/"+key).Found()
}

// List exports the ids, which Typesense streams as one answer.
func (c *collection) List(ctx context.Context, visit func(string)) error {
	answer := c.api.Get(ctx, c.path+"/documents/export?include_fields=id")
	if answer.Absent {
		return nil
	}
	if err := answer.Check(); err != nil {
		return err
	}
	for line := range bytes.Lines(bytes.TrimSpace(answer.Body)) {
		var exported struct{ ID string }
		if err := json.Unmarshal(line, &exported); err != nil {
			return fmt.Errorf("reading the export: %w", err)
		}
		visit(exported.ID)
	}
	return nil
}
