package meilisearch_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/destinations"
	"github.com/cmsgate/cmsgate/destinations/indextest"
	"github.com/cmsgate/cmsgate/destinations/meilisearch"
	"github.com/cmsgate/cmsgate/internal/testserver"
)

type admin struct{ *testserver.Meilisearch }

func (a admin) call(t *testing.T, method, path, body string, reply any) {
	t.Helper()
	indextest.Call(t, method, a.URL()+path, "Bearer "+a.Key, body, reply)
}

func (a admin) write(t *testing.T, method, path, body string) {
	t.Helper()
	var task struct {
		TaskUID int
		Status  string
	}
	a.call(t, method, path, body, &task)
	require.Eventually(t, func() bool {
		a.call(t, http.MethodGet, fmt.Sprintf("/tasks/%d", task.TaskUID), "", &task)
		return task.Status == "succeeded"
	}, time.Minute, 5*time.Millisecond)
}

func (a admin) search(t *testing.T, index, query string) (ids []string) {
	t.Helper()
	var found struct{ Hits []struct{ ID string } }
	a.call(t, http.MethodPost, "/indexes/"+index+"/search", query, &found)
	for _, hit := range found.Hits {
		ids = append(ids, hit.ID)
	}
	return ids
}

func (a admin) CreateByHand(t *testing.T, index string) {
	t.Helper()
	a.write(t, http.MethodPatch, "/indexes/"+index+"/settings", `{"stopWords":["the"]}`)
	a.write(t, http.MethodPost, "/indexes/"+index+"/documents", `[{"id":"foreign"},{"id":7}]`)
}

func (a admin) Settings(t *testing.T, index string) string {
	t.Helper()
	var settings json.RawMessage
	a.call(t, http.MethodGet, "/indexes/"+index+"/settings", "", &settings)
	return string(settings)
}

func (a admin) Filter(t *testing.T, index, field, value string) []string {
	t.Helper()
	return a.search(t, index, fmt.Sprintf(`{"filter":"%s = '%s'"}`, field, value))
}

func (a admin) Drop(t *testing.T, index string) {
	t.Helper()
	a.write(t, http.MethodDelete, "/indexes/"+index, "")
}

func (a admin) open(t *testing.T, key, index string) destinations.Index {
	t.Helper()
	opened, err := indextest.Open(t, meilisearch.Type, fmt.Sprintf("url: %q, api_key: %s, index: %s", a.URL()+"/", key, index))
	require.NoError(t, err)
	return opened
}

func (a admin) keyFor(t *testing.T, actions string) string {
	t.Helper()
	var created struct{ Key string }
	a.call(t, http.MethodPost, "/keys", `{"indexes":["*"],"expiresAt":null,"actions":[`+actions+`]}`, &created)
	return created.Key
}

func applyOne(t *testing.T, index destinations.Index, change destinations.Change) destinations.Outcome {
	t.Helper()
	return index.Apply(t.Context(), []destinations.Change{change})[0]
}

func TestContract(t *testing.T) {
	server := testserver.StartMeilisearch(t)
	indextest.Run(t, indextest.Engine{
		Type: meilisearch.Type, URL: server.URL(), Keys: "api_key: " + server.Key, WrongKeys: "api_key: wrong",
		IsWrite:  func(r *http.Request) bool { return r.URL.Query().Has("primaryKey") },
		IsPoll:   func(r *http.Request) bool { return strings.HasPrefix(r.URL.Path, "/tasks/") },
		BadField: "_vectors", GoodValue: "[1,2]", BadValue: `"text"`, BadReason: "invalid_vectors_type",
		Admin: admin{server},
	})
}

func TestMeilisearch(t *testing.T) {
	server := admin{testserver.StartMeilisearch(t)}
	done := destinations.Outcome{Status: destinations.Done}

	t.Run("the documented rights are enough, and a search finds words but not ids", func(t *testing.T) {
		index := server.open(t, server.keyFor(t, `"documents.*","indexes.get","indexes.create","settings.update","tasks.get"`), "site")
		require.Equal(t, done, applyOne(t, index, indextest.Upsert(1, "marmalade")))
		assert.Equal(t, []string{indextest.Key(1)}, server.search(t, "site", `{"q":"marmalade","sort":["time:desc"],"filter":"locale = 'EN-us'"}`))
		assert.Empty(t, server.search(t, "site", `{"q":"content"}`))
		keys, err := index.Keys(t.Context(), "blog")
		require.NoError(t, err)
		assert.Len(t, keys, 1)
		assert.Equal(t, done, applyOne(t, index, indextest.Removal(1)))
	})

	t.Run("a key that cannot read tasks leaves doubt", func(t *testing.T) {
		server.CreateByHand(t, "blind")
		outcome := applyOne(t, server.open(t, server.keyFor(t, `"documents.*","indexes.get"`), "blind"), indextest.Upsert(1, "one"))
		assert.Equal(t, destinations.Doubtful, outcome.Status)
		assert.Contains(t, outcome.Detail, "HTTP 403")
	})

	t.Run("another primary key is the index's fault", func(t *testing.T) {
		server.write(t, http.MethodPost, "/indexes", `{"uid":"products","primaryKey":"sku"}`)
		outcome := applyOne(t, server.open(t, server.Key, "products"), indextest.Upsert(1, "one"))
		assert.Equal(t, destinations.Failed, outcome.Status)
		assert.Contains(t, outcome.Detail, "index_primary_key_already_exists")
	})
}

func TestConfigErrors(t *testing.T) {
	for keys, want := range map[string]string{
		`index: site`:                         "url: is required",
		`url: "http://127.0.0.1", index: a/b`: `index: "a/b" cannot name an index`,
		`url: "http://127.0.0.1", index: ` + strings.Repeat("a", 401): "limit of 400 characters",
		`url: "http://127.0.0.1", api_key: "a\nb"`:                    "api_key: has a line break",
		`url: "http://127.0.0.1", max_document_bytes: 10`:             "must be at least 1000",
		`url: "http://127.0.0.1", document: {name: item.slg}`:         `cmsgate.yaml:4: destinations.subject.document.name: at character 6: item has no field "slg"; did you mean "slug"?`,
	} {
		_, err := indextest.Open(t, meilisearch.Type, keys)
		assert.ErrorContains(t, err, want)
	}
}
