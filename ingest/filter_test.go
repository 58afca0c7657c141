package ingest_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/ingest"
)

func TestLocalesLeaveOutOnlyItemsOfAnotherLocale(t *testing.T) {
	filter, err := ingest.NewFilter(config.Match{Locales: []string{"EN-us"}})
	require.NoError(t, err)
	for locale, objection := range map[string]string{"en-US": "", "": "", "de-de": `match.locales leaves out "de-de"`} {
		assert.Equal(t, objection, filter.Objection(&event.Event{Type: event.Published, Item: &event.Item{Locale: locale}}, nil))
	}
}
