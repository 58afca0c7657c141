package algolia_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/destinations"
	"github.com/cmsgate/cmsgate/destinations/algolia"
	"github.com/cmsgate/cmsgate/destinations/indextest"
)

const keys = "app_id: APP1, api_key: right"

func TestContract(t *testing.T) {
	fake, url := startFake(t)
	indextest.Run(t, indextest.Engine{
		Type: algolia.Type, URL: url, Keys: keys, WrongKeys: "app_id: APP1, api_key: wrong",
		IsWrite:  func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/batch") },
		IsPoll:   func(r *http.Request) bool { return strings.Contains(r.URL.Path, "/task/") },
		BadField: "_geoloc", GoodValue: `{"lat":1,"lng":2}`, BadValue: `"here"`, BadReason: "Invalid _geoloc",
		Admin: fake,
	})
}

func TestRecordOverThePlansLimitIsRefusedAlone(t *testing.T) {
	fake, url := startFake(t)
	index, err := indextest.Open(t, algolia.Type, fmt.Sprintf("%s, url: %q, index: My site, max_document_bytes: 100000", keys, url))
	require.NoError(t, err)
	outcomes := index.Apply(t.Context(), []destinations.Change{indextest.Upsert(39, strings.Repeat("語", 4000)), indextest.Upsert(40, "short")})
	assert.Equal(t, []destinations.Status{destinations.Refused, destinations.Done}, indextest.Statuses(outcomes))
	assert.Contains(t, outcomes[0].Detail, "too big")
	assert.Equal(t, []string{indextest.Key(40)}, fake.Filter(t, "My site", "source", "blog"))
}

func TestConfigErrors(t *testing.T) {
	for keys, want := range map[string]string{
		"api_key: k":                           "app_id: is required",
		"app_id: APP1":                         "api_key: is required",
		"api_key: k, app_id: localhost/":       "letters and digits only",
		keys + ", document: {objectID: title}": "objectID: is always item.key",
	} {
		_, err := indextest.Open(t, algolia.Type, keys)
		assert.ErrorContains(t, err, want)
	}
}
