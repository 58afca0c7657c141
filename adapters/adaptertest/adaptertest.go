// Package adaptertest is the contract suite that every adapter sits.
package adaptertest

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/event"
)

// Load builds a source from its keys other than `type`, as YAML on one line.
func Load(kind adapters.Type, keys string) (adapters.Source, error) {
	return load(kind, fmt.Sprintf("sources: {cms: {type: %s, %s}}", kind.Name, keys))
}

func load(kind adapters.Type, yaml string) (adapters.Source, error) {
	cfg, err := config.Parse(yaml, "cmsgate.yaml", config.Catalog{Sources: map[string]config.Source{kind.Name: kind.Defaults}})
	if err != nil {
		return nil, err
	}
	return kind.New(cfg.Sources[0])
}

// New is Load for a source that must be valid, with a random secret besides the keys.
func New(tb testing.TB, kind adapters.Type, keys string) adapters.Source {
	tb.Helper()
	source, err := Load(kind, fmt.Sprintf("secrets: [%q], %s", kind.SampleSecret(), keys))
	require.NoError(tb, err)
	return source
}

// WithSecrets returns a source that has only secrets.
func WithSecrets(tb testing.TB, kind adapters.Type, secrets ...string) adapters.Source {
	tb.Helper()
	source, err := Load(kind, `secrets: ["`+strings.Join(secrets, `", "`)+`"]`)
	require.NoError(tb, err)
	return source
}

// Read has a reader answer wants, and returns the readings by item id.
func Read(tb testing.TB, source adapters.Source, wants ...adapters.Want) map[string]adapters.Reading {
	tb.Helper()
	for n := range wants {
		wants[n].Item.Key = wants[n].Item.KeyIn("cms", "site")
	}
	readings := map[string]adapters.Reading{}
	require.NoError(tb, source.(adapters.Readable).Reader().Read(tb.Context(), wants, func(group []adapters.Reading) error {
		for _, reading := range group {
			assert.Equal(tb, reading.Item.KeyIn("cms", "site"), reading.Item.Key)
			readings[reading.Item.ID] = reading
		}
		return nil
	}))
	return readings
}

// Fixtures returns the bodies in the adapter's folder testdata, by file name without ".json".
func Fixtures(tb testing.TB) map[string][]byte {
	tb.Helper()
	paths, err := filepath.Glob("testdata/*.json")
	require.NoError(tb, err)
	require.NotEmpty(tb, paths)
	bodies := map[string][]byte{}
	for _, path := range paths {
		bodies[strings.TrimSuffix(filepath.Base(path), ".json")], err = os.ReadFile(path)
		require.NoError(tb, err)
	}
	return bodies
}

// checkDelivery asserts what must hold of anything that Parse accepts.
func checkDelivery(t *testing.T, delivery adapters.Delivery) {
	t.Helper()
	e := delivery.Event
	assert.Contains(t, event.Types(), e.Type)
	assert.True(t, json.Valid(e.Raw))
	assert.True(t, e.OccurredAt.IsZero() || e.OccurredAt.UnixNano() > 0)
	if e.Type.Action() != event.None {
		require.NotNil(t, e.Item)
	}
	if e.Item != nil {
		assert.NotContains(t, []string{"", "0"}, e.Item.ID)
		assert.Equal(t, strings.ToLower(e.Item.Locale), e.Item.Locale)
		assert.True(t, event.ValidKey(e.Item.KeyIn("cms", e.Site)))
	}
	encoded, err := json.Marshal(e)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(encoded, new(event.Event)))
}
