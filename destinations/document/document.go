// Package document builds what a search index holds for an item.
package document

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/expression"
)

// Filterable lists the fields that a new index can be filtered by.
var Filterable = []string{"source", "kind", "collection", "locale"}

// Time names the field that holds when the item was published, in Unix seconds:
// the one form that every engine can sort and compare.
const Time = "time"

// Options shape the documents of one index.
type Options struct {
	// Mapping replaces the default fields, apart from id and source. It may be nil.
	Mapping *config.Tree
	// MaxBytes bounds a document's JSON.
	MaxBytes int
	// IDAlias is a second field for the id, if the engine has its own name for it.
	IDAlias string
}

// Builder builds documents. It is safe for concurrent use.
type Builder struct {
	// Searchable lists the fields that hold words for visitors, most important first.
	Searchable []string

	idFields []string
	maxBytes int
	// fields gives a JSON object with all but the id and source.
	fields func(*event.Event, *event.Content) (json.RawMessage, error)
}

// New compiles the options.
func New(options Options) (*Builder, error) {
	b := &Builder{idFields: []string{"id"}, maxBytes: options.MaxBytes}
	if options.IDAlias != "" {
		b.idFields = append(b.idFields, options.IDAlias)
	}
	if options.Mapping == nil {
		b.fields, b.Searchable = defaultFields, []string{"title", "description", "text"}
		return b, nil
	}
	return b, b.compile(*options.Mapping)
}

func (b *Builder) compile(tree config.Tree) error {
	fixed := map[string]string{"source": "source"}
	for _, name := range b.idFields {
		fixed[name] = "item.key"
	}
	var own []config.TreeField
	for _, field := range tree.Fields {
		if value, isFixed := fixed[field.Name]; isFixed {
			if field.Value.Scalar == nil || strings.TrimSpace(*field.Value.Scalar) != value {
				return field.Value.Errorf("is always %s, which is how cmsgate finds its documents; give this field another name", value)
			}
			continue
		}
		own = append(own, field)
		if !slices.Contains(Filterable, field.Name) && field.Name != "url" && field.Name != Time {
			b.Searchable = append(b.Searchable, field.Name)
		}
	}
	if len(own) == 0 {
		return tree.Errorf("must be a mapping of `field: expression` lines, such as `title: title`")
	}
	tree.Fields = own
	mapping, err := expression.CompileMapping(tree)
	b.fields = mapping.Build
	return err
}

// Build returns an item's document, on one line and trimmed to fit.
func (b *Builder) Build(e *event.Event, content *event.Content) (json.RawMessage, error) {
	fields, err := b.fields(e, content)
	if err != nil {
		return nil, err
	}
	head := []byte{'{'}
	for _, name := range b.idFields {
		head = fmt.Appendf(head, `%s:%s,`, quote(name), quote(e.Item.Key))
	}
	head = fmt.Appendf(head, `"source":%s,`, quote(e.Source))
	document := slices.Concat(head, trim(fields[len("{"):], b.maxBytes-len(head)))
	if len(document) > b.maxBytes {
		return nil, fmt.Errorf("the document has %d bytes even with its text trimmed, and max_document_bytes is %d; map fewer fields or raise the limit",
			len(document), b.maxBytes)
	}
	return document, nil
}

func quote(text string) []byte {
	quoted, _ := json.Marshal(text) // Text always encodes.
	return quoted
}

func defaultFields(e *event.Event, content *event.Content) (json.RawMessage, error) {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(struct {
		Kind        event.Kind `json:"kind"`
		Collection  string     `json:"collection"`
		Locale      string     `json:"locale"`
		Title       string     `json:"title"`
		URL         string     `json:"url"`
		Description string     `json:"description"`
		Text        string     `json:"text"`
		Time        int64      `json:"time"`
	}{
		Kind:        e.Item.Kind,
		Collection:  strings.ToLower(e.Item.Collection),
		Locale:      strings.ToLower(e.Item.Locale),
		Title:       cmp.Or(content.Title, e.Item.Title),
		URL:         cmp.Or(content.URL, e.Item.URL),
		Description: content.Description,
		Text:        content.Text,
		Time:        e.OccurredAt.Unix(),
	})
	return bytes.TrimSpace(encoded.Bytes()), err
}
