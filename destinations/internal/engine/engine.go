// Package engine holds what the search destinations share: config keys, HTTP
// calls, and the way a batch is split, sent and judged. A destination adds only
// its engine's own requests.
package engine

import (
	"context"
	"encoding/json"
	"regexp"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/destinations"
	"github.com/cmsgate/cmsgate/destinations/document"
)

// Engine is one index of one search engine. Every key that it is handed passes
// event.ValidKey, and no list is empty.
type Engine interface {
	Exists(ctx context.Context) (bool, error)
	// Create returns once the index exists, with document.Filterable filterable.
	// Another worker may be creating it too.
	Create(ctx context.Context, searchable []string) error
	// Write replaces whole documents and waits until that is applied.
	Write(ctx context.Context, records []Record) (Results, error)
	// Remove deletes documents and waits until that is applied. An absent
	// document or index is no error.
	Remove(ctx context.Context, keys []string) (Results, error)
	// Get returns nil for an absent document or index.
	Get(ctx context.Context, key string) (json.RawMessage, error)
	// List visits the id of every document; a missing index has none.
	List(ctx context.Context, visit func(id string)) error
}

// Results has an outcome per record, or is nil when all are done.
type Results []destinations.Outcome

// Record is a document and its id. A removal has no document.
type Record struct {
	Key      string
	Document json.RawMessage
}

// Keys are the config keys that every engine has.
type Keys struct {
	Index            string       `yaml:"index"`
	Document         *config.Tree `yaml:"document"`
	MaxDocumentBytes int          `min:"1000" yaml:"max_document_bytes"`
}

// DefaultKeys names the index after the destination, so that two destinations
// on one server do not remove each other's documents.
func DefaultKeys(destination config.Destination, maxDocumentBytes int) Keys {
	return Keys{Index: destination.Name, MaxDocumentBytes: maxDocumentBytes}
}

// Rules are the ways in which engines differ, apart from their requests.
type Rules struct {
	// IndexName matches a valid name, and IndexNameHelp says which those are.
	IndexName     *regexp.Regexp
	IndexNameHelp string
	// MaxIndexName is not in the pattern, where a count would slow every start.
	MaxIndexName int
	// IDAlias is the engine's name for the id, if that is not "id".
	IDAlias string
	// RemovalBytes bounds the keys of one removal; 0 means the bound on writes.
	RemovalBytes int
}

// Target checks the keys and returns the destination that writes to the engine.
func (k Keys) Target(section *config.Section, engine Engine, rules Rules) (destinations.Target, error) {
	if !rules.IndexName.MatchString(k.Index) {
		return destinations.Target{}, section.Errorf("index", "%q cannot name an index; use %s", k.Index, rules.IndexNameHelp)
	}
	if len(k.Index) > rules.MaxIndexName {
		return destinations.Target{}, section.Errorf("index", "is longer than the engine's limit of %d characters", rules.MaxIndexName)
	}
	documents, err := document.New(document.Options{Mapping: k.Document, MaxBytes: k.MaxDocumentBytes, IDAlias: rules.IDAlias})
	if err != nil {
		return destinations.Target{}, err
	}
	return destinations.Target{Index: &index{engine: engine, documents: documents, removalBytes: rules.RemovalBytes}}, nil
}
