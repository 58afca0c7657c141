package queue_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/destinations"
	"github.com/cmsgate/cmsgate/queue"
)

var triggerPolicy = config.DefaultPolicy(config.Trigger)

func TestABurstCausesOneCallAfterQuietEvenAcrossARestart(t *testing.T) {
	withBench(t, triggerPolicy, func(b *bench) {
		for item := range int64(200) {
			b.after(100 * time.Millisecond)
			b.add(item + 1)
		}
		b.start(b.worker())
		assert.Equal(t, []call{{at: 20*time.Second + triggerPolicy.Quiet, item: 200, sequence: 200}}, b.after(time.Hour))
		assert.Equal(t, queue.Delivered, b.ending(1))
	})
}

func TestSteadyEditsCannotPostponeACallPastMaxWait(t *testing.T) {
	withBench(t, triggerPolicy, func(b *bench) {
		for range 50 {
			b.add(1)
			b.after(7 * time.Second)
		}
		assert.Equal(t, triggerPolicy.MaxWait, b.after(0)[0].at)
	})
}

func TestAnEventDuringACallEarnsOneMoreAfterMinInterval(t *testing.T) {
	withBench(t, triggerPolicy, func(b *bench) {
		b.answerWith(slowly(10 * time.Second))
		b.add(1)
		b.after(triggerPolicy.Quiet + time.Second)
		b.add(2, 3)
		calls := b.after(time.Hour)
		require.Equal(t, []int64{1, 2}, sequences(calls))
		assert.GreaterOrEqual(t, calls[1].at-calls[0].at, triggerPolicy.MinInterval)
	})
}

func TestMaxPerDayDefersAndNeverDrops(t *testing.T) {
	policy := triggerPolicy
	policy.MaxPerDay = 2
	withBench(t, policy, func(b *bench) {
		for range 5 {
			b.add(1)
			b.after(time.Hour)
		}
		calls := b.after(48 * time.Hour)
		require.Equal(t, []int64{1, 1, 3}, sequences(calls))
		assert.Equal(t, 24*time.Hour, calls[2].at-calls[0].at)
	})
}

func TestACallWaitsForALaggingAPIAndIsRepeatedIfMaxWaitForcedIt(t *testing.T) {
	withBench(t, triggerPolicy, func(b *bench) {
		b.setReadiness(queue.Lagging)
		b.add(1)
		calls := b.after(3 * triggerPolicy.MaxWait)
		require.Len(t, calls, 1)
		assert.Equal(t, triggerPolicy.MaxWait, calls[0].at)
		b.setReadiness(queue.Ready)
		assert.Len(t, b.after(time.Hour), 2)
	})
}

func TestAnOutageCostsOneOfTheDaysCalls(t *testing.T) {
	policy := triggerPolicy
	policy.MaxPerDay = 2
	withBench(t, policy, func(b *bench) {
		b.always(destinations.Doubtful)
		b.add(1)
		require.Greater(t, len(b.after(20*time.Minute)), 5)
		b.always(destinations.Done)
		calls := len(b.after(10 * time.Minute))
		assert.Equal(t, queue.Delivered, b.ending(1))
		b.add(2)
		assert.Len(t, b.after(time.Hour), calls, "one doubtful call and the successful one both count")
	})
}

func TestEveryFailedRunCountsAndAFewMakeADeadLetter(t *testing.T) {
	policy := triggerPolicy
	policy.MaxPerDay = 2
	withBench(t, policy, func(b *bench) {
		b.answerWith(func(context.Context, call) destinations.Outcome {
			return destinations.Outcome{Status: destinations.Refused, Ran: true}
		})
		b.add(1)
		assert.Len(t, b.after(23*time.Hour), 2)
		assert.Len(t, b.after(100*time.Hour), 3)
		assert.Equal(t, queue.Dead, b.ending(1))
		b.always(destinations.Done)
		b.add(2)
		assert.Len(t, b.after(time.Hour), 4)
		assert.Equal(t, queue.Superseded, b.ending(1))
	})
}

func TestAWorkersCallKeepsItsLeaseThroughARestartAndAgainstATestCall(t *testing.T) {
	policy := triggerPolicy
	policy.Timeout = 15 * time.Minute
	withBench(t, policy, func(b *bench) {
		b.start(vanishing{})
		b.add(1)
		b.after(time.Minute)
		b.start(b.worker())
		assert.ErrorIs(t, b.queue.Alone(b.t.Context(), b.line, func() { t.Error("overlaps the worker's call") }), queue.ErrCalling)
		assert.Empty(t, b.after(14*time.Minute))
		assert.Len(t, b.after(time.Minute), 1)
	})
}

func TestNoCallStartsDuringATestCall(t *testing.T) {
	withBench(t, triggerPolicy, func(b *bench) {
		b.add(1)
		require.NoError(t, b.queue.Alone(b.t.Context(), b.line, func() { assert.Empty(t, b.after(time.Hour)) }))
		assert.Len(t, b.after(time.Second), 1)
	})
}
