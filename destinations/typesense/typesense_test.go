package typesense_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/destinations"
	"github.com/cmsgate/cmsgate/destinations/indextest"
	"github.com/cmsgate/cmsgate/destinations/typesense"
)

func TestContract(t *testing.T) {
	fake, url := startFake(t, "")
	indextest.Run(t, indextest.Engine{
		Type: typesense.Type, URL: url, Keys: "api_key: right", WrongKeys: "api_key: wrong",
		IsWrite:  func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/import") },
		BadField: "price", GoodValue: "1", BadValue: `"free"`, BadReason: "Field `price` must be",
		Admin: fake,
	})
}

func TestSchemaThatNoDocumentFitsIsTheIndexsFault(t *testing.T) {
	_, url := startFake(t, "sku")
	index, err := indextest.Open(t, typesense.Type, fmt.Sprintf("url: %q, api_key: right", url))
	require.NoError(t, err)
	outcome := index.Apply(t.Context(), []destinations.Change{indextest.Upsert(1, "one")})[0]
	assert.Equal(t, destinations.Failed, outcome.Status)
	assert.Contains(t, outcome.Detail, "`sku` has been declared")
}
