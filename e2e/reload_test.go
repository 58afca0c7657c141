package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/adapters/willo"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/internal/harness"
	"github.com/cmsgate/cmsgate/internal/sender"
	"github.com/cmsgate/cmsgate/internal/testserver"
)

// hangUp sends SIGHUP, and returns what is logged up to the reload's end.
func hangUp(t *testing.T, process *testserver.Process) (logged string) {
	t.Helper()
	before := len(process.Output())
	process.Signal(syscall.SIGHUP)
	process.Await(t, "the reload", func() bool {
		logged = process.Output()[before:]
		return strings.Contains(logged, "msg=reloaded") || strings.Contains(logged, "cannot reload")
	})
	return logged
}

// steadyLoad sends to "blog" on kept and on fresh connections, and fails the test on any answer but 200.
type steadyLoad struct {
	t        *testing.T
	answered atomic.Int64
	stop     func()
}

func startSteadyLoad(t *testing.T, g *harness.Gateway) *steadyLoad {
	t.Helper()
	var ids atomic.Int64
	var stopped atomic.Bool
	var senders sync.WaitGroup
	load := &steadyLoad{t: t, stop: func() { stopped.Store(true); senders.Wait() }}
	t.Cleanup(load.stop)
	for n := range 6 {
		cms := g.Willo("blog")
		senders.Go(func() {
			// The slower senders' connections are idle most of the time.
			pace := time.NewTicker(time.Duration(1+n*n*n) * time.Millisecond)
			defer pace.Stop()
			for ; !stopped.Load(); <-pace.C {
				reply, err := cms.Send(t.Context(), change(event.Published, int(ids.Add(1)), time.Now()))
				if !assert.NoError(t, err) || !assert.Equal(t, http.StatusOK, reply.Code) {
					return
				}
				load.answered.Add(1)
				if n%2 == 0 {
					cms.Close()
				}
			}
		})
	}
	return load
}

func (l *steadyLoad) awaitMore() {
	l.t.Helper()
	goal := l.answered.Load() + 40
	require.Eventually(l.t, func() bool { return l.answered.Load() >= goal }, time.Minute, time.Millisecond)
}

func TestReloadRotatesSecretsAndMovesDestinationsWithNoRefusal(t *testing.T) {
	t.Parallel()
	harness.UnderBothRunners(t, func(t *testing.T, runner harness.Runner) {
		t.Helper()
		before, after := harness.NewReceiver(t), harness.NewReceiver(t)
		g := harness.Start(t, runner, webhookConfig(before.URL, "5s"))
		load := startSteadyLoad(t, g)
		before.AwaitTaken(1)

		g.Configure("sorces: {}")
		assert.Regexp(t, `cmsgate.yaml:\d+: sorces: unknown key`, hangUp(t, g.Process))
		load.awaitMore()

		const rotated = "willo_whs_a-newer-invented-secret"
		g.WriteFile(".env", fmt.Sprintf("WILLO_SECRET=%s\nNEXT=%s\nHOOK=%s\n", harness.WilloSecret, rotated, after.URL))
		g.Configure(`
sources: {blog: {type: willo, secrets: ["${WILLO_SECRET}", "${NEXT}"]}}
destinations: {hook: {type: webhook, url: "${HOOK}"}}`)
		assert.NotContains(t, hangUp(t, g.Process), "restart")
		if g.Worker != nil {
			assert.NotContains(t, hangUp(t, g.Worker), "restart")
		}
		after.AwaitTaken(1)
		load.awaitMore()
		load.stop()
		reply, err := sender.New(g.URL(), "blog", harness.Adapter(t, willo.Type, rotated), 1).Send(t.Context(), change(event.Removed, 1, time.Now()))
		require.NoError(t, err)
		assert.Equal(t, http.StatusOK, reply.Code)
	})
}

func TestReloadSetsTheLogLevelAndNamesWhatNeedsARestart(t *testing.T) {
	t.Parallel()
	g := harness.New(t, harness.InProcess, "log: {level: error}")
	g.Process = testserver.Start(t, harness.Command(t, g.Dir, "serve"))
	g.AwaitListening(t, g.Address)
	g.Configure("log: {level: info, format: json}\ndata_dir: elsewhere")
	for range 2 {
		assert.Contains(t, hangUp(t, g.Process), `until a restart" keys="log.format, data_dir"`)
	}
	assert.NoDirExists(t, g.Dir+"/elsewhere")
}
