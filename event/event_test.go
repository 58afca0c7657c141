package event_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/event"
)

func TestKeyIsReadableAndIgnoresWhatCanChange(t *testing.T) {
	item := event.Item{Kind: event.KindContent, ID: "39", Locale: "EN-us", Collection: "posts", Slug: "a", URL: "https://example.com/a"}
	assert.Equal(t, "docs__046a1a87__content__39__en-us", item.KeyIn("docs", "046a1a87"))
}

func TestKeysOfDifferentItemsDiffer(t *testing.T) {
	parts := []string{"", "a", "A", "_", "__", "a_", "_a", "a__a", "_5f", "é", "a b", strings.Repeat("x", 300), strings.Repeat("x", 301)}
	seen := map[string][]string{}
	for _, source := range []string{"a", "a_", "a__a"} {
		for _, site := range parts {
			for _, id := range parts {
				key := (&event.Item{Kind: event.KindPage, ID: id}).KeyIn(source, site)
				require.True(t, event.ValidKey(key), key)
				require.True(t, strings.HasPrefix(key, event.KeyPrefix(source)))
				require.Nil(t, seen[key], "%q is the key of %q too", key, []string{source, site, id})
				seen[key] = []string{source, site, id}
			}
		}
	}
}

func TestPositionsOrderByTimeThenRemovalThenVersionThenID(t *testing.T) {
	at := time.Date(2026, 11, 10, 14, 3, 22, 0, time.UTC)
	ascending := []event.Position{
		{Time: at, Version: 5, EventID: "evt_z"},
		{Time: at, Version: 6, EventID: "evt_a"},
		{Time: at, Version: 6, EventID: "evt_b"},
		{Time: at, Removal: true},
		{Time: at.Add(100 * time.Nanosecond), Version: 1},
	}
	for n := range len(ascending) - 1 {
		assert.Negative(t, ascending[n].Compare(ascending[n+1]), n)
		assert.Positive(t, ascending[n+1].Compare(ascending[n]), n)
	}
}

func TestDigestsKeepTheirPartsApart(t *testing.T) {
	digest := event.DigestOf("ab", "c")
	assert.NotEqual(t, digest, event.DigestOf("a", "bc"))
	parsed, ok := event.ParseID(digest.ID())
	assert.True(t, ok)
	assert.Equal(t, digest, parsed)
	_, ok = event.ParseID("evt_12")
	assert.False(t, ok)
}
