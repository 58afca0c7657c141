package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/internal/harness"
)

func TestRateLimitHoldsHoweverManyWorkersRun(t *testing.T) {
	t.Parallel()
	harness.UnderBothRunners(t, func(t *testing.T, runner harness.Runner) {
		t.Helper()
		receiver := harness.NewReceiver(t)
		g := harness.Start(t, runner, harness.BothSources+fmt.Sprintf("destinations: {hook: {type: webhook, url: %q, rate_limit: 5/s}}", receiver.URL))
		if runner == harness.Asynq {
			g.StartWorker()
		}
		cms, start := g.Willo("blog"), time.Now()
		for id := 1; id <= 10; id++ {
			cms.Deliver(change(event.Published, id, time.Now()))
		}
		for n, call := range receiver.AwaitTaken(10) {
			assert.GreaterOrEqual(t, call.At.Sub(start), time.Duration(n)*time.Second/5)
		}
	})
}

func TestTypoFixIsNotANewPost(t *testing.T) {
	t.Parallel()
	receiver := harness.NewReceiver(t)
	g := harness.Start(t, harness.InProcess, harness.BothSources+fmt.Sprintf(`
destinations:
  newsletter:
    type: webhook
    url: %q
    match: {when: first_publish or reason == "unpublished"}
    body: {says: 'type + ": " + item.title'}
`, receiver.URL))
	cms, at := g.Willo("blog"), time.Now().Add(-time.Minute)
	for n, eventType := range []event.Type{event.Published, event.Published, event.Removed, event.Published, event.Removed} {
		sample := change(eventType, 7, at.Add(time.Duration(n)*time.Second))
		sample.Item.Title = fmt.Sprint("Draft ", n)
		cms.Deliver(sample)
	}
	// An item's events come in order, so a wrongly chosen publish would be among these.
	var bodies []string
	for _, call := range receiver.AwaitTaken(3) {
		bodies = append(bodies, string(call.Body))
	}
	assert.Equal(t, []string{
		`{"says":"content.published: Draft 0"}`, `{"says":"content.removed: Draft 2"}`, `{"says":"content.removed: Draft 4"}`,
	}, bodies)
}
