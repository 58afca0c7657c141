package opensearch_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/destinations"
	"github.com/cmsgate/cmsgate/destinations/indextest"
	"github.com/cmsgate/cmsgate/destinations/opensearch"
	"github.com/cmsgate/cmsgate/internal/testserver"
)

type admin struct{ url string }

func (a admin) call(t *testing.T, method, path, body string) (reply json.RawMessage) {
	t.Helper()
	indextest.Call(t, method, a.url+"/"+path, "", body, &reply)
	return reply
}

func (a admin) CreateByHand(t *testing.T, index string) {
	t.Helper()
	a.call(t, http.MethodPut, index, `{"settings":{"refresh_interval":-1},"mappings":{"dynamic":false}}`)
	a.call(t, http.MethodPut, index+"/_doc/foreign", `{"name":"theirs"}`)
}

func (a admin) Settings(t *testing.T, index string) string {
	t.Helper()
	return string(a.call(t, http.MethodGet, index, ""))
}

func (a admin) Filter(t *testing.T, index, field, value string) (ids []string) {
	t.Helper()
	var found struct {
		Hits struct {
			Hits []struct {
				ID string `json:"_id"`
			}
		}
	}
	// Only a keyword with our normalizer matches another case.
	query := fmt.Sprintf(`{"query":{"term":{%q:%q}}}`, field, strings.ToUpper(value))
	require.NoError(t, json.Unmarshal(a.call(t, http.MethodPost, index+"/_search", query), &found))
	for _, hit := range found.Hits.Hits {
		ids = append(ids, hit.ID)
	}
	return ids
}

func (a admin) Drop(t *testing.T, index string) {
	t.Helper()
	a.call(t, http.MethodDelete, index, "")
}

func apply(t *testing.T, keys string, changes ...destinations.Change) []destinations.Outcome {
	t.Helper()
	index, err := indextest.Open(t, opensearch.Elasticsearch, keys)
	require.NoError(t, err)
	return index.Apply(t.Context(), changes)
}

func TestOpenSearch(t *testing.T) {
	server := admin{testserver.StartOpenSearch(t).URL()}
	indextest.Run(t, indextest.Engine{
		Type: opensearch.Type, URL: server.url, Keys: "username: admin, password: unchecked",
		IsWrite:  func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/_bulk") },
		BadField: "price", GoodValue: "1", BadValue: `"free"`, BadReason: "mapper_parsing_exception",
		Admin: server,
	})

	for name, c := range map[string]struct{ create, then, reason string }{
		"closed":   {create: `{}`, then: "_close", reason: "index_closed_exception"},
		"blocked":  {create: `{"settings":{"blocks.read_only_allow_delete":true}}`, reason: "HTTP 429"},
		"strict":   {create: `{"mappings":{"dynamic":"strict"}}`, reason: "strict_dynamic_mapping_exception"},
		"pipeline": {create: `{"settings":{"default_pipeline":"missing"}}`, reason: "does not exist"},
	} {
		t.Run("a fault of the index fails: "+name, func(t *testing.T) {
			server.call(t, http.MethodPut, name, c.create)
			if c.then != "" {
				server.call(t, http.MethodPost, name+"/"+c.then, "")
			}
			outcome := apply(t, fmt.Sprintf("url: %q, index: %s", server.url, name), indextest.Upsert(1, "one"))[0]
			assert.Equal(t, destinations.Failed, outcome.Status)
			assert.Contains(t, outcome.Detail, c.reason)
		})
	}

	t.Run("an alias serves as an index", func(t *testing.T) {
		server.call(t, http.MethodPut, "site-v1", `{"aliases":{"site":{}}}`)
		assert.Equal(t, []destinations.Outcome{{Status: destinations.Done}}, apply(t, fmt.Sprintf("url: %q, index: site", server.url), indextest.Upsert(1, "one")))
		assert.Contains(t, string(server.call(t, http.MethodGet, "site-v1/_doc/"+indextest.Key(1), "")), "Post 1")
	})
}

func TestEachLineOfABulkAnswerCounts(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"errors":true,"items":[
			{"index":{"status":201}},
			{"index":{"status":400,"error":{"type":"document_parsing_exception","reason":"bad","caused_by":{"type":"x","reason":"why"}}}},
			{"index":{"status":429,"error":{"type":"rejected_execution_exception","reason":"queue is full"}}},
			{"index":{"status":400,"error":{"type":"illegal_argument_exception","reason":"no write index is defined for alias"}}},
			{"index":{"status":500,"error":{"type":"exception","reason":"broke"}}}]}`)
	}))
	defer server.Close()
	var changes []destinations.Change
	for id := range 5 {
		changes = append(changes, indextest.Upsert(id, "text"))
	}
	outcomes := apply(t, fmt.Sprintf("url: %q", server.URL), changes...)
	assert.Equal(t, []destinations.Status{destinations.Done, destinations.Refused, destinations.Failed, destinations.Failed, destinations.Doubtful},
		indextest.Statuses(outcomes))
	assert.Equal(t, "document_parsing_exception: bad: x: why", outcomes[1].Detail)
}

func TestCredentialsAndPath(t *testing.T) {
	seen := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		seen <- r.URL.Path + " " + r.Header.Get("Authorization")
	}))
	defer server.Close()
	for keys, want := range map[string]string{"username: ann, password: pw": "Basic YW5uOnB3", "api_key: abc": "ApiKey abc"} {
		apply(t, fmt.Sprintf("url: %q, %s", server.URL+"/behind/proxy/", keys), indextest.Removal(1))
		assert.Equal(t, "/behind/proxy/subject/_bulk "+want, <-seen)
	}
}

func TestConfigErrors(t *testing.T) {
	for keys, want := range map[string]string{
		"username: a":                          "password: is required with username",
		"password: a":                          "username: is required with password",
		"username: a, password: b, api_key: c": "keep one of the two",
		"index: Site":                          "lower-case",
		"index: _all":                          "cannot name an index",
		`index: "site*"`:                       "cannot name an index",
	} {
		_, err := indextest.Open(t, opensearch.Type, `url: "http://127.0.0.1", `+keys)
		assert.ErrorContains(t, err, want)
	}
}
