package queue_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/config"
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
