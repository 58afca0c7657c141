package e2e

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/internal/harness"
	"github.com/cmsgate/cmsgate/operate"
)

const onlyBlog = `
sources:
  blog: {type: willo, secrets: ["${WILLO_SECRET}"], settle: 1h}
`

func startBuilderWith(t *testing.T, keys string) builder {
	t.Helper()
	b := builder{t: t, hook: harness.NewReceiver(t)}
	b.Gateway = harness.Start(t, harness.InProcess,
		onlyBlog+fmt.Sprintf("destinations:\n  rebuild: {type: build_hook, url: %q, %s, %s}\n", b.hook.URL, atOnce, keys))
	return b
}

func TestRetryingADeadBurstRebuildsEverything(t *testing.T) {
	t.Parallel()
	b := startBuilderWith(t, "match: {types: [content.published]}, retry: {first: 5ms, max: 5ms, give_up_after: 1ms}")
	b.hook.Answer(answering(http.StatusServiceUnavailable))
	b.Run("pause", "rebuild")
	b.publish(1, 2, 3)
	b.Run("resume", "rebuild")
	awaitWork(t, b.Gateway, 1)
	b.Willo("blog").Deliver(change(event.Removed, 3, time.Now()))

	b.hook.Answer(nil)
	assert.Equal(t, operate.Resent{Queued: 1}, verb[operate.Resent](t, b.Gateway, 0, "retry"))
	assert.True(t, b.builds(1)[0].Truncated)
	b.publish(4)
	assert.False(t, b.builds(2)[1].Truncated)
}

func TestABuildBeforeItsDeployIsFollowedByAnotherWhateverTheFilter(t *testing.T) {
	t.Parallel()
	b := startBuilderWith(t, "match: {types: [content.published]}, max_wait: 50ms")
	deploy := func() { b.Willo("blog").Deliver(adapters.Sample{Type: event.SiteDeployed, Time: time.Now()}) }
	deploy()
	b.publish(1)
	b.builds(1)
	deploy()
	assert.Equal(t, event.SiteDeployed, b.builds(2)[1].Changes[0].Type)

	awaitWork(t, b.Gateway, 0)
	deploy()
	b.publish(2)
	third := b.builds(3)[2]
	require.Len(t, third.Changes, 1)
	assert.Equal(t, event.Published, third.Changes[0].Type, "a deploy that nothing waits for is filtered")
}

func TestAMovedPagesOldURLIsInTheSummary(t *testing.T) {
	t.Parallel()
	b := startBuilderWith(t, "timeout: 5s")
	const before, after = "https://www.example.com/before/", "https://www.example.com/after/"
	for n, want := range [][]string{{before}, {after, before}, {after}} {
		sample := change(event.Published, 1, time.Now())
		sample.Item.URL = want[0]
		b.Willo("blog").Deliver(sample)
		var listed []string
		for _, line := range b.builds(n + 1)[n].Changes {
			listed = append(listed, line.URL)
		}
		assert.Equal(t, want, listed)
	}
}

func TestACommandThatDiedWithTheGatewayRunsAgainAfterMinInterval(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.InProcess, onlyBlog+`
destinations:
  rebuild: {type: command, command: [sh, -c, "echo run >> runs; sleep 600"], quiet: 0s, min_interval: 1s}
`)
	awaitRuns := func(count int) {
		g.Await(t, "a run", func() bool { return strings.Count(filesIn(t, filepath.Join(g.Dir, "runs")), "run") == count })
	}
	g.Willo("blog").Deliver(change(event.Published, 1, time.Now()))
	awaitRuns(1)
	killed := time.Now()
	g.Serve()
	awaitRuns(2)
	assert.GreaterOrEqual(t, time.Since(killed), time.Second)
	g.Kill()
}
