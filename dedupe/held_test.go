package dedupe_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/event"
)

func TestAHeldFirstPublishPassesItsMarkToTheEditThatIsReleased(t *testing.T) {
	f := newFixture(t)
	edit := held(at(8, event.Published))
	edit.Republished = true
	f.record(held(at(9, event.Published)))
	f.record(edit)
	f.record(at(7, event.SiteDeployed))
	require.Len(t, f.through, 1)
	assert.True(t, f.last().FirstPublish)

	f.record(held(at(6, event.Published)))
	f.record(at(5, event.SiteDeployed))
	assert.False(t, f.last().FirstPublish)
}
