package e2e

import (
	"fmt"
	"net/http"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/internal/harness"
)

func TestAlertsNeedNoWorkerAndAreNotRepeatedAfterARestart(t *testing.T) {
	t.Parallel()
	hook, operator, heartbeat := harness.NewReceiver(t), harness.NewReceiver(t), harness.NewReceiver(t)
	g := harness.New(t, harness.Asynq, harness.BothSources+fmt.Sprintf(`
alerts: {to: Operator, heartbeat: %q, after: 200ms}
destinations:
  hook: {type: webhook, url: %q, retry: {first: 10ms, max: 50ms}}
  operator: {type: webhook, url: %q, match: {types: [alert.firing, alert.resolved]}}
`, heartbeat.URL+"/a-secret-path", hook.URL, operator.URL))
	g.Serve()
	assert.Equal(t, "/a-secret-path", heartbeat.AwaitTaken(1)[0].Path)
	g.Willo("blog").Deliver(change(event.Published, 1, time.Now()))
	operator.AwaitTaken(1)

	g.Signal(syscall.SIGTERM)
	g.ExitCode()
	g.Serve()
	g.AwaitLog("work was not started")
	g.StartWorker()
	operator.AwaitTaken(2)

	hook.Answer(func(harness.Call, *http.Request) int { return http.StatusBadGateway })
	g.Willo("blog").Deliver(change(event.Published, 2, time.Now()))
	operator.AwaitTaken(3)
	hook.Answer(nil)

	var told []string
	for _, call := range operator.AwaitTaken(4) {
		told = append(told, fmt.Sprint(call.Event.Type, " ", call.Event.Message))
	}
	for n, pattern := range []string{
		"alert.firing No worker", "alert.resolved Resolved: No worker",
		"alert.firing Destination hook is down.*502", "alert.resolved Resolved: Destination hook",
	} {
		assert.Regexp(t, pattern, told[n])
	}
}
