package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/destinations"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/internal/harness"
)

// builder is a gateway with a build hook on the source "blog".
type builder struct {
	*harness.Gateway
	t    *testing.T
	hook *harness.Receiver
	// clock is the hook of another source, which is called a second after its event.
	clock *harness.Receiver
}

func startBuilder(t *testing.T, runner harness.Runner, pacing string) builder {
	t.Helper()
	b := builder{t: t, hook: harness.NewReceiver(t), clock: harness.NewReceiver(t)}
	b.Gateway = harness.Start(t, runner, b.config(pacing))
	return b
}

func (b builder) config(pacing string) string {
	return fmt.Sprintf(`
sources:
  blog: {type: willo, secrets: ["${WILLO_SECRET}"], settle: 1h}
  site: {type: agility, secrets: ["${AGILITY_SECRET}"]}
destinations:
  rebuild: {type: build_hook, url: %q, match: {sources: [blog]}, retry: {first: 10ms, max: 50ms}, %s}
  clock: {type: build_hook, url: %q, match: {sources: [site]}, quiet: 1s, min_interval: 0s}
`, b.hook.URL, pacing, b.clock.URL)
}

func (b builder) publish(ids ...int) {
	b.t.Helper()
	cms := b.Willo("blog")
	for _, id := range ids {
		cms.Deliver(change(event.Published, id, time.Now()))
	}
}

// letASecondPass returns once the gateway has made every call that was due within one.
func (b builder) letASecondPass() {
	b.t.Helper()
	ticks := func() int { return strings.Count(b.Output(), "destination=clock") }
	before := ticks()
	b.Agility("site").Deliver(change(event.Published, 1, time.Now()))
	b.Await(b.t, "the clock's call", func() bool { return ticks() > before })
}

// builds waits for some builds, and returns the summaries of all so far.
func (b builder) builds(count int) []destinations.Summary {
	b.t.Helper()
	calls := b.hook.AwaitTaken(count)
	summaries := make([]destinations.Summary, len(calls))
	for n, call := range calls {
		require.NoError(b.t, json.Unmarshal(call.Body, &summaries[n]))
	}
	return summaries
}

func eventsPerBuild(builds []destinations.Summary) (counts []int) {
	for _, build := range builds {
		counts = append(counts, build.Events)
	}
	return counts
}

const atOnce = "quiet: 0s, min_interval: 0s"

func TestBurstOfPublishesCausesOneBuild(t *testing.T) {
	t.Parallel()
	harness.UnderBothRunners(t, func(t *testing.T, runner harness.Runner) {
		t.Helper()
		b := startBuilder(t, runner, "quiet: 3s, min_interval: 0s")
		ids := make([]int, 200)
		for n := range ids {
			ids[n] = n + 1
		}
		b.publish(ids...)
		burst := b.builds(1)[0]
		assert.True(t, burst.Truncated)
		require.Len(t, burst.Changes, destinations.MaxSummaryChanges)
		assert.Equal(t, "https://www.example.com/blog/post-200/", burst.Changes[0].URL)

		b.publish(201)
		assert.Equal(t, []int{200, 1}, eventsPerBuild(b.builds(2)))
	})
}

func TestSteadyEditsCannotPostponeABuildPastMaxWait(t *testing.T) {
	t.Parallel()
	b := startBuilder(t, harness.InProcess, "quiet: 1h, max_wait: 500ms, min_interval: 0s")
	cms, start := b.Willo("blog"), time.Now()
	require.Eventually(t, func() bool {
		_, err := cms.Send(t.Context(), change(event.Published, 1, time.Now()))
		return assert.NoError(t, err) && len(b.hook.Calls()) >= 2
	}, time.Minute, 20*time.Millisecond)
	assert.GreaterOrEqual(t, b.hook.Calls()[1].At.Sub(start), time.Second, "each burst waits for its own max_wait")
}

func TestPendingBuildSurvivesAKill(t *testing.T) {
	t.Parallel()
	harness.UnderBothRunners(t, func(t *testing.T, runner harness.Runner) {
		t.Helper()
		b := startBuilder(t, runner, "quiet: 1h, max_wait: 1h")
		b.publish(1, 2, 3)
		b.Configure(b.config(atOnce + ", timeout: 2s"))
		b.hook.Answer(func(_ harness.Call, request *http.Request) int {
			<-request.Context().Done()
			return http.StatusBadGateway
		})
		b.Serve()

		// The second kill falls during the call.
		cutShort := b.hook.Await("the first call", func(calls []harness.Call) bool { return len(calls) > 0 })[0]
		b.Kill()
		b.hook.Answer(nil)
		b.Serve()
		assert.Equal(t, []int{3}, eventsPerBuild(b.builds(1)))
		assert.Equal(t, string(cutShort.Body), string(b.hook.AwaitTaken(1)[0].Body))
	})
}

