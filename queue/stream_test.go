package queue_test

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/destinations"
	"github.com/cmsgate/cmsgate/queue"
	"github.com/cmsgate/cmsgate/store"
)

var streamPolicy = config.DefaultPolicy(config.Stream)

func itemsUpTo(count int64) []int64 {
	items := make([]int64, count)
	for n := range items {
		items[n] = int64(n) + 1
	}
	return items
}

func TestARetryKeepsItsPlaceAndBacksOff(t *testing.T) {
	withBench(t, streamPolicy, func(b *bench) {
		b.always(destinations.Failed)
		b.add(7, 7)
		calls := b.after(20 * time.Second)
		require.Equal(t, []int64{1, 1, 1, 1, 1}, sequences(calls))
		for n := range 4 {
			gap, full := calls[n+1].at-calls[n].at, time.Second<<n
			assert.True(t, gap >= full*3/4 && gap <= full, "wait %d was %s", n, gap)
		}
		b.always(destinations.Done)
		assert.Equal(t, []int64{1, 2}, sequences(b.after(time.Minute))[5:])
	})
}

func TestBadItemsHoldUpNoOther(t *testing.T) {
	withBench(t, streamPolicy, func(b *bench) {
		b.answerWith(func(ctx context.Context, c call) destinations.Outcome {
			switch {
			case c.item == 1:
				return slowly(time.Hour)(ctx, c)
			case c.item <= 200:
				return destinations.Outcome{Status: destinations.Failed}
			}
			return destinations.Outcome{Status: destinations.Done}
		})
		b.add(itemsUpTo(200)...)
		b.after(time.Second)
		b.add(201, 201)
		b.after(3 * time.Second)
		assert.Equal(t, queue.Delivered, b.ending(202))
	})
}

func TestARefusedEventBecomesADeadLetterThatBlocksNothing(t *testing.T) {
	withBench(t, streamPolicy, func(b *bench) {
		b.always(destinations.Refused)
		b.add(7, 7)
		assert.Equal(t, []int64{1, 1, 1, 2, 2, 2}, sequences(b.after(time.Hour)))
		assert.Equal(t, queue.Dead, b.ending(1))
	})
}

func TestAStreamGivesUpOnlyAfterGiveUpAfter(t *testing.T) {
	policy := streamPolicy
	policy.Retry.GiveUpAfter = time.Hour
	withBench(t, policy, func(b *bench) {
		b.always(destinations.Failed)
		b.add(7)
		b.after(59 * time.Minute)
		assert.Empty(t, b.ending(1))
		b.after(7 * time.Minute)
		assert.Equal(t, queue.Dead, b.ending(1))
	})
}

func TestADownDestinationIsProbedOnChangingLanes(t *testing.T) {
	withBench(t, streamPolicy, func(b *bench) {
		b.always(destinations.Failed)
		b.add(itemsUpTo(500)...)
		before := len(b.after(time.Second / 10))
		probes := b.after(time.Minute)[before:]
		assert.True(t, b.queue.Status(b.line).Down)
		assert.True(t, len(probes) > 10 && len(probes) <= 60, "%d probes", len(probes))
		assert.Len(t, slices.Compact(slices.Sorted(slices.Values(sequences(probes)))), len(probes))

		b.always(destinations.Done)
		assert.Len(t, b.after(6*time.Second), before+len(probes)+500)
		assert.False(t, b.queue.Status(b.line).Down)
	})
}

func TestRetryAfterQuietsTheWholeDestination(t *testing.T) {
	withBench(t, streamPolicy, func(b *bench) {
		b.answerWith(func(context.Context, call) destinations.Outcome {
			return destinations.Outcome{Status: destinations.Failed, RetryAfter: 10 * time.Minute}
		})
		b.add(1)
		b.after(time.Second)
		b.always(destinations.Done)
		b.add(2)
		assert.Len(t, b.after(9*time.Minute), 1)
		assert.Len(t, b.after(time.Minute), 3)
	})
}

func TestGoneDisablesAndKeepsTheBacklogAcrossRestarts(t *testing.T) {
	withBench(t, streamPolicy, func(b *bench) {
		b.always(destinations.Gone)
		b.add(7, 7)
		b.after(time.Hour)
		b.always(destinations.Done)
		b.start(b.worker())
		assert.Len(t, b.after(100*time.Hour), 1)
		assert.Equal(t, queue.Disabled, b.queue.Status(b.line).State)

		b.write(func(tx *store.Tx) error {
			_, err := b.queue.Open(tx, queue.Destination{Name: "out", Policy: b.policy, Fingerprint: "another address"})
			return err
		})
		assert.Equal(t, []int64{1, 1, 2}, sequences(b.after(time.Second)))
	})
}

func TestLostWorkIsRepeatedAfterItsDeadlineAndWithinFiveSecondsOfTheTimeout(t *testing.T) {
	withBench(t, streamPolicy, func(b *bench) {
		b.start(vanishing{})
		b.add(7)
		b.after(0)
		b.start(b.worker())
		assert.Empty(t, b.after(streamPolicy.Timeout+2*time.Second))
		assert.Len(t, b.after(3*time.Second), 1)
	})
}

func TestAfterARestartALostAttemptIsNotBlamedOnAnEarlierError(t *testing.T) {
	withBench(t, streamPolicy, func(b *bench) {
		b.start(vanishing{})
		b.add(7)
		b.after(0)
		b.write(func(tx *store.Tx) error { return tx.Exec(`UPDATE lanes SET last_error = 'no worker took the task'`) })
		b.start(b.worker())
		b.after(0)
		shown, _, err := store.One(b.db.Reader(b.t.Context()), store.Value[string], `SELECT last_error FROM lanes`)
		assert.NoError(b.t, err)
		assert.Contains(b.t, shown, "under way when the gateway stopped")
	})
}

func TestConcurrencyIsUsedAndNotExceeded(t *testing.T) {
	policy := streamPolicy
	policy.Concurrency = 40
	withBench(t, policy, func(b *bench) {
		var running, full atomic.Int64
		b.answerWith(func(ctx context.Context, c call) destinations.Outcome {
			defer running.Add(-1)
			now := running.Add(1)
			assert.LessOrEqual(t, now, int64(40))
			full.Add(now / 40)
			return slowly(time.Duration(c.item%7)*time.Millisecond+time.Millisecond)(ctx, c)
		})
		b.add(itemsUpTo(1000)...)
		assert.Len(t, b.after(time.Minute), 1000)
		assert.Positive(t, full.Load())
	})
}

func TestRateLimitSpreadsCalls(t *testing.T) {
	policy := streamPolicy
	policy.RateLimit = config.Rate{Count: 60, Per: time.Minute}
	withBench(t, policy, func(b *bench) {
		b.add(itemsUpTo(100)...)
		assert.Len(t, b.after(29500*time.Millisecond), 30)
	})
}

func TestShutdownLetsACallFinishAndRecordsIt(t *testing.T) {
	withBench(t, streamPolicy, func(b *bench) {
		b.answerWith(slowly(3 * time.Second))
		b.add(7)
		b.after(time.Second)
		b.start(b.worker())
		assert.Equal(t, queue.Delivered, b.ending(1))
		assert.Len(t, b.after(time.Hour), 1)
	})
}
