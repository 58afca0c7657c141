package document_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/destinations/document"
	"github.com/cmsgate/cmsgate/destinations/indextest"
	"github.com/cmsgate/cmsgate/event"
)

// mapping takes pairs of a field and its expression.
func mapping(pairs ...string) *config.Tree {
	var tree config.Tree
	for n := 0; n < len(pairs); n += 2 {
		tree.Fields = append(tree.Fields, config.TreeField{Name: pairs[n], Value: config.Tree{Scalar: &pairs[n+1]}})
	}
	return &tree
}

func build(t *testing.T, options document.Options, content event.Content) (string, error) {
	t.Helper()
	builder, err := document.New(options)
	require.NoError(t, err)
	e := indextest.Upsert(1, "").Event
	e.Item.Title, e.Item.URL = "From the event", "/1"
	built, err := builder.Build(e, &content)
	return string(built), err
}

func TestDefaultDocument(t *testing.T) {
	built, err := build(t, document.Options{MaxBytes: 1000}, event.Content{Description: "About", Text: "Words"})
	require.NoError(t, err)
	assert.JSONEq(t, `{"id":"blog__s__content__1__en-us","source":"blog","kind":"content","collection":"posts","locale":"en-us",
		"title":"From the event","url":"/1","description":"About","text":"Words","time":1800000000}`, built)
}

func TestMappingKeepsIDAndSource(t *testing.T) {
	options := document.Options{MaxBytes: 1000, IDAlias: "objectID", Mapping: mapping("id", "item.key", "body", "plain(fields.body)", "url", "url")}
	built, err := build(t, options, event.Content{Fields: json.RawMessage(`{"body":"<p>Hi</p>"}`)})
	require.NoError(t, err)
	assert.JSONEq(t, `{"id":"blog__s__content__1__en-us","objectID":"blog__s__content__1__en-us","source":"blog","body":"Hi","url":"/1"}`, built)

	builder, err := document.New(options)
	require.NoError(t, err)
	assert.Equal(t, []string{"body"}, builder.Searchable)
}

func TestBadMappings(t *testing.T) {
	for want, tree := range map[string]*config.Tree{
		"is always item.key": mapping("id", "item.slug"),
		"is always source":   mapping("source", "title"),
		"must be a mapping":  {Scalar: new("fields")},
		"unknown name":       mapping("title", "heading"),
	} {
		_, err := document.New(document.Options{Mapping: tree})
		assert.ErrorContains(t, err, want)
	}
}

func TestTrimmingAtEverySize(t *testing.T) {
	content := event.Content{
		Title: "Short", URL: "https://example.com/" + strings.Repeat("a", 600),
		Description: strings.Repeat("é", 400), Text: strings.Repeat("a語😀\"\\\n\x01\u2028<", 200),
	}
	for limit := 1000; limit < 3000; limit += 7 {
		built, err := build(t, document.Options{MaxBytes: limit}, content)
		require.NoError(t, err)
		require.LessOrEqual(t, len(built), limit)
		require.Greater(t, len(built), limit-12, "no more is cut than must be")
		var got event.Content
		require.NoError(t, json.Unmarshal([]byte(built), &got))
		require.True(t, strings.HasPrefix(content.Text, got.Text) && strings.HasPrefix(content.Description, got.Description))
		require.Equal(t, content.Title, got.Title)
		require.Equal(t, content.URL, got.URL)
	}
}

func TestTrimmingReachesNestedText(t *testing.T) {
	options := document.Options{MaxBytes: 1000, Mapping: mapping("parts", "[{body: text}, text]")}
	built, err := build(t, options, event.Content{Text: strings.Repeat("word ", 1000)})
	require.NoError(t, err)
	assert.InDelta(t, 999.5, len(built), 0.5)
	assert.True(t, json.Valid([]byte(built)))
}

func TestDocumentThatCannotFit(t *testing.T) {
	options := document.Options{MaxBytes: 1000, Mapping: mapping("words", `split(text, " ")`)}
	_, err := build(t, options, event.Content{Text: strings.Repeat("word ", 1000)})
	assert.ErrorContains(t, err, "max_document_bytes is 1000")
}