func TestEventsDuringACallEarnOneMore(t *testing.T) {
	t.Parallel()
	harness.UnderBothRunners(t, func(t *testing.T, runner harness.Runner) {
		t.Helper()
		b := startBuilder(t, runner, atOnce+", timeout: 5m")
		release := make(chan struct{})
		b.hook.Answer(func(_ harness.Call, request *http.Request) int {
			select {
			case <-release:
			case <-request.Context().Done():
			}
			return http.StatusOK
		})
		b.publish(1)
		b.hook.Await("the first call", func(calls []harness.Call) bool { return len(calls) > 0 })
		b.publish(2, 3, 4)
		b.letASecondPass()
		require.Len(t, b.hook.Calls(), 1, "calls never overlap")
		close(release)
		assert.Equal(t, []int{1, 3}, eventsPerBuild(b.builds(2)))
	})
}

func TestThrottlingWith400DropsNoBuild(t *testing.T) {
	t.Parallel()
	b := startBuilder(t, harness.InProcess, atOnce)
	b.hook.Answer(func(harness.Call, *http.Request) int { return http.StatusBadRequest })
	b.publish(1)
	b.hook.Await("more tries than a refused event gets", func(calls []harness.Call) bool { return len(calls) > 5 })
	b.hook.Answer(nil)
	assert.Equal(t, []int{1}, eventsPerBuild(b.builds(1)))
}

func TestMinIntervalHoldsAcrossARestart(t *testing.T) {
	t.Parallel()
	b := startBuilder(t, harness.InProcess, "quiet: 0s, min_interval: 2s")
	b.publish(1)
	b.AwaitLog("requested")
	b.Serve()
	b.publish(2)
	calls := b.hook.AwaitTaken(2)
	assert.GreaterOrEqual(t, calls[1].At.Sub(calls[0].At), 2*time.Second)
}

func TestMaxPerDayDefersAndNeverDrops(t *testing.T) {
	t.Parallel()
	b := startBuilder(t, harness.InProcess, atOnce+", max_per_day: 2")
	for id := 1; id <= 2; id++ {
		b.publish(id)
		b.builds(id)
	}
	b.publish(3, 4)
	b.letASecondPass()
	b.Serve()
	b.letASecondPass()
	require.Len(t, b.hook.Calls(), 2)

	b.Configure(b.config(atOnce + ", max_per_day: 3"))
	b.Serve()
	assert.Equal(t, []int{1, 1, 2}, eventsPerBuild(b.builds(3)))
}

func TestWilloPublishAndItsDeployCostOneBuild(t *testing.T) {
	t.Parallel()
	b := startBuilder(t, harness.InProcess, atOnce)
	cms := b.Willo("blog")
	// The first deploy shows that this site announces them.
	cms.Deliver(adapters.Sample{Type: event.SiteDeployed})
	b.builds(1)
	for n, held := range []bool{false, true} {
		cms.Deliver(adapters.Sample{Type: event.Published, AwaitsDeploy: held})
		b.letASecondPass()
		require.Len(t, b.hook.Calls(), n+1, "a build before the deploy would read the old site")
		cms.Deliver(adapters.Sample{Type: event.SiteDeployed})
		b.builds(n + 2)
		b.letASecondPass()
	}
	assert.Equal(t, []int{1, 2, 2}, eventsPerBuild(b.builds(3)))
}

func TestCommandRunsBesideTheConfig(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	t.Setenv("CMSGATE_TEST_SECRET", "hidden")
	g := harness.Start(t, harness.Asynq, harness.BothSources+`
destinations:
  build:
    type: command
    match: {sources: [blog]}
    quiet: 0s
    command: [sh, -c, 'cat > summary.json; echo "saw [$CMSGATE_TEST_SECRET]"']
`)
	g.Willo("blog").Deliver(change(event.Published, 7, time.Now()))
	g.AwaitLog("requested (exit status 0): saw []")
	summary, err := os.ReadFile(filepath.Join(g.Dir, "summary.json"))
	require.NoError(t, err)
	assert.Contains(t, string(summary), "/blog/post-7/")
}
