package trigger_test

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/destinations"
	"github.com/cmsgate/cmsgate/destinations/internal/trigger"
)

func TestSummaryIsBounded(t *testing.T) {
	for name, c := range map[string]struct {
		changes   int
		url       string
		truncated bool
	}{
		"none":             {0, "", false},
		"a full list fits": {destinations.MaxSummaryChanges, strings.Repeat("a", 200), false},
		"too many":         {destinations.MaxSummaryChanges + 1, "", true},
		"long addresses":   {50, strings.Repeat("&", 300), true},
		"one huge address": {1, strings.Repeat("a", trigger.MaxSummaryBytes), true},
	} {
		t.Run(name, func(t *testing.T) {
			summary := destinations.Summary{Events: c.changes}
			for n := range c.changes {
				summary.Changes = append(summary.Changes, destinations.SummaryChange{Key: strconv.Itoa(n), URL: c.url})
			}
			encoded := trigger.Encode(summary)
			assert.LessOrEqual(t, len(encoded), trigger.MaxSummaryBytes)
			var got destinations.Summary
			require.NoError(t, json.Unmarshal(encoded, &got))
			assert.NotNil(t, got.Changes, "receivers loop over it")
			assert.Equal(t, c.changes, got.Events)
			assert.Equal(t, c.truncated, got.Truncated)
			assert.Equal(t, c.truncated, len(got.Changes) < c.changes)
			for n, change := range got.Changes {
				assert.Equal(t, summary.Changes[n], change)
			}
		})
	}
}
